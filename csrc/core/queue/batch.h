/* Many calls in one task. A batch stays at the head of its queue while workers claim its items one
 * at a time, without the lock. The host keeps it alive until each item has ended. */
#ifndef TP_BATCH_H
#define TP_BATCH_H

#include "core/sys/cpu.h"
#include "core/task.h"

typedef struct {
    tp_task task;
    atomic_size_t size; /* may grow, under the lock */
    size_t counted;     /* under the lock: the unclaimed items, as of the last tp_queue_recount */
    char before[TP_CACHE_LINE];
    atomic_size_t next; /* the first unclaimed item */
    char after[TP_CACHE_LINE];
} tp_batch;

/* Items that have left a batch unrun. */
typedef struct {
    tp_batch *batch;
    size_t first, count;
    tp_status fate;
} tp_items;

static inline tp_batch *tp_batch_of(tp_task *task)
{
    assert(task->kind == TP_BATCH);
    return TP_CONTAINER(task, tp_batch, task);
}

/* Before the batch is submitted. */
static inline void tp_batch_set_size(tp_batch *batch, size_t size)
{
    assert(batch->task.place == TP_OUTSIDE);
    batch->counted = size;
    atomic_store_explicit(&batch->size, size, memory_order_relaxed);
}

/* Needs no lock. Fails if every item has been claimed. */
static inline bool tp_batch_claim(tp_batch *batch, size_t *item)
{
    *item = atomic_load_explicit(&batch->next, memory_order_relaxed);
    while (*item < batch->size) {
        if (atomic_compare_exchange_weak(&batch->next, item, *item + 1)) {
            return true;
        }
    }
    return false;
}

/* Of a batch that has been taken out of its queue: the items that no worker had claimed. */
static inline tp_items tp_batch_rest(tp_batch *batch, tp_status fate)
{
    return (tp_items){batch, batch->size - batch->counted, batch->counted, fate};
}

/* How many jobs a waiting task stands for. */
static inline size_t tp_jobs_in(tp_task *task)
{
    return task->kind == TP_BATCH ? tp_batch_of(task)->counted : 1;
}

#endif
