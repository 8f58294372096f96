/* How the items of a batch end: on a worker, or by leaving the queue unrun. */
#include "python/map/batch.h"

static CallView call_of(const Batch *batch, size_t item)
{
    return (CallView){batch->fn, batch_row(batch, item), (Py_ssize_t)batch->arity, NULL};
}

/* For a pool that propagates contexts. Returns a new reference. */
static PyObject *context_of(const Batch *batch, size_t item)
{
    return batch->context ? PyContext_Copy(batch->context)
                          : Py_NewRef(batch_row(batch, item)[batch->arity]);
}

static PyObject *call_item(const Batch *batch, size_t item, const Worker *worker)
{
    if (!batch->pool->propagate_context) {
        return PyObject_Vectorcall(batch->fn, batch_row(batch, item), batch->arity, NULL);
    }
    CallView view = call_of(batch, item);
    PyObject *context = context_of(batch, item);
    PyObject *result = context ? call_in_context(context, worker->variables, &view) : NULL;
    Py_XDECREF(context);
    return result;
}

/* Everything that can run users' code, destructors included, comes before the next item is claimed.
 * An exception is kept although the reader has left, so that it can be logged as unread. */
static Outcome run_item(Batch *batch, size_t item, Worker *worker)
{
    worker->items++;
    worker_yield_before(worker, batch->fn);
    Outcome outcome = outcome_of(batch->pool->state, call_item(batch, item, worker));
    batch_clear_row(batch, item);
    if (outcome.has_failed && is_worth_logging(batch->pool->state, outcome.value)) {
        batch->has_errors = true;
    } else if (!tp_results_are_wanted(&batch->results)) {
        Py_CLEAR(outcome.value);
    }
    return outcome;
}

/* The next item is claimed before this one's result is published. So once the reader has them all,
 * every worker has left the batch and the pool's counts are complete. */
void batch_run(Batch *batch, size_t item, Worker *self, tp_worker *worker)
{
    tp_wakes *wakes = &tp_worker_deferred(worker)->wakes;
    size_t finished = 0;
    for (bool goes_on = true; goes_on; finished++) {
        Outcome outcome = run_item(batch, item, self);
        tp_outcome counted = outcome.has_failed ? TP_FAILED : TP_SUCCEEDED;
        size_t next = 0;
        if (!(goes_on = tp_worker_next_item(worker, counted, &next))) {
            tp_worker_finish(worker, counted, TP_MAYBE_USER_CODE);
        }
        tp_mark mark = outcome.has_failed ? TP_HAS_ERROR : TP_HAS_RESULT;
        tp_results_publish(&batch->results, item, outcome.value, mark, wakes);
        if (goes_on && wakes->count) {
            tp_wakes_flush(wakes);
        }
        item = next;
    }
    batch_release(batch, finished);
}

static Future *future_for_item(Batch *batch, size_t item)
{
    PyObject *earlier = PyErr_GetRaisedException();
    CallView view = call_of(batch, item);
    Future *future = future_new(batch->pool, &view, false);
    if (future && batch->pool->propagate_context &&
        !(future->call.context = context_of(batch, item))) {
        Py_CLEAR(future);
    }
    restore_error(earlier);
    return future;
}

/* An item needs a future only if someone is to be given its task, or its reader an error. */
void batch_split(void *Py_UNUSED(context), tp_items items, void *detail, tp_list *tasks)
{
    Batch *batch = batch_of(&items.batch->task);
    bool wants_futures = items.fate != TP_CANCELLED || detail;
    tp_wakes wakes = {0};
    for (size_t item = items.first; item < items.first + items.count; item++) {
        Future *future = wants_futures ? future_for_item(batch, item) : NULL;
        wants_futures = future != NULL; /* without memory the rest can only be cancelled */
        if (future) {
            tp_split_off(&items, &((Future *)Py_NewRef(future))->task, tasks);
        }
        batch_clear_row(batch, item);
        tp_results_publish(&batch->results, item, future, future ? TP_HAS_TASK : TP_WAS_CANCELLED,
                           &wakes);
    }
    tp_wakes_flush(&wakes);
    batch_release(batch, items.count);
}
