/* A worker with nothing to do: whether it stays, and how long it sleeps.
 *
 * Idle workers form a stack, and jobs go to the top one. The bottom one runs the pool's timers: it
 * alone sleeps with a deadline, for its own retirement, the next sample or the next delayed task.
 * When it retires, the one above takes over, so thousands of workers leave one after another and
 * do not all fight for the GIL. Spares have a stack of their own. */
#include "core/pool/internal.h"

static tp_list *stack_of(const tp_worker *worker)
{
    struct tp_live *live = &worker->pool->live;
    return worker->is_spare ? &live->idle_spares : &live->idle;
}

/* No worker is marked as core: any may time out while there are more than the core. */
static bool may_time_out(const tp_worker *worker)
{
    const tp_pool *pool = worker->pool;
    return worker->is_spare || pool->limits.core_may_time_out ||
           pool->live.workers > pool->limits.core_workers;
}

/* Jobs that are held back may need every worker at any moment. Delayed ones need one. */
static bool is_kept_for_backlog(const tp_pool *pool)
{
    return pool->live.queue.jobs && (!tp_is_delayed(pool) || tp_ready_workers(pool) <= 1);
}

static tp_time retirement_time(const tp_worker *worker)
{
    const tp_pool *pool = worker->pool;
    if ((!worker->is_spare && pool->live.workers > pool->limits.max_workers) ||
        (tp_run_state(pool) != TP_RUNNING && tp_backlog_is_empty(pool))) {
        return 0;
    }
    if (worker->is_spare) {
        return worker->idle_since + TP_SPARE_KEEP_ALIVE;
    }
    if (!may_time_out(worker) || is_kept_for_backlog(pool)) {
        return TP_FOREVER;
    }
    return tp_after(worker->idle_since, pool->limits.keep_alive);
}

static bool is_due_to_retire(const tp_worker *worker)
{
    tp_time time = retirement_time(worker);
    return time != TP_FOREVER && time <= tp_now();
}

/* When the pool next needs an idle worker to look at it. */
static tp_time next_timer(const tp_pool *pool)
{
    const struct tp_live *live = &pool->live;
    tp_time time = pool->is_monitored ? pool->next_sample : TP_FOREVER;
    if (!tp_is_delayed(pool) || !live->queue.jobs || live->in_state[TP_SEEKING]) {
        return time;
    }
    /* A task that is due and held back is the next sample's concern. */
    tp_time due = tp_task_due(tp_queue_head(&live->queue));
    return pool->is_monitored && tp_headroom(pool) == 0 ? time : tp_earlier(time, due);
}

static tp_time deadline_of(const tp_worker *worker)
{
    if (stack_of(worker)->last != &worker->state_link) {
        return TP_FOREVER;
    }
    tp_time retirement = retirement_time(worker);
    return worker->is_spare ? retirement : tp_earlier(retirement, next_timer(worker->pool));
}

/* Wakes the bottom worker if it would oversleep. It stays idle, and only takes a new deadline. */
void tp_keep_time(tp_list *stack, tp_wakes *wakes)
{
    tp_worker *bottom = tp_worker_at(stack->last);
    if (bottom->wake_at && bottom->wake_at > deadline_of(bottom)) {
        bottom->wake_at = 0;
        tp_parker_notify(&bottom->parker, wakes);
    }
}

void tp_wake_top(tp_list *stack, tp_wakes *wakes)
{
    tp_worker *top = tp_worker_at(stack->first);
    tp_set_worker_state(top, TP_SEEKING);
    atomic_store_explicit(&top->is_summoned, true, memory_order_relaxed);
    tp_parker_notify(&top->parker, wakes);
}

/* Only the top of the stack spins, so a newcomer goes under one that does. A worker that woke to
 * find no job, or is held back, does not spin: it expects none, and would only waste a core. */
static void push(tp_worker *worker, bool has_worked)
{
    tp_list *stack = stack_of(worker);
    const tp_worker *top = stack->first ? tp_worker_at(stack->first) : NULL;
    bool is_top_spinning = top && top->is_spinner && !tp_parker_is_asleep(&top->parker);
    worker->is_spinner = has_worked && !is_top_spinning && !worker->pool->live.queue.jobs;
    tp_set_worker_state(worker, TP_IDLE);
    tp_list_insert(stack, &worker->state_link, is_top_spinning ? stack->first->next : stack->first);
}

/* The parker is reset in the locked step that decides to sleep. So whoever changes the pool later
 * sees this worker, and its notification is not lost. */
static void plan_sleep(tp_worker *worker)
{
    worker->wake_at = worker->sleep_until = deadline_of(worker);
    atomic_store_explicit(&worker->is_summoned, false, memory_order_relaxed);
    tp_parker_reset(&worker->parker);
}

/* The worker has found no job. Returns false if it should retire instead. */
bool tp_go_idle(tp_worker *worker, bool has_worked)
{
    TP_ASSERT_LOCKED(worker->pool);
    bool is_new = worker->state != TP_IDLE;
    if (is_new) { /* the cheap clock will do for one that could time out only after a resize */
        worker->idle_since = may_time_out(worker) ? tp_now() : tp_coarse_now();
    }
    if (is_due_to_retire(worker)) {
        return false;
    }
    if (is_new) {
        push(worker, has_worked);
    }
    plan_sleep(worker);
    return true;
}

/* Without the GIL: does what the worker has woken for. Returns true if it can sleep on. */
static bool attend_to_timers(tp_worker *worker)
{
    tp_pool *pool = worker->pool;
    tp_lock(pool);
    worker->is_spinner = false;
    if (pool->is_monitored && pool->next_sample <= tp_now()) {
        tp_throttle_sample(pool);
    }
    tp_rebalance(pool, &worker->deferred); /* which may wake this very worker */
    bool stays = worker->state == TP_IDLE && !is_due_to_retire(worker) &&
                 !tp_deferred_calls_host(&worker->deferred);
    if (stays) {
        plan_sleep(worker);
    } else {
        worker->wake_at = 0;
    }
    tp_commit(pool, &worker->deferred);
    tp_wakes_flush(&worker->deferred.wakes);
    return stays;
}

/* Returns when the worker has something to do that needs the GIL. It releases the GIL before it
 * flushes its pending wake-ups, so that the threads it wakes find the GIL free. */
void tp_idle(tp_worker *worker)
{
    tp_runtime *runtime = worker->pool->config.runtime;
    void *token = tp_suspend(runtime);
    tp_wakes_flush(&worker->deferred.wakes);
    if (worker->is_spinner && tp_backoff_allows(&worker->spin_backoff)) {
        tp_spin(&worker->parker, &worker->spin_backoff, TP_IDLE_SPIN);
    }
    do {
        tp_parker_sleep(&worker->parker, worker->sleep_until);
    } while (!atomic_load_explicit(&worker->is_summoned, memory_order_relaxed) &&
             attend_to_timers(worker));
    tp_resume(runtime, token);
}
