/* The state that every part of the binding reads: that of the module, and that of a pool. */
#ifndef TPOOL_STATE_H
#define TPOOL_STATE_H

#include "python/support/compat.h"

#include "core/tpool.h"

// clang-format off
/* X(name, base): the module's types, each after its base. */
#define EACH_TYPE(X) \
    X(batch, NULL) X(completions, NULL) X(future, NULL) X(standard_future, state->future_type) \
    X(group, NULL) X(map, NULL) X(pool, NULL) X(submitter, NULL) \
    X(scheduler, state->submitter_type) X(task, NULL)

/* What the package passes to bind(), most of it in tpool/_binding.py. Each is None until then. */
#define EACH_BOUND(X) \
    X(BrokenThreadPool) X(CallWithOptions) X(CancelledError) X(Condition) X(DeadlockError) \
    X(Future) X(Group) X(Interrupted) X(QueueTimeout) X(RejectedError) X(Relay) X(RunFuture) \
    X(ScheduledFuture) X(Task) X(TaskGroup) X(TaskInterrupted) X(TaskTimeout) X(View) \
    X(as_exception) X(call_override) X(cancelled_future) X(checked_option) X(do_nothing) \
    X(get_running_loop) X(hold_future) X(installed_handlers) X(is_from_signal) X(load_asyncio) \
    X(log_callback_error) X(log_error) X(map_length_hint) X(needs_handles) X(note_standard_wait) \
    X(patched_submit) X(raise_from_stop) X(ready_handles) X(release_held_futures) \
    X(report_failure) X(report_to_loop) X(report_uncaught) X(run_interrupt_callbacks) X(seconds) \
    X(standard_code) X(standard_executor) X(standard_submit) X(submit_inside_override) \
    X(this_thread) X(warn_of_task)

/* Interned strings. */
#define EACH_NAME(X) \
    X(CANCELLED) X(CANCELLED_AND_NOTIFIED) X(FINISHED) X(PENDING) X(RUNNING) X(_callbacks) \
    X(_copy_outcome) X(_deliver) X(_source) X(_tpool_is_interruption) X(_tpool_reject) \
    X(_tpool_wake) X(acquire) X(add_cancelled) X(add_done_callback) X(add_exception) X(add_result) \
    X(bridge) X(call_soon) X(call_soon_threadsafe) X(cancel) X(close) X(delay) X(done) X(front) \
    X(hold) X(key) X(limit) X(note_done) X(notify_all) X(priority) X(queue_timeout) X(rate) \
    X(release) X(remove_done_callback) X(report) X(stop) X(submit) X(task_timeout) X(terminated) \
    X(warn)
// clang-format on

#define TYPE_FIELD(name, base) PyTypeObject *name##_type;
#define BOUND_FIELD(name) _Atomic(PyObject *) name;
#define NAME_FIELD(name) PyObject *name;
#define DECLARE_SPEC(name, base) extern PyType_Spec name##_spec;
EACH_TYPE(DECLARE_SPEC)

/* One for each interpreter. */
typedef struct {
    EACH_TYPE(TYPE_FIELD)
    struct {
        EACH_BOUND(BOUND_FIELD)
    } py;
    struct {
        EACH_NAME(NAME_FIELD)
    } str;

    atomic_ulong main_thread; /* the one that handles signals */
    const tp_host *host;
    tp_runtime runtime;
} ModuleState;

/* The owner of a core pool. Workers and futures refer to it and not to the Executor, so the
 * Executor can be dropped while they go on. */
typedef struct {
    PyObject_HEAD
    /* Constant. */
    tp_pool *core;
    ModuleState *state;
    PyObject *name;
    PyObject *scopes; /* a dict for tpool/_futures/interruption.py, by the future of a task */
    PyObject *module; /* keeps `state` alive */
    PyObject *before_execute, *after_execute; /* NULL unless overridden */
    PyObject *unread_log;                     /* NULL unless unread errors are logged */
    tp_queue_kind queue;
    tp_time block_timeout;
    tp_time task_timeout, queue_timeout; /* 0: none */
    int timings, propagate_context, stop_on_error;

    /* Guarded by this object's lock. */
    PyObject *threads; /* the WorkerThreads; cleared at termination */
    PyObject *sizing;  /* the Sizing that the core's limits were made from */
    PyObject *labels;  /* while it is traced: the Labels, which own the core's trace */

    PyObject *weak_references;
    atomic_bool is_bounded;    /* its queue has a capacity */
    atomic_bool is_exiting;    /* it was closed because the process exits */
    atomic_bool is_orphan;     /* the Executor has gone */
    atomic_int open_overrides; /* calls with options that are inside an overridden `submit` */
} Pool;

extern PyModuleDef module_def;

/* For an instance of one of this module's types, or of a subclass. */
static inline ModuleState *state_of(void *instance)
{
    return PyModule_GetState(PyType_GetModuleByDef(Py_TYPE(instance), &module_def));
}

static inline bool is_main_thread(const ModuleState *state)
{
    return PyThread_get_thread_ident() == state->main_thread;
}

#endif
