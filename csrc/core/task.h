/* The part of a task that the core knows. The host embeds it, so queueing allocates nothing. */
#ifndef TP_TASK_H
#define TP_TASK_H

#include <assert.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "core/sys/clock.h"
#include "core/sys/fork.h"
#include "core/sys/list.h"

typedef struct tp_pool tp_pool;
typedef struct tp_worker tp_worker;

/* How a call into the core ended, or why a task left its pool without running. */
typedef enum {
    TP_OK,
    TP_PENDING,     /* the task waits for room, and its submitter goes on */
    TP_FULL,        /* no room, and the policy is the host's to carry out */
    TP_DEADLOCK,    /* every worker would be waiting for the others */
    TP_TIMEOUT,     /* the deadline passed */
    TP_INTERRUPTED, /* the calling task has been interrupted */
    TP_HOST_ERROR,  /* the runtime has recorded an error, such as one from a signal handler */
    TP_CLOSED,      /* the pool has been shut down */
    TP_BROKEN,      /* an initializer failed */
    TP_FORKED,      /* the task belongs to the parent process */
    TP_NO_THREAD,
    TP_NO_MEMORY,
    TP_CANCELLED,
    TP_TAKEN, /* taken out of the queue, to be run by someone else */
} tp_status;

/* Where a task is. At FIRST, HANDED and STORED it is "waiting": accepted, and not started. */
typedef enum {
    TP_OUTSIDE, /* not the pool's: before it is accepted, and after it has left the queue unrun */
    TP_BLOCKED, /* not accepted yet: waits for room */
    TP_FIRST,   /* the first task of one particular new worker */
    TP_HANDED,  /* in the queue's hand-off list, for whichever worker comes first */
    TP_STORED,  /* in the queue's store */
    TP_STARTED,
} tp_place;

typedef enum { TP_ONCE, TP_PERIODIC, TP_BATCH } tp_task_kind;

/* From submission on, the pool's lock guards it. The atomic fields are also read without. */
typedef struct tp_task {
    union {
        tp_link link;               /* in a list */
        size_t slot;                /* in a ring or a heap */
        tp_worker *worker;          /* TP_FIRST */
        struct tp_blocked *blocked; /* TP_BLOCKED */
    };
    _Atomic tp_time due; /* when it could first start; kept in delay queues and with timings */
    uint16_t generation; /* tp_generation when it was made or submitted: see sys/fork.h */
    uint8_t kind;        /* tp_task_kind; constant */
    uint8_t place;       /* tp_place */
    uint8_t fate;        /* tp_status: why the pool dropped it */
    bool is_provisional; /* its acceptance is undone if the thread for it does not start */
    atomic_bool is_interrupted;
} tp_task;

/* One call: a task, or one item of a batch. */
typedef struct {
    tp_task *task;
    size_t item;
} tp_job;

/* Where a task goes in its queue. A rank and its fraction order any integer or float exactly. */
typedef struct {
    int64_t rank; /* the priority, or the time at which it is due */
    double fraction;
    bool front;
} tp_order;

/* For a task that is all zeroes. */
static inline void tp_task_init(tp_task *task, tp_task_kind kind)
{
    task->kind = (uint8_t)kind;
    task->generation = tp_generation;
}

static inline tp_task *tp_task_of(tp_link *link)
{
    return link ? TP_CONTAINER(link, tp_task, link) : NULL;
}

static inline bool tp_place_is_waiting(tp_place place)
{
    return place == TP_FIRST || place == TP_HANDED || place == TP_STORED;
}

static inline tp_time tp_task_due(const tp_task *task)
{
    return atomic_load_explicit(&task->due, memory_order_relaxed);
}

static inline void tp_task_set_due(tp_task *task, tp_time due)
{
    atomic_store_explicit(&task->due, due, memory_order_relaxed);
}

/* Was it made before the fork that made this process? */
static inline bool tp_task_is_inherited(const tp_task *task)
{
    return task->generation != tp_generation;
}

#endif
