/* Accepting a task or rejecting it. */
#include "internal.h"

/* Exact: false only if unfinished tasks number max_workers + capacity. */
bool tp_has_room(const tp_pool *pool)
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
    if (pool->live.cannot_start) {
        pool->live.cannot_start = false;
    }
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
tp_status tp_enqueue(tp_pool *pool, const tp_request *request)
{
    if (!tp_queue_reserve(pool)) {
        return TP_NO_MEMORY;
    }
    tp_queue_add(pool, request->task, &request->order);
    count_accepted(pool, request->task);
    return TP_OK;
}

tp_status tp_refusal(const tp_pool *pool)
{
    return pool->broken ? TP_BROKEN : TP_CLOSED;
}

void tp_note_rejection(tp_pool *pool, tp_receipt *receipt)
{
    pool->live.rejected++;
    receipt->policy = pool->limits.policy;
    receipt->workers = tp_worker_count(pool);
    receipt->queued = tp_queue_length(pool);
    receipt->capacity = pool->limits.capacity;
}

/* A task that has been handed to a worker is spared, but of a batch only the first item has one. */
static tp_task *oldest_queued(const tp_pool *pool)
{
    TP_EACH (link, &pool->live.handed) {
        if (tp_task_of(link)->kind == TP_BATCH) {
            return tp_task_of(link);
        }
    }
    return pool->live.store.count ? tp_store_head(&pool->live.store) : tp_queue_head(pool);
}

static void discard_oldest(tp_pool *pool, tp_followup *followup)
{
    tp_task *oldest;
    do {
        oldest = oldest_queued(pool);
    } while (oldest && !tp_queue_drop_one(pool, oldest, TP_CANCELLED, followup));
}

static tp_status admit(tp_pool *pool, const tp_request *request, tp_ticket *ticket,
                       tp_followup *followup)
{
    if (tp_run_state(pool) != TP_RUNNING) {
        return tp_refusal(pool);
    }
    if (tp_has_room(pool)) {
        return accept(pool, request, ticket);
    }
    tp_policy policy = pool->limits.policy;
    if (policy == TP_BLOCK || (policy == TP_CALLER_RUNS && request->defer)) {
        return tp_block(pool, request);
    }
    if (policy == TP_DISCARD_OLDEST && tp_queue_reserve(pool)) {
        discard_oldest(pool, followup);
        return tp_enqueue(pool, request);
    }
    return policy == TP_DISCARD_OLDEST ? TP_NO_MEMORY : TP_FULL;
}

static bool takes_batches(const tp_pool *pool)
{
    return pool->config.queue == TP_LINKED && !pool->config.timings &&
           pool->limits.capacity == TP_UNBOUNDED &&
           (!pool->config.queue_first || tp_worker_count(pool) >= pool->limits.core_workers);
}

bool tp_pool_takes_batches(tp_pool *pool)
{
    tp_lock(pool);
    bool takes = takes_batches(pool);
    tp_unlock(pool);
    return takes;
}

bool tp_pool_extend(tp_pool *pool, tp_batch *batch)
{
    tp_followup followup = {0};
    tp_lock(pool);
    bool extends = tp_run_state(pool) == TP_RUNNING && !tp_task_is_inherited(&batch->task) &&
                   takes_batches(pool) && !lacks_worker(pool) && tp_queue_extend(pool, batch);
    pool->live.submitted += extends;
    tp_commit_now(pool, &followup);
    return extends;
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
        tp_run_state(pool) == TP_RUNNING ? accept(pool, request, &ticket) : tp_refusal(pool);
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
        tp_note_rejection(pool, receipt);
    }
    tp_commit(pool, &followup);

    if (ticket) {
        tp_wakes_flush(&followup.wakes);
        status = tp_start_worker(pool, ticket, request, receipt);
    }
    tp_pool_follow_up(pool, &followup);
    return blocked ? tp_await_verdict(pool, blocked, receipt) : status;
}

tp_status tp_pool_submit(tp_pool *pool, const tp_request *request, tp_receipt *receipt)
{
    stamp(pool, request);
    return request->task->kind == TP_BATCH ? submit_batch(pool, request, receipt)
                                           : submit_one(pool, request, receipt);
}
