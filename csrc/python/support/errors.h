/* Raising, and going on after an exception.
 *
 * Ending a task must never stop halfway. So functions that return nothing run to their end even
 * with an exception set, and may leave one set: the first. Their callers check PyErr_Occurred. */
#ifndef TPOOL_ERRORS_H
#define TPOOL_ERRORS_H

#include "python/support/state.h"

/* Sets `earlier` again, and reports any later exception as unraisable. Does nothing for NULL. */
void restore_error(PyObject *earlier);
/* The same where there is no caller to raise to: a later one is reported even after NULL. */
void report_and_restore(PyObject *earlier);

/* Clears the exception that is set, if any, and keeps it in `*first` unless that has one. */
static inline void keep_first_error(PyObject **first)
{
    restore_error(*first);
    *first = PyErr_GetRaisedException();
}

/* Calls that are made even with an exception set. They drop the result. `argument` may be NULL. */
void call_anyway(PyObject *callable, PyObject *argument);
void call_method_anyway(PyObject *self, PyObject *name, PyObject *argument);

/* Clears the exception that is set, and logs it as having come from `culprit`. */
void log_error(ModuleState *state, const char *doing, PyObject *culprit);
/* Logs a warning about a task of the pool. `event` is a key of _WARNINGS in _support/report.py. */
void warn_of_task(const Pool *pool, const char *event, PyObject *future);
/* Did a signal handler raise it, as opposed to the code that the handler interrupted? `handlers`
 * is NULL, or what installed_handlers() returned before that code ran. */
bool is_from_signal(ModuleState *state, PyObject *error, PyObject *handlers);

/* As `raise error`. Returns NULL, as do the functions below. */
PyObject *raise_object(PyObject *error);
/* Raises what a status other than TP_OK means to a caller. */
PyObject *raise_status(ModuleState *state, tp_status status);
/* The same, but raises and releases `error` if that is not NULL. */
PyObject *raise_start_failure(ModuleState *state, tp_status status, PyObject *error);
PyObject *raise_rejected(const Pool *pool, tp_status status, const tp_receipt *receipt);
/* The exception for a status, as an object. Never NULL, and leaves a set exception alone. */
PyObject *error_for(ModuleState *state, tp_status status);

/* Drops `result` and returns NULL if an exception has been left set. */
static inline PyObject *unless_error(PyObject *result)
{
    if (PyErr_Occurred()) {
        Py_CLEAR(result);
    }
    return result;
}

static inline PyObject *none_unless_error(void)
{
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

#endif
