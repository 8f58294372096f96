/* Getting at accepted tasks from outside: cancelling, taking and draining. */
#include "core/pool/internal.h"

tp_place tp_pool_withdraw(tp_pool *pool, tp_task *task, tp_deferred *deferred)
{
    tp_lock(pool);
    tp_place place = tp_task_is_inherited(task) ? TP_OUTSIDE : task->place;
    if (place == TP_BLOCKED) {
        place = tp_withdraw_pending(pool, task) ? TP_BLOCKED : TP_OUTSIDE;
        pool->live.rejected += place == TP_BLOCKED;
    } else if (tp_place_is_waiting(place)) {
        tp_backlog_remove(pool, task, TP_SKIPPED);
    }
    tp_commit(pool, deferred);
    return place;
}

/* Returns TP_OK, TP_CLOSED, or TP_PENDING with the time at which to look again. */
static tp_status try_take(tp_pool *pool, tp_time *retry, tp_deferred *deferred)
{
    *retry = TP_FOREVER;
    for (tp_task *task;
         (task = tp_queue_head(&pool->live.queue)) || (task = tp_backlog_any_first(pool));) {
        if (tp_is_delayed(pool) && tp_task_due(task) > tp_now()) {
            *retry = tp_task_due(task);
            return TP_PENDING;
        }
        if (tp_backlog_drop_one(pool, task, TP_TAKEN, deferred)) {
            return TP_OK;
        }
    }
    return tp_run_state(pool) == TP_RUNNING || pool->live.gate.count ? TP_PENDING : TP_CLOSED;
}

tp_status tp_pool_take(tp_pool *pool, tp_time deadline, void *detail)
{
    tp_deferred deferred = {.detail = detail};
    tp_status status;
    tp_time retry;
    tp_lock(pool);
    while ((status = try_take(pool, &retry, &deferred)) == TP_PENDING) {
        status =
            tp_wait_among(pool, &pool->live.takers, tp_earlier(retry, deadline), TP_NEEDS_NOTHING);
        if (status != TP_OK && (status != TP_TIMEOUT || deadline < retry)) {
            break;
        }
    }
    tp_commit_and_run(pool, &deferred);
    return status;
}

void tp_pool_drain(tp_pool *pool, void *detail)
{
    tp_deferred deferred = {.detail = detail};
    tp_lock(pool);
    tp_backlog_drop_all(pool, TP_TAKEN, &deferred);
    tp_commit_and_run(pool, &deferred);
}
