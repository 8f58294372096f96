/* Views of an executor, which submit with options. */
#include <math.h>

#include "python/pool/pool.h"
#include "python/support/arguments.h"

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

static int parse_float_priority(PyObject *value, tp_order *order)
{
    double priority = PyFloat_AsDouble(value);
    if (priority == -1.0 && PyErr_Occurred()) {
        if (PyErr_ExceptionMatches(PyExc_TypeError)) {
            PyErr_Format(PyExc_TypeError, "priority must be a number, not %s",
                         Py_TYPE(value)->tp_name);
        } else if (PyErr_ExceptionMatches(PyExc_OverflowError)) {
            PyErr_SetString(PyExc_ValueError, "priority must be within the range of a float");
        }
        return -1;
    }
    if (isnan(priority)) {
        PyErr_SetString(PyExc_ValueError, "priority must be a number, not NaN");
        return -1;
    }
    double whole = fmax(trunc(priority), (double)INT64_MIN);
    order->rank = whole >= (double)INT64_MAX ? INT64_MAX : (int64_t)whole;
    order->fraction = priority - (double)order->rank;
    return 0;
}

static int parse_priority(PyObject *value, tp_order *order)
{
    int overflow = true;
    if (PyLong_Check(value)) {
        order->rank = PyLong_AsLongLongAndOverflow(value, &overflow);
        order->fraction = 0;
    }
    return overflow ? parse_float_priority(value, order) : 0;
}

int require_queue(const Pool *pool, tp_queue_kind queue, const char *what)
{
    static const char *const names[] = {[TP_DEQUE] = "LinkedBlockingDeque",
                                        [TP_PRIORITY] = "PriorityBlockingQueue",
                                        [TP_DELAY] = "DelayQueue"};
    if (pool->queue != queue) {
        PyErr_Format(PyExc_ValueError, "%s needs a pool made with queue=%s()", what, names[queue]);
        return -1;
    }
    return 0;
}

static int parse_front(const Pool *pool, PyObject *value, tp_order *order)
{
    int front = parse_flag(value, "front");
    order->front = front > 0;
    return front > 0 ? require_queue(pool, TP_DEQUE, "front") : front;
}

static bool is_named(PyObject *name, PyObject *expected)
{
    return name == expected || PyUnicode_Compare(name, expected) == 0;
}

static int parse_option(const Pool *pool, PyObject *name, PyObject *value, TaskOptions *options)
{
    ModuleState *state = pool->state;
    bool is_priority = is_named(name, state->str.priority);
    bool is_delay = !is_priority && is_named(name, state->str.delay);
    bool is_known = is_priority || is_delay || is_named(name, state->str.front);
    if (is_known && value == Py_None) {
        return 0;
    }
    if (is_priority) {
        return require_queue(pool, TP_PRIORITY, "priority")
                   ? -1
                   : parse_priority(value, &options->order);
    }
    if (is_delay) {
        return require_queue(pool, TP_DELAY, "delay")
                   ? -1
                   : parse_span(state, value, "delay", &options->delay);
    }
    if (is_known) {
        return parse_front(pool, value, &options->order);
    }
    PyErr_Format(PyExc_TypeError, "options() takes priority, delay and front, not %R", name);
    return -1;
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
    for (Py_ssize_t i = 0; kwnames && i < PyTuple_GET_SIZE(kwnames); i++) {
        if (parse_option(pool, PyTuple_GET_ITEM(kwnames, i), args[i], &options.task) < 0) {
            return NULL;
        }
    }
    return view_new(self, &options);
}

PyObject *submitter_within(PyObject *op, PyObject *timeout)
{
    Submitter *self = (Submitter *)op;
    Options options = self->options;
    tp_time deadline;
    if (parse_deadline(state_of(self), timeout, &deadline) < 0 ||
        !(options.revoked = PyByteArray_FromStringAndSize("", 1))) {
        return NULL;
    }
    options.deadline = deadline == TP_FOREVER ? 0 : deadline;
    PyObject *view = view_new(self, &options);
    Py_DECREF(options.revoked);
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
