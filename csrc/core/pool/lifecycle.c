/* Shutting down and terminating. */
#include "core/pool/internal.h"

static _Thread_local tp_hold *innermost_hold;

void tp_hold_push(tp_hold *hold, tp_pool *pool, tp_ticket ticket)
{
    *hold = (tp_hold){pool, ticket, tp_generation, innermost_hold};
    innermost_hold = hold;
}

void tp_hold_pop(tp_hold *hold)
{
    innermost_hold = hold->outer;
}

void tp_hold_release(tp_hold *hold)
{
    tp_hold_pop(hold);
    tp_lock(hold->pool);
    hold->pool->live.holds -= hold->generation == tp_generation;
    tp_commit_and_run(hold->pool, &(tp_deferred){0});
}

static bool termination_needs_caller(const tp_pool *pool)
{
    for (const tp_hold *hold = innermost_hold; hold; hold = hold->outer) {
        if (hold->pool == pool && hold->generation == tp_generation &&
            (!hold->ticket || tp_find_reserved(pool, hold->ticket))) {
            return true;
        }
    }
    /* A worker can wait for the others only while it is counted among them and past its start. */
    const tp_worker *worker = tp_current_worker();
    return worker && worker->pool == pool &&
           (worker->state == TP_STARTING || worker->state == TP_GONE);
}

void tp_close(tp_pool *pool, tp_state state, tp_deferred *deferred)
{
    TP_ASSERT_LOCKED(pool);
    assert(state == TP_SHUTDOWN || state == TP_STOP);
    if (tp_run_state(pool) >= state) {
        return;
    }
    pool->state = state;
    if (state == TP_STOP) {
        TP_EACH (link, &pool->live.all_workers) {
            tp_note_interrupted(tp_worker_of(link), &deferred->wakes);
        }
    }
}

void tp_pool_shutdown(tp_pool *pool, tp_state state, tp_time cutoff, void *detail)
{
    assert(state != TP_STOP || cutoff == TP_CANCEL_ALL);
    tp_deferred deferred = {.detail = detail};
    tp_lock(pool);
    tp_close(pool, state, &deferred);
    if (cutoff == TP_CANCEL_ALL) {
        tp_backlog_drop_all(pool, TP_CANCELLED, &deferred);
    } else {
        tp_backlog_drop_later(pool, cutoff, &deferred);
    }
    tp_commit_and_run(pool, &deferred);
}

void tp_tidy(tp_pool *pool)
{
    assert(tp_run_state(pool) == TP_TIDYING);
    tp_hold hold;
    tp_hold_push(&hold, pool, 0);
    pool->config.host->terminated(pool->config.context);
    tp_hold_pop(&hold);

    tp_wakes wakes = {0};
    tp_lock(pool);
    pool->state = TP_TERMINATED;
    tp_wake_sleepers(&pool->live.joiners, 0, &wakes);
    tp_unlock(pool);
    tp_wakes_flush(&wakes);
}

tp_status tp_pool_await_termination(tp_pool *pool, tp_time deadline)
{
    tp_status status = TP_OK;
    tp_lock(pool);
    while (status == TP_OK && tp_run_state(pool) != TP_TERMINATED) {
        status = termination_needs_caller(pool)
                     ? TP_DEADLOCK
                     : tp_wait_among(pool, &pool->live.joiners, deadline, TP_NEEDS_TERMINATION);
    }
    tp_unlock(pool);
    return status;
}
