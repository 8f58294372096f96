/* Whether a thread that reads one result after another should nap before it waits for the next.
 *
 * Waking it takes the GIL from a worker for longer than a short job runs. So while short jobs
 * stream through a pool, it sleeps through several. This is a function of its arguments alone. */
#ifndef TP_READER_H
#define TP_READER_H

#include "core/policy/backoff.h"
#include "core/policy/constants.h"
#include "core/task.h"

/* A pool as a reader finds it when it is about to wait. */
typedef struct {
    const tp_pool *pool; /* only compared */
    tp_time time;
    uint64_t started; /* jobs, ever */
    size_t waiting, running;
} tp_progress;

/* One thread's. Starts as all zeroes. */
typedef struct {
    tp_progress last;
    bool has_napped;        /* since `last` */
    tp_time awake_interval; /* between two jobs' starts, when it last went without a nap */
    tp_backoff backoff;
} tp_reader;

/* Returns the length of the nap, or 0 for none. */
tp_time tp_reader_nap(tp_reader *reader, const tp_progress *now);

#endif
