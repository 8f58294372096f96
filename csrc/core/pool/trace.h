/* A record of which worker ran what and when, and of the queue's length and the concurrency limit.
 *
 * It is a ring that is allocated once, so the newest events replace the oldest. The pool's lock
 * guards it, and so while a pool is traced its workers take the lock for each item of a batch. */
#ifndef TP_TRACE_H
#define TP_TRACE_H

#include "core/pool/pool.h"

/* X(name) for each kind of event, the counters first. The binding gives Python the same names. */
#define TP_EACH_EVENT_KIND(X) \
    X(EVENT_QUEUED) \
    X(EVENT_CONCURRENCY) \
    X(EVENT_SLICE)      /* a job, until it returned or was abandoned */ \
    X(EVENT_OPEN_SLICE) /* a job that was still running when the trace stopped */
typedef enum { TP_EACH_EVENT_KIND(TP_ENUMERATOR) } tp_event_kind;
enum { TP_COUNTERS = TP_EVENT_SLICE };

/* The host's name for what a job calls. A job that was running before the trace has the label 0. */
typedef uint16_t tp_label;

typedef struct {
    tp_time time;   /* since the trace started */
    int64_t value;  /* of a counter; the duration of a slice */
    uint32_t track; /* of a slice: the low bits of its worker's ticket */
    tp_label label;
    uint16_t kind; /* tp_event_kind */
} tp_event;

typedef struct {
    const void *owner;
    tp_time started;
    size_t room;    /* in `events` */
    uint64_t count; /* of all events so far. Number `n` is at `n % room`, until it is replaced. */
    /* Each counter as it was when the newest of the replaced events was recorded. */
    tp_event before[TP_COUNTERS];
    struct tp_counter {
        int64_t value;
        bool is_rising;
        uint64_t number; /* of its latest event */
    } counters[TP_COUNTERS];
    tp_event events[];
} tp_trace;

/* `owner` tells this trace from earlier and later ones. TP_FULL if the pool is being traced. */
tp_status tp_pool_start_trace(tp_pool *pool, const void *owner, size_t room);
/* The caller frees the trace. NULL unless the pool has one of this owner: a forked child has not.
 */
tp_trace *tp_pool_stop_trace(tp_pool *pool, const void *owner);

/* These are for a worker's own thread, before it runs a job. Only the last takes the lock. */
bool tp_worker_is_traced(const tp_worker *worker);
uint32_t tp_worker_track(const tp_worker *worker);
void tp_worker_begin_slice(tp_worker *worker, const void *owner, tp_label label);

static inline uint32_t tp_track_of(tp_ticket ticket)
{
    return (uint32_t)ticket;
}

#endif
