/* map() over lists, tuples and ranges, without a future for each item. */
#ifndef TPOOL_BATCH_H
#define TPOOL_BATCH_H

#include "worker.h"

typedef struct {
    PyObject_HEAD
    /* Constant. */
    Engine *engine;
    PyObject *fn;
    PyObject *context; /* each item runs in a copy of it; or NULL */
    size_t arity;
    /* `arity` slots for each item: its arguments, and later its outcome in the first. They belong
     * to whoever claims the item, and to the reader once the item's mark says so. */
    PyObject **slots;
    _Atomic uint8_t *marks;

    atomic_bool has_reader;
    atomic_size_t unfinished; /* these items share one reference to the batch */
    tp_parker parker;         /* the reader's */
    tp_batch core;
} Batch;

static inline Batch *batch_of(tp_task *task)
{
    return TP_CONTAINER(tp_batch_of(task), Batch, core);
}

/* Submits fn over a tuple of iterables. Returns NULL without an exception if a batch will not do.
 */
Batch *batch_submit(Engine *engine, PyObject *fn, PyObject *iterables);
/* Waits for an item's result. Each can be read once, by one reader. */
PyObject *batch_read(Batch *batch, size_t item, tp_time deadline);
/* The reader's last call. It may cancel the items from `item` on. */
void batch_leave(Batch *batch, size_t item, bool cancel);

void batch_run(Batch *batch, size_t item, Ticket *ticket, tp_worker *worker);
void host_split(void *context, tp_items items, void *detail, tp_list *tasks);

#endif
