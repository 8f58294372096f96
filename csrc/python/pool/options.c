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
    Pool *pool = submitter_pool(self);
    PyTypeObject *type = pool ? (PyTypeObject *)pool->state->py.View : NULL;
    Submitter *view = type ? (Submitter *)type->tp_alloc(type, 0) : NULL;
    if (view) {
        view->executor = (Submitter *)Py_NewRef(executor_of(self));
        view->options = *options;
        Py_XINCREF(options->task.context);
        Py_XINCREF(options->revoked);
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

/* Each kind of queue takes at most one option. Is this it, with a value that needs no check? */
static bool is_usual(const Pool *pool, PyObject *name, PyObject *value)
{
    if (pool->queue == TP_PRIORITY && name == pool->state->str.priority) {
        return PyFloat_CheckExact(value) ? !isnan(PyFloat_AS_DOUBLE(value)) : fits_rank(value);
    }
    return (pool->queue == TP_DELAY && name == pool->state->str.delay) ||
           (pool->queue == TP_DEQUE && name == pool->state->str.front && PyBool_Check(value));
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

/* Off the fast path, tpool/_pool/options.py returns a plain number, a bool or None, or raises. */
static void parse_option(const Pool *pool, PyObject *name, PyObject *given, TaskOptions *options)
{
    PyObject *value = is_usual(pool, name, given)
                          ? Py_NewRef(given)
                          : PyObject_CallFunction(pool->state->py.checked_option, "iOO",
                                                  (int)pool->queue, name, given);
    if (value && value != Py_None) {
        if (pool->queue == TP_PRIORITY) {
            options->order = order_of(value);
        } else if (pool->queue == TP_DELAY) {
            options->delay = parse_span(pool->state, value, "delay", true);
        } else {
            options->order.front = value == Py_True;
        }
    }
    Py_XDECREF(value);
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
        return PyErr_Format(PyExc_TypeError, "options() takes priority, delay and front by name");
    }
    Options options = self->options;
    for (Py_ssize_t i = 0; kwnames && i < PyTuple_GET_SIZE(kwnames) && !PyErr_Occurred(); i++) {
        parse_option(pool, PyTuple_GET_ITEM(kwnames, i), args[i], &options.task);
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
