/* A stretch of a map over lists, tuples and ranges, without a future for each item. */
#ifndef TPOOL_BATCH_H
#define TPOOL_BATCH_H

#include "waiter.h"
#include "worker.h"

typedef struct {
    PyObject_HEAD
    /* Constant. */
    Engine *engine;
    PyObject *fn;
    PyObject *context; /* each item runs in a copy of it; or NULL */
    Waiter *collector; /* told of each item, if they are read in order of completion */
    size_t arity;
    /* `arity` slots for each item: its arguments, and later its outcome in the first. They belong
     * to whoever claims the item, and to the reader once the item's mark says so. */
    PyObject **slots;
    _Atomic uint8_t *marks;

    size_t *completions; /* with a collector: the items as they finish, under the batch's lock */
    size_t completed;

    size_t read; /* the reader's count */
    atomic_bool has_reader;
    atomic_size_t unfinished; /* these items share one reference to the batch */
    tp_parker parker;         /* the reader's */
    tp_batch core;
} Batch;

static inline Batch *batch_of(tp_task *task)
{
    return TP_CONTAINER(tp_batch_of(task), Batch, core);
}

/* Can the pool do without a future for each item? */
bool engine_takes_batches(Engine *engine);
/* Submits fn over at most `size` rows of the iterators, which run no Python code. Returns NULL
 * without an exception if they have no more. */
Batch *batch_submit(Engine *engine, PyObject *fn, PyObject *iterators, size_t size,
                    Waiter *collector);
/* For its one reader. Waits for the next result; with a collector, call it once for each pop. */
PyObject *batch_read(Batch *batch, tp_time deadline);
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

void batch_run(Batch *batch, size_t item, Ticket *ticket, tp_worker *worker);
void host_split(void *context, tp_items items, void *detail, tp_list *tasks);

#endif
