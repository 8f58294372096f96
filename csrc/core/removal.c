/* Getting at accepted tasks from outside: cancelling, interrupting, taking and draining. */
#include "internal.h"

tp_place tp_pool_withdraw(tp_pool *pool, tp_task *task, tp_followup *followup)
{
    tp_lock(pool);
    tp_place place = tp_task_is_inherited(task) ? TP_OUTSIDE : task->place;
    if (place == TP_BLOCKED) {
        place = tp_unblock(pool, task) ? TP_BLOCKED : TP_OUTSIDE;
        pool->live.rejected += place == TP_BLOCKED;
    } else if (place != TP_OUTSIDE && place != TP_STARTED) {
        tp_queue_cancel(pool, task);
    }
    tp_commit(pool, followup);
    return place;
}

bool tp_pool_interrupt(tp_pool *pool, tp_task *task)
{
    tp_wakes wakes = {0};
    tp_lock(pool);
    bool is_running = !tp_task_is_inherited(task) && task->place == TP_STARTED;
    if (is_running) {
        task->interrupted = true;
        tp_rouse_waiting(pool, task, &wakes);
    }
    tp_unlock(pool);
    tp_wakes_flush(&wakes);
    return is_running;
}

/* Returns TP_OK, TP_CLOSED, or TP_DEFERRED with the time at which to look again. */
static tp_status try_take(tp_pool *pool, tp_time *retry, tp_followup *followup)
{
    *retry = TP_FOREVER;
    for (tp_task *task; (task = tp_queue_head(pool)) || (task = tp_queue_any_first(pool));) {
        if (tp_is_delayed(pool) && tp_task_due(task) > tp_now()) {
            *retry = tp_task_due(task);
            return TP_DEFERRED;
        }
        if (tp_queue_drop_one(pool, task, TP_TAKEN, followup)) {
            return TP_OK;
        }
    }
    return tp_run_state(pool) == TP_RUNNING ? TP_DEFERRED : TP_CLOSED;
}

tp_status tp_pool_take(tp_pool *pool, tp_time deadline, void *detail)
{
    tp_followup followup = {.detail = detail};
    tp_status status;
    tp_time retry;
    tp_lock(pool);
    while ((status = try_take(pool, &retry, &followup)) == TP_DEFERRED) {
        status = tp_watch(pool, &pool->live.takers, tp_earlier(retry, deadline), TP_NEEDS_NOTHING);
        if (status != TP_OK && (status != TP_TIMEOUT || deadline < retry)) {
            break;
        }
    }
    tp_commit_now(pool, &followup);
    return status;
}

void tp_pool_drain(tp_pool *pool, void *detail)
{
    tp_followup followup = {.detail = detail};
    tp_lock(pool);
    tp_queue_drop_all(pool, TP_TAKEN, &followup);
    tp_commit_now(pool, &followup);
}
