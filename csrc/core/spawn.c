/* Adding workers: a slot is reserved under the lock and its thread is started outside.
 *
 * A start can fail although the thread runs, when a signal lands in the host's code:
 *   1. the starter reserves a slot and gets a ticket;
 *   2. the host creates the thread, and then reports a failure;
 *   3. the thread claims the ticket, or the starter revokes it, whichever takes the lock first.
 * The loser finds no such ticket, so the slot is either used or rolled back, never both. */
#include <stdlib.h>

#include "internal.h"

tp_worker *tp_reserve_worker(tp_pool *pool)
{
    tp_worker *worker = aligned_alloc(alignof(tp_worker), sizeof *worker);
    if (!worker) {
        return NULL;
    }
    *worker = (tp_worker){
        .pool = pool,
        .ticket = ++pool->last_ticket,
        .generation = tp_generation,
        .state = TP_RESERVED,
    };
    tp_parker_init(&worker->parker, pool->config.runtime);
    tp_parker_init(&worker->pause_parker, pool->config.runtime);
    tp_list_append(&pool->live.workers, &worker->link);
    pool->live.in_state[TP_RESERVED]++;
    tp_set_ctl(pool, tp_run_state(pool), tp_worker_count(pool) + 1);
    return worker;
}

/* Leaves the record to the caller. */
void tp_remove_worker(tp_worker *worker)
{
    tp_pool *pool = worker->pool;
    tp_task *first = worker->first;
    if (first) {
        tp_queue_remove(pool, first);
        tp_queue_hand_over(pool, first);
    }
    tp_set_worker_state(worker, TP_GONE);
    tp_list_remove(&pool->live.workers, &worker->link);
    tp_set_ctl(pool, tp_run_state(pool), tp_worker_count(pool) - 1);
}

tp_worker *tp_find_reserved(const tp_pool *pool, tp_ticket ticket)
{
    for (tp_link *link = pool->live.workers.last; link; link = link->prev) {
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
    if (worker) {
        tp_remove_worker(worker);
        free(worker);
    }
    return worker != NULL;
}

/* Commits after a start has failed for good. With no worker left, the backlog fails too. Returns
 * whether it did. */
static bool give_up_growing(tp_pool *pool, void *error)
{
    tp_followup followup = {.detail = error};
    pool->live.cannot_start = true;
    if (tp_worker_count(pool) == 0) {
        tp_queue_drop_all(pool, TP_NO_THREAD, &followup);
        tp_refuse_blocked(pool, NULL, TP_NO_THREAD, &followup);
    }
    bool failed_backlog = followup.has_dropped;
    tp_commit_now(pool, &followup);
    return failed_backlog;
}

static tp_start_failure start_thread(tp_pool *pool, tp_ticket ticket)
{
    tp_errand errand;
    tp_errand_begin(&errand, pool, ticket);
    tp_start_failure failure = pool->config.host->start_thread(pool->config.context, pool, ticket);
    tp_errand_end(&errand);
    return failure;
}

static void dismiss(tp_pool *pool, void *error, bool absorbed)
{
    if (error) {
        pool->config.host->dismiss(pool->config.context, error, absorbed);
    }
}

/* Undoes the acceptance of a task that nothing of has started. */
static bool take_back(tp_pool *pool, const tp_request *request)
{
    tp_task *task = request->task;
    bool has_repeated = task->kind == TP_PERIODIC && tp_task_due(task) != request->order.rank;
    if (tp_task_is_inherited(task) || !tp_task_is_waiting(task) || has_repeated) {
        return false;
    }
    size_t jobs = task->kind == TP_BATCH ? tp_batch_of(task)->size : 1;
    if (task->kind == TP_BATCH && tp_batch_of(task)->next != 0) {
        return false;
    }
    tp_queue_remove(pool, task);
    pool->live.submitted -= jobs;
    pool->live.rejected += jobs;
    return true;
}

static bool can_keep_backlog(const tp_pool *pool)
{
    return tp_worker_count(pool) > 0 && tp_queue_length(pool) <= pool->limits.capacity;
}

/* Starts the worker that was reserved for a request, whose task the caller keeps alive, or for
 * prestart. */
tp_status tp_start_worker(tp_pool *pool, tp_ticket ticket, const tp_request *request,
                          tp_receipt *receipt)
{
    tp_start_failure failure = start_thread(pool, ticket);
    if (!failure.error) {
        return TP_OK;
    }
    tp_lock(pool);
    bool revoked = revoke_ticket(pool, ticket);
    bool fails = revoked && (failure.transient || !request || !can_keep_backlog(pool)) &&
                 (!request || take_back(pool, request));
    receipt->accepted = !fails;
    bool failed_backlog = false;
    if (failure.transient || !revoked) {
        tp_commit_now(pool, &(tp_followup){0});
    } else {
        failed_backlog = give_up_growing(pool, failure.error);
    }
    if (fails && !failure.transient) {
        receipt->error = failure.error;
        return TP_NO_THREAD;
    }
    dismiss(pool, failure.error, !failure.transient && !failed_backlog);
    return failure.transient ? TP_HOST_ERROR : TP_OK;
}

void tp_pool_revoke(tp_pool *pool, tp_ticket ticket, void *error)
{
    tp_lock(pool);
    if (revoke_ticket(pool, ticket)) {
        dismiss(pool, error, !give_up_growing(pool, error));
    } else {
        tp_unlock(pool);
        dismiss(pool, error, false);
    }
}

/* Returns 0 when no more can or need be started. */
static tp_ticket reserve_for_backlog(tp_pool *pool)
{
    tp_lock(pool);
    bool needed = tp_needs_worker(pool);
    const tp_worker *worker = needed ? tp_reserve_worker(pool) : NULL;
    tp_ticket ticket = worker ? worker->ticket : 0;
    if (needed && !worker) {
        give_up_growing(pool, NULL);
    } else {
        tp_unlock(pool);
    }
    return ticket;
}

/* One at a time, so a backlog that the first new worker clears starts no more. */
void tp_grow(tp_pool *pool)
{
    bool may_retry = true;
    for (tp_ticket ticket; (ticket = reserve_for_backlog(pool));) {
        tp_start_failure failure = start_thread(pool, ticket);
        if (!failure.error) {
            continue;
        }
        if (!failure.transient || !may_retry) {
            tp_pool_revoke(pool, ticket, failure.error);
            return;
        }
        may_retry = false;
        tp_followup followup = {0};
        tp_lock(pool);
        revoke_ticket(pool, ticket);
        tp_commit(pool, &followup);
        followup.grow = false; /* this loop does */
        tp_pool_follow_up(pool, &followup);
        dismiss(pool, failure.error, false);
    }
}

tp_status tp_pool_prestart(tp_pool *pool, void **error)
{
    tp_lock(pool);
    bool missing =
        tp_run_state(pool) == TP_RUNNING && tp_worker_count(pool) < pool->limits.core_workers;
    const tp_worker *worker = missing ? tp_reserve_worker(pool) : NULL;
    tp_ticket ticket = worker ? worker->ticket : 0;
    tp_unlock(pool);
    if (!ticket) {
        return missing ? TP_NO_MEMORY : TP_FULL;
    }
    tp_receipt receipt = {0};
    tp_status status = tp_start_worker(pool, ticket, NULL, &receipt);
    *error = receipt.error;
    return status;
}
