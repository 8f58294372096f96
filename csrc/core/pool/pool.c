/* The pool object and its lock. */
#include <stdlib.h>

#include "core/pool/internal.h"

/* Returns false if a ring could not be allocated. */
static bool init_live(tp_pool *pool)
{
    pool->live = (struct tp_live){.mutex = TP_MUTEX_INITIALIZER, .wake_width = TP_MAX_WAKE_WIDTH};
    tp_queue_init(&pool->live.queue, pool->config.queue);
    pool->limits = pool->given_limits;
    tp_throttle_reset(pool);
    return pool->config.queue != TP_RING || tp_backlog_reserve(pool);
}

tp_pool *tp_pool_new(const tp_config *config, const tp_limits *limits)
{
    assert(limits->max_workers > 0 && limits->core_workers <= limits->max_workers);
    tp_pool *pool = tp_watch_forks() ? aligned_alloc(alignof(tp_pool), sizeof *pool) : NULL;
    if (!pool) {
        return NULL;
    }
    *pool = (tp_pool){.config = *config, .given_limits = *limits, .generation = tp_generation};
    if (!init_live(pool)) {
        free(pool);
        return NULL;
    }
    return pool;
}

void tp_pool_free(tp_pool *pool)
{
    if (pool->generation == tp_generation) {
        pthread_mutex_destroy(&pool->live.mutex.native);
        tp_queue_free(&pool->live.queue);
        free(pool->live.gate.keys.buckets);
    }
    free(pool);
}

/* In a forked child. The parent's threads may have been anywhere, so nothing that they could reach
 * is read or freed. The options and the run state carry over. */
static void forget_parent(void *object)
{
    tp_pool *pool = object;
    init_live(pool); /* if that fails, the next submission tries again */
    pool->state = pool->state == TP_RUNNING ? TP_RUNNING : TP_TERMINATED;
}

static void adopt_if_forked(tp_pool *pool)
{
    if (atomic_load_explicit(&pool->generation, memory_order_acquire) != tp_generation) {
        tp_adopt(&pool->generation, forget_parent, pool);
    }
}

void tp_lock(tp_pool *pool)
{
    adopt_if_forked(pool);
    tp_mutex_lock(&pool->live.mutex);
    if (pool->live.queue.batches) {
        tp_queue_recount(&pool->live.queue, tp_queue_head(&pool->live.queue));
    }
}

void tp_unlock(tp_pool *pool)
{
    tp_mutex_unlock(&pool->live.mutex);
}

void tp_commit(tp_pool *pool, tp_deferred *deferred)
{
    tp_rebalance(pool, deferred);
    tp_check_invariants(pool, deferred);
    tp_unlock(pool);
}

void tp_commit_and_run(tp_pool *pool, tp_deferred *deferred)
{
    tp_commit(pool, deferred);
    tp_pool_run_deferred(pool, deferred);
}

/* As many abandoned workers as the maximum are replaced. Any more take up places, down to the last,
 * so that tasks which hang cannot make a pool's threads multiply. */
void tp_apply_limits(tp_pool *pool)
{
    TP_ASSERT_LOCKED(pool);
    tp_limits limits = pool->given_limits;
    size_t unreplaced = tp_excess(pool->live.abandoned_now, limits.max_workers);
    limits.max_workers = tp_excess(limits.max_workers, unreplaced);
    limits.core_workers = tp_min(limits.core_workers, limits.max_workers);
    bool has_new_maximum = limits.max_workers != pool->limits.max_workers;
    pool->limits = limits;
    if (has_new_maximum) {
        tp_throttle_reset(pool);
    }
}

void tp_pool_resize(tp_pool *pool, const tp_limits *limits, tp_deferred *deferred)
{
    assert(limits->max_workers > 0 && limits->core_workers <= limits->max_workers);
    tp_lock(pool);
    pool->given_limits = *limits;
    pool->live.cannot_start = pool->live.has_spare_failed = false;
    tp_apply_limits(pool);
    tp_commit(pool, deferred);
}

tp_state tp_pool_state(tp_pool *pool)
{
    adopt_if_forked(pool);
    return tp_run_state(pool);
}
