/* Restoring the invariants before the lock is released. invariants.c lists and checks them. */
#include "core/pool/internal.h"

/* Only the head of a delay queue calls for a worker: taking it brings the next one up. */
static size_t demand(const tp_pool *pool)
{
    size_t jobs = pool->live.queue.jobs;
    return tp_is_delayed(pool) ? jobs > 0 : jobs;
}

bool tp_needs_worker(const tp_pool *pool)
{
    size_t workers = pool->live.workers;
    if (workers >= pool->limits.max_workers || (pool->live.cannot_start && workers > 0)) {
        return false;
    }
    size_t unserved = tp_excess(demand(pool), tp_ready_workers(pool));
    bool grows_freely =
        !pool->config.queue_first || workers < pool->limits.core_workers || workers == 0;
    return unserved > (grows_freely ? 0 : tp_open_capacity(pool)) &&
           !tp_throttle_makes_thread_needless(pool);
}

/* Wakes a worker for each job that may start, up to the wake width. Each of them commits before it
 * runs its job, and so wakes more if jobs remain. */
static void wake_workers(tp_pool *pool, tp_wakes *wakes)
{
    struct tp_live *live = &pool->live;
    size_t jobs = demand(pool);
    if (jobs <= live->in_state[TP_SEEKING] ||
        (tp_is_delayed(pool) && tp_task_due(tp_queue_head(&live->queue)) > tp_now())) {
        return;
    }
    size_t wanted = tp_min(tp_min(jobs, tp_headroom(pool)), live->wake_width);
    while (live->in_state[TP_SEEKING] < wanted && live->idle.first) {
        tp_wake_top(&live->idle, wakes);
    }
    if (jobs > tp_headroom(pool) && live->idle.first) {
        tp_throttle_note_held(pool);
    }
}

static void wake_takers(tp_pool *pool, tp_wakes *wakes)
{
    const tp_task *head = tp_queue_head(&pool->live.queue);
    if (head || pool->live.firsts || (tp_run_state(pool) != TP_RUNNING && !pool->live.gate.count)) {
        tp_time due = head && tp_is_delayed(pool) ? tp_task_due(head) : 0;
        tp_wake_sleepers(&pool->live.takers, due, wakes);
    }
}

static void try_terminate(tp_pool *pool, tp_deferred *deferred)
{
    const struct tp_live *live = &pool->live;
    if (!live->all_workers.first && !live->holds && tp_run_state(pool) < TP_TIDYING) {
        pool->state = TP_TIDYING;
        deferred->tidies = true;
    }
}

/* Updates the flags that threads read without the lock. */
static void publish_hints(tp_pool *pool)
{
    const struct tp_live *live = &pool->live;
    /* When an item of a batch ends, a surplus worker has to stop, and a blocked submitter may get
     * the room. Batches are accepted only without a bound, but one may have been set since. */
    tp_update_flag(&pool->items_need_lock,
                   live->throttle.active_count > live->throttle.controller.limit ||
                       live->workers > pool->limits.max_workers ||
                       pool->limits.capacity != TP_UNBOUNDED || live->trace);
    if (!live->idle.first) {
        tp_update_flag(&pool->is_monitored, false);
    }
    tp_update_flag(&pool->has_long_backlog, live->queue.jobs >= TP_LONG_BACKLOG);
}

/* Admitting a task changes its key, and reviewing a key can make room for another. */
static void fill_queue(tp_pool *pool, tp_deferred *deferred)
{
    do {
        tp_review_keys(pool, deferred);
        tp_admit_blocked(pool, deferred);
    } while (pool->live.gate.changed);
}

void tp_rebalance(tp_pool *pool, tp_deferred *deferred)
{
    TP_ASSERT_LOCKED(pool);
    struct tp_live *live = &pool->live;
    if (tp_run_state(pool) != TP_RUNNING && live->abandoned_now) {
        tp_drop_stranded(pool, deferred);
    }
    if (live->blocked.first || live->gate.changed) {
        fill_queue(pool, deferred);
    }
    if (live->queue.jobs && live->idle.first) {
        wake_workers(pool, &deferred->wakes);
    }
    tp_throttle_note_load(pool);
    if (live->queue.jobs && !live->growers && tp_needs_worker(pool)) {
        deferred->grows = true;
    }
    if (tp_run_state(pool) != TP_RUNNING && tp_backlog_is_empty(pool)) {
        try_terminate(pool, deferred);
    }
    if (live->stalled) {
        tp_end_stall(pool, &deferred->wakes);
    }
    if (live->takers.first) {
        wake_takers(pool, &deferred->wakes);
    }
    if (live->timekeeping.count) {
        tp_set_alarm(pool, &deferred->wakes);
    }
    if (live->idle.last) {
        tp_keep_time(&live->idle, &deferred->wakes);
    }
    if (live->idle_spares.last) {
        tp_keep_time(&live->idle_spares, &deferred->wakes);
    }
    if (live->trace) {
        tp_trace_counters(pool);
    }
    publish_hints(pool);
}
