/* A worker's life: its states, its loop and its end. job.c has its jobs, and idle.c its sleep. */
#include <stdlib.h>

#include "core/pool/internal.h"

static _Thread_local tp_worker *current;

tp_worker *tp_current_worker(void)
{
    return current && !tp_worker_is_inherited(current) ? current : NULL;
}

void *tp_worker_data(const tp_worker *worker)
{
    return worker->host_data;
}

tp_task *tp_worker_task(const tp_worker *worker)
{
    return worker->job.task;
}

tp_deferred *tp_worker_deferred(tp_worker *worker)
{
    return &worker->deferred;
}

static bool is_working(tp_worker_state state)
{
    return state == TP_BUSY || state == TP_FINISHING;
}

/* Keeps the counts and lists in step, except that tp_go_idle pushes the worker onto its stack. */
void tp_set_worker_state(tp_worker *worker, tp_worker_state state)
{
    TP_ASSERT_LOCKED(worker->pool);
    struct tp_live *live = &worker->pool->live;
    tp_worker_state old = worker->state;
    assert(old != TP_GONE);
    worker->state = state;
    if (old == TP_IDLE) {
        tp_list_remove(worker->is_spare ? &live->idle_spares : &live->idle, &worker->state_link);
    }
    if (worker->is_spare) {
        live->idle_spare_count += state == TP_IDLE;
        live->idle_spare_count -= old == TP_IDLE;
        return;
    }
    live->in_state[old]--;
    live->in_state[state]++;
    if (is_working(old) != is_working(state)) {
        tp_throttle_count(worker, is_working(state));
    }
}

/* Takes a hold, which leave() releases once the finalizer has run. */
void tp_note_retired(tp_worker *worker)
{
    tp_list_append(&worker->pool->live.retired_workers, &worker->link);
    worker->pool->live.holds++;
}

static void retire(tp_worker *worker)
{
    tp_remove_worker(worker);
    tp_note_retired(worker);
    worker->pool->live.cannot_start = false;
}

/* Leaves the worker with a job, idle or retired. Retiring is decided in the same step that found
 * no job, so a later submitter sees one worker fewer and starts another. */
void tp_seek(tp_worker *worker, tp_time now)
{
    struct tp_live *live = &worker->pool->live;
    assert(!worker->job.task);
    bool was_woken = worker->own_state == TP_IDLE && worker->state == TP_SEEKING;
    bool has_worked = worker->own_state != TP_IDLE && worker->own_state != TP_STARTING;
    if (is_working(worker->state)) {
        tp_set_worker_state(worker, TP_SEEKING); /* it must not count against its own next job */
    }
    if (was_woken && !worker->is_spare) {
        live->wake_width = tp_next_wake_width(live->wake_width, live->queue.jobs, live->running);
    }
    if (worker->is_spare ? tp_take_awaited_job(worker, now) : tp_take_job(worker, now)) {
        tp_set_worker_state(worker, TP_BUSY);
    } else if (!tp_go_idle(worker, has_worked)) {
        retire(worker);
    }
    worker->own_state = worker->state;
}

void tp_before_user_code(void)
{
    tp_worker *worker = tp_current_worker();
    if (worker && (worker->own_state == TP_SEEKING || worker->own_state == TP_IDLE)) {
        tp_lock(worker->pool);
        tp_set_worker_state(worker, TP_FINISHING);
        worker->own_state = TP_FINISHING;
        tp_commit(worker->pool, &worker->deferred);
        tp_wakes_flush(&worker->deferred.wakes);
    }
}

static void look_for_job(tp_worker *worker)
{
    tp_pool *pool = worker->pool;
    tp_time now = tp_pool_now(pool);
    tp_lock(pool);
    tp_seek(worker, now);
    tp_commit(pool, &worker->deferred);
}

static void work(tp_worker *worker)
{
    tp_pool *pool = worker->pool;
    while (!tp_worker_is_inherited(worker) && worker->own_state != TP_GONE) {
        if (tp_deferred_calls_host(&worker->deferred)) {
            tp_before_user_code();
            tp_pool_run_deferred(pool, &worker->deferred);
        } else if (worker->own_state == TP_BUSY) {
            tp_wakes_flush(&worker->deferred.wakes);
            pool->config.host->run(pool->config.context, worker, worker->job);
        } else if (worker->own_state == TP_IDLE) {
            tp_idle(worker);
            if (!tp_deferred_calls_host(&worker->deferred)) {
                look_for_job(worker);
            }
        } else {
            look_for_job(worker);
        }
    }
}

static tp_worker *claim_ticket(tp_pool *pool, tp_ticket ticket, void *host_data)
{
    struct tp_live *live = &pool->live;
    tp_lock(pool);
    tp_worker *worker = tp_find_reserved(pool, ticket);
    if (worker) {
        worker->host_data = host_data;
        tp_throttle_enroll(worker);
        tp_set_worker_state(worker, TP_STARTING);
        worker->own_state = TP_STARTING;
        live->largest += tp_excess(live->workers + live->spares, live->largest);
    }
    tp_unlock(pool);
    return worker;
}

static void break_pool(tp_worker *worker)
{
    tp_pool *pool = worker->pool;
    tp_lock(pool);
    pool->is_broken = true;
    retire(worker);
    tp_close(pool, TP_SHUTDOWN, &worker->deferred);
    tp_backlog_drop_all(pool, TP_BROKEN, &worker->deferred);
    tp_commit(pool, &worker->deferred);
}

static void leave(tp_worker *worker, bool is_initialized)
{
    tp_pool *pool = worker->pool;
    tp_hold hold;
    tp_hold_push(&hold, pool, 0);
    tp_pool_run_deferred(pool, &worker->deferred);
    pool->config.host->finalize(pool->config.context, worker, is_initialized);
    if (!tp_worker_is_inherited(worker)) {
        tp_lock(pool);
        tp_list_remove(&pool->live.retired_workers, &worker->link);
        tp_unlock(pool);
    }
    tp_hold_release(&hold);
}

bool tp_worker_main(tp_pool *pool, tp_ticket ticket, void *host_data)
{
    tp_worker *worker = claim_ticket(pool, ticket, host_data);
    if (!worker) {
        return false;
    }
    current = worker;
    bool is_initialized = pool->config.host->initialize(pool->config.context, worker);
    if (is_initialized) {
        work(worker);
    } else if (!tp_worker_is_inherited(worker)) {
        break_pool(worker);
    }
    current = NULL;
    if (!tp_worker_is_inherited(worker)) {
        leave(worker, is_initialized);
    }
    free(worker);
    return true;
}
