/* The pool object, its lock, and what can be read from it. */
#include <sched.h>
#include <stdlib.h>

#include "internal.h"

/* The lock is held for tens of nanoseconds, and sleeping on it costs tens of microseconds. So a
 * thread backs off first, long enough for the holder to do several tasks with its caches warm. */
enum { LOCK_ATTEMPTS = 8, FIRST_BACKOFF = 32 };

#define ADOPTING (UINT32_C(1) << 31)

tp_pool *tp_pool_new(const tp_config *config, const tp_limits *limits)
{
    tp_pool *pool = tp_watch_forks() ? aligned_alloc(alignof(tp_pool), sizeof *pool) : NULL;
    if (!pool) {
        return NULL;
    }
    *pool = (tp_pool){
        .config = *config,
        .limits = *limits,
        .generation = tp_generation,
        .live.mutex = PTHREAD_MUTEX_INITIALIZER,
    };
    if (!tp_queue_init(pool)) {
        free(pool);
        return NULL;
    }
    return pool;
}

void tp_pool_free(tp_pool *pool)
{
    if (pool->generation == tp_generation) {
        pthread_mutex_destroy(&pool->live.mutex);
        free(pool->live.store.array);
    }
    free(pool);
}

/* In a forked child. The parent's threads may have been anywhere, so nothing that they could reach
 * is read or freed. The options and the run state carry over. */
static void forget_parent(tp_pool *pool)
{
    pool->live = (struct tp_live){.mutex = PTHREAD_MUTEX_INITIALIZER};
    tp_queue_init(pool); /* if that fails, the next submission tries again */
    tp_set_ctl(pool, tp_run_state(pool) == TP_RUNNING ? TP_RUNNING : TP_TERMINATED, 0);
}

static void adopt(tp_pool *pool)
{
    uint32_t seen;
    while ((seen = atomic_load(&pool->generation)) != tp_generation) {
        uint32_t adopting = tp_generation | ADOPTING;
        if (seen != adopting && atomic_compare_exchange_weak(&pool->generation, &seen, adopting)) {
            forget_parent(pool);
            atomic_store(&pool->generation, tp_generation);
        } else {
            sched_yield();
        }
    }
}

static void adopt_if_forked(tp_pool *pool)
{
    if (atomic_load_explicit(&pool->generation, memory_order_acquire) != tp_generation) {
        adopt(pool);
    }
}

static void acquire(pthread_mutex_t *mutex)
{
    for (int attempt = 0; attempt < LOCK_ATTEMPTS; attempt++) {
        if (pthread_mutex_trylock(mutex) == 0) {
            return;
        }
        for (int i = 0; i < FIRST_BACKOFF << (attempt / 2); i++) {
            tp_cpu_relax();
        }
    }
    pthread_mutex_lock(mutex);
}

void tp_lock(tp_pool *pool)
{
    adopt_if_forked(pool);
    acquire(&pool->live.mutex);
    if (pool->live.batches) {
        tp_queue_recount(pool, tp_queue_head(pool));
    }
}

void tp_unlock(tp_pool *pool)
{
    pthread_mutex_unlock(&pool->live.mutex);
}

void tp_commit(tp_pool *pool, tp_followup *followup)
{
    tp_rebalance(pool, followup);
    tp_unlock(pool);
}

void tp_commit_now(tp_pool *pool, tp_followup *followup)
{
    tp_commit(pool, followup);
    tp_pool_follow_up(pool, followup);
}

void tp_pool_resize(tp_pool *pool, const tp_limits *limits, tp_followup *followup)
{
    tp_lock(pool);
    pool->limits = *limits;
    pool->live.cannot_start = false;
    tp_set_ctl(pool, tp_run_state(pool), tp_worker_count(pool));
    tp_wake_idle(pool, SIZE_MAX, followup); /* each decides anew whether and when to retire */
    tp_commit(pool, followup);
}

tp_state tp_pool_state(tp_pool *pool)
{
    adopt_if_forked(pool);
    return tp_run_state(pool);
}

bool tp_pool_is_broken(tp_pool *pool)
{
    tp_lock(pool);
    bool broken = pool->broken;
    tp_unlock(pool);
    return broken;
}

size_t tp_pool_queued(tp_pool *pool)
{
    tp_lock(pool);
    size_t queued = tp_queue_length(pool);
    tp_unlock(pool);
    return queued;
}

static void add_tallies(const tp_pool *pool, tp_stats *stats)
{
    TP_EACH (link, &pool->live.workers) {
        for (int outcome = 0; outcome < TP_OUTCOMES; outcome++) {
            stats->outcomes[outcome] += tp_worker_of(link)->tally[outcome];
        }
    }
}

/* Workers go through a batch without the lock, so the queue's own length would be that of another
 * moment than the tallies. What is left of the submitted jobs agrees with them. */
static size_t queued_by_counts(const tp_pool *pool, const tp_stats *stats)
{
    uint64_t waiting = stats->submitted - stats->running - pool->live.firsts;
    for (int outcome = 0; outcome < TP_OUTCOMES; outcome++) {
        waiting -= stats->outcomes[outcome];
    }
    return tp_excess(waiting, tp_free_places(pool, stats->workers));
}

void tp_pool_stats(tp_pool *pool, tp_stats *stats)
{
    tp_lock(pool);
    const struct tp_live *live = &pool->live;
    size_t workers = tp_worker_count(pool); /* with those that have yet to count as started */
    *stats = (tp_stats){
        .state = tp_run_state(pool),
        .workers = workers,
        .idle_workers = live->in_state[TP_IDLE] + live->in_state[TP_WOKEN],
        .largest_workers = live->largest > workers ? live->largest : workers,
        .running = live->running,
        .blocked_submitters = live->blocked_count,
        .submitted = live->submitted,
        .rejected = live->rejected,
        .outcomes = {live->outcomes[0], live->outcomes[1], live->outcomes[2]},
        .queue_wait = live->queue_wait,
        .run_time = live->run_time,
    };
    add_tallies(pool, stats);
    stats->queued = queued_by_counts(pool, stats);
    tp_unlock(pool);
}

void tp_pool_visit_running(tp_pool *pool, tp_visitor *visit, void *closure)
{
    tp_lock(pool);
    TP_EACH (link, &pool->live.workers) {
        const tp_worker *worker = tp_worker_of(link);
        if (worker->job.task) {
            visit(closure, worker->host_data, worker->job.task, worker->started);
        }
    }
    tp_unlock(pool);
}
