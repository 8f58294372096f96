/* Raising, and going on after an exception.
 *
 * Ending a task must never stop halfway. So functions that return nothing run to their end even
 * with an exception set, and may leave one set: the first. Their callers check PyErr_Occurred. */
#ifndef TPOOL_ERRORS_H
#define TPOOL_ERRORS_H

#include "module.h"

/* Puts back an exception from PyErr_GetRaisedException, or NULL. A later one is only reported. */
void restore_error(PyObject *earlier);

/* The same at the end of a finalizer, which has no caller to raise to. */
void end_finalizer(PyObject *earlier);

/* Calls that may be made with an exception set. They drop the result, and `argument` may be NULL.
 */
void tell(PyObject *callable, PyObject *argument);
void tell_method(PyObject *self, PyObject *name, PyObject *argument);

/* Clears the exception that is set, and logs it as having come from `culprit`. */
void log_error(ModuleState *state, const char *doing, PyObject *culprit);

/* Did a signal handler raise it, as opposed to the code that the handler interrupted? */
bool is_from_signal(ModuleState *state, PyObject *error, PyObject *earlier);

/* A task that stops because it was asked to has nothing to report. */
static inline bool is_interruption(const ModuleState *state, PyObject *error)
{
    return PyErr_GivenExceptionMatches(error, state->py.Interrupted);
}

/* As `raise error`. Returns NULL, as do the functions below. */
PyObject *raise_object(PyObject *error);
/* Raises what a status other than TP_OK means to a caller. */
PyObject *raise_status(ModuleState *state, tp_status status);
/* The same, but raises and releases `error` if that is not NULL. */
PyObject *raise_start_failure(ModuleState *state, tp_status status, PyObject *error);
PyObject *raise_rejected(ModuleState *state, tp_status status, const tp_receipt *receipt);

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

#endif
