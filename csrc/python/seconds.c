#include "seconds.h"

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

int parse_duration(ModuleState *state, PyObject *value, const char *name, tp_time *span)
{
    double seconds;
    if (parse_seconds(state, value, name, &seconds) < 0) {
        return -1;
    }
    if (seconds < 0) {
        PyErr_Format(PyExc_ValueError, "%s must be 0 seconds or more, not %R", name, value);
        return -1;
    }
    *span = span_of(seconds);
    return 0;
}

int parse_deadline(ModuleState *state, PyObject *timeout, tp_time *deadline)
{
    tp_time span = TP_FOREVER;
    if (timeout && timeout != Py_None && parse_span(state, timeout, "timeout", &span) < 0) {
        return -1;
    }
    *deadline = tp_from_now(span);
    return 0;
}

static PyObject *module_seconds(PyObject *module, PyObject *args)
{
    PyObject *value;
    const char *name;
    int allow_negative = false;
    double seconds;
    tp_time span;
    ModuleState *state = PyModule_GetState(module);
    if (!PyArg_ParseTuple(args, "Os|p:seconds", &value, &name, &allow_negative) ||
        (!allow_negative && parse_duration(state, value, name, &span) < 0) ||
        parse_seconds(state, value, name, &seconds) < 0) {
        return NULL;
    }
    return PyFloat_FromDouble(seconds);
}

PyMethodDef seconds_functions[] = {
    {"seconds", module_seconds, METH_VARARGS,
     "seconds($module, value, name, allow_negative=False, /)\n--\n\n"
     "Check a time, and return it in seconds."},
    {0},
};
