/* A completion queue: one thread, its owner, watches jobs, and other threads post each as it ends.
 *
 * It takes no lock. Posting pushes onto an atomic stack, which the owner takes whole and reverses.
 * The owner can ask to be woken only after a number of posts, so it also serves as a latch. */
#ifndef TP_COMPLETIONS_H
#define TP_COMPLETIONS_H

#include "core/sys/parker.h"
#include "core/task.h"

/* One queue's interest in one job. The host allocates it, and frees it once it has been popped or
 * removed, or with its queue. */
typedef struct tp_watch {
    tp_link link;          /* the owner's: in `watches` */
    struct tp_watch *next; /* in the job's chain of watches, and later among the posted ones */
    struct tp_completions *queue;
    tp_pool *pool; /* whose worker will end the job; NULL if no pool is sure to end it */
    tp_job job;
} tp_watch;

typedef struct tp_completions {
    /* The owner's. While the owner is a stalled worker, its pool reads `watches` under the lock. */
    tp_list watches;     /* added and not yet popped, oldest first */
    size_t count;        /* of `watches` */
    size_t popped;       /* a running total */
    tp_watch *ready;     /* taken from `posted`, oldest first */
    const tp_pool *home; /* see tp_completions_outside */
    size_t outside;
    uint16_t generation;

    /* Shared with the threads that post. */
    char gap[TP_CACHE_LINE];
    _Atomic(tp_watch *) posted; /* newest first */
    atomic_size_t posts;        /* a running total */
    atomic_size_t wake_at;      /* the value of `posts` that wakes the owner; 0 while disarmed */
    atomic_bool has_urgent_post;
    atomic_bool is_polled; /* the owner spins on `parker` without having armed the queue */
    tp_parker parker;
} tp_completions;

/* ---- The owner ---- */

/* For a queue that is all zeroes. */
void tp_completions_init(tp_completions *queue, tp_runtime *runtime);
/* Returns true the first time that it is called in a child which has inherited the queue. */
bool tp_completions_adopt(tp_completions *queue);
void tp_completions_add(tp_completions *queue, tp_watch *watch, tp_pool *pool, tp_job job);
/* For a watch that will never be posted, or when the queue is freed. */
void tp_completions_remove(tp_watch *watch);
/* The watch that was posted first, or NULL. */
tp_watch *tp_completions_pop(tp_completions *queue);
bool tp_completions_has_posted(const tp_completions *queue);

/* Asks to be woken once `count` watches can be popped, or one is urgent. Returns false instead if
 * that is so already. */
bool tp_completions_arm(tp_completions *queue, size_t count);
/* Says whether it was armed. */
bool tp_completions_disarm(tp_completions *queue);
/* How many of the watched jobs are not `pool`'s. O(1) while the pool stays the same. */
size_t tp_completions_outside(tp_completions *queue, const tp_pool *pool);

/* ---- Any thread ---- */

/* The queue must outlive the call; the watch is the owner's from the start of it. Returns true for
 * the one post that disarms the queue, and so has to wake its owner. A sleeping owner is woken
 * here. */
bool tp_completions_post(tp_watch *watch, bool is_urgent, tp_wakes *wakes);

/* ---- The chain of watches on one job. The job's own lock guards it. ---- */

void tp_watch_link(tp_watch **chain, tp_watch *watch);
/* Says whether the watch was in the chain. */
bool tp_watch_unlink(tp_watch **chain, tp_watch *watch);

#endif
