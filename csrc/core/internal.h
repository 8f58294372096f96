/* What the core's files share.
 *
 * One mutex guards a pool. A change is made between tp_lock and tp_commit, and tp_commit restores
 * every invariant (balance.c), so no caller has to know whom its change should wake. Unless they
 * say otherwise, the functions declared here need the lock. */
#ifndef TP_INTERNAL_H
#define TP_INTERNAL_H

#include <stdalign.h>

#include "pool.h"
#include "store.h"

/*  RESERVED -> STARTING -> BUSY <-> FINISHING      a worker that looks for a task, from any state
 *                           ^                      but RESERVED, becomes BUSY, IDLE or GONE
 *                 IDLE -> WOKEN                                                                  */
typedef enum {
    TP_RESERVED,  /* counted, but its thread has not claimed the ticket */
    TP_STARTING,  /* runs the initializer */
    TP_IDLE,      /* on the idle stack */
    TP_WOKEN,     /* told to look for work, and has not yet */
    TP_BUSY,      /* has a job */
    TP_FINISHING, /* has no job, but runs users' code: room for admission, yet not ready */
    TP_GONE,
    TP_WORKER_STATES
} tp_worker_state;

/* What a blocked worker needs that only the workers of its own pool can bring about. */
typedef enum { TP_NEEDS_NOTHING, TP_NEEDS_JOB, TP_NEEDS_ROOM, TP_NEEDS_TERMINATION } tp_need;

typedef struct {
    tp_parker *parker;
    tp_time deadline;
    bool spins;
    tp_pool *pool; /* that `need` is about */
    tp_need need;
    tp_job job; /* TP_NEEDS_JOB */
} tp_waiting;

/* A submission that waits for room. Like everything that other threads reach, it is on the heap: a
 * host that is exiting may end a blocked thread without unwinding it. */
typedef struct tp_blocked {
    tp_link link;
    tp_parker parker;
    tp_request request;
    tp_status verdict; /* TP_DEFERRED until there is one */
} tp_blocked;

/* A thread in tp_pool_take or tp_pool_await_termination. */
typedef struct {
    tp_link link;
    tp_parker parker;
    tp_time deadline;
} tp_watcher;

struct tp_worker {
    /* Constant once it runs. */
    alignas(TP_CACHE_LINE) tp_pool *pool;
    tp_ticket ticket;
    uint32_t generation;
    void *host_data;

    /* The pool's lock. Only its own thread changes `job`, and may read it without. */
    tp_link link, idle_link;
    tp_worker_state state;
    bool is_helper; /* TP_WOKEN only in case the running tasks take long */
    tp_task *first;
    tp_job job;
    tp_time started;
    tp_waiting waiting; /* `parker` is set while it is inside a blocking call */
    tp_job rescue;      /* started on its behalf, to end a stall */
    bool refused;       /* its wait is to fail, to end a stall */

    /* Its own thread's. */
    bool job_is_next; /* taken, but the thread has not got round to running it */
    bool parks, spins, has_left;
    unsigned depth; /* of nested jobs */
    tp_time idle_since;
    tp_time idle_deadline; /* written under the lock; others read it while it keeps the time */
    tp_credit spinner;
    tp_followup followup;
    tp_parker pause_parker;
    _Atomic uint64_t tally[TP_OUTCOMES]; /* batch items not yet in the pool's counts */

    /* Written by whoever wakes it. */
    alignas(TP_CACHE_LINE) tp_parker parker;
    _Atomic tp_time woken_at; /* 0 if it is wanted whatever the others achieve */
    _Atomic uint64_t woken_at_progress;
    atomic_size_t woken_beside; /* tasks that were running */
};

struct tp_pool {
    /* Seldom written, and read without the lock. */
    alignas(TP_CACHE_LINE) tp_config config;
    _Atomic uint32_t generation;
    _Atomic tp_ctl ctl; /* written under the lock */
    /* Since a resize, a finished item of a batch may let a worker retire or a submitter in. */
    atomic_bool items_need_lock;

    /* Jobs finished, more or less: it only steers how eagerly workers wake. */
    alignas(TP_CACHE_LINE) _Atomic uint64_t progress;

    /* Everything below is guarded by `live.mutex`. */
    alignas(TP_CACHE_LINE) tp_limits limits;
    bool broken;

    /* What a forked child forgets. Grouped by who writes it for each task, since every cache line
     * that both sides write has to travel between cores while the lock is held. */
    struct tp_live {
        /* Submitters and workers. */
        alignas(2 * TP_CACHE_LINE) pthread_mutex_t mutex;
        size_t waiting; /* jobs in `handed` and `store` */
        size_t running; /* jobs started and not finished, nested ones included */
        size_t handed_count;
        tp_list handed;
        tp_store store;

        /* Submitters. */
        alignas(TP_CACHE_LINE) uint64_t submitted;
        uint64_t rejected;

        /* Workers. */
        alignas(TP_CACHE_LINE) uint64_t outcomes[TP_OUTCOMES];

        /* Nobody, while the workers are busy. */
        alignas(TP_CACHE_LINE) size_t firsts;
        size_t batches;          /* in `handed` and `store` */
        size_t periodic_running; /* each keeps its place in the queue */
        size_t in_state[TP_WORKER_STATES];
        size_t helpers;
        tp_list idle; /* a stack, so that the cold ones at the bottom can retire */
        tp_worker *timekeeper;
        size_t stalled; /* workers with a need */
        size_t errands; /* threads that have something to do before the pool may terminate */
        size_t growers; /* submitters of batches, who will start every worker that is needed */
        bool cannot_start;
        unsigned starvation; /* not 0 while the global lock has lately been slow to come by */

        tp_list blocked, takers;
        size_t blocked_count;
        tp_list workers, joiners;
        size_t largest;
        tp_histogram queue_wait, run_time;
    } live;
    tp_ticket last_ticket;
};

static inline tp_state tp_run_state(const tp_pool *pool)
{
    return tp_ctl_state(atomic_load_explicit(&pool->ctl, memory_order_acquire));
}

static inline size_t tp_worker_count(const tp_pool *pool)
{
    return tp_ctl_workers(atomic_load_explicit(&pool->ctl, memory_order_relaxed));
}

static inline void tp_set_ctl(tp_pool *pool, tp_state state, size_t workers)
{
    atomic_store_explicit(&pool->ctl, tp_ctl_pack(state, workers), memory_order_release);
    bool is_shrunk = workers > pool->limits.max_workers || pool->limits.capacity != TP_UNBOUNDED;
    atomic_store_explicit(&pool->items_need_lock, is_shrunk, memory_order_relaxed);
}

static inline bool tp_is_delayed(const tp_pool *pool)
{
    return pool->config.queue == TP_DELAY;
}

/* The time, where the pool has a use for it. No lock needed. */
static inline tp_time tp_pool_now(const tp_pool *pool)
{
    return pool->config.timings || tp_is_delayed(pool) ? tp_now() : 0;
}

static inline uint64_t tp_progress(const tp_pool *pool)
{
    return atomic_load_explicit(&pool->progress, memory_order_relaxed);
}

static inline size_t tp_excess(size_t amount, size_t over)
{
    return amount > over ? amount - over : 0;
}

/* Workers that will look for a task without being held up by another, or by its callbacks. */
static inline size_t tp_ready_workers(const tp_pool *pool)
{
    const size_t *in = pool->live.in_state;
    return in[TP_RESERVED] + in[TP_STARTING] + in[TP_IDLE] + in[TP_WOKEN] - pool->live.firsts;
}

/* How many more tasks `workers` workers could hold. */
static inline size_t tp_free_places(const tp_pool *pool, size_t workers)
{
    size_t allowed = workers < pool->limits.max_workers ? workers : pool->limits.max_workers;
    return tp_is_delayed(pool) ? 0 : tp_excess(allowed, pool->live.running + pool->live.firsts);
}

static inline bool tp_followup_calls_host(const tp_followup *followup)
{
    return followup->grow || followup->tidy || followup->has_dropped;
}

static inline tp_worker *tp_worker_of(tp_link *link)
{
    return TP_CONTAINER(link, tp_worker, link);
}

static inline bool tp_worker_is_inherited(const tp_worker *worker)
{
    return worker->generation != tp_generation;
}

/* pool.c */
void tp_lock(tp_pool *pool);
/* For a section that has changed nothing which the invariants depend on. */
void tp_unlock(tp_pool *pool);
/* Rebalances and unlocks. */
void tp_commit(tp_pool *pool, tp_followup *followup);
/* tp_commit, and then tp_pool_follow_up. */
void tp_commit_now(tp_pool *pool, tp_followup *followup);

/* queue.c */
bool tp_queue_init(tp_pool *pool);
bool tp_queue_reserve(tp_pool *pool);
size_t tp_queue_length(const tp_pool *pool);
tp_task *tp_queue_head(const tp_pool *pool);
void tp_queue_add(tp_pool *pool, tp_task *task, const tp_order *order);
bool tp_queue_extend(tp_pool *pool, tp_batch *batch);
void tp_queue_hand_over(tp_pool *pool, tp_task *task);
void tp_queue_bind(tp_pool *pool, tp_task *task, tp_worker *worker);
bool tp_task_is_waiting(const tp_task *task);
void tp_queue_remove(tp_pool *pool, tp_task *task);
void tp_queue_recount(tp_pool *pool, tp_task *task);
bool tp_queue_claim(tp_pool *pool, tp_task *task, tp_job *job);
void tp_queue_cancel(tp_pool *pool, tp_task *task);
void tp_give_up(tp_pool *pool, tp_task *task, tp_status fate, tp_followup *followup);
bool tp_queue_drop_one(tp_pool *pool, tp_task *task, tp_status fate, tp_followup *followup);
void tp_queue_drop_all(tp_pool *pool, tp_status fate, tp_followup *followup);
void tp_queue_drop_periodic(tp_pool *pool, tp_followup *followup);
tp_task *tp_queue_any_first(const tp_pool *pool);

/* admission.c */
bool tp_has_room(const tp_pool *pool);
tp_status tp_enqueue(tp_pool *pool, const tp_request *request);
tp_status tp_refusal(const tp_pool *pool);
void tp_note_rejection(tp_pool *pool, tp_receipt *receipt);

/* blocked.c */
tp_status tp_block(tp_pool *pool, const tp_request *request);
tp_status tp_await_verdict(tp_pool *pool, tp_blocked *blocked,
                           tp_receipt *receipt); /* without the lock */
void tp_admit_blocked(tp_pool *pool, tp_followup *followup);
/* Takes out a deferred task that still waits for room, and says whether it was one. */
bool tp_unblock(tp_pool *pool, tp_task *task);
void tp_refuse_blocked(tp_pool *pool, const bool *is_recalled, tp_status verdict,
                       tp_followup *followup);

/* balance.c */
void tp_rebalance(tp_pool *pool, tp_followup *followup);
bool tp_needs_worker(const tp_pool *pool);
void tp_set_worker_state(tp_worker *worker, tp_worker_state state);
void tp_wake_idle(tp_pool *pool, size_t count, tp_followup *followup);
void tp_notify_watchers(tp_list *watchers, tp_time due, tp_followup *followup);

/* spawn.c */
tp_worker *tp_reserve_worker(tp_pool *pool);
void tp_remove_worker(tp_worker *worker);
tp_worker *tp_find_reserved(const tp_pool *pool, tp_ticket ticket);
/* These two without the lock. */
tp_status tp_start_worker(tp_pool *pool, tp_ticket ticket, const tp_request *request,
                          tp_receipt *receipt);
void tp_grow(tp_pool *pool);

/* worker.c */
tp_worker *tp_current_worker(void); /* no lock needed */
bool tp_start_job(tp_pool *pool, tp_task *task, tp_time now, tp_job *job);

/* idle.c */
bool tp_go_idle(tp_worker *worker);
/* How a worker that had slept came by the global lock. */
typedef enum { TP_NOT_TIMED, TP_PROMPTLY, TP_STARVED } tp_handover;
tp_handover tp_idle(tp_worker *worker); /* without the lock */
void tp_note_handover(tp_pool *pool, tp_handover handover);

/* wait.c */
void tp_rouse_waiting(tp_pool *pool, const tp_task *task, tp_wakes *wakes);
tp_status tp_wait_as(tp_waiting waiting); /* without the lock */
tp_status tp_watch(tp_pool *pool, tp_list *watchers, tp_time deadline, tp_need need);
void tp_end_stall(tp_pool *pool, tp_wakes *wakes);

/* lifecycle.c */
void tp_close(tp_pool *pool, tp_state state, tp_followup *followup);
void tp_tidy(tp_pool *pool); /* without the lock */

/* Marks the calling thread as one that the pool's termination waits for, so that a shutdown from
 * inside does not wait for itself. With a ticket, only while that is unclaimed. No lock needed. */
typedef struct tp_errand {
    tp_pool *pool;
    tp_ticket ticket;
    uint32_t generation;
    struct tp_errand *outer;
} tp_errand;

void tp_errand_begin(tp_errand *errand, tp_pool *pool, tp_ticket ticket);
void tp_errand_end(tp_errand *errand);
/* Ends an errand that was counted in `errands`. */
void tp_errand_discharge(tp_errand *errand);

#endif
