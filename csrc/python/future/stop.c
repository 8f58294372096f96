/* Stopping a task that is running: interrupting it, and ending its future before it has returned.
 * tpool/_futures/interruption.py keeps the callbacks of on_interrupt. */
#include "python/future/future.h"
#include "python/support/times.h"

void run_interrupt_callbacks(const Pool *pool, Future *future)
{
    PyObject *earlier = PyErr_GetRaisedException();
    PyObject *task = future ? (PyObject *)future : Py_None;
    if (future ? PyDict_Contains(pool->scopes, task) > 0 : PyDict_Size(pool->scopes) > 0) {
        tp_before_callback();
        Py_XDECREF(PyObject_CallFunctionObjArgs(pool->state->py.run_interrupt_callbacks,
                                                pool->scopes, task, NULL));
    }
    restore_error(earlier);
}

bool future_interrupt(Future *future)
{
    bool is_running = future->pool && tp_pool_interrupt(future->pool->core, &future->task);
    if (is_running) {
        run_interrupt_callbacks(future->pool, future);
    }
    return is_running;
}

static PyObject *timeout_error(PyObject *type, const char *format, tp_time timeout)
{
    char seconds[32];
    PyOS_snprintf(seconds, sizeof seconds, "%g", as_seconds(timeout));
    PyObject *earlier = PyErr_GetRaisedException();
    PyErr_Format(type, format, seconds);
    PyObject *error = PyErr_GetRaisedException();
    restore_error(earlier);
    return error;
}

PyObject *future_error_for(Future *future, tp_status fate)
{
    ModuleState *state = future->pool->state;
    const tp_constraints *constraints = tp_constraints_of(&future->task);
    if (fate == TP_TIMED_OUT) {
        return timeout_error(state->py.TaskTimeout,
                             "the task did not return within its task_timeout of %s s",
                             constraints->task_timeout);
    }
    if (fate == TP_EXPIRED) {
        return timeout_error(state->py.QueueTimeout,
                             "the task did not start within its queue_timeout of %s s",
                             constraints->queue_timeout);
    }
    return error_for(state, fate);
}

/* ---- On a timer thread, for a task that the core has given up on ---- */

static bool fail(Future *future)
{
    Outcome outcome = failure(future_error_for(future, future->task.fate));
    if (future->task.fate == TP_TIMED_OUT) { /* an abandonment has a warning of its own */
        future_log_if_unread(future, outcome);
    }
    return future_settle(future, outcome);
}

void future_time_out(Future *future)
{
    bool goes_on = tp_constraints_of(&future->task)->repeats_after_timeout;
    bool has_ended = !goes_on && fail(future);
    run_interrupt_callbacks(future->pool, future);
    if (goes_on) {
        tp_before_callback();
        warn_of_task(future->pool, "timed_out", (PyObject *)future);
    } else if (has_ended) {
        future_run_callbacks(future);
    }
}

/* One that has timed out has usually ended already. The warning comes last, since the log may be
 * the very thing that the task is stuck in. */
void future_abandon(Future *future)
{
    bool has_ended = future_stored_phase(future) <= RUNNING && fail(future);
    future_note_returned(future);
    if (has_ended) {
        future_run_callbacks(future);
    }
    tp_before_callback();
    warn_of_task(future->pool, "abandoned", (PyObject *)future);
}

/* ---- The end of the call itself ---- */

PyObject *future_when_returned(Future *future)
{
    if (!future->is_in_call) {
        Py_RETURN_NONE;
    }
    PyObject *factory = PyObject_GetAttrString((PyObject *)future->pool, "make_future");
    PyObject *returned = factory ? future_ensure_extra(future, RETURNED, factory) : NULL;
    Py_XDECREF(factory);
    if (returned) {
        future_start((Future *)returned, false); /* so that it cannot be cancelled */
    }
    ObjectLock lock;
    lock_object(&lock, future); /* so either the worker sees the extra, or this sees it finish */
    bool is_in_call = future->is_in_call;
    unlock_object(&lock);
    if (returned && !is_in_call) {
        Py_SETREF(returned, Py_NewRef(Py_None));
    }
    return returned;
}

void future_note_returned(Future *future)
{
    future->is_in_call = false;
    PyObject *returned = future_take_extra(future, RETURNED);
    if (returned) {
        future_end((Future *)returned, (Outcome){FINISHED, Py_NewRef(Py_None), false});
        Py_DECREF(returned);
    }
}
