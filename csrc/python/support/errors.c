#include "python/support/errors.h"

void restore_error(PyObject *earlier)
{
    if (earlier) {
        report_and_restore(earlier);
    }
}

void report_and_restore(PyObject *earlier)
{
    if (PyErr_Occurred()) {
        PyErr_WriteUnraisable(NULL);
    }
    if (earlier) {
        PyErr_SetRaisedException(earlier);
    }
}

void call_anyway(PyObject *callable, PyObject *argument)
{
    PyObject *earlier = PyErr_GetRaisedException();
    Py_XDECREF(PyObject_Vectorcall(callable, &argument, argument != NULL, NULL));
    restore_error(earlier);
}

void call_method_anyway(PyObject *self, PyObject *name, PyObject *argument)
{
    PyObject *earlier = PyErr_GetRaisedException();
    PyObject *args[] = {self, argument};
    Py_XDECREF(PyObject_VectorcallMethod(name, args, argument ? 2 : 1, NULL));
    restore_error(earlier);
}

void log_error(ModuleState *state, const char *doing, PyObject *culprit)
{
    PyObject *error = PyErr_GetRaisedException();
    Py_XDECREF(PyObject_CallFunction(state->py.log_error, "sON", doing, culprit, error));
    report_and_restore(NULL);
}

void warn_of_task(const Pool *pool, const char *event, PyObject *future)
{
    PyObject *earlier = PyErr_GetRaisedException();
    Py_XDECREF(
        PyObject_CallFunction(pool->state->py.warn_of_task, "sOO", event, pool->name, future));
    report_and_restore(earlier);
}

bool is_from_signal(ModuleState *state, PyObject *error, PyObject *handlers)
{
    if (!is_main_thread(state)) {
        return false;
    }
    PyObject *answer =
        PyObject_CallFunctionObjArgs(state->py.is_from_signal, error, handlers, NULL);
    report_and_restore(NULL);
    Py_XDECREF(answer);
    return answer ? answer == Py_True : PyErr_GivenExceptionMatches(error, PyExc_KeyboardInterrupt);
}

PyObject *raise_object(PyObject *error)
{
    if (PyExceptionInstance_Check(error)) {
        PyErr_SetObject(PyExceptionInstance_Class(error), error);
    } else if (PyExceptionClass_Check(error)) {
        PyErr_SetNone(error);
    } else {
        PyErr_SetString(PyExc_TypeError, "exceptions must derive from BaseException");
    }
    return NULL;
}

PyObject *raise_status(ModuleState *state, tp_status status)
{
    switch (status) {
    case TP_HOST_ERROR:
        return NULL;
    case TP_TIMEOUT:
        return raise_object(PyExc_TimeoutError);
    case TP_CANCELLED:
        return raise_object(state->py.CancelledError);
    case TP_INTERRUPTED:
        return PyErr_Format(state->py.Interrupted, "the task was interrupted");
    case TP_DEADLOCK:
        return PyErr_Format(state->py.DeadlockError,
                            "the pool's tasks wait for each other, or for a key that a waiting one "
                            "holds, and a spare worker cannot help, cannot be started, or would "
                            "be one more than %d",
                            TP_MAX_SPARES);
    case TP_CLOSED:
        return PyErr_Format(PyExc_RuntimeError, "cannot schedule new futures after shutdown");
    case TP_BROKEN:
        return PyErr_Format(state->py.BrokenThreadPool,
                            "A thread initializer failed, the thread pool is not usable anymore");
    case TP_FORKED:
        return PyErr_Format(state->py.BrokenThreadPool,
                            "the task was submitted before fork(), and runs only in the parent");
    case TP_ABANDONED:
        return PyErr_Format(state->py.TaskInterrupted,
                            "the task was interrupted, and abandoned when it did not return");
    case TP_STRANDED:
        return PyErr_Format(state->py.BrokenThreadPool,
                            "the pool was shut down while abandoned tasks, which have not "
                            "returned, held the task's key or every place for a worker");
    case TP_NO_MEMORY:
    case TP_NO_THREAD: /* without an error from the host, memory ran out */
        return PyErr_NoMemory();
    default:
        return PyErr_Format(PyExc_SystemError, "unexpected status %d from the core", (int)status);
    }
}

PyObject *raise_start_failure(ModuleState *state, tp_status status, PyObject *error)
{
    PyObject *earlier = PyErr_GetRaisedException();
    if (error) {
        PyErr_SetRaisedException(error);
    } else {
        raise_status(state, status);
    }
    restore_error(earlier);
    return NULL;
}

PyObject *raise_rejected(const Pool *pool, tp_status status, const tp_receipt *receipt)
{
    const char *reason = status == TP_TIMEOUT    ? "no room within block_timeout"
                         : status == TP_DEADLOCK ? "every worker would be waiting for room"
                                                 : "the pool is full";
    return PyErr_Format(pool->state->py.RejectedError,
                        "task rejected by pool %R: %s (workers=%zu, queued=%zu, capacity=%zu)",
                        pool->name, reason, receipt->workers, receipt->queued, receipt->capacity);
}

PyObject *error_for(ModuleState *state, tp_status status)
{
    PyObject *earlier = PyErr_GetRaisedException();
    raise_status(state, status);
    PyObject *error = PyErr_GetRaisedException();
    restore_error(earlier);
    return error;
}
