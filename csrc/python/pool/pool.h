/* A pool's Python side: the options of a submission, and admitting and running a task. */
#ifndef TPOOL_POOL_H
#define TPOOL_POOL_H

#include "python/pool/group.h"

/* The options that belong to the task itself. */
typedef struct {
    tp_order order;
    tp_time delay;
    tp_time period; /* 0: run once */
    bool is_fixed_rate;
    PyObject *context;                   /* to run in, or NULL */
    tp_time task_timeout, queue_timeout; /* 0: the pool's */
    PyObject *key;                       /* or NULL */
    Py_hash_t key_hash;
    size_t limit;     /* 0: the default */
    tp_time interval; /* 1 / rate */
} TaskOptions;

/* All of a submission's options. All zeroes is a plain submit(). An ExecutorView owns the
 * objects in its options; anywhere else they are borrowed. */
typedef struct {
    TaskOptions task;
    /* About the caller. These hold for whatever else an overridden `submit` submits too. */
    tp_time deadline;  /* for waiting for room; 0: none */
    PyObject *revoked; /* NULL, or a bytearray that is the flag for tp_pool_revoke_requests */
    bool is_async;     /* the task waits for room, not the thread */
    /* About how the task reaches the core. */
    Group *group;        /* that its future joins, or NULL */
    Group *adopter;      /* the innermost group that is submitting it, or NULL */
    bool may_fail;       /* without failing `group` */
    bool is_detached;    /* for execute(): nobody gets the future */
    bool is_held;        /* make the future, but leave its admission to _tpool_admit */
    bool skips_override; /* it has been through any overridden `submit` already */
    bool skips_patch;    /* and through any patch on the standard one */
} Options;

#define EACH_OPTION_OBJECT(options, X) \
    X((options)->task.context); \
    X((options)->task.key); \
    X((options)->revoked); \
    X((options)->group); \
    X((options)->adopter)

/* The C part of an Executor, and of a view of one. */
typedef struct Submitter {
    PyObject_HEAD
    _Atomic(Pool *) pool;       /* set once, by __init__ */
    struct Submitter *executor; /* in a view */
    Options options;            /* in a view */
} Submitter;

/* The binding's data for a worker thread. */
typedef struct {
    Pool *pool;
    PyObject *thread;
    PyThreadState *thread_state;
    PyObject *threads;   /* the pool's WorkerThreads, since an abandoned worker outlives those */
    PyObject *variables; /* what the initializer set, for call_invoke */
    tp_time last_yield;
    size_t items; /* how many of batches it has begun, which tells one from the next */
} Worker;

static inline Submitter *executor_of(Submitter *self)
{
    return self->executor ? self->executor : self;
}

static inline bool *revoked_flag(const Options *options)
{
    return options->revoked ? (bool *)PyByteArray_AS_STRING(options->revoked) : NULL;
}

static inline bool pool_has_hooks(const Pool *pool)
{
    return pool->before_execute || pool->after_execute;
}

/* ---- pool.c ---- */

int pool_check_not_exiting(const Pool *pool);

/* ---- options.c: views ---- */

/* Borrowed. Raises if __init__ has not been called. */
Pool *submitter_pool(Submitter *self);
PyObject *view_new(Submitter *self, const Options *options);
PyObject *submitter_options(PyObject *op, PyObject *const *args, Py_ssize_t nargs,
                            PyObject *kwnames);
PyObject *submitter_repeating(PyObject *op, PyObject *args);
PyObject *submitter_within(PyObject *op, PyObject *timeout);
PyObject *submitter_revoke(PyObject *op, PyObject *ignored);
PyObject *submitter_group(PyObject *op, PyObject *ignored);
PyObject *submitter_may_fail(PyObject *op, PyObject *ignored);

/* ---- constraints.c ---- */

bool has_constraints(const Pool *pool, const TaskOptions *options);
/* Pins the key, if there is one, so the task has to be offered next. */
int constrain(Future *future, const TaskOptions *options);

/* ---- admit.c ---- */

/* Makes the future and admits it. */
PyObject *submit_to_core(Submitter *executor, const Options *options, const CallView *view);
/* Submits the task to the core, or carries out the rejection policy. May leave an exception. */
void admit(Submitter *executor, const Options *options, Future *future);
/* tp_pool_submit, with a reference to `owner` for the queue. */
tp_status offer(Pool *pool, PyObject *owner, const tp_request *request, tp_receipt *receipt);

/* ---- task.c ---- */

/* A tpool.Task, for the owner of the future's task. One that `takes_over` cancels the future if it
 * is dropped without having run; any other only shows it. */
PyObject *task_new(Future *future, bool takes_over);
/* A tpool.Task that only shows a call. An item of a batch has no future. */
PyObject *task_showing(const ModuleState *state, const CallView *view, Future *future);
/* Runs a pending future's call on this thread, and ends the future. An exception from a signal
 * handler is also left set. */
void run_here(Future *future, const Call *call);

/* ---- run.c ---- */

void run_future(Worker *self, tp_worker *worker, Future *future);
/* Before each call on a worker: lets other threads have the GIL if `fn` may never do so. */
void worker_yield_before(Worker *self, PyObject *fn);
/* Nothing that a callback raises, SystemExit included, may cost a worker. */
void worker_log_stray_error(const Worker *self);

#endif
