/* What each kind of timer does when it comes due. timer_thread.c waits for them.
 *
 * A deadline races with its task's start or end, and the pool's lock decides: whichever takes it
 * first counts the task, and alone ends it. */
#include "core/pool/internal.h"

bool tp_needs_timers(const tp_pool *pool, const tp_task *task)
{
    const tp_constraints *constraints = tp_constraints_of(task);
    return pool->config.abandon_after ||
           (constraints &&
            (constraints->task_timeout || constraints->queue_timeout || constraints->interval));
}

/* ---- Waiting too long ---- */

/* For a task that has been accepted, or waits for room. */
void tp_arm_queue_timeout(tp_pool *pool, tp_task *task)
{
    tp_constraints *constraints = tp_constraints_of(task);
    if (constraints && constraints->queue_timeout) {
        tp_arm(pool, &constraints->timer, TP_QUEUE_TIMEOUT,
               tp_after(tp_task_due(task), constraints->queue_timeout));
    }
}

/* Frees the task's place. A timer thread gives it back to the host, so that a worker which finds a
 * stale task does not have to run its callbacks. */
void tp_expire(tp_pool *pool, tp_task *task, tp_deferred *deferred)
{
    if (task->place == TP_BLOCKED) {
        tp_accept_blocked(pool, task->blocked, deferred);
        pool->live.outcomes[TP_FAILED]++;
    } else {
        tp_backlog_remove(pool, task, TP_FAILED);
    }
    task->fate = TP_EXPIRED;
    pool->live.expired++;
    tp_list_append(&pool->live.timekeeping.expired, &task->link);
}

/* Gives one expired task back to the host. Returns false if there is none. */
bool tp_drop_expired(tp_pool *pool, tp_deferred *deferred)
{
    tp_task *task = tp_task_of(tp_list_pop(&pool->live.timekeeping.expired));
    if (task) {
        tp_defer_drop(pool, task, TP_EXPIRED, deferred);
    }
    return task != NULL;
}

/* ---- Running too long ---- */

/* Counts the running task as failed. Its worker will not get to publish an outcome. */
void tp_overrule(tp_worker *worker, tp_status fate)
{
    struct tp_live *live = &worker->pool->live;
    assert(!worker->is_overruled);
    worker->is_overruled = true;
    worker->job.task->fate = (uint8_t)fate;
    live->overruled++;
    live->outcomes[TP_FAILED]++;
}

static void time_out(tp_worker *worker, tp_wakes *wakes)
{
    tp_task *task = worker->job.task;
    if (!task->constraints->repeats_after_timeout) {
        tp_overrule(worker, TP_TIMED_OUT);
        worker->pool->live.timed_out++;
    }
    task->is_interrupted = true;
    tp_note_interrupted(worker, wakes);
}

/* ---- Firing ---- */

static tp_notice notice_about(const tp_worker *worker, tp_task_callback *tell)
{
    const tp_config *config = &worker->pool->config;
    config->host->retain(config->context, worker->job.task);
    return (tp_notice){tell, worker->job.task};
}

tp_notice tp_fire(tp_pool *pool, tp_timer *timer, tp_deferred *deferred)
{
    tp_disarm(pool, timer);
    switch ((tp_timer_kind)timer->kind) {
    case TP_RATE:
        tp_note_key_changed(pool, TP_CONTAINER(timer, tp_key, timer));
        break;
    case TP_QUEUE_TIMEOUT:
        tp_expire(pool, TP_CONTAINER(timer, tp_constraints, timer)->task, deferred);
        break;
    case TP_TASK_TIMEOUT: {
        tp_worker *worker = TP_CONTAINER(timer, tp_worker, timeout_timer);
        time_out(worker, &deferred->wakes);
        return notice_about(worker, pool->config.host->timed_out);
    }
    case TP_ABANDON_AFTER: {
        tp_worker *worker = TP_CONTAINER(timer, tp_worker, abandon_timer);
        tp_abandon(worker);
        return notice_about(worker, pool->config.host->abandoned);
    }
    }
    return (tp_notice){0};
}

/* The only timer thread has turned out not to run, after tasks were accepted on the strength of it.
 * Those that wait might do so for ever, so they fail. Those that run lose their deadlines. */
void tp_give_up_timers(tp_pool *pool, tp_deferred *deferred)
{
    while (tp_drop_expired(pool, deferred)) {
    }
    tp_backlog_drop_all(pool, TP_NO_THREAD, deferred);
    tp_fail_blocked(pool, TP_NO_THREAD, deferred);
    for (tp_timer *timer; (timer = pool->live.timekeeping.timers.first);) {
        if (timer->kind == TP_RATE) {
            tp_fire(pool, timer, deferred);
        } else {
            tp_disarm(pool, timer);
        }
    }
}
