/* How a future starts and ends, and who hears of it. */
#include "python/future/completions.h"

/* Interrupted is not an Exception, so the future stores a TaskInterrupted, which is both. */
Outcome outcome_of_error(ModuleState *state)
{
    PyObject *error = PyErr_GetRaisedException();
    if (Py_IS_TYPE(error, (PyTypeObject *)state->py.Interrupted)) {
        PyObject *converted = PyObject_CallOneArg(state->py.as_exception, error);
        Py_SETREF(error, converted ? converted : PyErr_GetRaisedException());
    }
    return failure(into_shared_ref(error));
}

Phase future_start(Future *future, bool is_on_worker)
{
    ObjectLock lock;
    lock_object(&lock, future);
    Phase found = future_stored_phase(future);
    if (found == PENDING) {
        future_set_phase(future, RUNNING);
    }
    atomic_store_explicit(&future->is_in_call, is_on_worker && found <= RUNNING,
                          memory_order_relaxed);
    unlock_object(&lock);
    return found;
}

/* ---- Locking ---- */

/* A signal handler can interrupt the wait, but the future has to end all the same, so it tries
 * again. If a user's replacement for the condition keeps failing, it goes on without. */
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

/* The condition is installed under the future's own lock. So either it is seen here, or whoever
 * asks for it sees the new phase. */
void future_lock(Future *future, FutureLock *lock)
{
    lock_object(&lock->object, future);
    lock->skips_standard_waiters = false;
    lock->condition = Py_XNewRef(future_extra(future, CONDITION));
    if (lock->condition) {
        unlock_object(&lock->object);
        if (!acquire_condition(future_state(future), lock->condition)) {
            Py_CLEAR(lock->condition);
        }
        lock_object(&lock->object, future);
    }
}

static void release_condition(Future *future, PyObject *condition)
{
    if (condition) {
        call_method_anyway(condition, future_state(future)->str.release, NULL);
        Py_DECREF(condition);
    }
}

void future_unlock(Future *future, FutureLock *lock)
{
    unlock_object(&lock->object);
    release_condition(future, lock->condition);
}

/* ---- Notifying waiters ---- */

static void notify_standard_waiters(Future *future, Phase phase, bool has_failed)
{
    const ModuleState *state = future_state(future);
    PyObject *method = phase != FINISHED ? state->str.add_cancelled
                       : has_failed      ? state->str.add_exception
                                         : state->str.add_result;
    PyObject *waiters = future_get_extra(future, WAITERS);
    PyObject *waiter;
    for (Py_ssize_t i = 0; waiters && (waiter = list_item(waiters, i)); i++) {
        call_method_anyway(waiter, method, (PyObject *)future);
        Py_DECREF(waiter);
    }
    Py_XDECREF(waiters);
}

/* A plain CANCELLED ends result(), but for wait() the future is not done yet. So its watchers are
 * only woken to look, and stay in the chain. */
static tp_watch *take_watches(Future *future, tp_wakes *wakes)
{
    tp_watch *chain = future->watches;
    if (future_stored_phase(future) != CANCELLED) {
        future->watches = NULL;
        return chain;
    }
    for (; chain; chain = chain->next) {
        tp_parker_notify(&chain->queue->parker, wakes);
    }
    return NULL;
}

void future_notify(Future *future, FutureLock *lock, tp_wakes *wakes)
{
    Phase phase = future_stored_phase(future);
    assert(phase > RUNNING);
    bool has_failed = future->has_failed;
    bool has_waiters = future_extra(future, WAITERS) && phase != CANCELLED;
    tp_watch *chain = take_watches(future, wakes);
    unlock_object(&lock->object);
    if (chain) {
        completions_post_chain(chain, has_failed, wakes);
    }
    if (has_waiters && !lock->skips_standard_waiters) {
        notify_standard_waiters(future, phase, has_failed);
    }
    if (lock->condition) {
        call_method_anyway(lock->condition, future_state(future)->str.notify_all, NULL);
        release_condition(future, lock->condition);
    }
}

bool future_publish(Future *future, FutureLock *lock, Outcome outcome, tp_wakes *wakes)
{
    bool is_first = future_stored_phase(future) <= RUNNING;
    PyObject *unused = outcome.value;
    if (is_first) {
        unused = future->value;
        future->value = outcome.value;
        future->has_failed = outcome.has_failed;
        future_set_phase(future, outcome.phase);
        future_notify(future, lock, wakes);
    } else {
        future_unlock(future, lock);
    }
    Py_XDECREF(unused);
    return is_first;
}

bool future_settle(Future *future, Outcome outcome)
{
    tp_wakes wakes = {0};
    FutureLock lock;
    future_lock(future, &lock);
    bool is_first = future_publish(future, &lock, outcome, &wakes);
    tp_wakes_flush(&wakes);
    return is_first;
}

/* This is is_interruption() of tpool/_support/errors.py, for when an exception may be set. */
static bool is_interruption(const ModuleState *state, PyObject *error)
{
    assert(PyExceptionInstance_Check(error));
    PyObject *attributes = ((PyBaseExceptionObject *)error)->dict;
    return PyErr_GivenExceptionMatches(error, state->py.Interrupted) ||
           (attributes && PyDict_GetItem(attributes, state->str._tpool_is_interruption));
}

bool is_worth_logging(const ModuleState *state, PyObject *error)
{
    return !tp_interrupted() || !is_interruption(state, error);
}

void future_log_if_unread(Future *future, Outcome outcome)
{
    const Pool *pool = future->pool;
    if (!outcome.has_failed || future->is_detached || !pool->unread_log ||
        !is_worth_logging(pool->state, outcome.value)) {
        return;
    }
    PyObject *earlier = PyErr_GetRaisedException();
    PyObject *unread =
        PyObject_CallMethodOneArg(pool->unread_log, pool->state->str.hold, outcome.value);
    future_set_extra(future, UNREAD, unread);
    report_and_restore(earlier);
    if (future->counts_as_read) {
        future_mark_read(future);
    }
}

void future_end(Future *future, Outcome outcome)
{
    if (future_settle(future, outcome)) {
        future_run_callbacks(future);
    }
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
    future->is_in_call = false;
    future_settle(future, failure(error_for(future->pool->state, TP_FORKED)));
}

static bool is_too_late_to_cancel(Future *future, tp_place place)
{
    if (future->task.kind == TP_PERIODIC) {
        return false;
    }
    /* Its worker is about to call future_start, or a timer thread is about to fail it. */
    bool is_taken = place == TP_STARTED || (place == TP_OUTSIDE && future->task.fate == TP_EXPIRED);
    if (is_taken && future_stored_phase(future) == PENDING) {
        future_set_phase(future, RUNNING);
    }
    return future_stored_phase(future) == RUNNING && (place == TP_STARTED || place == TP_OUTSIDE);
}

bool future_preempt(Future *future, Outcome outcome)
{
    if (future_phase(future) > RUNNING) {
        Py_XDECREF(outcome.value);
        return false;
    }
    tp_pool *core = future->pool ? future->pool->core : NULL;
    tp_deferred deferred = {0};
    FutureLock lock;
    future_lock(future, &lock);
    tp_place place = core ? tp_pool_withdraw(core, &future->task, &deferred) : TP_OUTSIDE;
    bool has_ended = false;
    if (outcome.phase != FINISHED && is_too_late_to_cancel(future, place)) {
        future_unlock(future, &lock);
    } else {
        has_ended = future_publish(future, &lock, outcome, &deferred.wakes);
    }
    tp_wakes_flush(&deferred.wakes);
    if (core) {
        tp_pool_run_deferred(core, &deferred);
    }
    if (place != TP_OUTSIDE && place != TP_STARTED) {
        future_release(future);
    }
    if (has_ended) {
        future_run_callbacks(future);
    }
    return has_ended;
}

bool future_cancel(Future *future)
{
    future_preempt(future, future->pool ? CANCELLATION : (Outcome){.phase = CANCELLED});
    Phase phase = future_stored_phase(future);
    return phase == CANCELLED || phase == CANCELLED_AND_NOTIFIED;
}
