#include "core/queue/queue.h"

#include <stdlib.h>

void tp_queue_init(tp_queue *queue, tp_queue_kind kind)
{
#define STORE_OF(name, store) [TP_##name] = &store,
    static const tp_store_ops *const stores[] = {TP_EACH_QUEUE_KIND(STORE_OF)};
    queue->store.ops = stores[kind];
}

void tp_queue_free(tp_queue *queue)
{
    free(queue->store.array);
}

tp_task *tp_queue_head(const tp_queue *queue)
{
    return queue->handed.first ? tp_task_of(queue->handed.first) : tp_store_head(&queue->store);
}

/* A batch on the `handed` list counts as stored, since a worker is free only for its first item. */
tp_task *tp_queue_oldest_stored(const tp_queue *queue)
{
    TP_EACH (link, &queue->handed) {
        if (tp_task_of(link)->kind == TP_BATCH) {
            return tp_task_of(link);
        }
    }
    return queue->store.count ? tp_store_head(&queue->store) : tp_queue_head(queue);
}

static void count_in(tp_queue *queue, tp_task *task, tp_place place)
{
    assert(!tp_place_is_waiting(task->place));
    task->place = (uint8_t)place;
    queue->jobs += tp_jobs_in(task);
    if (task->kind != TP_ONCE) {
        ++*(task->kind == TP_BATCH ? &queue->batches : &queue->periodic);
    }
}

void tp_queue_push(tp_queue *queue, tp_task *task, const tp_order *order)
{
    tp_store_push(&queue->store, task, order);
    count_in(queue, task, TP_STORED);
}

void tp_queue_hand_over(tp_queue *queue, tp_task *task)
{
    tp_list_append(&queue->handed, &task->link);
    queue->handed_count++;
    count_in(queue, task, TP_HANDED);
}

/* A batch that has run out comes back only to an empty queue, because the workers that are still
 * in its earlier items will claim the new one whatever else is waiting. */
bool tp_queue_extend(tp_queue *queue, tp_batch *batch)
{
    tp_task *task = &batch->task;
    bool is_last = tp_place_is_waiting(task->place) && !task->link.next &&
                   (task->place == TP_STORED || queue->store.count == 0);
    if (is_last) {
        batch->counted++;
        queue->jobs++;
    } else if (task->place == TP_STARTED && queue->jobs == 0) {
        batch->counted = 1;
        tp_queue_hand_over(queue, task);
    } else {
        return false;
    }
    atomic_store_explicit(&batch->size, batch->size + 1, memory_order_release);
    return true;
}

static void unlink_task(tp_queue *queue, tp_task *task)
{
    assert(task->place == TP_HANDED || task->place == TP_STORED);
    if (task->place == TP_HANDED) {
        tp_list_remove(&queue->handed, &task->link);
        queue->handed_count--;
    } else {
        tp_store_remove(&queue->store, task);
    }
    task->place = TP_OUTSIDE;
    queue->jobs -= tp_jobs_in(task);
    if (task->kind != TP_ONCE) {
        --*(task->kind == TP_BATCH ? &queue->batches : &queue->periodic);
    }
}

void tp_queue_hand_over_head(tp_queue *queue)
{
    tp_task *head = tp_store_head(&queue->store);
    unlink_task(queue, head);
    tp_queue_hand_over(queue, head);
}

static void count_claims(tp_queue *queue, tp_batch *batch, size_t next)
{
    size_t claimed = batch->counted - (batch->size - next);
    batch->counted -= claimed;
    queue->jobs -= claimed;
    queue->claimed += claimed;
}

void tp_queue_remove(tp_queue *queue, tp_task *task)
{
    if (task->kind == TP_BATCH) {
        tp_batch *batch = tp_batch_of(task);
        count_claims(queue, batch, atomic_exchange(&batch->next, batch->size));
    }
    unlink_task(queue, task);
}

void tp_queue_recount(tp_queue *queue, tp_task *task)
{
    if (task->kind != TP_BATCH || !tp_place_is_waiting(task->place)) {
        return;
    }
    tp_batch *batch = tp_batch_of(task);
    count_claims(queue, batch, atomic_load_explicit(&batch->next, memory_order_relaxed));
    if (batch->counted == 0) {
        unlink_task(queue, task);
        task->place = TP_STARTED;
    }
}

bool tp_queue_claim(tp_queue *queue, tp_task *task, tp_job *job)
{
    size_t item = 0;
    if (task->kind == TP_BATCH) {
        bool has_claimed = tp_batch_claim(tp_batch_of(task), &item);
        tp_queue_recount(queue, task);
        if (!has_claimed) {
            return false;
        }
    } else {
        unlink_task(queue, task);
        queue->claimed++;
    }
    *job = (tp_job){task, item};
    return true;
}
