/* Accepting a task or rejecting it. */
#include "core/pool/internal.h"

/* Room is capacity + max_workers unfinished jobs, not counting those that spares run. A delay queue
 * has only its capacity, and so has a task that its key would keep from a free worker. */
bool tp_has_room(const tp_pool *pool, const tp_task *task)
{
    size_t jobs = pool->live.queue.jobs + pool->live.periodic_running;
    size_t places = tp_free_places(pool, pool->limits.max_workers);
    return tp_excess(jobs, places) < tp_open_capacity(pool) ||
           (jobs < places && !tp_would_gate(task));
}

/* The JDK's rule, for queue_first: below the core, and when the queue is full. */
static bool gets_own_worker(const tp_pool *pool)
{
    size_t workers = pool->live.workers;
    return workers < pool->limits.core_workers ||
           (workers < pool->limits.max_workers &&
            pool->live.queue.jobs >= tp_open_capacity(pool) + tp_ready_workers(pool));
}

/* Would one more task in the queue call for a new worker? */
static bool lacks_worker(const tp_pool *pool)
{
    if (pool->config.queue_first) {
        return pool->live.workers == 0 && pool->limits.max_workers > 0;
    }
    size_t ahead = tp_is_delayed(pool) ? 0 : pool->live.queue.jobs;
    return pool->live.workers < pool->limits.max_workers && ahead >= tp_ready_workers(pool) &&
           !tp_throttle_makes_thread_needless(pool);
}

static void note_accepted(tp_pool *pool, tp_task *task)
{
    pool->live.submitted += tp_jobs_in(task);
    if (pool->live.cannot_start || pool->live.has_spare_failed) {
        pool->live.cannot_start = pool->live.has_spare_failed = false;
    }
    if (pool->live.gate.count && !tp_task_due(task) && pool->limits.policy == TP_DISCARD_OLDEST) {
        tp_task_set_due(task, tp_now()); /* for oldest_waiting */
    }
    tp_arm_queue_timeout(pool, task);
}

/* A first task would start out of turn, ahead of the queue. */
static bool may_be_first(const tp_pool *pool, const tp_task *task)
{
    return !tp_is_delayed(pool) && task->kind != TP_BATCH && !tp_key_of(task);
}

/* There is room. `ticket` is set if a thread has to be started for the task. */
static tp_status accept(tp_pool *pool, const tp_request *request, tp_ticket *ticket)
{
    tp_task *task = request->task;
    if (tp_would_gate(task)) {
        return tp_enqueue(pool, request);
    }
    if (!tp_backlog_reserve(pool)) {
        return TP_NO_MEMORY;
    }
    bool has_own_worker = pool->config.queue_first && gets_own_worker(pool);
    tp_worker *worker = NULL;
    if (has_own_worker || lacks_worker(pool)) {
        if (!(worker = tp_reserve_worker(pool, false))) {
            return TP_NO_MEMORY;
        }
        *ticket = worker->ticket;
        task->is_provisional = true;
        pool->live.provisional += tp_jobs_in(task);
    }
    if (has_own_worker && may_be_first(pool, task)) {
        tp_backlog_bind(pool, task, worker);
    } else if (!tp_gate_enter(pool, task)) {
        tp_backlog_add(pool, task, &request->order);
    }
    note_accepted(pool, task);
    return TP_OK;
}

/* Accepts a task that there is room for. Rebalancing starts a worker if one is needed. */
tp_status tp_enqueue(tp_pool *pool, const tp_request *request)
{
    if (!tp_backlog_reserve(pool)) {
        return TP_NO_MEMORY;
    }
    if (!tp_gate_enter(pool, request->task)) {
        tp_backlog_add(pool, request->task, &request->order);
    }
    note_accepted(pool, request->task);
    return TP_OK;
}

tp_status tp_refusal(const tp_pool *pool)
{
    assert(tp_run_state(pool) != TP_RUNNING);
    return pool->is_broken ? TP_BROKEN : TP_CLOSED;
}

void tp_note_rejection(tp_pool *pool, tp_receipt *receipt)
{
    TP_ASSERT_LOCKED(pool);
    pool->live.rejected++;
    receipt->policy = pool->limits.policy;
    receipt->workers = pool->live.workers;
    receipt->queued = tp_backlog_length(pool);
    receipt->capacity = pool->limits.capacity;
}

/* Of the tasks that take up capacity. One with no time came before any that is now gated. */
static tp_task *oldest_waiting(const tp_pool *pool)
{
    tp_task *stored = tp_queue_oldest_stored(&pool->live.queue);
    tp_task *gated = tp_task_of(pool->live.gate.tasks.first);
    bool takes_capacity = pool->live.queue.jobs > tp_free_places(pool, pool->limits.max_workers);
    return !gated || (takes_capacity && tp_task_due(stored) <= tp_task_due(gated)) ? stored : gated;
}

static tp_status replace_oldest(tp_pool *pool, const tp_request *request, tp_deferred *deferred)
{
    if (!tp_backlog_reserve(pool)) {
        return TP_NO_MEMORY;
    }
    tp_task *oldest;
    do {
        oldest = oldest_waiting(pool);
    } while (oldest && !tp_backlog_drop_one(pool, oldest, TP_CANCELLED, deferred));
    return tp_enqueue(pool, request);
}

static bool caller_can_run(const tp_request *request)
{
    const tp_constraints *constraints = tp_constraints_of(request->task);
    return !request->is_async && !(constraints && (constraints->key || constraints->task_timeout));
}

static tp_status admit(tp_pool *pool, const tp_request *request, tp_ticket *ticket,
                       tp_deferred *deferred)
{
    const tp_key *key = tp_key_of(request->task);
    if (tp_run_state(pool) != TP_RUNNING) {
        return tp_refusal(pool);
    }
    if (key && key->generation != tp_generation) {
        return TP_FORKED;
    }
    bool is_behind_blocked = key && key->blocked.first; /* it must not pass those of its own key */
    if (request->task->kind == TP_BATCH ||
        (tp_has_room(pool, request->task) && !is_behind_blocked)) {
        return accept(pool, request, ticket);
    }
    tp_policy policy = pool->limits.policy;
    if (policy == TP_BLOCK || (policy == TP_CALLER_RUNS && !caller_can_run(request))) {
        return tp_block(pool, request);
    }
    return policy == TP_DISCARD_OLDEST && !is_behind_blocked
               ? replace_oldest(pool, request, deferred)
               : TP_FULL;
}

/* A batch calls for many workers, and its submitter starts them all. Counting it as a grower from
 * the start keeps the first new worker from putting off its item to start the others. */
static tp_status start_for_batch(tp_pool *pool, tp_ticket ticket, tp_task *batch,
                                 tp_receipt *receipt)
{
    uint16_t generation = tp_generation;
    tp_status status = tp_start_worker(pool, ticket, batch, receipt);
    tp_grow(pool);
    tp_lock(pool);
    pool->live.growers -= generation == tp_generation;
    tp_commit_and_run(pool, &(tp_deferred){0});
    return status;
}

static void prepare(const tp_pool *pool, const tp_request *request)
{
    tp_task *task = request->task;
    tp_constraints *constraints = tp_constraints_of(task);
    assert(task->place == TP_OUTSIDE && (task->kind != TP_PERIODIC || tp_is_delayed(pool)));
    task->generation = tp_generation;
    tp_time now = constraints && constraints->queue_timeout ? tp_now() : tp_pool_now(pool);
    tp_task_set_due(task, tp_is_delayed(pool) ? request->order.rank : now);
    if (constraints) {
        assert(task->kind == TP_ONCE || (!constraints->key && !constraints->queue_timeout));
        constraints->order = request->order;
    }
}

tp_status tp_pool_submit(tp_pool *pool, const tp_request *request, tp_receipt *receipt)
{
    tp_task *task = request->task;
    prepare(pool, request);
    tp_deferred deferred = {0};
    tp_ticket ticket = 0;
    tp_lock(pool);
    tp_status status = tp_needs_timers(pool, task) ? tp_require_timer_thread(pool, receipt) : TP_OK;
    if (status == TP_OK) {
        status = admit(pool, request, &ticket, &deferred);
    }
    tp_unpin_key(pool, tp_key_of(task));
    tp_blocked *blocked = status == TP_PENDING && !request->is_async ? task->blocked : NULL;
    receipt->is_accepted = status == TP_OK || status == TP_PENDING;
    if (!receipt->is_accepted) {
        tp_note_rejection(pool, receipt);
    }
    if (ticket && task->kind == TP_BATCH) {
        pool->live.growers++;
    }
    tp_commit(pool, &deferred);

    if (ticket) {
        tp_wakes_flush(&deferred.wakes);
        status = task->kind == TP_BATCH ? start_for_batch(pool, ticket, task, receipt)
                                        : tp_start_worker(pool, ticket, task, receipt);
    }
    tp_pool_run_deferred(pool, &deferred);
    return blocked ? tp_await_verdict(pool, blocked, receipt) : status;
}

/* ---- Batches ---- */

static bool takes_batches(const tp_pool *pool)
{
    return pool->config.queue == TP_LINKED && !pool->config.timings &&
           !pool->config.abandon_after && pool->limits.capacity == TP_UNBOUNDED &&
           (!pool->config.queue_first || pool->live.workers >= pool->limits.core_workers);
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
    tp_lock(pool);
    bool extends = tp_run_state(pool) == TP_RUNNING && !tp_task_is_inherited(&batch->task) &&
                   takes_batches(pool) && !lacks_worker(pool) &&
                   tp_queue_extend(&pool->live.queue, batch);
    pool->live.submitted += extends;
    tp_commit_and_run(pool, &(tp_deferred){0});
    return extends;
}
