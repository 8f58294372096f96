/* The part of a task that the core knows. The host embeds it, so queueing allocates nothing. */
#ifndef TP_TASK_H
#define TP_TASK_H

#include <assert.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "core/sys/clock.h"
#include "core/sys/fork.h"
#include "core/sys/list.h"
#include "core/sys/timers.h"

typedef struct tp_pool tp_pool;
typedef struct tp_worker tp_worker;
typedef struct tp_key tp_key;

/* How a call into the core ended, or why the pool ended a task. */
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
    TP_TAKEN,     /* taken out of the queue, to be run by someone else */
    TP_EXPIRED,   /* it did not start within its queue_timeout */
    TP_TIMED_OUT, /* it did not return within its task_timeout */
    TP_ABANDONED, /* it did not return after it had been interrupted */
    TP_STRANDED,  /* after shutdown, only the return of an abandoned task could have let it start */
} tp_status;

/* Where a task is. From FIRST to GATED it is "waiting": accepted, and not started. */
typedef enum {
    TP_OUTSIDE, /* not the pool's: before it is accepted, and after it has left the queue unrun */
    TP_BLOCKED, /* not accepted yet: waits for room */
    TP_FIRST,   /* the first task of one particular new worker */
    TP_HANDED,  /* in the queue's hand-off list, for whichever worker comes first */
    TP_STORED,  /* in the queue's store */
    TP_GATED,   /* kept out of the queue until its key allows it to start */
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
    union {                  /* so that constraints take no room in a task that has none */
        _Atomic tp_time due; /* when it could first start; 0 unless something needs it */
        _Atomic(struct tp_constraints *) constraints;
    };
    uint16_t generation; /* tp_generation when it was made or submitted: see sys/fork.h */
    uint8_t kind;        /* tp_task_kind; constant */
    uint8_t place;       /* tp_place */
    uint8_t fate;        /* tp_status: why the pool dropped or overruled it */
    bool is_provisional; /* its acceptance is undone if the thread for it does not start */
    atomic_bool is_interrupted;
    atomic_bool is_constrained;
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

/* When a task may start, and how long it may wait and run. The host keeps it for as long as the
 * task. A time of 0 is none. */
typedef struct tp_constraints {
    /* The host sets these before it submits the task. */
    tp_time task_timeout, queue_timeout;
    bool repeats_after_timeout; /* for a periodic task: a timeout only interrupts the run */
    tp_key *key;                /* NULL, or pinned; it is valid until the task has left the pool */
    size_t limit;               /* it starts only while fewer tasks of its key are running */
    tp_time interval;           /* from its start until the key's next task may start */

    /* The core's. The pool's lock guards them, as it does the task. */
    tp_task *task;
    _Atomic tp_time due;
    tp_order order;
    tp_link key_link; /* in its key's `line` or `blocked` */
    tp_timer timer;   /* for the queue_timeout */
} tp_constraints;

/* For a task that is all zeroes. */
static inline void tp_task_init(tp_task *task, tp_task_kind kind)
{
    task->kind = (uint8_t)kind;
    task->generation = tp_generation;
}

/* Before the task is submitted. */
static inline void tp_task_constrain(tp_task *task, tp_constraints *constraints)
{
    assert(task->place == TP_OUTSIDE && task->kind != TP_BATCH && !task->is_constrained);
    constraints->task = task;
    atomic_store_explicit(&task->constraints, constraints, memory_order_relaxed);
    atomic_store_explicit(&task->is_constrained, true, memory_order_release);
}

static inline tp_constraints *tp_constraints_of(const tp_task *task)
{
    return atomic_load_explicit(&task->is_constrained, memory_order_acquire) ? task->constraints
                                                                             : NULL;
}

static inline tp_key *tp_key_of(const tp_task *task)
{
    const tp_constraints *constraints = tp_constraints_of(task);
    return constraints ? constraints->key : NULL;
}

static inline tp_task *tp_task_of(tp_link *link)
{
    return link ? TP_CONTAINER(link, tp_task, link) : NULL;
}

static inline bool tp_place_is_waiting(tp_place place)
{
    return place >= TP_FIRST && place <= TP_GATED;
}

static inline tp_time tp_task_due(const tp_task *task)
{
    const tp_constraints *constraints = tp_constraints_of(task);
    return atomic_load_explicit(constraints ? &constraints->due : &task->due, memory_order_relaxed);
}

static inline void tp_task_set_due(tp_task *task, tp_time due)
{
    tp_constraints *constraints = tp_constraints_of(task);
    atomic_store_explicit(constraints ? &constraints->due : &task->due, due, memory_order_relaxed);
}

/* Was it made before the fork that made this process? */
static inline bool tp_task_is_inherited(const tp_task *task)
{
    return task->generation != tp_generation;
}

#endif
