/* What can be read from a pool. */
#include "core/pool/internal.h"

bool tp_pool_is_broken(tp_pool *pool)
{
    tp_lock(pool);
    bool is_broken = pool->is_broken;
    tp_unlock(pool);
    return is_broken;
}

size_t tp_pool_queued(tp_pool *pool)
{
    tp_lock(pool);
    size_t queued = tp_backlog_length(pool);
    tp_unlock(pool);
    return queued;
}

static void add_outcomes(const tp_pool *pool, tp_stats *stats)
{
    for (int outcome = 0; outcome < TP_OUTCOMES; outcome++) {
        stats->outcomes[outcome] = pool->live.outcomes[outcome];
        TP_EACH (link, &pool->live.all_workers) {
            stats->outcomes[outcome] += tp_worker_of(link)->tally[outcome];
        }
    }
}

/* Workers go through a batch without the lock, so the queue's own length would be from another
 * moment than their tallies. Subtracting the other counts gives a length that agrees with them. */
static size_t queued_by_counts(const tp_pool *pool, const tp_stats *stats)
{
    size_t gated = pool->live.gate.count;
    uint64_t waiting = stats->submitted - (stats->running - pool->live.overruled) - gated;
    for (int outcome = 0; outcome < TP_OUTCOMES; outcome++) {
        waiting -= stats->outcomes[outcome];
    }
    return gated +
           tp_excess((size_t)waiting, pool->live.firsts + tp_free_places(pool, pool->live.workers));
}

void tp_pool_stats(tp_pool *pool, tp_stats *stats)
{
    tp_lock(pool);
    const struct tp_live *live = &pool->live;
    size_t workers = live->workers + live->spares; /* reserved ones are not yet in `largest` */
    *stats = (tp_stats){
        .state = tp_run_state(pool),
        .workers = workers,
        .idle_workers =
            live->in_state[TP_IDLE] + live->in_state[TP_SEEKING] + live->idle_spare_count,
        .largest_workers = live->largest > workers ? live->largest : workers,
        .running = live->running,
        .blocked_submitters = live->blocked_count,
        .concurrency = live->throttle.controller.limit,
        .submitted = live->submitted - live->provisional, /* so that it never falls */
        .rejected = live->rejected,
        .timed_out = live->timed_out,
        .expired = live->expired,
        .abandoned = live->abandoned,
        .queue_wait = live->queue_wait,
        .run_time = live->run_time,
    };
    add_outcomes(pool, stats);
    stats->queued = queued_by_counts(pool, stats);
    tp_unlock(pool);
}

void *tp_pool_context(const tp_pool *pool)
{
    return pool->config.context;
}

void tp_pool_visit_abandoned(tp_pool *pool, tp_visitor *visit, void *closure)
{
    tp_lock(pool);
    TP_EACH (link, &pool->live.abandoned_workers) {
        visit(closure, tp_worker_of(link)->host_data);
    }
    tp_unlock(pool);
}
