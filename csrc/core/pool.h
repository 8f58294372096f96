/* The core's interface. README.md beside it has the vocabulary and the protocol.
 *
 * A pool owns a task from the moment it accepts it until it passes it to the host's `run` or
 * `release`, or tp_pool_withdraw returns it. Host callbacks are never called under the lock. */
#ifndef TP_POOL_H
#define TP_POOL_H

#include <pthread.h>

#include "ctl.h"
#include "histogram.h"
#include "park.h"
#include "task.h"

typedef struct tp_pool tp_pool;
typedef struct tp_worker tp_worker;

/* Names a reserved worker slot. Either the new thread claims it or the starter revokes it. */
typedef uint64_t tp_ticket;

#define TP_UNBOUNDED (SIZE_MAX / 2)

typedef enum { TP_LINKED, TP_RING, TP_DEQUE, TP_HANDOFF, TP_PRIORITY, TP_DELAY } tp_queue_kind;

/* The core carries out TP_DISCARD_OLDEST and TP_BLOCK; for the others it answers TP_FULL. */
typedef enum {
    TP_ABORT,
    TP_CALLER_RUNS,
    TP_DISCARD,
    TP_DISCARD_OLDEST,
    TP_BLOCK,
    TP_HANDLER
} tp_policy;

typedef enum { TP_SUCCEEDED, TP_FAILED, TP_SKIPPED, TP_OUTCOMES } tp_outcome;

/* What can change in a live pool. The caller has validated it. */
typedef struct {
    size_t core_workers, max_workers, capacity;
    tp_time keep_alive;
    bool core_may_time_out;
    tp_policy policy;
} tp_limits;

/* Why a thread did not start. */
typedef struct {
    void *error;    /* the host's own; NULL if it did start */
    bool transient; /* no shortage, but a signal or the like: trying again may work */
} tp_start_failure;

typedef struct {
    /* Starts a thread that calls tp_worker_main with the ticket, as tp_start_pthread does. */
    tp_start_failure (*start_thread)(void *context, tp_pool *pool, tp_ticket ticket);
    /* Frees an error from start_thread. `absorbed`: neither a caller nor a task was given it. */
    void (*dismiss)(void *context, void *error, bool absorbed);
    /* On each worker, first and last. `initialize` returns false to break the pool. */
    bool (*initialize)(void *context, tp_worker *worker);
    void (*finalize)(void *context, tp_worker *worker, bool initialized);
    /* Runs the job, and calls tp_worker_finish (or tp_worker_repeat) before its outcome shows. */
    void (*run)(void *context, tp_worker *worker, tp_job job);
    /* Ends items that leave a batch unrun, or appends them to `tasks` as tasks of their own. */
    void (*split)(void *context, tp_items items, void *detail, tp_list *tasks);
    /* Tasks that are given up come twice. First each one to `abandon`, which ends it as its `fate`
     * says; the pool cannot terminate meanwhile. Then all to `release`, which may run users' code.
     * `detail` is the error for TP_NO_THREAD (NULL: no memory), or else what the caller passed. */
    void (*abandon)(void *context, tp_task *task, void *detail);
    void (*release)(void *context, tp_list *tasks, void *detail);
    void (*terminated)(void *context);
} tp_host;

typedef struct {
    const tp_host *host;
    void *context;
    tp_runtime *runtime;
    tp_queue_kind queue;
    bool queue_first; /* grow past the core only when the queue is full */
    bool timings;
} tp_config;

/* Work that a change under the lock leaves for afterwards. Starts as all zeroes. */
typedef struct {
    tp_wakes wakes;
    bool grow, tidy, has_dropped;
    tp_list dropped;
    tp_items dropped_item; /* of a batch whose others stay */
    void *detail;
} tp_followup;

/* ---- Life cycle ---- */

/* Returns NULL if memory ran out. */
tp_pool *tp_pool_new(const tp_config *config, const tp_limits *limits);
/* No thread may still be inside the pool, a worker on its way out included. */
void tp_pool_free(tp_pool *pool);

/* Calls the host. Due after each function that takes a tp_followup, once the host can be called. */
void tp_pool_follow_up(tp_pool *pool, tp_followup *followup);

void tp_pool_resize(tp_pool *pool, const tp_limits *limits, tp_followup *followup);
/* Starts one missing core worker. TP_FULL: none is missing. TP_NO_THREAD: the caller owns `error`.
 */
tp_status tp_pool_prestart(tp_pool *pool, void **error);

/* Advances to TP_SHUTDOWN or TP_STOP. Periodic tasks are cancelled in any case. */
void tp_pool_shutdown(tp_pool *pool, tp_state state, bool cancel_backlog, void *detail);
/* Never waits for the calling thread: TP_DEADLOCK says that the pool cannot end before that does.
 */
tp_status tp_pool_await_termination(tp_pool *pool, tp_time deadline);

/* ---- Tasks ---- */

typedef struct {
    tp_task *task;
    tp_order order;
    tp_time patience;  /* how long TP_BLOCK waits */
    bool defer;        /* under TP_BLOCK and TP_CALLER_RUNS the task waits, not the thread */
    bool *is_recalled; /* NULL, or a flag for tp_pool_recall, which the lock guards */
} tp_request;

/* What came of a request, beside its status. */
typedef struct {
    bool accepted; /* the pool owns the task; with TP_HOST_ERROR it may or may not */
    void *error;   /* TP_NO_THREAD: the caller's to free */
    /* After a rejection, the pool as it was then. */
    tp_policy policy;
    size_t workers, queued, capacity;
} tp_receipt;

tp_status tp_pool_submit(tp_pool *pool, const tp_request *request, tp_receipt *receipt);
/* Can items go in as a batch and still be treated as they would be one by one? Ask first: a batch
 * is never rejected as full, but counts as having come before any resize since. */
bool tp_pool_takes_batches(tp_pool *pool);
/* Submits the item that follows a batch's last. It declines whenever there is more to that than
 * adding to the end of the queue: submit the item in another way then. */
bool tp_pool_extend(tp_pool *pool, tp_batch *batch);

/* Returns where the task was. If it was waiting anywhere, it is now the caller's. Of a batch, the
 * caller gets tp_batch_rest. */
tp_place tp_pool_withdraw(tp_pool *pool, tp_task *task, tp_followup *followup);
/* Rejects a deferred task that still waits for room. If so, returns true and it is the caller's. */
bool tp_pool_expire(tp_pool *pool, tp_task *task, tp_receipt *receipt);
/* Requests with this flag wait for room no longer, now or later: they get TP_CANCELLED. */
void tp_pool_recall(tp_pool *pool, bool *is_recalled);
/* Flags the task if a worker is running it, and says whether one is. */
bool tp_pool_interrupt(tp_pool *pool, tp_task *task);

/* Gives up the next due task, or all waiting tasks, with the fate TP_TAKEN. */
tp_status tp_pool_take(tp_pool *pool, tp_time deadline, void *detail);
void tp_pool_drain(tp_pool *pool, void *detail);

/* ---- On a worker ---- */

/* The whole life of a worker. Returns false at once if the ticket is spent or revoked. */
bool tp_worker_main(tp_pool *pool, tp_ticket ticket, void *host_data);
/* For a thread that started and will never call tp_worker_main. Takes over `error`. */
void tp_pool_revoke(tp_pool *pool, tp_ticket ticket, void *error);
/* A plain thread for the ticket. The host joins it before it frees the pool. */
tp_start_failure tp_start_pthread(tp_pool *pool, tp_ticket ticket, pthread_t *thread);

void *tp_worker_data(const tp_worker *worker);
/* Is the job being run inside another one's wait? */
bool tp_worker_is_nested(const tp_worker *worker);

/* Frees the job's place. Unless the worker `lingers` to run users' code, it also takes its next job
 * or goes idle, in the same step. Calls no host code and never blocks. */
void tp_worker_finish(tp_worker *worker, tp_outcome outcome, bool lingers);
/* Instead of finishing: queues a periodic task again. Returns false once the pool is shut down. */
bool tp_worker_repeat(tp_worker *worker, tp_time due);
/* Instead of finishing: goes on to another item of the same batch, if there is one for it. */
bool tp_worker_next_item(tp_worker *worker, tp_outcome outcome, size_t *item);
/* What the worker owes. It is done before its next job, or after it has suspended; a worker that
 * lingers calls tp_pool_follow_up on it first. */
tp_followup *tp_worker_followup(tp_worker *worker);

/* ---- Waiting, on any thread ---- */

/* Blocks once. TP_OK means "look again": the parker has been reset, and was perhaps notified. */
tp_status tp_wait(tp_parker *parker, tp_time deadline);
/* The same, for one job's outcome. A worker of `pool` may be asked to run the job itself. Any other
 * thread only compares `pool`, which may be freed meanwhile. */
tp_status tp_wait_for_job(tp_parker *parker, tp_time deadline, tp_pool *pool, tp_job job);
/* Only the spin of tp_wait, if it is earned. */
void tp_wait_briefly(tp_parker *parker);
/* An interruptible sleep. */
tp_status tp_pause(tp_runtime *runtime, tp_time deadline);
/* Is the calling thread running a task that has been flagged? */
bool tp_interrupted(void);

/* ---- Looking ---- */

typedef struct {
    tp_state state;
    size_t workers, idle_workers, largest_workers, queued, running, blocked_submitters;
    uint64_t submitted, rejected, outcomes[TP_OUTCOMES];
    tp_histogram queue_wait, run_time;
} tp_stats;

tp_state tp_pool_state(tp_pool *pool);
bool tp_pool_is_broken(tp_pool *pool);
size_t tp_pool_queued(tp_pool *pool);
void tp_pool_stats(tp_pool *pool, tp_stats *stats);

/* Called under the lock for each busy worker. `started` is kept only with timings. */
typedef void tp_visitor(void *closure, void *host_data, tp_task *task, tp_time started);
void tp_pool_visit_running(tp_pool *pool, tp_visitor *visit, void *closure);

#endif
