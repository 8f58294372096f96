/* A chunk of a map's calls, without a future for each: the core's tp_results, with references.
 * An item's row of slots has its arguments, and after them its context if it has one of its own. */
#ifndef TPOOL_BATCH_H
#define TPOOL_BATCH_H

#include "python/future/completions.h"
#include "python/pool/pool.h"

typedef struct {
    PyObject_HEAD
    char after_head[TP_CACHE_LINE]; /* keeps the reference count off these fields' line */
    Pool *pool;
    PyObject *fn;
    size_t arity;
    PyObject *context;        /* if not NULL, each item runs in a copy of it */
    Completions *completions; /* hears of each item, if they are read in order of completion */
    atomic_bool has_errors, errors_count_as_read;
    tp_results results; /* its unfinished items share one reference to the batch */
} Batch;

static inline Batch *batch_of(tp_task *task)
{
    return TP_CONTAINER(task, Batch, results.batch.task);
}

static inline PyObject **batch_row(const Batch *batch, size_t item)
{
    return (PyObject **)tp_results_row(&batch->results, item);
}

static inline Py_ALWAYS_INLINE void batch_clear_row(Batch *batch, size_t item)
{
    PyObject **row = batch_row(batch, item);
    for (size_t i = 0; i < batch->results.width; i++) {
        Py_CLEAR(row[i]);
    }
}

/* The core must have been told of these items' ends first, since the batch may be freed. */
static inline void batch_release(Batch *batch, size_t items)
{
    if (tp_results_release(&batch->results, items)) {
        Py_DECREF(batch);
    }
}

/* ---- batch.c: the reader's side ---- */

/* Submits up to `rows` rows, from iterators that run no Python code. Returns NULL without an
 * exception if they had none. */
Batch *batch_submit_rows(Pool *pool, PyObject *fn, PyObject *iterators, size_t rows,
                         Completions *completions);
/* Submits one row, in a batch that has room to grow. */
Batch *batch_submit_row(Pool *pool, const CallView *row, size_t room, Completions *completions);
/* Returns 1 if the row has been submitted as the batch's next item, 0 if not, or -1. */
int batch_append(Batch *batch, const CallView *row);
/* Waits for an item, and returns its result or raises its exception. */
PyObject *batch_read(Batch *batch, size_t item, tp_time deadline);
/* The reader's last call. `has_raised`: it was given an error, so the others count as read. */
void batch_leave(Batch *batch, bool cancels, bool has_raised);

/* ---- batch_run.c: the pool's side ---- */

void batch_run(Batch *batch, size_t item, Worker *self, tp_worker *worker);
void batch_split(void *context, tp_items items, void *detail, tp_list *tasks);

#endif
