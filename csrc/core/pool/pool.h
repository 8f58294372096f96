/* The pool's interface. csrc/core/README.md has the vocabulary and the protocol.
 *
 * A pool owns a task from the moment it accepts it until it passes it to the host's `run` or
 * `release`, or tp_pool_withdraw returns it. No tp_host callback but `retain` runs under the
 * lock. */
#ifndef TP_POOL_H
#define TP_POOL_H

#include <pthread.h>

#include "core/queue/keys.h"
#include "core/queue/queue.h"
#include "core/sync/results.h"
#include "core/sys/histogram.h"

#define TP_UNBOUNDED (SIZE_MAX / 2)
enum { TP_MAX_WORKERS = (1 << 29) - 1, TP_MAX_SPARES = 1024 };

/* A pool's state only advances:
 *
 *   RUNNING  -> SHUTDOWN    shutdown, or a failed initializer; the backlog still runs
 *   either   -> STOP        the backlog is cancelled and running tasks are interrupted
 *   either   -> TIDYING     no task, worker or hold is left; the `terminated` hook runs
 *   TIDYING  -> TERMINATED  the hook has returned */
#define TP_EACH_STATE(X) X(RUNNING) X(SHUTDOWN) X(STOP) X(TIDYING) X(TERMINATED)
typedef enum { TP_EACH_STATE(TP_ENUMERATOR) } tp_state;

/* What a full pool does. The core carries out DISCARD_OLDEST and BLOCK,. It treats CALLER_RUNS as
 * BLOCK for a request that is asynchronous, or whose key or task_timeout its caller could not
 * honour. For the others it answers TP_FULL. */
#define TP_EACH_POLICY(X) X(ABORT) X(CALLER_RUNS) X(DISCARD) X(DISCARD_OLDEST) X(BLOCK) X(HANDLER)
typedef enum { TP_EACH_POLICY(TP_ENUMERATOR) } tp_policy;

typedef enum { TP_SUCCEEDED, TP_FAILED, TP_SKIPPED, TP_OUTCOMES } tp_outcome;

/* Names a reserved worker slot. Either the new thread claims it or the starter revokes it. */
typedef uint64_t tp_ticket;

/* What can change in a live pool. The caller has validated it. */
typedef struct {
    size_t core_workers, max_workers, capacity;
    tp_time keep_alive;
    bool core_may_time_out;
    tp_policy policy;
} tp_limits;

/* Why a thread did not start. */
typedef struct {
    void *error;       /* the host's own; NULL if it did start */
    bool is_transient; /* no shortage, but a signal or the like: trying again may work */
} tp_start_failure;

typedef void tp_task_callback(void *context, tp_task *task);

/* How the core calls the program that it is part of. */
typedef struct {
    /* Starts a thread that calls tp_worker_main with the ticket. */
    tp_start_failure (*start_thread)(void *context, tp_pool *pool, tp_ticket ticket);
    /* The same for a thread that calls tp_timer_main. */
    tp_start_failure (*start_timer_thread)(void *context, tp_pool *pool, tp_ticket ticket);
    /* Frees an error from either. `is_unreported`: no caller and no task was given it. */
    void (*free_start_error)(void *context, void *error, bool is_unreported);
    /* On each worker, first and last. `initialize` returns false to break the pool. */
    bool (*initialize)(void *context, tp_worker *worker);
    void (*finalize)(void *context, tp_worker *worker, bool is_initialized);
    /* Runs the job. Calls tp_worker_finish (or tp_worker_repeat) before publishing the outcome. */
    void (*run)(void *context, tp_worker *worker, tp_job job);
    /* Ends items that leave a batch unrun, or gives each a task of its own with tp_split_off. */
    void (*split)(void *context, tp_items items, void *detail, tp_list *tasks);
    /* Dropped tasks come back in two passes. First each goes to `end_dropped`, which ends it as its
     * `fate` says; the pool cannot terminate meanwhile. Then each goes to `release`, which may run
     * users' code. `detail` is the error for TP_NO_THREAD (NULL if memory ran out), and otherwise
     * what the caller of the pool passed. */
    void (*end_dropped)(void *context, tp_task *task, void *detail);
    void (*release)(void *context, tp_task *task, void *detail);
    /* On a timer thread, about a task that a worker is running and may finish at any moment. So
     * `retain` comes first, under the lock: it takes a reference, which the other call drops. Each
     * ends the task as its `fate` says, except for a timeout with `repeats_after_timeout`. */
    tp_task_callback *retain, *timed_out, *abandoned;
    /* On a timer thread, after each timer: the place to report what its callbacks have raised. */
    void (*after_timer)(void *context, void *host_data);
    /* The key that was made with this value has gone. */
    void (*free_key)(void *context, void *value);
    void (*terminated)(void *context);
} tp_host;

typedef struct {
    const tp_host *host;
    void *context;
    tp_runtime *runtime;
    tp_queue_kind queue;
    bool queue_first; /* grow past the core only when the queue is full */
    bool timings;
    bool adaptive;         /* limit concurrency to what improves throughput */
    tp_time abandon_after; /* how long an interrupted task has to return; 0: for ever */
} tp_config;

/* Work that a change under the lock leaves for after the unlock. Starts as all zeroes. A host only
 * adds to its `wakes`. */
typedef struct {
    tp_wakes wakes;
    bool grows, tidies, has_dropped;
    tp_list dropped;
    tp_items dropped_item; /* of a batch whose other items stay */
    void *detail;
    tp_key *idle_keys;
} tp_deferred;

/* ---- Life cycle ---- */

/* Returns NULL if memory ran out. */
tp_pool *tp_pool_new(const tp_config *config, const tp_limits *limits);
/* No thread may still be inside the pool, a worker on its way out included. */
void tp_pool_free(tp_pool *pool);

/* Must follow each call that takes a tp_deferred, as soon as host callbacks may run. */
void tp_pool_run_deferred(tp_pool *pool, tp_deferred *deferred);

void tp_pool_resize(tp_pool *pool, const tp_limits *limits, tp_deferred *deferred);
/* Starts one missing core worker; TP_FULL if none is. With TP_NO_THREAD the caller owns `error`. */
tp_status tp_pool_prestart(tp_pool *pool, void **error);

/* Advances to TP_SHUTDOWN or TP_STOP. It cancels periodic tasks, and the waiting tasks that come
 * due after `cutoff`: all of them for TP_CANCEL_ALL, and none for TP_FOREVER. */
#define TP_CANCEL_ALL INT64_C(-1)
void tp_pool_shutdown(tp_pool *pool, tp_state state, tp_time cutoff, void *detail);
/* Never waits for the calling thread: it answers TP_DEADLOCK once only that is left. */
tp_status tp_pool_await_termination(tp_pool *pool, tp_time deadline);

/* ---- Tasks ---- */

typedef struct {
    tp_task *task;
    tp_order order;
    tp_time timeout; /* how long TP_BLOCK waits for room */
    bool is_async;   /* under TP_BLOCK and TP_CALLER_RUNS the task waits for room, not the thread */
    bool *is_revoked; /* NULL, or a flag for tp_pool_revoke_requests, which the lock guards */
} tp_request;

/* What came of a request, beside its status. */
typedef struct {
    bool is_accepted; /* the pool owns the task; with TP_HOST_ERROR it may or may not */
    void *error;      /* TP_NO_THREAD: the caller's to free */
    /* After a rejection, the pool as it was then. */
    tp_policy policy;
    size_t workers, queued, capacity;
} tp_receipt;

/* Takes over the pin on the task's key, whatever comes of it. */
tp_status tp_pool_submit(tp_pool *pool, const tp_request *request, tp_receipt *receipt);
/* Can items go in as a batch and still be treated as they would be one by one? Ask before each
 * batch: it is never rejected as full, even if a resize has bounded the queue since the answer. */
bool tp_pool_takes_batches(tp_pool *pool);
/* Submits the item that follows a batch's last. It declines whenever there is more to that than
 * adding to the end of the queue: submit the item in another way then. */
bool tp_pool_extend(tp_pool *pool, tp_batch *batch);
/* For the host's `split`: puts a new task in the place of one of the items. */
void tp_split_off(const tp_items *items, tp_task *task, tp_list *tasks);

/* Pins the next key with this hash after `unequal`, which is pinned or NULL. The host compares
 * their values, without the lock, and asks again if they differ. Past the last, the key is a new
 * one that holds `value` until `free_key`. So equal values always get one key. NULL if memory ran
 * out. */
tp_key *tp_pool_pin_key(tp_pool *pool, uint64_t hash, void *value, const tp_key *unequal,
                        bool *is_new);
void tp_pool_unpin_key(tp_pool *pool, tp_key *key);

/* Returns where the task was. If it was waiting or blocked, it is now the caller's. Of a batch,
 * the caller gets tp_batch_rest. */
tp_place tp_pool_withdraw(tp_pool *pool, tp_task *task, tp_deferred *deferred);
/* Rejects a task that is still TP_PENDING. If it was, returns true and it is the caller's. */
bool tp_pool_reject_pending(tp_pool *pool, tp_task *task, tp_receipt *receipt);
/* Requests with this flag wait for room no longer, now or later: they get TP_CANCELLED. */
void tp_pool_revoke_requests(tp_pool *pool, bool *is_revoked);
/* Interrupts the task if a worker is running it, and says whether one is. */
bool tp_pool_interrupt(tp_pool *pool, tp_task *task);

/* Drops the next due task, or all waiting tasks, with the fate TP_TAKEN. */
tp_status tp_pool_take(tp_pool *pool, tp_time deadline, void *detail);
void tp_pool_drain(tp_pool *pool, void *detail);

/* ---- On a worker ---- */

/* The whole life of a worker. Returns false at once if the ticket is spent or revoked. */
bool tp_worker_main(tp_pool *pool, tp_ticket ticket, void *host_data);
/* The same for a timer thread. */
bool tp_timer_main(tp_pool *pool, tp_ticket ticket, void *host_data);
/* Before a callback that may block. On a timer thread, it has another take over the timers. */
void tp_before_callback(void);
/* For a thread that started and will never claim its ticket. Takes over `error`. */
void tp_pool_revoke_ticket(tp_pool *pool, tp_ticket ticket, void *error);

/* NULL unless the calling thread is a worker of some pool. */
tp_worker *tp_current_worker(void);
void *tp_worker_data(const tp_worker *worker);
/* For the worker's own thread. NULL between jobs. */
tp_task *tp_worker_task(const tp_worker *worker);
/* What the worker still has to do. It is done before its next job or sleep. */
tp_deferred *tp_worker_deferred(tp_worker *worker);

/* What the host runs between the end of a job and its return from `run`. Users' code may block for
 * any time, so meanwhile the worker must neither count as ready nor hold another job. */
typedef enum {
    TP_NO_USER_CODE,    /* certainly none: the worker takes its next job in the same step */
    TP_MAYBE_USER_CODE, /* none, unless the host calls tp_before_user_code first */
    TP_USER_CODE,
} tp_epilogue;

/* For a call that has returned, ahead of finishing: from now on it cannot time out. Returns false
 * if it already has, or has been abandoned. */
bool tp_worker_beat_timeout(tp_worker *worker);
/* Counts the job and frees its place. Calls no host code and never blocks. Returns false if the
 * task has timed out or been abandoned: the host drops its outcome then, as after TP_USER_CODE. */
bool tp_worker_finish(tp_worker *worker, tp_outcome outcome, tp_epilogue epilogue);
/* Does nothing unless the calling thread is a worker between two jobs. */
void tp_before_user_code(void);
/* Instead of finishing: queues a periodic task again, `period` after it was due or else after now.
 * Goes on as after TP_MAYBE_USER_CODE. Returns false if it has to finish after all. */
bool tp_worker_repeat(tp_worker *worker, tp_time period, bool is_fixed_rate);
/* Has this run of a task with a fixed rate taken so long that another is missed? */
bool tp_worker_has_overrun(const tp_worker *worker, tp_time period);
/* Instead of finishing: goes on to another item of the same batch, if there is one for it. */
bool tp_worker_next_item(tp_worker *worker, tp_outcome outcome, size_t *item);

/* ---- Waiting, on any thread ----
 *
 * The first two block once, and TP_OK means "look again". On a worker, a wait without a deadline
 * for its own pool's jobs may start a spare worker, or fail with TP_DEADLOCK. */

typedef enum {
    TP_NEXT,          /* until one watch can be popped */
    TP_ALL,           /* until all of them can */
    TP_ALL_OR_URGENT, /* the same, or until an urgent post */
} tp_until;

tp_status tp_await_completions(tp_completions *queue, tp_until until, tp_time deadline);
tp_status tp_await_item(tp_results *results, size_t item, tp_pool *pool, tp_time deadline);
/* For an event loop, which must not sleep here: spins for the next post, unless backing off, or
 * unless it watches no job or very many. */
void tp_poll_completions(tp_completions *queue);
/* For a host without a GIL: spins briefly until `has_ended`, and says whether it has. Watching a
 * short job that is running would only contend with its worker for the job's lock. */
bool tp_poll_job(bool (*has_ended)(const void *job), const void *job);
/* For an event loop that has been woken: naps, as any reader does, if many short jobs of `pool` are
 * about to be posted. `pool` may be NULL. */
void tp_nap_for_completions(tp_completions *queue, tp_pool *pool);
/* An interruptible sleep. */
tp_status tp_sleep(tp_runtime *runtime, tp_time deadline);
/* Is the calling thread running a task that has been interrupted, and not shielded? */
bool tp_interrupted(void);
/* Raises or lowers a shield against interruption for the calling task. Shields nest. */
void tp_shield(bool is_raised);

/* ---- Inspection ---- */

typedef struct {
    tp_state state;
    size_t workers, idle_workers, largest_workers, queued, running, blocked_submitters;
    size_t concurrency;
    uint64_t submitted, rejected, outcomes[TP_OUTCOMES];
    uint64_t timed_out, expired, abandoned; /* each of these tasks has failed, once */
    tp_histogram queue_wait, run_time;
} tp_stats;

tp_state tp_pool_state(tp_pool *pool);
bool tp_pool_is_broken(tp_pool *pool);
size_t tp_pool_queued(tp_pool *pool);
void tp_pool_stats(tp_pool *pool, tp_stats *stats);
void *tp_pool_context(const tp_pool *pool);

/* Called under the lock for each thread that is still in an abandoned task. */
typedef void tp_visitor(void *closure, void *host_data);
void tp_pool_visit_abandoned(tp_pool *pool, tp_visitor *visit, void *closure);

#endif
