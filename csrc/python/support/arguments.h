/* Checking arguments. Each function raises an exception that names the argument. */
#ifndef TPOOL_ARGUMENTS_H
#define TPOOL_ARGUMENTS_H

#include "python/support/state.h"

/* Seconds, as a number or a timedelta. A negative time counts as 0, and a huge one as for ever. */
int parse_span(ModuleState *state, PyObject *value, const char *name, tp_time *span);
/* The same, but a negative time is an error. */
int parse_duration(ModuleState *state, PyObject *value, const char *name, tp_time *span);
/* A timeout, which may also be None. */
int parse_deadline(ModuleState *state, PyObject *timeout, tp_time *deadline);
/* Returns 0 or 1, or -1 for anything that is neither. */
int parse_flag(PyObject *value, const char *name);
/* For a method with one argument, given by position or by name. It is required if `fallback` is
 * NULL. Returns a borrowed reference. */
PyObject *only_argument(const char *method, const char *name, PyObject *fallback,
                        PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames);

/* The same checks, for the Python package. */
PyObject *module_seconds(PyObject *module, PyObject *args);
PyObject *module_flag(PyObject *module, PyObject *args);

static inline double as_seconds(tp_time span)
{
    return span == TP_FOREVER ? (double)INFINITY : (double)span / (double)TP_SECOND;
}

#endif
