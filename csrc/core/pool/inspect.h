/* Lists of what a pool's threads and waiting tasks are at one moment.
 *
 * A list holds no reference, so before it follows a pointer the host has to make sure that no task
 * or thread has ended since. Workers go through a batch without the lock: while one may be doing
 * so, its item is not to be read either. The caller frees each list. */
#ifndef TP_INSPECT_H
#define TP_INSPECT_H

#include "core/pool/pool.h"

/* A job, and where it is. `job.task` is NULL for none. */
typedef struct {
    tp_job job;
    tp_place place;
} tp_job_view;

/* X(name) for each thing that a thread can be. The binding gives Python the same names. */
#define TP_EACH_ROLE(X) X(ROLE_WORKER) X(ROLE_SPARE) X(ROLE_ABANDONED) X(ROLE_RETIRED) X(ROLE_TIMER)
typedef enum { TP_EACH_ROLE(TP_ENUMERATOR) } tp_role;

/* How many of the jobs that a worker waits for are named. It may wait for millions. */
enum { TP_AWAITED_SHOWN = 3 };

typedef struct {
    void *host_data;
    tp_ticket ticket;
    tp_role role;
    bool is_idle;    /* it is in no job and no other code of a user's */
    tp_job job;      /* `task` is NULL for none */
    tp_time started; /* of the job; 0 unless the pool has timings */

    /* What it is blocked on, if that is in the core. */
    tp_pool *awaits_room_in; /* or NULL */
    size_t awaited_count;
    struct {
        tp_pool *pool; /* NULL if the job is no pool's */
        tp_job job;
    } awaited[TP_AWAITED_SHOWN];
} tp_thread_view;

/* The workers whose threads have begun, oldest first; then those that are abandoned, those that
 * have retired but not yet left, and the timer threads. Returns NULL if memory ran out. */
tp_thread_view *tp_pool_list_threads(tp_pool *pool, size_t *count);

/* Up to `limit` waiting jobs, in the order in which tp_pool_drain would drop them: first tasks, the
 * queue, and gated tasks. With a small `limit` it is quick however many more there are. Returns
 * NULL if memory ran out. */
tp_job_view *tp_pool_list_waiting(tp_pool *pool, size_t limit, size_t *count);

/* Where a job of this pool is. Unlike its task's `place`, this tells a batch's items apart. */
tp_place tp_pool_place_of(tp_pool *pool, tp_job job);

#endif
