/* Accepting a task, making it wait for room, or rejecting it. */
#include <stdlib.h>

#include "internal.h"

/* Exact: false only if unfinished tasks number max_workers + capacity. */
static bool has_room(const tp_pool *pool)
{
    return pool->live.waiting + pool->live.periodic_running <
           pool->limits.capacity + tp_free_places(pool, pool->limits.max_workers);
}

/* Under queue_first: below the core, and when the queue is full. */
static bool gets_own_worker(const tp_pool *pool)
{
    size_t workers = tp_worker_count(pool);
    return workers < pool->limits.core_workers ||
           (workers < pool->limits.max_workers &&
            pool->live.waiting >= pool->limits.capacity + tp_ready_workers(pool));
}

static bool lacks_worker(const tp_pool *pool)
{
    if (pool->config.queue_first) {
        return tp_worker_count(pool) == 0;
    }
    size_t ahead = tp_is_delayed(pool) ? 0 : pool->live.waiting;
    return tp_worker_count(pool) < pool->limits.max_workers && ahead >= tp_ready_workers(pool);
}

static void count_accepted(tp_pool *pool, tp_task *task)
{
    pool->live.submitted += task->kind == TP_BATCH ? tp_batch_of(task)->size : 1;
    pool->live.cannot_start = false;
}

/* There is room. `ticket` is set if a thread has to be started for the task. */
static tp_status accept(tp_pool *pool, const tp_request *request, tp_ticket *ticket)
{
    if (!tp_queue_reserve(pool)) {
        return TP_NO_MEMORY;
    }
    bool own_worker = pool->config.queue_first && gets_own_worker(pool);
    tp_worker *worker = NULL;
    if (own_worker || lacks_worker(pool)) {
        if (!(worker = tp_reserve_worker(pool))) {
            return TP_NO_MEMORY;
        }
        *ticket = worker->ticket;
    }
    if (own_worker && !tp_is_delayed(pool) && request->task->kind != TP_BATCH) {
        tp_queue_bind(pool, request->task, worker);
    } else {
        tp_queue_add(pool, request->task, &request->order);
    }
    count_accepted(pool, request->task);
    return TP_OK;
}

/* For room that someone else has made. Rebalancing starts a worker if one is needed. */
static tp_status enqueue(tp_pool *pool, const tp_request *request)
{
    if (!tp_queue_reserve(pool)) {
        return TP_NO_MEMORY;
    }
    tp_queue_add(pool, request->task, &request->order);
    count_accepted(pool, request->task);
    return TP_OK;
}

static tp_status refusal(const tp_pool *pool)
{
    return pool->broken ? TP_BROKEN : TP_CLOSED;
}

static void note_rejection(tp_pool *pool, tp_receipt *receipt)
{
    pool->live.rejected++;
    receipt->policy = pool->limits.policy;
    receipt->workers = tp_worker_count(pool);
    receipt->queued = tp_queue_length(pool);
    receipt->capacity = pool->limits.capacity;
}

/* ---- Waiting for room ---- */

static tp_status block(tp_pool *pool, const tp_request *request)
{
    tp_blocked *blocked = malloc(sizeof *blocked);
    if (!blocked) {
        return TP_NO_MEMORY;
    }
    *blocked = (tp_blocked){.request = *request, .verdict = TP_DEFERRED};
    tp_parker_init(&blocked->parker, pool->config.runtime);
    tp_list_append(&pool->live.blocked, &blocked->link);
    pool->live.blocked_count++;
    request->task->place = TP_BLOCKED;
    request->task->blocked = blocked;
    return TP_DEFERRED;
}

static void unlink_blocked(tp_pool *pool, tp_blocked *blocked)
{
    tp_list_remove(&pool->live.blocked, &blocked->link);
    pool->live.blocked_count--;
    blocked->request.task->place = TP_OUTSIDE;
}

bool tp_unblock(tp_pool *pool, tp_task *task)
{
    if (tp_task_is_inherited(task) || task->place != TP_BLOCKED || !task->blocked->request.defer) {
        return false;
    }
    tp_blocked *blocked = task->blocked;
    unlink_blocked(pool, blocked);
    free(blocked);
    return true;
}

void tp_refuse_deferred(tp_pool *pool, tp_status fate, tp_followup *followup)
{
    for (tp_link *link = pool->live.blocked.first; link;) {
        tp_task *task = TP_CONTAINER(link, tp_blocked, link)->request.task;
        link = link->next;
        if (tp_unblock(pool, task)) {
            pool->live.rejected++;
            tp_give_up(pool, task, fate, followup);
        }
    }
}

static void pass_verdict(tp_pool *pool, tp_blocked *blocked, tp_followup *followup)
{
    unlink_blocked(pool, blocked);
    tp_status verdict =
        tp_run_state(pool) == TP_RUNNING ? enqueue(pool, &blocked->request) : refusal(pool);
    pool->live.rejected += verdict != TP_OK;
    if (!blocked->request.defer) {
        blocked->verdict = verdict;
        tp_parker_notify(&blocked->parker, &followup->wakes);
        return;
    }
    if (verdict != TP_OK) {
        tp_give_up(pool, blocked->request.task, verdict, followup);
    }
    free(blocked);
}

/* Room goes to the longest waiter under the same lock that made it, so nobody can overtake. */
void tp_admit_blocked(tp_pool *pool, tp_followup *followup)
{
    while (pool->live.blocked.first && (tp_run_state(pool) != TP_RUNNING || has_room(pool))) {
        pass_verdict(pool, TP_CONTAINER(pool->live.blocked.first, tp_blocked, link), followup);
    }
}

/* Returns TP_DEFERRED to wait on. A verdict that came just in time beats a wait that failed. */
static tp_status read_verdict(tp_pool *pool, tp_blocked *blocked, tp_status waited,
                              tp_receipt *receipt)
{
    tp_lock(pool);
    tp_status status = blocked->verdict;
    if (status == TP_DEFERRED && waited != TP_OK) {
        unlink_blocked(pool, blocked);
        note_rejection(pool, receipt);
        status = waited;
    }
    tp_unlock(pool);
    receipt->accepted = status == TP_OK;
    return waited == TP_HOST_ERROR ? waited : status;
}

static tp_status await_verdict(tp_pool *pool, tp_blocked *blocked, tp_receipt *receipt)
{
    uint32_t generation = tp_generation;
    tp_waiting waiting = {
        .parker = &blocked->parker,
        .deadline = tp_from_now(blocked->request.patience),
        .spins = true,
        .pool = pool,
        .need = TP_NEEDS_ROOM,
    };
    tp_status status = TP_DEFERRED;
    while (status == TP_DEFERRED) {
        tp_status waited = tp_wait_as(waiting);
        if (generation == tp_generation) {
            status = read_verdict(pool, blocked, waited, receipt);
        } else { /* a signal handler has forked */
            status = waited == TP_HOST_ERROR ? waited : TP_FORKED;
        }
    }
    free(blocked);
    return status;
}

bool tp_pool_expire(tp_pool *pool, tp_task *task, tp_receipt *receipt)
{
    tp_lock(pool);
    bool expired = tp_unblock(pool, task);
    if (expired) {
        note_rejection(pool, receipt);
    }
    tp_unlock(pool);
    return expired;
}

/* ---- Submitting ---- */

static void discard_oldest(tp_pool *pool, tp_followup *followup)
{
    tp_task *oldest;
    do {
        oldest = pool->live.store.count ? tp_store_head(&pool->live.store) : tp_queue_head(pool);
    } while (oldest && !tp_queue_drop_one(pool, oldest, TP_CANCELLED, followup));
}

static tp_status admit(tp_pool *pool, const tp_request *request, tp_ticket *ticket,
                       tp_followup *followup)
{
    if (tp_run_state(pool) != TP_RUNNING) {
        return refusal(pool);
    }
    if (has_room(pool)) {
        return accept(pool, request, ticket);
    }
    tp_policy policy = pool->limits.policy;
    if (policy == TP_BLOCK || (policy == TP_CALLER_RUNS && request->defer)) {
        return block(pool, request);
    }
    if (policy == TP_DISCARD_OLDEST && tp_queue_reserve(pool)) {
        discard_oldest(pool, followup);
        return enqueue(pool, request);
    }
    return policy == TP_DISCARD_OLDEST ? TP_NO_MEMORY : TP_FULL;
}

bool tp_pool_takes_batches(tp_pool *pool)
{
    tp_lock(pool);
    bool takes = pool->config.queue == TP_LINKED && !pool->config.timings &&
                 pool->limits.capacity == TP_UNBOUNDED &&
                 (!pool->config.queue_first || tp_worker_count(pool) >= pool->limits.core_workers);
    tp_unlock(pool);
    return takes;
}

static void stamp(const tp_pool *pool, const tp_request *request)
{
    tp_task *task = request->task;
    task->generation = tp_generation;
    tp_task_set_due(task, tp_is_delayed(pool) ? request->order.rank : tp_pool_now(pool));
    if (task->kind == TP_BATCH) {
        tp_batch_of(task)->counted = tp_batch_of(task)->size;
    }
}

/* Its submitter starts the workers for a batch, one at a time. Left to the workers, each would have
 * to start the next before its first item, however little work there was. */
static tp_status submit_batch(tp_pool *pool, const tp_request *request, tp_receipt *receipt)
{
    tp_followup followup = {0};
    tp_ticket ticket = 0;
    uint32_t generation = tp_generation;
    tp_lock(pool);
    tp_status status =
        tp_run_state(pool) == TP_RUNNING ? accept(pool, request, &ticket) : refusal(pool);
    pool->live.rejected += status != TP_OK;
    bool grows = ticket || (status == TP_OK && tp_needs_worker(pool));
    pool->live.growers += grows;
    tp_commit_now(pool, &followup);

    receipt->accepted = status == TP_OK;
    if (ticket) {
        status = tp_start_worker(pool, ticket, request, receipt);
    }
    if (grows) {
        tp_grow(pool);
        tp_lock(pool);
        pool->live.growers -= generation == tp_generation;
        tp_commit_now(pool, &followup);
    }
    return status;
}

static tp_status submit_one(tp_pool *pool, const tp_request *request, tp_receipt *receipt)
{
    tp_followup followup = {0};
    tp_ticket ticket = 0;
    tp_lock(pool);
    tp_status status = admit(pool, request, &ticket, &followup);
    tp_blocked *blocked = status == TP_DEFERRED && !request->defer ? request->task->blocked : NULL;
    receipt->accepted = status == TP_OK || status == TP_DEFERRED;
    if (!receipt->accepted) {
        note_rejection(pool, receipt);
    }
    tp_commit(pool, &followup);

    if (ticket) {
        tp_wakes_flush(&followup.wakes);
        status = tp_start_worker(pool, ticket, request, receipt);
    }
    tp_pool_follow_up(pool, &followup);
    return blocked ? await_verdict(pool, blocked, receipt) : status;
}

tp_status tp_pool_submit(tp_pool *pool, const tp_request *request, tp_receipt *receipt)
{
    stamp(pool, request);
    return request->task->kind == TP_BATCH ? submit_batch(pool, request, receipt)
                                           : submit_one(pool, request, receipt);
}
