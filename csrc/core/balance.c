/* The invariants that hold whenever the lock is free, and the one function that restores them. */
#include "internal.h"

static tp_worker *top_idle(const tp_pool *pool)
{
    return TP_CONTAINER(pool->live.idle.first, tp_worker, idle_link);
}

/* Also takes it off the idle stack, and relieves it of keeping the time. */
void tp_set_worker_state(tp_worker *worker, tp_worker_state state)
{
    struct tp_live *live = &worker->pool->live;
    if (worker->state == TP_IDLE) {
        tp_list_remove(&live->idle, &worker->idle_link);
        if (live->timekeeper == worker) {
            live->timekeeper = NULL;
        }
    }
    live->helpers -= worker->is_helper;
    worker->is_helper = false;
    live->in_state[worker->state]--;
    live->in_state[state]++;
    worker->state = state;
}

/* A `helper` is woken in case the running tasks take long, and may hang back while they do not. */
static void wake(tp_worker *worker, bool helper, tp_followup *followup)
{
    tp_pool *pool = worker->pool;
    tp_set_worker_state(worker, TP_WOKEN);
    atomic_store_explicit(&worker->woken_at, helper ? tp_now() : 0, memory_order_relaxed);
    if (helper) {
        worker->is_helper = true;
        pool->live.helpers++;
        atomic_store_explicit(&worker->woken_at_progress, tp_progress(pool), memory_order_relaxed);
        atomic_store_explicit(&worker->woken_beside, pool->live.running, memory_order_relaxed);
    }
    tp_parker_notify(&worker->parker, &followup->wakes);
}

void tp_wake_idle(tp_pool *pool, size_t count, tp_followup *followup)
{
    for (; count > 0 && pool->live.idle.first; count--) {
        wake(top_idle(pool), false, followup);
    }
}

/* In a delay queue one idle worker sleeps until the head is due, and the others without a limit. */
static void summon_timekeeper(tp_pool *pool, tp_followup *followup)
{
    tp_worker *keeper = pool->live.timekeeper;
    if (!keeper) {
        wake(top_idle(pool), false, followup);
    } else if (keeper->idle_deadline > tp_task_due(tp_queue_head(pool))) {
        wake(keeper, false, followup);
    }
}

/* While a task waits and a worker is idle, one worker is on its way. One is enough, because that
 * one commits, and so wakes the next, before it runs a task. But under starvation each link of
 * that chain would wait anew for the host's global lock, so then every task gets its own. */
static void summon(tp_pool *pool, tp_followup *followup)
{
    const struct tp_live *live = &pool->live;
    if (live->starvation && !tp_is_delayed(pool)) {
        tp_wake_idle(pool, tp_excess(live->waiting, live->in_state[TP_WOKEN] - live->helpers),
                     followup);
        return;
    }
    /* A helper may be hanging back, which is no use while nobody runs anything. */
    if (live->in_state[TP_WOKEN] > (live->running ? 0 : live->helpers)) {
        return;
    }
    if (tp_is_delayed(pool)) {
        summon_timekeeper(pool, followup);
    } else {
        wake(top_idle(pool), live->running > 0, followup);
    }
}

bool tp_needs_worker(const tp_pool *pool)
{
    size_t workers = tp_worker_count(pool);
    if (workers >= pool->limits.max_workers || (pool->live.cannot_start && workers > 0)) {
        return false;
    }
    /* Only the head of a delay queue needs a worker: taking it brings the next one up. */
    size_t demand = tp_is_delayed(pool) ? pool->live.waiting > 0 : pool->live.waiting;
    size_t unserved = tp_excess(demand, tp_ready_workers(pool));
    bool grows_freely =
        !pool->config.queue_first || workers < pool->limits.core_workers || workers == 0;
    return unserved > (grows_freely ? 0 : pool->limits.capacity);
}

/* Wakes those that would otherwise sleep past `due`. */
void tp_notify_watchers(tp_list *watchers, tp_time due, tp_followup *followup)
{
    TP_EACH (link, watchers) {
        tp_watcher *watcher = TP_CONTAINER(link, tp_watcher, link);
        if (watcher->deadline > due) {
            tp_parker_notify(&watcher->parker, &followup->wakes);
        }
    }
}

static void notify_takers(tp_pool *pool, tp_followup *followup)
{
    const tp_task *head = tp_queue_head(pool);
    if (head || pool->live.firsts || tp_run_state(pool) != TP_RUNNING) {
        tp_time due = head && tp_is_delayed(pool) ? tp_task_due(head) : 0;
        tp_notify_watchers(&pool->live.takers, due, followup);
    }
}

static void try_terminate(tp_pool *pool, tp_followup *followup)
{
    tp_wake_idle(pool, SIZE_MAX, followup);
    if (tp_worker_count(pool) == 0 && pool->live.errands == 0 && tp_run_state(pool) < TP_TIDYING) {
        tp_set_ctl(pool, TP_TIDYING, 0);
        followup->tidy = true;
    }
}

void tp_rebalance(tp_pool *pool, tp_followup *followup)
{
    const struct tp_live *live = &pool->live;
    if (live->blocked.first) {
        tp_admit_blocked(pool, followup);
    }
    if (live->waiting) {
        if (live->idle.first) {
            summon(pool, followup);
        }
        if (!live->growers && tp_needs_worker(pool)) {
            followup->grow = true;
        }
    } else if (tp_run_state(pool) != TP_RUNNING) {
        try_terminate(pool, followup);
    } else if (live->timekeeper && live->timekeeper->idle_since) {
        wake(live->timekeeper, false, followup); /* it stayed for a task that has gone */
    }
    if (live->stalled) {
        tp_end_stall(pool, &followup->wakes);
    }
    if (live->takers.first) {
        notify_takers(pool, followup);
    }
}
