#include "python/support/times.h"

tp_time parse_span(ModuleState *state, PyObject *value, const char *name, bool allows_negative)
{
    bool is_number = PyFloat_CheckExact(value) || PyLong_CheckExact(value);
    double seconds = is_number ? PyFloat_AsDouble(value) : -1;
    if (seconds >= 0) {
        return as_span(seconds);
    }
    PyErr_Clear(); /* an integer may have overflowed */
    PyObject *checked =
        PyObject_CallFunction(state->py.seconds, "Osi", value, name, allows_negative);
    tp_time span = checked ? as_span(PyFloat_AsDouble(checked)) : -1;
    Py_XDECREF(checked);
    return span;
}

tp_time parse_deadline(ModuleState *state, PyObject *timeout)
{
    tp_time span = timeout == Py_None ? TP_FOREVER : parse_span(state, timeout, "timeout", true);
    return span < 0 ? -1 : tp_from_now(span);
}
