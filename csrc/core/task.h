/* The part of a task that the core knows. The host embeds it, so queueing allocates nothing. */
#ifndef TP_TASK_H
#define TP_TASK_H

#include <stdatomic.h>
#include <stdbool.h>

#include "clock.h"
#include "fork.h"
#include "list.h"
#include "park.h"

typedef enum {
    TP_OK,
    TP_DEFERRED,    /* waits for room while its submitter goes on */
    TP_FULL,        /* no room, and the policy is the host's to carry out */
    TP_DEADLOCK,    /* every worker would be waiting for the others */
    TP_TIMEOUT,     /* the deadline passed */
    TP_INTERRUPTED, /* the calling task has been flagged */
    TP_HOST_ERROR,  /* the runtime has recorded an error, such as one from a signal handler */
    TP_CLOSED,      /* the pool has been shut down */
    TP_BROKEN,      /* an initializer failed */
    TP_FORKED,      /* it belongs to the parent process */
    TP_NO_THREAD,
    TP_NO_MEMORY,
    TP_CANCELLED,
    TP_TAKEN, /* taken out of the queue, to be run by someone else */
} tp_status;

typedef enum {
    TP_OUTSIDE, /* not the pool's: before it is accepted, and after it has left the queue unrun */
    TP_BLOCKED, /* not accepted yet: waits for room */
    TP_FIRST,   /* the first task of one particular new worker */
    TP_HANDED,  /* ahead of the store, for whichever worker comes first */
    TP_STORED,
    TP_STARTED,
} tp_place;

typedef enum { TP_ONCE, TP_PERIODIC, TP_BATCH } tp_task_kind;

/* Starts as all zeroes but for `kind`. From submission on, the pool's lock guards it. */
typedef struct tp_task {
    union {
        tp_link link;               /* in a list */
        size_t slot;                /* in a ring or a heap */
        struct tp_worker *worker;   /* TP_FIRST */
        struct tp_blocked *blocked; /* TP_BLOCKED */
    };
    _Atomic tp_time due; /* when it could first start; kept in delay queues and with timings */
    uint32_t generation;
    uint8_t kind;  /* tp_task_kind */
    uint8_t place; /* tp_place */
    uint8_t fate;  /* tp_status: why the pool gave it up */
    atomic_bool interrupted;
} tp_task;

/* Many tasks in one record. It stays at the head of the queue while workers claim its items one at
 * a time, without the lock. The host keeps it alive until each item has been finished or split. */
typedef struct {
    tp_task task;
    atomic_size_t size; /* may grow, under the lock */
    size_t counted;     /* lock: how many of its items the pool takes to be waiting */
    char before[TP_CACHE_LINE];
    atomic_size_t next; /* the first unclaimed item */
    char after[TP_CACHE_LINE];
} tp_batch;

/* One call: a task, or one item of a batch. */
typedef struct {
    tp_task *task;
    size_t item;
} tp_job;

/* Items that have left a batch unrun. */
typedef struct {
    tp_batch *batch;
    size_t first, count;
    tp_status fate;
} tp_items;

/* Where a task goes in its queue. A rank and its fraction order any integer or float exactly. */
typedef struct {
    int64_t rank; /* the priority, or the time at which it is due */
    double fraction;
    bool front;
} tp_order;

static inline tp_task *tp_task_of(tp_link *link)
{
    return link ? TP_CONTAINER(link, tp_task, link) : NULL;
}

static inline tp_batch *tp_batch_of(tp_task *task)
{
    return TP_CONTAINER(task, tp_batch, task);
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

static inline tp_time tp_task_due(const tp_task *task)
{
    return atomic_load_explicit(&task->due, memory_order_relaxed);
}

static inline void tp_task_set_due(tp_task *task, tp_time due)
{
    atomic_store_explicit(&task->due, due, memory_order_relaxed);
}

/* Was it submitted before the fork that made this process? */
static inline bool tp_task_is_inherited(const tp_task *task)
{
    return task->generation != tp_generation;
}

#endif
