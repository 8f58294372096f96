/* A future is also its task and its node in the queue: one allocation.
 *
 * Locks, outermost first: the future's `_condition`, if anyone has asked for it; the future's own;
 * the pool's. Whoever owns the task (the queue, a worker, a Task) holds a reference to the future,
 * and is the only one to use or clear `call`. */
#ifndef TPOOL_FUTURE_H
#define TPOOL_FUTURE_H

#include "python/support/call.h"
#include "python/support/errors.h"

/* The standard states. A pool's future skips CANCELLED: wait() sees it as done at once. */
typedef enum { PENDING, RUNNING, CANCELLED, CANCELLED_AND_NOTIFIED, FINISHED, PHASES } Phase;

/* The objects that few futures need. */
typedef enum {
    CONDITION, /* these three are the standard future's private attributes */
    WAITERS,
    CALLBACKS, /* a list, or the only one so far, which is not a list */
    UNREAD,    /* a list of the exception, which logs it when freed unless it has been emptied */
    EXECUTOR,  /* kept alive while a task needs its hooks, repeats or may wait for room */
    RETURNED,  /* a future that ends when the call has returned, or been abandoned */
    EXTRA_COUNT
} Extra;

typedef struct {
    PyObject *objects[EXTRA_COUNT];
    tp_time period; /* constant */
    bool is_fixed_rate;
    bool has_overrun; /* for the worker that runs the task */
} Extras;

typedef struct {
    PyObject_HEAD
    tp_task task;
    Pool *pool; /* constant; NULL in a future that the user made */
    Call call;
    PyObject *dict, *weak_references; /* inherited ones would take more room and time */

    /* Guarded by the future's lock, except that `phase` is read and `extras` is set without it. */
    PyObject *value;   /* the result, or the exception if `has_failed` */
    tp_watch *watches; /* a chain; the future holds a reference to the Completions of each */
    _Atomic(Extras *) extras;
    _Atomic uint8_t phase;
    bool has_failed;
    atomic_bool is_in_call;     /* also read without the lock; it can outlast the future's end */
    atomic_bool counts_as_read; /* needs no lock: its exception is not to be logged as unread */

    /* Set by the submitting thread. */
    bool is_detached;    /* from execute(): nobody else can see it */
    bool waits_for_room; /* it had to when it was submitted; never cleared */
    atomic_bool is_held; /* made inside an overridden `submit`, and not offered to the pool yet */
} Future;

/* How a task ends. Owns `value`. */
typedef struct {
    Phase phase;
    PyObject *value;
    bool has_failed;
} Outcome;

#define CANCELLATION ((Outcome){.phase = CANCELLED_AND_NOTIFIED})

static inline Outcome failure(PyObject *error)
{
    return (Outcome){FINISHED, error, true};
}

/* From the exception that is set, which it clears. */
Outcome outcome_of_error(ModuleState *state);

/* From what a task's call has returned. */
static inline Outcome outcome_of(ModuleState *state, PyObject *result)
{
    return result ? (Outcome){FINISHED, into_shared_ref(result), false} : outcome_of_error(state);
}

/* On the thread that ran the task. One that stops because it was asked to has nothing to report. */
bool is_worth_logging(const ModuleState *state, PyObject *error);

/* Both of a future's locks, held so that its phase can be changed. */
typedef struct {
    ObjectLock object;
    PyObject *condition;
    bool skips_standard_waiters;
} FutureLock;

static inline Future *future_of(tp_task *task)
{
    return TP_CONTAINER(task, Future, task);
}

static inline ModuleState *future_state(Future *future)
{
    return future->pool ? future->pool->state : state_of(future);
}

/* Is it one of the classes that pools return, with no method overridden? */
static inline bool future_is_plain(const ModuleState *state, PyObject *object)
{
    PyObject *type = (PyObject *)Py_TYPE(object);
    return type == state->py.Future || type == state->py.ScheduledFuture;
}

static inline bool future_check(const ModuleState *state, PyObject *object)
{
    return future_is_plain(state, object) || PyObject_TypeCheck(object, state->future_type);
}

static inline PyObject *phase_name(const ModuleState *state, Phase phase)
{
    PyObject *const names[] = {state->str.PENDING, state->str.RUNNING, state->str.CANCELLED,
                               state->str.CANCELLED_AND_NOTIFIED, state->str.FINISHED};
    return names[phase];
}

static inline Phase future_stored_phase(const Future *future)
{
    return atomic_load_explicit(&future->phase, memory_order_acquire);
}

static inline void future_set_phase(Future *future, Phase phase)
{
    atomic_store_explicit(&future->phase, (uint8_t)phase, memory_order_release);
}

/* Borrowed, under the lock. */
static inline PyObject *future_extra(const Future *future, Extra which)
{
    return future->extras ? future->extras->objects[which] : NULL;
}

/* While a pool owns its task a future cannot be garbage, so the collector is spared a long queue.
 * Another thread tracks it again before the pool lets go, which is safe only with a GIL. */
static inline void future_untrack(Future *future)
{
    if (HAS_GIL) {
        PyObject_GC_UnTrack(future);
    }
}

static inline void future_track(Future *future)
{
    if (HAS_GIL && !PyObject_GC_IsTracked((PyObject *)future)) {
        PyObject_GC_Track(future);
    }
}

/* ---- object.c: memory and references ---- */

Future *future_new(Pool *pool, const CallView *view, bool is_detached);
/* Gives the future room for extras, if it has none yet. */
int future_add_extras(Future *future);
/* Returns the extra. If there was none, it is made by `factory`. Without a factory the extra is a
 * list, into which a lone item is moved. */
PyObject *future_ensure_extra(Future *future, Extra which, PyObject *factory);
/* Takes over `value`, and fails if that is NULL. */
int future_set_extra(Future *future, Extra which, PyObject *value);
PyObject *future_get_extra(Future *future, Extra which);
PyObject *future_take_extra(Future *future, Extra which);
void future_clear_call(Future *future);
/* For the owner of a task that will not run: drops what the task held, and its own reference. */
void future_release(Future *future);
/* Can it be freed without running any code? It may be NULL. */
bool is_inert(PyObject *object);
/* Could freeing it, with this value, run a destructor or a weak reference's callback? */
bool future_may_run_destructors(const Future *future, PyObject *value);
int future_traverse(PyObject *op, visitproc visit, void *arg);
int future_clear(PyObject *op);
void future_dealloc(PyObject *op);

/* ---- end.c: changes of phase ---- */

void future_fail_inherited(Future *future);

/* Without the lock. In a forked child, the parent's futures fail when they are looked at. */
static inline Phase future_phase(Future *future)
{
    if (future->pool && tp_task_is_inherited(&future->task)) {
        future_fail_inherited(future);
    }
    return future_stored_phase(future);
}

/* PENDING to RUNNING. Returns the phase that it found. */
Phase future_start(Future *future, bool is_on_worker);

void future_lock(Future *future, FutureLock *lock);
void future_unlock(Future *future, FutureLock *lock);
/* Unlocks, and tells the waiters of a phase that the caller has just stored. */
void future_notify(Future *future, FutureLock *lock, tp_wakes *wakes);
/* Stores the outcome unless there is one, and says whether it did. Unlocks and notifies. */
bool future_publish(Future *future, FutureLock *lock, Outcome outcome, tp_wakes *wakes);
/* Locks and publishes, and wakes the waiters. */
bool future_settle(Future *future, Outcome outcome);
/* Settles it and runs the callbacks. */
void future_end(Future *future, Outcome outcome);
/* Before a task's failure is published: arranges to log it if it is freed unread. */
void future_log_if_unread(Future *future, Outcome outcome);

/* Ends it from outside its task, taking that out of the queue. A cancellation leaves a task that
 * has started alone. Says whether it ended the future. */
bool future_preempt(Future *future, Outcome outcome);
bool future_cancel(Future *future);

/* ---- done_callbacks.c ---- */

/* Has it called when the future ends, or calls it now. May leave an exception. */
void future_add_callback(Future *future, PyObject *callback);
/* Only for the thread that has published the outcome. */
void future_run_callbacks(Future *future);

/* ---- stop.c: stopping a task that is running ---- */

/* Says whether a worker is running it. */
bool future_interrupt(Future *future);
/* Those that on_interrupt has registered for a task that has been interrupted; NULL for all. */
void run_interrupt_callbacks(const Pool *pool, Future *future);
/* The exception for what the pool did to the task, as error_for returns it. */
PyObject *future_error_for(Future *future, tp_status fate);
void future_time_out(Future *future);
void future_abandon(Future *future);
/* Of a future that is done: None, or a future that ends when its call has returned too. */
PyObject *future_when_returned(Future *future);
void future_note_returned(Future *future);

/* ---- wait.c: reading it ---- */

int future_await(Future *future, tp_time deadline);
/* Its exception, now or later, is not logged as unread. */
void future_mark_read(Future *future);
/* Of a future that is done. Marks it as read. */
Outcome future_outcome(Future *future);
PyObject *future_result(Future *future, tp_time deadline);

#endif
