/* Waiting tasks, in the order in which they are to start. The caller does the locking.
 *
 * A queue is a store with a hand-off list, `handed`, ahead of it, for the tasks that a worker is
 * free for. So the store need hold only the capacity, and stays empty if that is 0. */
#ifndef TP_QUEUE_H
#define TP_QUEUE_H

#include "core/queue/batch.h"
#include "core/queue/store.h"

/* X(name, store) for each kind of queue. The binding gives Python the same names. */
#define TP_EACH_QUEUE_KIND(X) \
    X(LINKED, tp_list_store) \
    X(RING, tp_ring_store) \
    X(DEQUE, tp_list_store) \
    X(HANDOFF, tp_list_store) \
    X(PRIORITY, tp_heap_store) \
    X(DELAY, tp_heap_store)

#define TP_ENUMERATOR(name, ...) TP_##name,
typedef enum { TP_EACH_QUEUE_KIND(TP_ENUMERATOR) } tp_queue_kind;

typedef struct {
    size_t jobs;      /* in `handed` and `store` */
    uint64_t claimed; /* jobs that have ever left through tp_queue_claim or tp_batch_claim */
    size_t handed_count;
    tp_list handed;
    tp_store store;
    size_t batches, periodic; /* how many tasks of those kinds it holds */
} tp_queue;

/* For a queue that is all zeroes. */
void tp_queue_init(tp_queue *queue, tp_queue_kind kind);
void tp_queue_free(tp_queue *queue);

tp_task *tp_queue_head(const tp_queue *queue);
/* Like the head, but it passes over single tasks that have been handed to a worker. */
tp_task *tp_queue_oldest_stored(const tp_queue *queue);

/* Room for the task has been reserved in the store. */
void tp_queue_push(tp_queue *queue, tp_task *task, const tp_order *order);
void tp_queue_hand_over(tp_queue *queue, tp_task *task);
/* Moves the store's head to the end of `handed`. */
void tp_queue_hand_over_head(tp_queue *queue);
/* Adds an item to the end of a batch, unless it would then start ahead of a waiting task. */
bool tp_queue_extend(tp_queue *queue, tp_batch *batch);

/* Takes a task out. Of a batch, that is every unclaimed item: see tp_batch_rest. */
void tp_queue_remove(tp_queue *queue, tp_task *task);
/* Takes out one job of a task. Fails only if the task is a batch that has just run out. */
bool tp_queue_claim(tp_queue *queue, tp_task *task, tp_job *job);
/* Catches up with the claims that workers have made on a batch without the lock. */
void tp_queue_recount(tp_queue *queue, tp_task *task);

#endif
