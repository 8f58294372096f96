/* Waiting for one future, and reading how it ended. */
#include "errors.h"
#include "future.h"

int future_watch(Future *future, Waiter *waiter)
{
    if (future_phase(future) > CANCELLED) {
        return 0;
    }
    ObjectLock lock;
    lock_object(&lock, future);
    bool is_first = !future->waiter && future_stored_phase(future) <= CANCELLED;
    if (is_first) {
        future->waiter = (Waiter *)new_shared_ref((PyObject *)waiter);
    }
    unlock_object(&lock);
    return is_first ? 1 : future_append(future, LISTENERS, (PyObject *)waiter, CANCELLED);
}

/* The caller has a reference to the waiter, so none of these is the last. */
void future_unwatch(Future *future, Waiter *waiter)
{
    ObjectLock lock;
    lock_object(&lock, future);
    PyObject *listeners = future_extra(future, LISTENERS);
    if (future->waiter == waiter) {
        Py_CLEAR(future->waiter);
    } else if (listeners && future_stored_phase(future) <= CANCELLED) {
        /* Later on, the list belongs to the broadcast. */
        for (Py_ssize_t i = PyList_GET_SIZE(listeners) - 1; i >= 0; i--) {
            if (PyList_GET_ITEM(listeners, i) == (PyObject *)waiter) {
                PyList_SetSlice(listeners, i, i + 1, NULL);
                break;
            }
        }
    }
    unlock_object(&lock);
}

static tp_status block_until_done(Future *future, Waiter *waiter, tp_time deadline)
{
    tp_status status = TP_OK;
    while (status == TP_OK && future_phase(future) <= RUNNING) {
        /* Borrowed, which is enough for tp_wait_for_job. */
        tp_pool *pool = future->engine ? future->engine->pool : NULL;
        status = tp_wait_for_job(&waiter->parker, deadline, pool, (tp_job){&future->task, 0});
    }
    return status;
}

/* Without the GIL a short task is running right now, and registering would only contend with its
 * worker for the future's lock. */
static bool ends_in_a_moment(const Future *future)
{
    enum { POLLS = 100 };
    if (HAS_GIL) {
        return false;
    }
    tp_demand(&future->engine->state->runtime);
    for (int i = 0; i < POLLS; i++) {
        tp_cpu_relax();
        if (future_stored_phase(future) > RUNNING) {
            return true;
        }
    }
    return false;
}

int future_await(Future *future, tp_time deadline)
{
    if (future_phase(future) > RUNNING || (future->engine && ends_in_a_moment(future))) {
        return 0;
    }
    ModuleState *state = future_state(future);
    Waiter *waiter = waiter_new(state);
    if (!waiter || future_watch(future, waiter) < 0) {
        Py_XDECREF(waiter);
        return -1;
    }
    tp_status status = block_until_done(future, waiter, deadline);
    future_unwatch(future, waiter);
    Py_DECREF(waiter);
    if (status != TP_OK) {
        raise_status(state, status);
        return -1;
    }
    /* Whoever writes the private fields does so under the condition, one after another. */
    Grip grip;
    future_grip(future, &grip);
    future_let_go(future, &grip);
    return PyErr_Occurred() ? -1 : 0;
}

Ending future_ending(Future *future)
{
    ObjectLock lock;
    lock_object(&lock, future);
    Ending ending = {future_stored_phase(future), future->value, future->failed};
    ending.value = Py_NewRef(ending.value ? ending.value : Py_None);
    unlock_object(&lock);
    PyObject *unread = ending.failed ? future_take_extra(future, UNREAD) : NULL;
    if (unread) {
        PyList_SetSlice(unread, 0, PY_SSIZE_T_MAX, NULL);
        Py_DECREF(unread);
    }
    return ending;
}

PyObject *future_result(Future *future, tp_time deadline)
{
    if (future_await(future, deadline) < 0) {
        return NULL;
    }
    Ending ending = future_ending(future);
    if (ending.phase == FINISHED && !ending.failed) {
        return ending.value;
    }
    raise_object(ending.phase == FINISHED ? ending.value : future_state(future)->py.CancelledError);
    Py_DECREF(ending.value);
    return NULL;
}
