/* Adding workers: a slot is reserved under the lock and its thread is started outside.
 *
 * A start can fail although the thread runs, when a signal lands in the host's code:
 *   1. the starter reserves a slot and gets a ticket;
 *   2. the host creates the thread, and then reports a failure;
 *   3. the thread claims the ticket, or the starter revokes it, whichever takes the lock first.
 * The loser finds no such ticket, so the slot is either used or rolled back, never both. */
#include <stdlib.h>

#include "core/pool/internal.h"

tp_worker *tp_reserve_worker(tp_pool *pool, bool is_spare)
{
    TP_ASSERT_LOCKED(pool);
    assert(is_spare || pool->live.workers < pool->limits.max_workers);
    tp_worker *worker = aligned_alloc(alignof(tp_worker), sizeof *worker);
    if (!worker) {
        return NULL;
    }
    *worker = (tp_worker){
        .pool = pool,
        .ticket = ++pool->last_ticket,
        .generation = tp_generation,
        .is_spare = is_spare,
        .state = TP_RESERVED,
    };
    tp_parker_init(&worker->parker, pool->config.runtime);
    tp_parker_init(&worker->sleep_parker, pool->config.runtime);
    tp_list_append(&pool->live.all_workers, &worker->link);
    pool->live.in_state[TP_RESERVED] += !is_spare;
    ++*(is_spare ? &pool->live.spares : &pool->live.workers);
    return worker;
}

/* Unlinks the worker. The caller frees it. */
void tp_remove_worker(tp_worker *worker)
{
    tp_pool *pool = worker->pool;
    if (worker->first) {
        tp_backlog_unbind(pool, worker->first);
    }
    tp_set_worker_state(worker, TP_GONE);
    tp_list_remove(&pool->live.all_workers, &worker->link);
    --*(worker->is_spare ? &pool->live.spares : &pool->live.workers);
}

/* The list is in the order of the tickets, and a reserved one is near its end. */
tp_worker *tp_find_reserved(const tp_pool *pool, tp_ticket ticket)
{
    TP_ASSERT_LOCKED(pool);
    for (tp_link *link = pool->live.all_workers.last; link; link = link->prev) {
        tp_worker *worker = tp_worker_of(link);
        if (worker->ticket <= ticket) {
            return worker->ticket == ticket && worker->state == TP_RESERVED ? worker : NULL;
        }
    }
    return NULL;
}

static bool revoke_ticket(tp_pool *pool, tp_ticket ticket)
{
    tp_worker *worker = tp_find_reserved(pool, ticket);
    if (!worker) {
        return false;
    }
    pool->live.has_spare_failed |= worker->is_spare;
    tp_remove_worker(worker);
    free(worker);
    return true;
}

/* Commits after a start has failed for good. With no worker left, the backlog fails too. Returns
 * whether it did. */
static bool give_up_growing(tp_pool *pool, void *error)
{
    tp_deferred deferred = {.detail = error};
    pool->live.cannot_start = true;
    if (pool->live.workers == 0) {
        tp_backlog_drop_all(pool, TP_NO_THREAD, &deferred);
        tp_fail_pending(pool, TP_NO_THREAD, &deferred);
    }
    bool has_failed_backlog = deferred.has_dropped;
    tp_commit_and_run(pool, &deferred);
    return has_failed_backlog;
}

static tp_start_failure start_thread(tp_pool *pool, tp_ticket ticket)
{
    TP_ASSERT_UNLOCKED(pool);
    tp_hold hold;
    tp_hold_push(&hold, pool, ticket);
    tp_start_failure failure = pool->config.host->start_thread(pool->config.context, pool, ticket);
    tp_hold_pop(&hold);
    return failure;
}

void tp_free_start_error(tp_pool *pool, void *error, bool is_unreported)
{
    if (error) {
        pool->config.host->free_start_error(pool->config.context, error, is_unreported);
    }
}

void tp_pool_revoke_ticket(tp_pool *pool, tp_ticket ticket, void *error)
{
    tp_lock(pool);
    if (revoke_ticket(pool, ticket)) {
        tp_free_start_error(pool, error, !give_up_growing(pool, error));
    } else {
        tp_deferred deferred = {.detail = error};
        tp_revoke_timer_ticket(pool, ticket, &deferred);
        tp_commit_and_run(pool, &deferred);
        tp_free_start_error(pool, error, false);
    }
}

/* ---- For a submission or prestart, which can report a failure ---- */

static bool can_keep_backlog(const tp_pool *pool)
{
    return pool->live.workers > 0 && tp_backlog_length(pool) <= pool->limits.capacity;
}

/* Decides, under the lock, whether the caller's submission or prestart fails with its thread. */
static bool fails_caller(tp_pool *pool, tp_task *task, tp_start_failure failure)
{
    return !task ||
           ((failure.is_transient || !can_keep_backlog(pool)) && tp_backlog_take_back(pool, task));
}

/* Starts the worker that was reserved for a task, which the caller keeps alive. For prestart the
 * task is NULL. */
tp_status tp_start_worker(tp_pool *pool, tp_ticket ticket, tp_task *task, tp_receipt *receipt)
{
    tp_start_failure failure = start_thread(pool, ticket);
    tp_lock(pool);
    bool is_revoked = failure.error && revoke_ticket(pool, ticket);
    bool fails = is_revoked && fails_caller(pool, task, failure);
    if (task && !tp_task_is_inherited(task)) {
        tp_backlog_confirm(pool, task);
        tp_throttle_note_start(pool);
    }
    receipt->is_accepted = !fails;
    bool has_failed_backlog = false;
    if (is_revoked && !failure.is_transient) {
        has_failed_backlog = give_up_growing(pool, failure.error);
    } else {
        tp_commit_and_run(pool, &(tp_deferred){0});
    }
    if (fails && !failure.is_transient) {
        receipt->error = failure.error;
        return TP_NO_THREAD;
    }
    tp_free_start_error(pool, failure.error, !failure.is_transient && !has_failed_backlog);
    return failure.is_transient ? TP_HOST_ERROR : TP_OK;
}

tp_status tp_pool_prestart(tp_pool *pool, void **error)
{
    tp_lock(pool);
    bool is_missing =
        tp_run_state(pool) == TP_RUNNING && pool->live.workers < pool->limits.core_workers;
    const tp_worker *worker = is_missing ? tp_reserve_worker(pool, false) : NULL;
    tp_ticket ticket = worker ? worker->ticket : 0;
    tp_unlock(pool);
    if (!ticket) {
        return is_missing ? TP_NO_MEMORY : TP_FULL;
    }
    tp_receipt receipt = {0};
    tp_status status = tp_start_worker(pool, ticket, NULL, &receipt);
    *error = receipt.error;
    return status;
}

/* ---- For the pool's own needs ---- */

/* If it fails, the next attempt to end the stall makes a waiter give up, unless a task has been
 * accepted or the pool resized since. */
void tp_start_spare(tp_pool *pool)
{
    tp_lock(pool);
    /* The caller may have been abandoned since it was asked, and the pool have terminated. */
    bool may_start = pool->live.spares < TP_MAX_SPARES && tp_run_state(pool) < TP_TIDYING;
    const tp_worker *spare = may_start ? tp_reserve_worker(pool, true) : NULL;
    tp_ticket ticket = spare ? spare->ticket : 0;
    pool->live.has_spare_failed = !spare;
    tp_unlock(pool);
    void *error = ticket ? start_thread(pool, ticket).error : NULL;
    if (error) {
        tp_pool_revoke_ticket(pool, ticket, error);
    }
}

/* Returns 0 when no more can or need be started. */
static tp_ticket reserve_for_backlog(tp_pool *pool)
{
    tp_lock(pool);
    bool is_needed = tp_needs_worker(pool);
    const tp_worker *worker = is_needed ? tp_reserve_worker(pool, false) : NULL;
    tp_ticket ticket = worker ? worker->ticket : 0;
    if (is_needed && !worker) {
        give_up_growing(pool, NULL);
    } else {
        tp_unlock(pool);
    }
    return ticket;
}

/* One at a time, so a backlog that the first new worker clears starts no more. A start that a
 * signal has cut short is tried again, once. */
static void start_needed_workers(tp_pool *pool)
{
    bool may_retry = true;
    for (tp_ticket ticket; (ticket = reserve_for_backlog(pool));) {
        tp_start_failure failure = start_thread(pool, ticket);
        if (failure.is_transient && may_retry) {
            may_retry = false;
            tp_lock(pool);
            revoke_ticket(pool, ticket);
            tp_commit_and_run(pool, &(tp_deferred){0});
            tp_free_start_error(pool, failure.error, false);
        } else if (failure.error) {
            tp_pool_revoke_ticket(pool, ticket, failure.error);
            return;
        }
    }
}

/* Starts the workers that the backlog needs. While `growers` is set, commits ask no one else to. */
void tp_grow(tp_pool *pool)
{
    uint16_t generation = tp_generation;
    tp_lock(pool);
    pool->live.growers++;
    tp_unlock(pool);
    start_needed_workers(pool);
    tp_lock(pool);
    pool->live.growers -= generation == tp_generation;
    tp_commit_and_run(pool, &(tp_deferred){0});
}
