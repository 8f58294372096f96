/* What stall.c and deadlock.c share. All of it needs the lock. */
#ifndef TP_STALL_H
#define TP_STALL_H

#include "core/pool/internal.h"

/* For a stalled pool with no task for a spare: the worker whose wait has to fail, or NULL. */
tp_worker *tp_choose_victim(const tp_pool *pool);

/* An idle worker will come for the queued tasks, which are not due yet or are held back. */
static inline bool tp_has_worker_for_queue(const tp_pool *pool)
{
    return pool->live.queue.jobs && pool->live.in_state[TP_IDLE];
}

static inline const tp_watch *tp_watch_at(tp_link *link)
{
    return TP_CONTAINER(link, tp_watch, link);
}

static inline bool tp_is_own(const tp_pool *pool, const tp_watch *watch)
{
    return watch->pool == pool && !tp_task_is_inherited(watch->job.task);
}

#endif
