/* Running one future's task on a worker. */
#include "python/pool/pool.h"
#include "python/support/runtime.h"

/* A Python function checks for GIL requests by itself. A run of C callables never would. */
void worker_yield_before(Worker *self, PyObject *fn)
{
    if (!PyFunction_Check(fn) && yield_to_interpreter(self->pool->state, &self->last_yield) < 0) {
        PyErr_WriteUnraisable(NULL);
    }
}

void worker_log_stray_error(const Worker *self)
{
    if (PyErr_Occurred()) {
        tp_before_user_code();
        log_error(self->pool->state, "running a callback on", self->thread);
    }
}

static bool call_hook(PyObject *hook, PyObject *executor, PyObject *task, PyObject *error)
{
    PyObject *result =
        hook ? PyObject_CallFunctionObjArgs(hook, executor, task, error, NULL) : NULL;
    Py_XDECREF(result);
    return result || !hook;
}

static Outcome invoke_with_hooks(Worker *self, Future *future)
{
    Pool *pool = self->pool;
    PyObject *executor = future_get_extra(future, EXECUTOR);
    PyObject *task = task_new(future, false);
    bool runs = task && call_hook(pool->before_execute, executor, task, NULL);
    Outcome outcome =
        outcome_of(pool->state, runs ? call_invoke(&future->call, self->variables) : NULL);
    PyObject *error = outcome.has_failed ? outcome.value : Py_None;
    if (runs && !call_hook(pool->after_execute, executor, task, error)) {
        log_error(pool->state, "calling", pool->after_execute);
    }
    Py_XDECREF(task);
    Py_DECREF(executor);
    return outcome;
}

static Outcome invoke(Worker *self, Future *future)
{
    worker_yield_before(self, future->call.fn);
    return pool_has_hooks(self->pool)
               ? invoke_with_hooks(self, future)
               : outcome_of(self->pool->state, call_invoke(&future->call, self->variables));
}

static bool is_first_overrun(const tp_worker *worker, Extras *extras)
{
    bool is_first = extras->is_fixed_rate && !extras->has_overrun &&
                    tp_worker_has_overrun(worker, extras->period);
    extras->has_overrun |= is_first;
    return is_first;
}

/* Drops the outcome of one run. Returns false if the schedule has ended; otherwise the queue owns
 * the task again. */
static bool repeat(Worker *self, tp_worker *worker, Future *future, Outcome outcome)
{
    if (outcome.has_failed && is_worth_logging(self->pool->state, outcome.value)) {
        PyErr_SetRaisedException(outcome.value);
        log_error(self->pool->state, "running the periodic task", future->call.fn);
    } else {
        Py_DECREF(outcome.value);
    }
    if (future_stored_phase(future) == RUNNING && is_first_overrun(worker, future->extras)) {
        warn_of_task(self->pool, "overrun", (PyObject *)future);
    }
    Py_INCREF(future);
    ObjectLock lock;
    lock_object(&lock, future);
    bool repeats = future_stored_phase(future) == RUNNING &&
                   tp_worker_repeat(worker, future->extras->period, future->extras->is_fixed_rate);
    if (repeats) {
        future_set_phase(future, PENDING);
        future->is_in_call = false;
    }
    unlock_object(&lock);
    Py_DECREF(future);
    return repeats;
}

/* Under the future's lock: what will publishing this outcome, and letting go of the future, run? */
static tp_epilogue epilogue_for(Future *future, Outcome outcome)
{
    const tp_key *key = tp_key_of(&future->task);
    if ((key && !is_inert(key->value)) || future->extras || future->value ||
        future_stored_phase(future) > RUNNING || (future->is_detached && outcome.has_failed)) {
        return TP_USER_CODE;
    }
    /* Under the GIL a count above 1 holds until the worker drops its reference. Otherwise
     * future_dealloc finds out whose was the last. A watch may wake an event loop. */
    bool is_safe = Py_REFCNT(future) == 1 ? !future_may_run_destructors(future, outcome.value)
                                          : HAS_GIL && !future->watches;
    return is_safe ? TP_NO_USER_CODE : TP_MAYBE_USER_CODE;
}

/* The task has timed out or been abandoned, and a timer thread ends its future. */
static void drop_outcome(Worker *self, tp_worker *worker, Future *future, Outcome outcome)
{
    tp_pool_run_deferred(self->pool->core, tp_worker_deferred(worker));
    Py_XDECREF(outcome.value);
    future_note_returned(future);
    future_release(future);
}

/* The core is told first, so that whoever sees the result also finds the task's place free. */
static void finish(Worker *self, tp_worker *worker, Future *future, Outcome outcome)
{
    tp_deferred *deferred = tp_worker_deferred(worker);
    future_clear_call(future);
    if (outcome.has_failed && tp_worker_beat_timeout(worker)) {
        future_log_if_unread(future, outcome);
    }
    if (future->is_detached && !outcome.has_failed) {
        Py_CLEAR(outcome.value);
    }
    future_phase(future); /* in case the task has forked */

    FutureLock lock;
    future_lock(future, &lock);
    atomic_store_explicit(&future->is_in_call, false, memory_order_relaxed);
    tp_epilogue epilogue = epilogue_for(future, outcome);
    tp_outcome counted = outcome.has_failed ? TP_FAILED : TP_SUCCEEDED;
    bool stands =
        tp_worker_finish(worker, outcome.phase == FINISHED ? counted : TP_SKIPPED, epilogue);
    future_track(future);
    if (!stands) {
        future_unlock(future, &lock);
        drop_outcome(self, worker, future, outcome);
        return;
    }
    bool has_ended = future_publish(future, &lock, outcome, &deferred->wakes);
    if (epilogue == TP_USER_CODE) {
        tp_pool_run_deferred(self->pool->core, deferred);
        future_note_returned(future);
        if (has_ended) {
            future_run_callbacks(future);
        }
        Py_XDECREF(future_take_extra(future, EXECUTOR));
    }
    Py_DECREF(future);
}

void run_future(Worker *self, tp_worker *worker, Future *future)
{
    bool runs = future_start(future, true) <= RUNNING;
    Outcome outcome = runs ? invoke(self, future) : CANCELLATION;
    if (future->task.kind == TP_PERIODIC && runs &&
        !(outcome.has_failed && self->pool->stop_on_error)) {
        if (repeat(self, worker, future, outcome)) {
            return;
        }
        outcome = CANCELLATION;
    }
    finish(self, worker, future, outcome);
}
