/* How a future starts and ends, and who hears of it. */
#include "errors.h"
#include "future.h"

Phase future_start(Future *future)
{
    ObjectLock lock;
    lock_object(&lock, future);
    Phase found = future_stored_phase(future);
    if (found == PENDING) {
        future_set_phase(future, RUNNING);
    }
    unlock_object(&lock);
    return found;
}

/* ---- Gripping ---- */

/* A signal handler can interrupt the wait, but the future has to end all the same. A lock that
 * fails for any other reason is done without. */
static bool acquire_condition(ModuleState *state, PyObject *condition)
{
    enum { ATTEMPTS = 100 };
    PyObject *first_error = PyErr_GetRaisedException();
    PyObject *acquired = NULL;
    for (int attempt = 0; !acquired && attempt < ATTEMPTS; attempt++) {
        acquired = PyObject_CallMethodNoArgs(condition, state->str.acquire);
        if (!acquired && !first_error) {
            first_error = PyErr_GetRaisedException();
        }
        PyErr_Clear();
    }
    Py_XDECREF(acquired);
    restore_error(first_error);
    return acquired != NULL;
}

/* The condition is made under the future's lock, so it is either seen here or made after the end.
 */
void future_grip(Future *future, Grip *grip)
{
    lock_object(&grip->lock, future);
    grip->is_silent = false;
    grip->condition = Py_XNewRef(future_extra(future, CONDITION));
    if (grip->condition) {
        unlock_object(&grip->lock);
        if (!acquire_condition(future_state(future), grip->condition)) {
            Py_CLEAR(grip->condition);
        }
        lock_object(&grip->lock, future);
    }
}

static void release_condition(Future *future, PyObject *condition)
{
    if (condition) {
        tell_method(condition, future_state(future)->str.release, NULL);
        Py_DECREF(condition);
    }
}

void future_let_go(Future *future, Grip *grip)
{
    unlock_object(&grip->lock);
    release_condition(future, grip->condition);
}

/* ---- Telling waiters ---- */

/* A new reference, or NULL past the end. The list may change meanwhile. */
static PyObject *list_item(PyObject *list, Py_ssize_t index)
{
    ObjectLock lock;
    lock_object(&lock, list);
    PyObject *item = index < PyList_GET_SIZE(list) ? Py_NewRef(PyList_GET_ITEM(list, index)) : NULL;
    unlock_object(&lock);
    return item;
}

/* A bare CANCELLED ends result(), but for wait() the future is not done yet. */
static void tell_listener(Waiter *waiter, Future *future, Ending ending, tp_wakes *wakes)
{
    if (ending.phase == CANCELLED) {
        tp_parker_notify(&waiter->parker, wakes);
    } else {
        waiter_notify(waiter, (PyObject *)future, ending.failed, wakes);
    }
    Py_DECREF(waiter);
}

static void tell_standard_waiters(Future *future, PyObject *waiters, Ending ending)
{
    const ModuleState *state = future_state(future);
    PyObject *method = ending.phase != FINISHED ? state->str.add_cancelled
                       : ending.failed          ? state->str.add_exception
                                                : state->str.add_result;
    PyObject *waiter;
    for (Py_ssize_t i = 0; (waiter = list_item(waiters, i)); i++) {
        tell_method(waiter, method, (PyObject *)future);
        Py_DECREF(waiter);
    }
}

/* A bare CANCELLED leaves them listening, and others may join. The pool never uses it. */
static PyObject *copy_listeners(Future *future)
{
    PyObject *listeners = future_get_extra(future, LISTENERS);
    if (!listeners) {
        return NULL;
    }
    ObjectLock lock;
    lock_object(&lock, future);
    PyObject *copy = PyList_GetSlice(listeners, 0, PY_SSIZE_T_MAX);
    unlock_object(&lock);
    Py_DECREF(listeners);
    return copy;
}

static void broadcast_widely(Future *future, Grip *grip, Ending ending, tp_wakes *wakes)
{
    PyObject *listeners =
        ending.phase == CANCELLED ? copy_listeners(future) : future_take_extra(future, LISTENERS);
    PyObject *waiter;
    for (Py_ssize_t i = 0; listeners && (waiter = list_item(listeners, i)); i++) {
        tell_listener((Waiter *)waiter, future, ending, wakes);
    }
    Py_XDECREF(listeners);
    PyObject *waiters =
        ending.phase == CANCELLED || grip->is_silent ? NULL : future_get_extra(future, WAITERS);
    if (waiters) {
        tell_standard_waiters(future, waiters, ending);
        Py_DECREF(waiters);
    }
    if (grip->condition) {
        tell_method(grip->condition, future_state(future)->str.notify_all, NULL);
    }
    release_condition(future, grip->condition);
}

void future_broadcast(Future *future, Grip *grip, tp_wakes *wakes)
{
    Ending ending = {future_stored_phase(future), NULL, future->failed};
    bool has_extras = future->extras != NULL;
    Waiter *waiter = future->waiter;
    if (ending.phase == CANCELLED) {
        Py_XINCREF(waiter);
    } else {
        future->waiter = NULL;
    }
    unlock_object(&grip->lock);
    if (waiter) {
        tell_listener(waiter, future, ending, wakes);
    }
    if (has_extras) {
        broadcast_widely(future, grip, ending, wakes);
    }
}

bool future_publish(Future *future, Grip *grip, Ending ending, tp_wakes *wakes)
{
    bool is_first = future_stored_phase(future) <= RUNNING;
    PyObject *unused = ending.value;
    if (is_first) {
        unused = future->value;
        future->value = ending.value;
        future->failed = ending.failed;
        future_set_phase(future, ending.phase);
        future_broadcast(future, grip, wakes);
    } else {
        future_let_go(future, grip);
    }
    Py_XDECREF(unused);
    return is_first;
}

/* ---- Callbacks ---- */

/* As in the standard library, an Exception is logged and anything else is left for the caller. */
void future_call_back(Future *future, PyObject *callback)
{
    PyObject *earlier = PyErr_GetRaisedException();
    PyObject *result = PyObject_CallOneArg(callback, (PyObject *)future);
    if (!result && PyErr_ExceptionMatches(PyExc_Exception)) {
        PyObject *error = PyErr_GetRaisedException();
        result = PyObject_CallFunctionObjArgs(future_state(future)->py.log_callback_error, future,
                                              error, NULL);
        Py_DECREF(error);
    }
    Py_XDECREF(result);
    restore_error(earlier);
}

bool future_has_audience(const Future *future)
{
    return future_extra(future, CALLBACKS) || future_extra(future, CONDITION) ||
           future_extra(future, WAITERS) || future_extra(future, EXECUTOR);
}

void future_announce(Future *future)
{
    if (future->is_detached && future->failed) {
        tell(future->engine->state->py.report_uncaught, future->value);
    }
    PyObject *callbacks = future_take_extra(future, CALLBACKS);
    PyObject *callback;
    for (Py_ssize_t i = 0; callbacks && (callback = list_item(callbacks, i)); i++) {
        future_call_back(future, callback);
        Py_DECREF(callback);
    }
    Py_XDECREF(callbacks);
}

bool future_end(Future *future, Ending ending)
{
    tp_wakes wakes = {0};
    Grip grip;
    future_grip(future, &grip);
    bool ended = future_publish(future, &grip, ending, &wakes);
    tp_wakes_flush(&wakes);
    if (ended) {
        future_announce(future);
    }
    return ended;
}

/* ---- Ending a future from outside ---- */

void future_fail_inherited(Future *future)
{
    if (future_stored_phase(future) > RUNNING) {
        return;
    }
    /* The callbacks and waiters are the parent's, and a thread that is gone may hold the lock. */
    Py_XDECREF(future_take_extra(future, CONDITION));
    Py_XDECREF(future_take_extra(future, CALLBACKS));
    Py_XDECREF(future_take_extra(future, WAITERS));
    Ending ending = ending_failed(error_for(future->engine->state, TP_FORKED));
    tp_wakes wakes = {0};
    Grip grip;
    future_grip(future, &grip);
    future_publish(future, &grip, ending, &wakes);
    tp_wakes_flush(&wakes);
}

static bool is_too_late_to_cancel(Future *future, tp_place place)
{
    if (future->task.kind == TP_PERIODIC) {
        return false;
    }
    if (place == TP_STARTED && future_stored_phase(future) == PENDING) {
        future_set_phase(future, RUNNING); /* its worker is just about to */
    }
    return future_stored_phase(future) == RUNNING && (place == TP_STARTED || place == TP_OUTSIDE);
}

bool future_preempt(Future *future, Ending ending)
{
    if (future_phase(future) > RUNNING) {
        Py_XDECREF(ending.value);
        return false;
    }
    Engine *engine = (Engine *)Py_XNewRef(future->engine);
    tp_pool *pool = engine ? engine->pool : NULL;
    tp_followup followup = {0};
    Grip grip;
    future_grip(future, &grip);
    tp_place place = pool ? tp_pool_withdraw(pool, &future->task, &followup) : TP_OUTSIDE;
    bool ended = false;
    if (ending.phase != FINISHED && is_too_late_to_cancel(future, place)) {
        future_let_go(future, &grip);
    } else {
        ended = future_publish(future, &grip, ending, &followup.wakes);
    }
    if (pool) {
        tp_pool_follow_up(pool, &followup);
    }
    tp_wakes_flush(&followup.wakes);
    if (place != TP_OUTSIDE && place != TP_STARTED) {
        future_retire(future);
    }
    if (ended) {
        future_announce(future);
    }
    Py_XDECREF(engine);
    return ended;
}

bool future_cancel(Future *future)
{
    future_preempt(future, future->engine ? ENDING_CANCELLED : (Ending){.phase = CANCELLED});
    Phase phase = future_stored_phase(future);
    return phase == CANCELLED || phase == CANCELLED_AND_NOTIFIED;
}

static bool flag_if_running(Future *future)
{
    ObjectLock lock;
    lock_object(&lock, future); /* so the task cannot finish meanwhile */
    bool may_run = future_stored_phase(future) <= RUNNING || future->task.kind == TP_PERIODIC;
    bool flagged =
        future->engine && may_run && tp_pool_interrupt(future->engine->pool, &future->task);
    unlock_object(&lock);
    return flagged;
}

/* A periodic task is cancelled even in mid-run, so both steps apply to it. */
bool future_interrupt(Future *future)
{
    if (future_phase(future) > RUNNING) {
        return false;
    }
    bool cancelled = future_cancel(future);
    return flag_if_running(future) || cancelled;
}
