/* Views of an executor that submit on other terms. */
#include <math.h>

#include "errors.h"
#include "options.h"
#include "seconds.h"

PyObject *view_new(Submitter *self, const Terms *terms)
{
    Engine *engine = submitter_engine(self);
    PyTypeObject *type = engine ? (PyTypeObject *)engine->state->py.View : NULL;
    Submitter *view = type ? (Submitter *)type->tp_alloc(type, 0) : NULL;
    if (view) {
        view->executor = (Submitter *)Py_NewRef(executor_of(self));
        view->terms = *terms;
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

int require_queue(const Engine *engine, tp_queue_kind queue, const char *what)
{
    static const char *const names[] = {[TP_DEQUE] = "LinkedBlockingDeque",
                                        [TP_PRIORITY] = "PriorityBlockingQueue",
                                        [TP_DELAY] = "DelayQueue"};
    if (engine->queue != queue) {
        PyErr_Format(PyExc_ValueError, "%s needs a pool made with queue=%s()", what, names[queue]);
        return -1;
    }
    return 0;
}

int parse_flag(PyObject *value, const char *name)
{
    int overflow;
    long flag = PyLong_Check(value) ? PyLong_AsLongAndOverflow(value, &overflow) : -1;
    if (flag != 0 && flag != 1) {
        PyErr_Format(PyExc_TypeError, "%s must be True or False, not %R", name, value);
        return -1;
    }
    return (int)flag;
}

static PyObject *module_flag(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *value;
    const char *name;
    int flag = PyArg_ParseTuple(args, "Os:flag", &value, &name) ? parse_flag(value, name) : -1;
    return flag < 0 ? NULL : PyBool_FromLong(flag);
}

PyMethodDef options_functions[] = {
    {"flag", module_flag, METH_VARARGS,
     "flag($module, value, name, /)\n--\n\nCheck that an argument is True or False."},
    {0},
};

static int parse_front(const Engine *engine, PyObject *value, tp_order *order)
{
    int front = parse_flag(value, "front");
    order->front = front > 0;
    return front > 0 ? require_queue(engine, TP_DEQUE, "front") : front;
}

static bool is_named(PyObject *name, PyObject *expected)
{
    return name == expected || PyUnicode_Compare(name, expected) == 0;
}

static int parse_option(const Engine *engine, PyObject *name, PyObject *value, Terms *terms)
{
    ModuleState *state = engine->state;
    if (is_named(name, state->str.priority)) {
        return value == Py_None ? 0
               : require_queue(engine, TP_PRIORITY, "priority") < 0
                   ? -1
                   : parse_priority(value, &terms->order);
    }
    if (is_named(name, state->str.delay)) {
        return value == Py_None ? 0
               : require_queue(engine, TP_DELAY, "delay") < 0
                   ? -1
                   : parse_span(state, value, "delay", &terms->delay);
    }
    if (is_named(name, state->str.front)) {
        return value == Py_None ? 0 : parse_front(engine, value, &terms->order);
    }
    PyErr_Format(PyExc_TypeError, "options() takes priority, delay and front, not %R", name);
    return -1;
}

PyObject *submitter_options(PyObject *op, PyObject *const *args, Py_ssize_t nargs,
                            PyObject *kwnames)
{
    Submitter *self = (Submitter *)op;
    const Engine *engine = submitter_engine(self);
    if (!engine) {
        return NULL;
    }
    if (nargs) {
        return PyErr_Format(PyExc_TypeError, "options() takes priority, delay and front by name");
    }
    Terms terms = self->terms;
    for (Py_ssize_t i = 0; kwnames && i < PyTuple_GET_SIZE(kwnames); i++) {
        if (parse_option(engine, PyTuple_GET_ITEM(kwnames, i), args[i], &terms) < 0) {
            return NULL;
        }
    }
    return view_new(self, &terms);
}

PyObject *submitter_within(PyObject *op, PyObject *timeout)
{
    Submitter *self = (Submitter *)op;
    Terms terms = self->terms;
    tp_time deadline;
    if (parse_deadline(state_of(self), timeout, &deadline) < 0) {
        return NULL;
    }
    terms_give_up_at(&terms, deadline);
    Submitter *view = (Submitter *)view_new(self, &terms);
    if (view) {
        view->terms.is_recalled = &view->is_recalled;
    }
    return (PyObject *)view;
}

PyObject *submitter_recall(PyObject *op, PyObject *Py_UNUSED(ignored))
{
    Submitter *self = (Submitter *)op;
    const Engine *engine = submitter_engine(self);
    if (engine) {
        tp_pool_recall(engine->pool, &self->is_recalled);
    }
    return unless_error(Py_NewRef(Py_None));
}
