#include "python/support/arguments.h"

#include <math.h>

static double number_as_double(PyObject *value, const char *name)
{
    double seconds = PyFloat_AsDouble(value);
    if (seconds != -1.0 || !PyErr_Occurred()) {
        return seconds;
    }
    if (PyErr_ExceptionMatches(PyExc_TypeError)) {
        PyErr_Format(PyExc_TypeError, "%s must be a number of seconds or a timedelta, not %s", name,
                     Py_TYPE(value)->tp_name);
    } else if (PyLong_Check(value) && PyErr_ExceptionMatches(PyExc_OverflowError)) {
        int sign;
        PyErr_Clear();
        PyLong_AsLongAndOverflow(value, &sign);
        return sign * (double)INFINITY;
    }
    return seconds;
}

static int parse_seconds(ModuleState *state, PyObject *value, const char *name, double *seconds)
{
    bool is_timedelta = !PyFloat_CheckExact(value) && !PyLong_CheckExact(value) &&
                        PyType_Check(state->py.timedelta) &&
                        PyObject_TypeCheck(value, (PyTypeObject *)state->py.timedelta);
    PyObject *number =
        is_timedelta ? PyObject_CallMethod(value, "total_seconds", NULL) : Py_NewRef(value);
    if (!number) {
        return -1;
    }
    *seconds = number_as_double(number, name);
    Py_DECREF(number);
    if (isnan(*seconds)) {
        PyErr_Format(PyExc_ValueError, "%s must be a number of seconds, not NaN", name);
        return -1;
    }
    return *seconds == -1.0 && PyErr_Occurred() ? -1 : 0;
}

/* Rounds up, so that nothing happens early. */
static tp_time span_of(double seconds)
{
    double nanoseconds = ceil(seconds * (double)TP_SECOND);
    return nanoseconds >= (double)TP_FOREVER ? TP_FOREVER : (tp_time)fmax(nanoseconds, 0);
}

int parse_span(ModuleState *state, PyObject *value, const char *name, tp_time *span)
{
    double seconds;
    if (parse_seconds(state, value, name, &seconds) < 0) {
        return -1;
    }
    *span = span_of(seconds);
    return 0;
}

static int refuse_negative(PyObject *value, const char *name, double seconds)
{
    if (seconds < 0) {
        PyErr_Format(PyExc_ValueError, "%s must be 0 seconds or more, not %R", name, value);
    }
    return seconds < 0 ? -1 : 0;
}

int parse_duration(ModuleState *state, PyObject *value, const char *name, tp_time *span)
{
    double seconds;
    if (parse_seconds(state, value, name, &seconds) < 0) {
        return -1;
    }
    *span = span_of(seconds);
    return refuse_negative(value, name, seconds);
}

int parse_deadline(ModuleState *state, PyObject *timeout, tp_time *deadline)
{
    tp_time span = TP_FOREVER;
    if (timeout != Py_None && parse_span(state, timeout, "timeout", &span) < 0) {
        return -1;
    }
    *deadline = tp_from_now(span);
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

PyObject *only_argument(const char *method, const char *name, PyObject *fallback,
                        PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames)
{
    Py_ssize_t keywords = kwnames ? PyTuple_GET_SIZE(kwnames) : 0;
    if (nargs + keywords == 0 && fallback) {
        return fallback;
    }
    if (nargs + keywords != 1 ||
        (keywords && PyUnicode_CompareWithASCIIString(PyTuple_GET_ITEM(kwnames, 0), name) != 0)) {
        return PyErr_Format(PyExc_TypeError, "%s() takes one %sargument, %s", method,
                            fallback ? "optional " : "", name);
    }
    return args[0];
}

PyObject *module_seconds(PyObject *module, PyObject *args)
{
    PyObject *value;
    const char *name;
    int allow_negative = false;
    double seconds;
    if (!PyArg_ParseTuple(args, "Os|p:seconds", &value, &name, &allow_negative) ||
        parse_seconds(PyModule_GetState(module), value, name, &seconds) < 0 ||
        (!allow_negative && refuse_negative(value, name, seconds) < 0)) {
        return NULL;
    }
    return PyFloat_FromDouble(seconds);
}

PyObject *module_flag(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *value;
    const char *name;
    int flag = PyArg_ParseTuple(args, "Os:flag", &value, &name) ? parse_flag(value, name) : -1;
    return flag < 0 ? NULL : PyBool_FromLong(flag);
}
