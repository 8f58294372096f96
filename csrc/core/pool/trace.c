#include "core/pool/trace.h"

#include <stdlib.h>

#include "core/pool/internal.h"

/* Steps of a counter in one direction become one event if they are within this of the first. So a
 * burst of submissions takes few events, and no peak is lost. */
#define COUNTER_RESOLUTION (100 * TP_MICROSECOND)

static tp_trace *trace_of(const tp_pool *pool)
{
    return atomic_load_explicit(&pool->live.trace, memory_order_relaxed);
}

static tp_time elapsed(const tp_trace *trace)
{
    return tp_now() - trace->started;
}

/* ---- The ring ---- */

static void note_replaced(tp_trace *trace, const tp_event *event)
{
    bool is_counter = event->kind < TP_COUNTERS;
    if (is_counter) {
        trace->before[event->kind].value = event->value;
    }
    for (int kind = 0; kind < TP_COUNTERS; kind++) {
        trace->before[kind].time = event->time + (is_counter ? 0 : event->value);
    }
}

static void record(tp_trace *trace, tp_event event)
{
    tp_event *slot = &trace->events[trace->count % trace->room];
    if (trace->count++ >= trace->room) {
        note_replaced(trace, slot);
    }
    *slot = event;
}

/* ---- Counters ---- */

/* NULL if it has none yet, or that has been replaced. */
static tp_event *latest_event(tp_trace *trace, tp_event_kind kind)
{
    uint64_t number = trace->counters[kind].number;
    bool is_kept = number < trace->count && trace->count - number <= trace->room;
    return is_kept ? &trace->events[number % trace->room] : NULL;
}

static void set_counter(tp_trace *trace, tp_event_kind kind, int64_t value)
{
    struct tp_counter *counter = &trace->counters[kind];
    if (value == counter->value) {
        return;
    }
    tp_time now = elapsed(trace);
    bool is_rising = value > counter->value;
    tp_event *latest = is_rising == counter->is_rising ? latest_event(trace, kind) : NULL;
    if (latest && now - latest->time < COUNTER_RESOLUTION) {
        latest->value = value;
    } else {
        counter->number = trace->count;
        record(trace, (tp_event){.time = now, .value = value, .kind = (uint16_t)kind});
    }
    counter->value = value;
    counter->is_rising = is_rising;
}

static int64_t read_counter(const tp_pool *pool, tp_event_kind kind)
{
    return (int64_t)(kind == TP_EVENT_QUEUED ? tp_backlog_length(pool)
                                             : pool->live.throttle.controller.limit);
}

void tp_trace_counters(tp_pool *pool)
{
    TP_ASSERT_LOCKED(pool);
    for (int kind = 0; kind < TP_COUNTERS; kind++) {
        set_counter(trace_of(pool), (tp_event_kind)kind, read_counter(pool, (tp_event_kind)kind));
    }
}

/* ---- Slices ---- */

bool tp_worker_is_traced(const tp_worker *worker)
{
    return trace_of(worker->pool) != NULL;
}

uint32_t tp_worker_track(const tp_worker *worker)
{
    return tp_track_of(worker->ticket);
}

/* The host's own code has run since the job started, so it may have been abandoned. */
void tp_worker_begin_slice(tp_worker *worker, const void *owner, tp_label label)
{
    tp_lock(worker->pool);
    const tp_trace *trace = trace_of(worker->pool);
    if (trace && trace->owner == owner && worker->state == TP_BUSY) {
        worker->slice = (tp_slice){.is_open = true, .label = label, .begun = elapsed(trace)};
    }
    tp_unlock(worker->pool);
}

void tp_trace_end_slice(tp_worker *worker, tp_event_kind kind)
{
    TP_ASSERT_LOCKED(worker->pool);
    tp_trace *trace = trace_of(worker->pool);
    tp_slice slice = worker->slice;
    assert(trace && slice.is_open);
    worker->slice.is_open = false;
    record(trace, (tp_event){slice.begun, elapsed(trace) - slice.begun, tp_track_of(worker->ticket),
                             slice.label, (uint16_t)kind});
}

/* ---- Starting and stopping ---- */

static void attach(tp_pool *pool, tp_trace *trace)
{
    trace->started = tp_now();
    for (int kind = 0; kind < TP_COUNTERS; kind++) {
        int64_t value = read_counter(pool, (tp_event_kind)kind);
        trace->before[kind] = (tp_event){.value = value, .kind = (uint16_t)kind};
        trace->counters[kind] = (struct tp_counter){.value = value, .number = UINT64_MAX};
    }
    TP_EACH (link, &pool->live.all_workers) {
        tp_worker *worker = tp_worker_of(link);
        worker->slice = (tp_slice){.is_open = worker->job.task != NULL};
    }
    pool->live.trace = trace;
    pool->items_need_lock = true; /* each commit keeps it so, until the trace stops */
}

tp_status tp_pool_start_trace(tp_pool *pool, const void *owner, size_t room)
{
    assert(room > 0);
    bool has_size = room <= (SIZE_MAX - sizeof(tp_trace)) / sizeof(tp_event);
    tp_trace *trace = has_size ? malloc(sizeof(tp_trace) + (room * sizeof(tp_event))) : NULL;
    if (!trace) {
        return TP_NO_MEMORY;
    }
    *trace = (tp_trace){.owner = owner, .room = room};
    tp_lock(pool);
    bool is_free = !trace_of(pool);
    if (is_free) {
        attach(pool, trace);
    }
    tp_unlock(pool);
    if (!is_free) {
        free(trace);
    }
    return is_free ? TP_OK : TP_FULL;
}

static void detach(tp_pool *pool)
{
    TP_EACH (link, &pool->live.all_workers) {
        if (tp_worker_of(link)->slice.is_open) {
            tp_trace_end_slice(tp_worker_of(link), TP_EVENT_OPEN_SLICE);
        }
    }
    pool->live.trace = NULL;
}

tp_trace *tp_pool_stop_trace(tp_pool *pool, const void *owner)
{
    tp_lock(pool);
    tp_trace *trace = trace_of(pool);
    bool is_owned = trace && trace->owner == owner;
    if (is_owned) {
        detach(pool);
    }
    tp_unlock(pool);
    return is_owned ? trace : NULL;
}
