/* Views of an executor, which submit with options. */
#include "python/pool/pool.h"
#include "python/support/times.h"

Pool *submitter_pool(Submitter *self)
{
    Pool *pool = atomic_load_explicit(&executor_of(self)->pool, memory_order_acquire);
    if (!pool) {
        PyErr_Format(PyExc_RuntimeError, "%s.__init__() has not been called",
                     Py_TYPE(self)->tp_name);
    }
    return pool;
}

PyObject *view_new(Submitter *self, const Options *options)
{
    const Pool *pool = submitter_pool(self);
    if (!pool) {
        return NULL;
    }
    PyTypeObject *type =
        (PyTypeObject *)(options->group ? pool->state->py.TaskGroup : pool->state->py.View);
    Submitter *view = (Submitter *)type->tp_alloc(type, 0);
    if (view) {
        view->executor = (Submitter *)Py_NewRef(executor_of(self));
        view->options = *options;
        EACH_OPTION_OBJECT(options, Py_XINCREF);
    }
    return (PyObject *)view;
}

/* ---- options() ---- */

static bool fits_rank(PyObject *value)
{
    int overflow = true;
    if (PyLong_CheckExact(value)) {
        PyLong_AsLongLongAndOverflow(value, &overflow);
    }
    return !overflow;
}

static bool is_positive(PyObject *value)
{
    return PyFloat_CheckExact(value) ? PyFloat_AS_DOUBLE(value) > 0
                                     : fits_rank(value) && PyLong_AsLongLong(value) > 0;
}

/* Does this option suit the pool, with a value that needs no check? `name` is interned. */
static bool is_usual(const Pool *pool, PyObject *name, PyObject *value)
{
    const ModuleState *state = pool->state;
    if (name == state->str.task_timeout || name == state->str.queue_timeout ||
        name == state->str.rate || (name == state->str.limit && PyLong_CheckExact(value))) {
        return is_positive(value);
    }
    if (pool->queue == TP_PRIORITY && name == state->str.priority) {
        return PyFloat_CheckExact(value) ? !isnan(PyFloat_AS_DOUBLE(value)) : fits_rank(value);
    }
    return name == state->str.key || (pool->queue == TP_DELAY && name == state->str.delay) ||
           (pool->queue == TP_DEQUE && name == state->str.front && PyBool_Check(value));
}

static tp_order order_of(PyObject *priority)
{
    if (PyLong_Check(priority)) {
        return (tp_order){.rank = PyLong_AsLongLong(priority)};
    }
    double number = PyFloat_AsDouble(priority), whole = fmax(trunc(number), (double)INT64_MIN);
    int64_t rank = whole >= (double)INT64_MAX ? INT64_MAX : (int64_t)whole;
    return (tp_order){.rank = rank, .fraction = number - (double)rank};
}

static void set_key(TaskOptions *options, PyObject *key)
{
    options->key = key;
    options->key_hash = PyObject_Hash(key);
    if (options->key_hash == -1 && PyErr_ExceptionMatches(PyExc_TypeError)) {
        PyErr_Format(PyExc_TypeError, "key must be hashable, and this %s is not",
                     Py_TYPE(key)->tp_name);
    }
}

static void set_option(ModuleState *state, PyObject *name, PyObject *value, TaskOptions *options)
{
    if (name == state->str.key) {
        set_key(options, value);
    } else if (name == state->str.priority) {
        options->order = order_of(value);
    } else if (name == state->str.delay) {
        options->delay = parse_span(state, value, "delay", true);
    } else if (name == state->str.front) {
        options->order.front = value == Py_True;
    } else if (name == state->str.limit) {
        options->limit = (size_t)Py_MIN(PyLong_AsLongLong(value), TP_MAX_WORKERS);
    } else if (name == state->str.rate) {
        options->interval = as_span(1 / PyFloat_AsDouble(value));
    } else {
        *(name == state->str.task_timeout ? &options->task_timeout : &options->queue_timeout) =
            as_span(PyFloat_AsDouble(value));
    }
}

/* Off the fast path, tpool/_pool/options.py returns a plain number, a bool or None, or raises. */
static void parse_option(const Pool *pool, PyObject *keyword, PyObject *given, TaskOptions *options)
{
    PyObject *name = PyUnicode_FromObject(keyword);
    if (!name) {
        return;
    }
    PyUnicode_InternInPlace(&name);
    PyObject *value = is_usual(pool, name, given)
                          ? Py_NewRef(given)
                          : PyObject_CallFunction(pool->state->py.checked_option, "iOO",
                                                  (int)pool->queue, name, given);
    if (value && value != Py_None) {
        set_option(pool->state, name, value, options);
    }
    Py_XDECREF(value);
    Py_DECREF(name);
}

PyObject *submitter_options(PyObject *op, PyObject *const *args, Py_ssize_t nargs,
                            PyObject *kwnames)
{
    Submitter *self = (Submitter *)op;
    const Pool *pool = submitter_pool(self);
    if (!pool) {
        return NULL;
    }
    if (nargs) {
        return PyErr_Format(PyExc_TypeError, "options() takes its arguments by name");
    }
    Options options = self->options;
    for (Py_ssize_t i = 0; kwnames && i < PyTuple_GET_SIZE(kwnames) && !PyErr_Occurred(); i++) {
        parse_option(pool, PyTuple_GET_ITEM(kwnames, i), args[i], &options.task);
    }
    if (!PyErr_Occurred() && !options.task.key &&
        (options.task.limit > 1 || options.task.interval)) {
        PyErr_Format(PyExc_ValueError, "%s counts the tasks that share a key: pass key= too",
                     options.task.interval ? "rate" : "limit");
    }
    return PyErr_Occurred() ? NULL : view_new(self, &options);
}

/* ---- Views for the Python package ---- */

PyObject *submitter_repeating(PyObject *op, PyObject *args)
{
    Options options = ((Submitter *)op)->options;
    double period;
    int is_fixed_rate;
    if (!PyArg_ParseTuple(args, "dp", &period, &is_fixed_rate)) {
        return NULL;
    }
    options.task.period = as_span(period);
    options.task.is_fixed_rate = is_fixed_rate;
    return view_new((Submitter *)op, &options);
}

PyObject *submitter_within(PyObject *op, PyObject *timeout)
{
    Options options = ((Submitter *)op)->options;
    tp_time deadline = parse_deadline(state_of(op), timeout);
    options.deadline = deadline == TP_FOREVER ? 0 : deadline;
    options.revoked = deadline < 0 ? NULL : PyByteArray_FromStringAndSize("", 1);
    PyObject *view = options.revoked ? view_new((Submitter *)op, &options) : NULL;
    Py_XDECREF(options.revoked);
    return view;
}

PyObject *submitter_revoke(PyObject *op, PyObject *Py_UNUSED(ignored))
{
    Submitter *self = (Submitter *)op;
    const Pool *pool = submitter_pool(self);
    if (pool && self->options.revoked) {
        tp_pool_revoke_requests(pool->core, revoked_flag(&self->options));
    }
    return none_unless_error();
}

PyObject *submitter_group(PyObject *op, PyObject *Py_UNUSED(ignored))
{
    Submitter *self = (Submitter *)op;
    const Pool *pool = submitter_pool(self);
    Options options = self->options;
    options.group = pool ? group_new(pool->state, options.group) : NULL;
    options.may_fail = false;
    PyObject *view = options.group ? view_new(self, &options) : NULL;
    Py_XDECREF(options.group);
    return view;
}

PyObject *submitter_may_fail(PyObject *op, PyObject *Py_UNUSED(ignored))
{
    Options options = ((Submitter *)op)->options;
    options.may_fail = true;
    return options.group ? view_new((Submitter *)op, &options) : Py_NewRef(op);
}
