/* A stretch of a map, without a future for each item. */
#ifndef TPOOL_BATCH_H
#define TPOOL_BATCH_H

#include "waiter.h"
#include "worker.h"

/* What is in an item's first slot. The reader turns UNFINISHED into AWAITED before it sleeps. */
enum { UNFINISHED, AWAITED, HAS_RESULT, HAS_ERROR, HAS_FUTURE, WAS_CANCELLED };

typedef struct {
    PyObject_HEAD
    CACHE_LINE_GAP(after_head);
    /* Constant, or nearly. */
    Engine *engine;
    PyObject *fn;
    PyObject *context; /* each item runs in a copy of it; or NULL */
    Waiter *collector; /* told of each item, if they are read in order of completion */
    size_t arity, room;
    /* `arity` slots for each item: its arguments, and later its outcome in the first. They belong
     * to whoever claims the item, and to the reader once the item's mark says so. */
    PyObject **slots;
    _Atomic uint8_t *marks;

    size_t *completions; /* with a collector: the items as they finish */
    atomic_bool has_reader;

    CACHE_LINE_GAP(before_readers);
    size_t read;
    atomic_size_t unfinished; /* these items share one reference to the batch */
    tp_parker parker;

    CACHE_LINE_GAP(before_workers);
    size_t completed; /* the batch's lock */

    CACHE_LINE_GAP(before_core);
    tp_batch core;
} Batch;

static inline Batch *batch_of(tp_task *task)
{
    return TP_CONTAINER(tp_batch_of(task), Batch, core);
}

static inline PyObject **batch_slots(const Batch *batch, size_t item)
{
    return &batch->slots[item * batch->arity];
}

static inline Py_ALWAYS_INLINE void batch_clear_arguments(Batch *batch, size_t item)
{
    PyObject **slots = batch_slots(batch, item);
    for (size_t i = 0; i < batch->arity; i++) {
        Py_CLEAR(slots[i]);
    }
}

/* ---- batch.c: the way in ---- */

/* Can the pool do without a future for each item? */
bool engine_takes_batches(Engine *engine);
/* An empty one, with room for `room` items. It is filled once, submitted, and then appended to. */
Batch *batch_new(Engine *engine, PyObject *fn, size_t arity, size_t room, Waiter *collector);
/* From iterators that run no Python code. If they run dry it may stay empty. */
void batch_fill(Batch *batch, PyObject *iterators);
void batch_fill_one(Batch *batch, PyObject *const *row);
int batch_submit(Batch *batch);
/* For its reader. Returns 1 if the row has been submitted as its next item, 0 if not, or -1. */
int batch_append(Batch *batch, PyObject *const *row);
/* The core must have been told of these items first, since the batch may go. */
void batch_count_off(Batch *batch, size_t items);

/* ---- batch_read.c ---- */

/* For its one reader. Waits for the next result; with a collector, call it once for each pop. */
PyObject *batch_read(Batch *batch, tp_time deadline);
/* In the order of the input, when the next result is not there: may wait for several (tp_gather).
 */
tp_status batch_gather(Batch *batch, tp_gatherer *gatherer, size_t spare, tp_time deadline);
/* In the order of the input: the next result, if it is there and is not the last. Otherwise NULL.
 */
PyObject *batch_read_if_easy(Batch *batch);
/* Instead of batch_read, if the next item has become a future of its own. Otherwise NULL. */
PyObject *batch_read_future(Batch *batch);
/* The reader's last call. */
void batch_leave(Batch *batch, bool cancel);

static inline bool batch_is_read(const Batch *batch)
{
    return batch->read == batch->core.size;
}

/* Would batch_read, in the order of the input, return at once? */
bool batch_is_ready(const Batch *batch);

/* ---- batch_run.c ---- */

void batch_run(Batch *batch, size_t item, Ticket *ticket, tp_worker *worker);
void host_split(void *context, tp_items items, void *detail, tp_list *tasks);

#endif
