/* The accepted tasks that have not started: those in the queue, those that are gated, and the first
 * tasks of new workers. All of these functions need the lock, and keep the pool's counts in step.
 */
#include "core/pool/internal.h"

/* After this, one more task can be added, as can every gated or running periodic task. */
bool tp_backlog_reserve(tp_pool *pool)
{
    tp_store *store = &pool->live.queue.store;
    size_t needed = store->count + pool->live.gate.count + pool->live.periodic_running + 1;
    return tp_store_reserve(store, pool->config.queue == TP_RING ? pool->limits.capacity : needed);
}

/* The length that users see: the jobs that no worker is free for, and those that are gated. */
size_t tp_backlog_length(const tp_pool *pool)
{
    return tp_excess(pool->live.queue.jobs, tp_free_places(pool, pool->live.workers)) +
           pool->live.gate.count;
}

tp_task *tp_backlog_any_first(const tp_pool *pool)
{
    for (tp_link *link = pool->live.all_workers.first; link && pool->live.firsts;
         link = link->next) {
        if (tp_worker_of(link)->first) {
            return tp_worker_of(link)->first;
        }
    }
    return NULL;
}

/* ---- In ---- */

static bool bypasses_store(const tp_pool *pool)
{
    const tp_queue *queue = &pool->live.queue;
    return queue->store.count == 0 && !tp_is_delayed(pool) &&
           (queue->handed_count < tp_ready_workers(pool) || pool->limits.capacity == 0);
}

/* Admission has found room, and tp_backlog_reserve has succeeded. */
void tp_backlog_add(tp_pool *pool, tp_task *task, const tp_order *order)
{
    TP_ASSERT_LOCKED(pool);
    tp_queue *queue = &pool->live.queue;
    if (bypasses_store(pool)) {
        tp_queue_hand_over(queue, task);
        return;
    }
    if (queue->store.count >= pool->limits.capacity && !tp_is_delayed(pool)) {
        /* The store is full, so the room is that of a free worker: the head moves on to it. */
        tp_queue_hand_over_head(queue);
    }
    tp_queue_push(queue, task, order);
}

void tp_backlog_bind(tp_pool *pool, tp_task *task, tp_worker *worker)
{
    TP_ASSERT_LOCKED(pool);
    assert(task->kind == TP_ONCE && !worker->first);
    task->place = TP_FIRST;
    task->worker = worker;
    worker->first = task;
    pool->live.firsts++;
}

/* Moves a first task to the queue, where any worker may take it. */
void tp_backlog_unbind(tp_pool *pool, tp_task *task)
{
    TP_ASSERT_LOCKED(pool);
    if (task->place == TP_FIRST) {
        task->worker->first = NULL;
        task->place = TP_OUTSIDE;
        pool->live.firsts--;
        tp_queue_hand_over(&pool->live.queue, task);
    }
}

/* Makes a task's acceptance final. That comes before any of its jobs leaves the backlog. */
void tp_backlog_confirm(tp_pool *pool, tp_task *task)
{
    if (task->is_provisional) {
        task->is_provisional = false;
        pool->live.provisional -= tp_jobs_in(task);
    }
}

/* ---- Out ---- */

/* What a task that leaves the backlog has to leave first. Returns whether it is in the queue. */
static bool detach(tp_pool *pool, tp_task *task)
{
    tp_backlog_confirm(pool, task);
    tp_backlog_unbind(pool, task);
    tp_constraints *constraints = tp_constraints_of(task);
    if (constraints) {
        tp_disarm(pool, &constraints->timer);
    }
    if (constraints && constraints->key) {
        tp_gate_leave(pool, task);
    }
    return task->place != TP_OUTSIDE;
}

static void take_out(tp_pool *pool, tp_task *task)
{
    if (detach(pool, task)) {
        tp_queue_remove(&pool->live.queue, task);
    }
}

/* For a task that is not gated. Fails as tp_queue_claim does. */
bool tp_backlog_claim(tp_pool *pool, tp_task *task, tp_job *job)
{
    assert(task->place != TP_GATED);
    detach(pool, task);
    return tp_queue_claim(&pool->live.queue, task, job);
}

/* Of a batch, it removes every item that is still unclaimed. */
void tp_backlog_remove(tp_pool *pool, tp_task *task, tp_outcome outcome)
{
    take_out(pool, task);
    pool->live.outcomes[outcome] += tp_jobs_in(task);
}

/* Turns the acceptance of a task into a rejection, if it is still provisional. */
bool tp_backlog_take_back(tp_pool *pool, tp_task *task)
{
    if (tp_task_is_inherited(task) || !task->is_provisional) {
        return false;
    }
    take_out(pool, task);
    pool->live.submitted -= tp_jobs_in(task);
    pool->live.rejected += tp_jobs_in(task);
    return true;
}

void tp_backlog_drop(tp_pool *pool, tp_task *task, tp_status fate, tp_deferred *deferred)
{
    tp_backlog_remove(pool, task,
                      fate == TP_CANCELLED || fate == TP_TAKEN ? TP_SKIPPED : TP_FAILED);
    if (tp_jobs_in(task)) {
        tp_defer_drop(pool, task, fate, deferred);
    }
}

/* Drops one job of the task. At most once for each tp_deferred. Fails as tp_queue_claim does. */
bool tp_backlog_drop_one(tp_pool *pool, tp_task *task, tp_status fate, tp_deferred *deferred)
{
    if (task->kind != TP_BATCH) {
        tp_backlog_drop(pool, task, fate, deferred);
        return true;
    }
    tp_job job;
    if (!tp_backlog_claim(pool, task, &job)) {
        return false;
    }
    pool->live.queue.claimed--; /* the controller takes that count for jobs that have started */
    pool->live.outcomes[TP_SKIPPED]++;
    tp_defer_drop_item(pool, (tp_items){tp_batch_of(task), job.item, 1, fate}, deferred);
    return true;
}

void tp_backlog_drop_all(tp_pool *pool, tp_status fate, tp_deferred *deferred)
{
    TP_EACH (link, &pool->live.all_workers) {
        if (tp_worker_of(link)->first) {
            tp_backlog_drop(pool, tp_worker_of(link)->first, fate, deferred);
        }
    }
    for (tp_task *task; (task = tp_queue_head(&pool->live.queue)) ||
                        (task = tp_task_of(pool->live.gate.tasks.first));) {
        tp_backlog_drop(pool, task, fate, deferred);
    }
}

static bool runs_after(const tp_task *task, tp_time cutoff)
{
    return task->kind == TP_PERIODIC || tp_task_due(task) > cutoff;
}

/* Cancels the periodic tasks, and those that come due after the cutoff. */
void tp_backlog_drop_later(tp_pool *pool, tp_time cutoff, tp_deferred *deferred)
{
    if (!tp_is_delayed(pool)) {
        return;
    }
    for (tp_link *link = pool->live.gate.tasks.first, *next; link; link = next) {
        next = link->next;
        if (runs_after(tp_task_of(link), cutoff)) {
            tp_backlog_drop(pool, tp_task_of(link), TP_CANCELLED, deferred);
        }
    }
    tp_store *heap = &pool->live.queue.store;
    size_t index = heap->count;
    /* Backwards, since a removal can move a task that has not been looked at only into its slot
     * or an earlier one. */
    while (index-- > 0) {
        while (index < heap->count && runs_after(tp_heap_at(heap, index), cutoff)) {
            tp_backlog_drop(pool, tp_heap_at(heap, index), TP_CANCELLED, deferred);
        }
    }
}
