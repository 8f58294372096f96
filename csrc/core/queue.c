/* Where accepted tasks wait: bound to a new worker, on the `handed` list, or in the store.
 *
 * `handed` stands ahead of the store and holds tasks that a worker is free for. So the store never
 * needs more than the capacity, and a hand-off queue needs no store at all. */
#include "internal.h"

static const tp_store_ops *const store_for[] = {
    [TP_LINKED] = &tp_list_store,  [TP_RING] = &tp_ring_store,     [TP_DEQUE] = &tp_list_store,
    [TP_HANDOFF] = &tp_list_store, [TP_PRIORITY] = &tp_heap_store, [TP_DELAY] = &tp_heap_store,
};

bool tp_queue_init(tp_pool *pool)
{
    pool->live.store.ops = store_for[pool->config.queue];
    return pool->config.queue != TP_RING || tp_queue_reserve(pool);
}

/* After this, one more task can be added, and every running periodic task can come back. */
bool tp_queue_reserve(tp_pool *pool)
{
    tp_store *store = &pool->live.store;
    size_t needed = store->count + pool->live.periodic_running + 1;
    return tp_store_reserve(store, pool->config.queue == TP_RING ? pool->limits.capacity : needed);
}

/* Tasks that no worker is free for. */
size_t tp_queue_length(const tp_pool *pool)
{
    return tp_excess(pool->live.waiting, tp_free_places(pool, tp_worker_count(pool)));
}

tp_task *tp_queue_head(const tp_pool *pool)
{
    const struct tp_live *live = &pool->live;
    return live->handed.first ? tp_task_of(live->handed.first) : tp_store_head(&live->store);
}

tp_task *tp_queue_any_first(const tp_pool *pool)
{
    for (tp_link *link = pool->live.workers.first; link && pool->live.firsts; link = link->next) {
        if (tp_worker_of(link)->first) {
            return tp_worker_of(link)->first;
        }
    }
    return NULL;
}

bool tp_task_is_waiting(const tp_task *task)
{
    return task->place == TP_FIRST || task->place == TP_HANDED || task->place == TP_STORED;
}

static size_t jobs_in(tp_task *task)
{
    return task->kind == TP_BATCH ? tp_batch_of(task)->counted : 1;
}

static void count_in(tp_pool *pool, tp_task *task, tp_place place)
{
    task->place = (uint8_t)place;
    pool->live.waiting += jobs_in(task);
    if (task->kind == TP_BATCH) {
        pool->live.batches++;
    }
}

void tp_queue_hand_over(tp_pool *pool, tp_task *task)
{
    tp_list_append(&pool->live.handed, &task->link);
    pool->live.handed_count++;
    count_in(pool, task, TP_HANDED);
}

void tp_queue_bind(tp_pool *pool, tp_task *task, tp_worker *worker)
{
    task->place = TP_FIRST;
    task->worker = worker;
    worker->first = task;
    pool->live.firsts++;
}

static bool bypasses_store(const tp_pool *pool)
{
    const struct tp_live *live = &pool->live;
    return live->store.count == 0 && !tp_is_delayed(pool) &&
           (live->handed_count < tp_ready_workers(pool) || pool->limits.capacity == 0);
}

/* Admission has found room, and tp_queue_reserve has succeeded. */
void tp_queue_add(tp_pool *pool, tp_task *task, const tp_order *order)
{
    tp_store *store = &pool->live.store;
    if (bypasses_store(pool)) {
        tp_queue_hand_over(pool, task);
        return;
    }
    if (store->count >= pool->limits.capacity && !tp_is_delayed(pool)) {
        /* The room is a free worker's, so the head moves on to that. */
        tp_task *head = tp_store_head(store);
        tp_queue_remove(pool, head);
        tp_queue_hand_over(pool, head);
    }
    tp_store_push(store, task, order);
    count_in(pool, task, TP_STORED);
}

/* Adds an item to a batch, unless that would put it ahead of a waiting task. A batch that has run
 * out comes back only to an empty queue, since workers that are still on it claim out of turn. */
bool tp_queue_extend(tp_pool *pool, tp_batch *batch)
{
    struct tp_live *live = &pool->live;
    tp_task *task = &batch->task;
    bool is_last = tp_task_is_waiting(task) && !task->link.next &&
                   (task->place == TP_STORED || live->store.count == 0);
    if (is_last) {
        batch->counted++;
        live->waiting++;
    } else if (task->place == TP_STARTED && live->waiting == 0) {
        batch->counted = 1;
        tp_queue_add(pool, task, &(tp_order){0});
    } else {
        return false;
    }
    atomic_store_explicit(&batch->size, batch->size + 1, memory_order_release);
    return true;
}

void tp_queue_remove(tp_pool *pool, tp_task *task)
{
    struct tp_live *live = &pool->live;
    tp_place place = task->place;
    task->place = TP_OUTSIDE;
    if (place == TP_FIRST) {
        task->worker->first = NULL;
        live->firsts--;
        return;
    }
    if (place == TP_HANDED) {
        tp_list_remove(&live->handed, &task->link);
        live->handed_count--;
    } else {
        tp_store_remove(&live->store, task);
    }
    live->waiting -= jobs_in(task);
    if (task->kind == TP_BATCH) {
        live->batches--;
    }
}

static void recount_from(tp_pool *pool, tp_batch *batch, size_t next)
{
    size_t left = batch->size - next;
    pool->live.waiting -= batch->counted - left;
    batch->counted = left;
}

/* Catches up with the claims that workers have made on a batch without the lock. */
void tp_queue_recount(tp_pool *pool, tp_task *task)
{
    if (task->kind != TP_BATCH || !tp_task_is_waiting(task)) {
        return;
    }
    tp_batch *batch = tp_batch_of(task);
    recount_from(pool, batch, atomic_load_explicit(&batch->next, memory_order_relaxed));
    if (batch->counted == 0) {
        tp_queue_remove(pool, task);
        task->place = TP_STARTED;
    }
}

/* Takes one job of a waiting task out of the queue. Fails only if a batch has just run out. */
bool tp_queue_claim(tp_pool *pool, tp_task *task, tp_job *job)
{
    size_t item = 0;
    if (task->kind == TP_BATCH) {
        bool claimed = tp_batch_claim(tp_batch_of(task), &item);
        tp_queue_recount(pool, task);
        if (!claimed) {
            return false;
        }
    } else {
        tp_queue_remove(pool, task);
    }
    *job = (tp_job){task, item};
    return true;
}

/* Takes a waiting task out for good; of a batch, every item that is still unclaimed. */
void tp_queue_cancel(tp_pool *pool, tp_task *task)
{
    if (task->kind == TP_BATCH) {
        tp_batch *batch = tp_batch_of(task);
        recount_from(pool, batch, atomic_exchange(&batch->next, batch->size));
    }
    pool->live.outcomes[TP_SKIPPED] += jobs_in(task);
    tp_queue_remove(pool, task);
}

static void hold_termination(tp_pool *pool, tp_followup *followup)
{
    pool->live.errands += !followup->has_dropped;
    followup->has_dropped = true;
}

/* Passes a task that is in no queue back to the host. */
void tp_give_up(tp_pool *pool, tp_task *task, tp_status fate, tp_followup *followup)
{
    task->fate = (uint8_t)fate;
    tp_list_append(&followup->dropped, &task->link);
    hold_termination(pool, followup);
}

/* At most once per followup. Fails as tp_queue_claim does. */
bool tp_queue_drop_one(tp_pool *pool, tp_task *task, tp_status fate, tp_followup *followup)
{
    tp_job job;
    if (!tp_queue_claim(pool, task, &job)) {
        return false;
    }
    pool->live.outcomes[TP_SKIPPED]++;
    if (task->kind == TP_BATCH) {
        followup->dropped_item = (tp_items){tp_batch_of(task), job.item, 1, fate};
        hold_termination(pool, followup);
    } else {
        tp_give_up(pool, task, fate, followup);
    }
    return true;
}

static void drop(tp_pool *pool, tp_task *task, tp_status fate, tp_followup *followup)
{
    tp_queue_cancel(pool, task);
    size_t jobs = jobs_in(task);
    if (fate == TP_BROKEN || fate == TP_NO_THREAD) {
        pool->live.outcomes[TP_SKIPPED] -= jobs;
        pool->live.outcomes[TP_FAILED] += jobs;
    }
    if (jobs) {
        tp_give_up(pool, task, fate, followup);
    }
}

void tp_queue_drop_all(tp_pool *pool, tp_status fate, tp_followup *followup)
{
    for (tp_task *task; (task = tp_queue_any_first(pool));) {
        drop(pool, task, fate, followup);
    }
    for (tp_task *task; (task = tp_queue_head(pool));) {
        drop(pool, task, fate, followup);
    }
}

void tp_queue_drop_periodic(tp_pool *pool, tp_followup *followup)
{
    tp_store *heap = &pool->live.store;
    size_t index = tp_is_delayed(pool) ? heap->count : 0;
    /* Backwards, since a removal can move a task that has not been looked at only into its slot
     * or an earlier one. */
    while (index-- > 0) {
        while (index < heap->count && tp_heap_at(heap, index)->kind == TP_PERIODIC) {
            drop(pool, tp_heap_at(heap, index), TP_CANCELLED, followup);
        }
    }
}
