/* A future is also its task and its node in the queue: one allocation.
 *
 * Locks, outermost first: the future's `_condition`, if anyone has asked for it; the future's own;
 * the pool's. Whoever owns the task (the queue, a worker, a Task) holds a reference to the future,
 * and is the only one to use or clear `call`. */
#ifndef TPOOL_FUTURE_H
#define TPOOL_FUTURE_H

#include "call.h"
#include "engine.h"
#include "waiter.h"

/* The standard states. A pool's future skips CANCELLED: wait() sees it as done at once. */
typedef enum { PENDING, RUNNING, CANCELLED, CANCELLED_AND_NOTIFIED, FINISHED, PHASES } Phase;

typedef enum {
    CONDITION,
    WAITERS,   /* the standard wait()'s */
    LISTENERS, /* our own, beyond the first */
    CALLBACKS,
    UNREAD,   /* an UnreadError: a list that logs what is still in it when it is freed */
    EXECUTOR, /* kept alive while a task needs its hooks, repeats or may wait for room */
    EXTRA_COUNT
} Extra;

/* What few futures need. */
typedef struct {
    PyObject *objects[EXTRA_COUNT];
    tp_time period; /* constant */
    bool fixed_rate;
} Extras;

typedef struct {
    PyObject_HEAD
    tp_task task;
    /* NULL in a future that the user made, and after future_rest. So take a reference before
     * letting other threads run, unless you own the task or the future has extras. */
    Engine *engine;
    Call call;
    PyObject *dict, *weak_references; /* inherited ones would take more room and time */

    /* Its lock. `phase` can be read without, and so can whether there are `extras`. */
    PyObject *value; /* the result, or the exception if `failed` */
    Waiter *waiter;
    _Atomic(Extras *) extras;
    _Atomic uint8_t phase;
    bool failed;

    /* Its submitter's. */
    bool is_detached; /* from execute(): nobody else can see it */
    bool was_deferred;
} Future;

/* How a task ends. Owns `value`. */
typedef struct {
    Phase phase;
    PyObject *value;
    bool failed;
} Ending;

/* A future's locks, held so that it can be ended. */
typedef struct {
    ObjectLock lock;
    PyObject *condition;
    bool is_silent; /* the standard waiters are not to be told */
} Grip;

static inline Future *future_of(tp_task *task)
{
    return TP_CONTAINER(task, Future, task);
}

static inline ModuleState *future_state(Future *future)
{
    return future->engine ? future->engine->state : state_of(future);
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

static inline Ending ending_failed(PyObject *error)
{
    return (Ending){FINISHED, error, true};
}

/* From a call's return value; if that is NULL, from the exception, which it clears. */
static inline Ending ending_of(PyObject *result)
{
    return result ? (Ending){FINISHED, into_shared_ref(result), false}
                  : ending_failed(into_shared_ref(PyErr_GetRaisedException()));
}

#define ENDING_CANCELLED ((Ending){.phase = CANCELLED_AND_NOTIFIED})

/* The collector is spared a future that cannot be on a garbage cycle: while a pool owns its task,
 * and afterwards while it holds only a result such as a number or a string. So a million futures
 * cost no more each than a few. Whatever gives a future another reference has to show it. Only
 * under the GIL may any thread do that. */
static inline void future_hide_from_collector(Future *future)
{
    if (HAS_GIL) {
        PyObject_GC_UnTrack(future);
    }
}

static inline void future_show_to_collector(Future *future)
{
    if (HAS_GIL && !PyObject_GC_IsTracked((PyObject *)future)) {
        PyObject_GC_Track(future);
    }
}

/* ---- future.c: the object ---- */

Future *future_new(Engine *engine, const CallView *view, bool is_detached);
/* Under the lock, or before anyone else knows the future. */
int future_add_extras(Future *future);
/* Returns the extra. If there was none, it is made by `factory`, or as a list if that is NULL. */
PyObject *future_ensure_extra(Future *future, Extra which, PyObject *factory);
/* Takes over `value`, and fails if that is NULL. */
int future_set_extra(Future *future, Extra which, PyObject *value);
/* Adds to one of its lists, unless its phase is past `latest`. Returns 1 if it did, 0, or -1. */
int future_append(Future *future, Extra which, PyObject *item, Phase latest);
PyObject *future_get_extra(Future *future, Extra which);
PyObject *future_take_extra(Future *future, Extra which);
/* NULL, without an exception, once the call has been cleared. */
PyObject *future_function(Future *future);
void future_clear_call(Future *future);
/* For the owner of a task that will not run: drops what the task held, and its own reference. */
void future_retire(Future *future);
/* For the worker that has published its result. Shows it, or frees it of its other references. */
void future_rest(Future *future);
int future_traverse(PyObject *op, visitproc visit, void *arg);
int future_clear(PyObject *op);
void future_dealloc(PyObject *op);

/* ---- future_end.c: changes of phase ---- */

void future_fail_inherited(Future *future);

/* Without the lock. In a forked child, the parent's futures fail when they are looked at. */
static inline Phase future_phase(Future *future)
{
    if (future->engine && tp_task_is_inherited(&future->task)) {
        future_fail_inherited(future);
    }
    return future_stored_phase(future);
}

/* PENDING to RUNNING. Returns the phase that it found. */
Phase future_start(Future *future);

/* A grip ends with future_let_go or future_publish. */
void future_grip(Future *future, Grip *grip);
void future_let_go(Future *future, Grip *grip);
/* Ends the future, unless it has ended, and tells its waiters. Says whether it did. */
bool future_publish(Future *future, Grip *grip, Ending ending, tp_wakes *wakes);
/* Tells the waiters of a phase that the caller has just stored. */
void future_broadcast(Future *future, Grip *grip, tp_wakes *wakes);
/* Runs the callbacks of a future that has ended, once. */
void future_announce(Future *future);
/* Would future_announce, or future_publish, run Python code? Under the lock. */
bool future_has_audience(const Future *future);
void future_call_back(Future *future, PyObject *callback);
/* Grip, publish and announce. */
bool future_end(Future *future, Ending ending);

/* Ends it from outside its task, taking that out of the queue. A cancellation leaves a task that
 * has started alone. Says whether it ended the future. */
bool future_preempt(Future *future, Ending ending);
bool future_cancel(Future *future);
bool future_interrupt(Future *future);

/* ---- future_wait.c ---- */

/* Returns 1 if the waiter will be told, 0 if the future is already done for wait(), or -1. */
int future_watch(Future *future, Waiter *waiter);
void future_unwatch(Future *future, Waiter *waiter);
int future_await(Future *future, tp_time deadline);
/* Of a future that is done. Its exception then counts as read. */
Ending future_ending(Future *future);
PyObject *future_result(Future *future, tp_time deadline);

/* ---- future_private.c ---- */

extern PyGetSetDef future_private_getset[];
PyObject *future_set_attribute(PyObject *op, PyObject *args);
PyObject *future_get_snapshot(PyObject *op, PyObject *ignored);
PyObject *phase_name(ModuleState *state, Phase phase);

#endif
