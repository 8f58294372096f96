/* What holds whenever a pool's lock is free. A debug build checks it at every commit. */
#include "core/pool/internal.h"

#ifdef NDEBUG

void tp_check_invariants(const tp_pool *pool, const tp_deferred *deferred)
{
    (void)pool, (void)deferred;
}

#else

/* 1. No submitter is blocked after shutdown, or while there is room for it and none of its key is
 *    ahead. Only the first few are checked, so that a debug build stays linear. */
static bool nobody_is_blocked_in_vain(const tp_pool *pool)
{
    enum { MOST_CHECKED = 16 };
    tp_link *link = pool->live.blocked.first;
    for (int i = 0; link && i < MOST_CHECKED; i++, link = link->next) {
        const tp_task *task = TP_CONTAINER(link, tp_blocked, link)->request.task;
        const tp_key *key = tp_key_of(task);
        bool is_next = !key || tp_key_first_blocked(key) == task;
        if (tp_run_state(pool) != TP_RUNNING || (is_next && tp_has_room(pool, task))) {
            return false;
        }
    }
    return true;
}

/* 2. While a job waits and a worker is idle, either a worker is on its way, or the bottom idle
 *    worker wakes in time: when the job is due, or for the next sample if the job is held back. */
static bool no_job_is_forgotten(const tp_pool *pool)
{
    const struct tp_live *live = &pool->live;
    if (!live->queue.jobs || !live->idle.first || live->in_state[TP_SEEKING]) {
        return true;
    }
    tp_time wake_at = tp_worker_at(live->idle.last)->wake_at;
    return wake_at == 0 ||
           (tp_is_delayed(pool) && wake_at <= tp_task_due(tp_queue_head(&live->queue))) ||
           (tp_headroom(pool) == 0 && pool->is_monitored && wake_at <= pool->next_sample);
}

/* 3. If the waiting jobs call for another worker, some thread is going to start it. */
static bool growth_is_under_way(const tp_pool *pool, const tp_deferred *deferred)
{
    return !tp_needs_worker(pool) || pool->live.growers || deferred->grows;
}

static bool is_bottom_awake(const tp_list *stack)
{
    return !stack->last || tp_worker_at(stack->last)->wake_at == 0;
}

/* 4. After shutdown with nothing waiting, the idle workers are retiring, from the bottom up. With
 *    no worker or hold left either, some thread is terminating the pool. */
static bool shutdown_is_under_way(const tp_pool *pool)
{
    const struct tp_live *live = &pool->live;
    if (tp_run_state(pool) == TP_RUNNING || !tp_backlog_is_empty(pool)) {
        return true;
    }
    return is_bottom_awake(&live->idle) && is_bottom_awake(&live->idle_spares) &&
           (live->all_workers.first || live->holds || tp_run_state(pool) >= TP_TIDYING);
}

static void check_counts(const tp_pool *pool)
{
    const struct tp_live *live = &pool->live;
    size_t workers = 0, spares = 0, idle = 0, running = 0, active = 0, stalled = 0;
    size_t spares_running = 0, overruled = 0;
    TP_EACH (link, &live->all_workers) {
        const tp_worker *worker = tp_worker_of(link);
        bool is_working = worker->state == TP_BUSY || worker->state == TP_FINISHING;
        ++*(worker->is_spare ? &spares : &workers);
        idle += worker->state == TP_IDLE;
        running += worker->job.task != NULL;
        spares_running += worker->job.task && worker->is_spare;
        active += is_working && !worker->is_spare && !worker->is_overdue;
        overruled += worker->is_overruled;
        stalled += worker->wait.need != TP_NEEDS_NOTHING;
        assert((worker->state == TP_BUSY) == (worker->job.task != NULL));
    }
    assert(workers == live->workers && spares == live->spares && spares <= TP_MAX_SPARES);
    assert(idle == live->in_state[TP_IDLE] + live->idle_spare_count);
    assert(running == live->running && active == live->throttle.active_count);
    assert(stalled == live->stalled && spares_running == live->spares_running);
    assert(overruled == live->overruled);
}

void tp_check_invariants(const tp_pool *pool, const tp_deferred *deferred)
{
    TP_ASSERT_LOCKED(pool);
    assert(nobody_is_blocked_in_vain(pool));
    assert(no_job_is_forgotten(pool));
    assert(growth_is_under_way(pool, deferred));
    assert(shutdown_is_under_way(pool));
    /* 5. A stall that can be ended is being ended. */
    assert(!tp_is_stall_neglected(pool));
    /* 6. Every key has queued the tasks that it allows to start, and an idle one is gone. */
    assert(!pool->live.gate.changed);
    /* 7. A timer thread that is free wakes in time for the first timer. */
    assert(!tp_is_alarm_late(pool));
    check_counts(pool);
}

#endif
