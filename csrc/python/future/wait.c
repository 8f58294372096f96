/* Waiting for one future, and reading how it ended. */
#include "python/future/completions.h"

static bool has_ended(const void *future)
{
    return future_stored_phase(future) > RUNNING;
}

int future_await(Future *future, tp_time deadline)
{
    if (future_phase(future) > RUNNING ||
        (!HAS_GIL && future->pool && tp_poll_job(has_ended, future))) {
        return 0;
    }
    ModuleState *state = future_state(future);
    Completions *completions = completions_new(state);
    if (!completions) {
        return -1;
    }
    tp_status status =
        completions_watch(completions, (PyObject *)future, NULL) < 0 ? TP_HOST_ERROR : TP_OK;
    while (status == TP_OK && future_phase(future) <= RUNNING) {
        status = tp_await_completions(&completions->core, TP_NEXT, deadline);
    }
    completions_close(completions);
    Py_DECREF(completions);
    if (status != TP_OK) {
        raise_status(state, status);
        return -1;
    }
    /* Code that sets `_state` and then `_result` holds the condition, so wait for it to finish. */
    FutureLock lock;
    future_lock(future, &lock);
    future_unlock(future, &lock);
    return PyErr_Occurred() ? -1 : 0;
}

void future_mark_read(Future *future)
{
    future->counts_as_read = true;
    PyObject *unread = future_take_extra(future, UNREAD);
    if (unread) {
        PyList_SetSlice(unread, 0, PY_SSIZE_T_MAX, NULL);
        Py_DECREF(unread);
    }
}

Outcome future_outcome(Future *future)
{
    ObjectLock lock;
    lock_object(&lock, future);
    Outcome outcome = {future_stored_phase(future),
                       Py_NewRef(future->value ? future->value : Py_None), future->has_failed};
    unlock_object(&lock);
    if (outcome.has_failed) {
        future_mark_read(future);
    }
    return outcome;
}

PyObject *future_result(Future *future, tp_time deadline)
{
    if (future_await(future, deadline) < 0) {
        return NULL;
    }
    Outcome outcome = future_outcome(future);
    if (outcome.phase == FINISHED && !outcome.has_failed) {
        return outcome.value;
    }
    raise_object(outcome.phase == FINISHED ? outcome.value
                                           : future_state(future)->py.CancelledError);
    Py_DECREF(outcome.value);
    return NULL;
}
