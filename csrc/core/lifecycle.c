/* Shutting down and terminating. */
#include "internal.h"

static _Thread_local tp_errand *innermost;

void tp_errand_begin(tp_errand *errand, tp_pool *pool, tp_ticket ticket)
{
    *errand = (tp_errand){pool, ticket, tp_generation, innermost};
    innermost = errand;
}

void tp_errand_end(tp_errand *errand)
{
    innermost = errand->outer;
}

void tp_errand_discharge(tp_errand *errand)
{
    tp_errand_end(errand);
    tp_lock(errand->pool);
    errand->pool->live.errands -= errand->generation == tp_generation;
    tp_commit_now(errand->pool, &(tp_followup){0});
}

static bool termination_needs_caller(const tp_pool *pool)
{
    for (const tp_errand *errand = innermost; errand; errand = errand->outer) {
        if (errand->pool == pool && errand->generation == tp_generation &&
            (!errand->ticket || tp_find_reserved(pool, errand->ticket))) {
            return true;
        }
    }
    /* A worker can wait for the others only while it is counted among them and past its start. */
    const tp_worker *worker = tp_current_worker();
    return worker && worker->pool == pool &&
           (worker->state == TP_STARTING || worker->state == TP_GONE);
}

void tp_close(tp_pool *pool, tp_state state, tp_followup *followup)
{
    if (tp_run_state(pool) >= state) {
        return;
    }
    tp_set_ctl(pool, state, tp_worker_count(pool));
    if (state == TP_STOP) {
        tp_rouse_waiting(pool, NULL, &followup->wakes);
    }
}

void tp_pool_shutdown(tp_pool *pool, tp_state state, bool cancel_backlog, void *detail)
{
    tp_followup followup = {.detail = detail};
    tp_lock(pool);
    tp_close(pool, state, &followup);
    if (cancel_backlog) {
        tp_queue_drop_all(pool, TP_CANCELLED, &followup);
    } else {
        tp_queue_drop_periodic(pool, &followup);
    }
    tp_commit_now(pool, &followup);
}

void tp_tidy(tp_pool *pool)
{
    tp_errand errand;
    tp_errand_begin(&errand, pool, 0);
    pool->config.host->terminated(pool->config.context);
    tp_errand_end(&errand);

    tp_followup followup = {0};
    tp_lock(pool);
    tp_set_ctl(pool, TP_TERMINATED, 0);
    tp_notify_watchers(&pool->live.joiners, 0, &followup);
    tp_unlock(pool);
    tp_wakes_flush(&followup.wakes);
}

tp_status tp_pool_await_termination(tp_pool *pool, tp_time deadline)
{
    tp_status status = TP_OK;
    tp_lock(pool);
    while (status == TP_OK && tp_run_state(pool) != TP_TERMINATED) {
        status = termination_needs_caller(pool)
                     ? TP_DEADLOCK
                     : tp_watch(pool, &pool->live.joiners, deadline, TP_NEEDS_TERMINATION);
    }
    tp_unlock(pool);
    return status;
}
