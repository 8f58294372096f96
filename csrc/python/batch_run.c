/* How the items of a batch end: on a worker, or by leaving the queue unrun. */
#include "batch.h"
#include "errors.h"
#include "future.h"
#include "task.h"

static CallView view_of(const Batch *batch, size_t item)
{
    return (CallView){batch->fn, batch_slots(batch, item), (Py_ssize_t)batch->arity, NULL};
}

static void tell_collector(Batch *batch, size_t item, tp_wakes *wakes)
{
    ObjectLock lock;
    lock_object(&lock, batch);
    batch->completions[batch->completed++] = item;
    unlock_object(&lock);
    waiter_notify(batch->collector, (PyObject *)batch, false, wakes);
}

/* Takes over `value`. */
static void publish(Batch *batch, size_t item, PyObject *value, uint8_t mark, tp_wakes *wakes)
{
    *batch_slots(batch, item) = value;
    if (exchange_byte(&batch->marks[item], mark) == AWAITED) {
        tp_parker_notify(&batch->parker, wakes);
    } else if (batch->collector) {
        tell_collector(batch, item, wakes);
    }
}

/* ---- Running ---- */

static PyObject *call_item(Batch *batch, size_t item, PyObject *context)
{
    if (!context) {
        return PyObject_Vectorcall(batch->fn, batch_slots(batch, item), batch->arity, NULL);
    }
    CallView view = view_of(batch, item);
    PyObject *copy = PyContext_Copy(context);
    PyObject *result = copy ? call_in_context(copy, &view) : NULL;
    Py_XDECREF(copy);
    return result;
}

/* The next item is claimed before this one's result shows. So once the reader has them all, every
 * worker has left the batch and the pool's counts are complete. */
void batch_run(Batch *batch, size_t item, Ticket *ticket, tp_worker *worker)
{
    tp_followup *followup = tp_worker_followup(worker);
    PyObject *empty = !batch->context && tp_worker_is_nested(worker) ? PyContext_New() : NULL;
    PyObject *context = empty ? empty : batch->context;
    size_t finished = 0;
    for (bool goes_on = true; goes_on; finished++) {
        worker_pace(ticket, batch->fn);
        Ending ending = task_ending(batch->engine->state, ending_of(call_item(batch, item, context)));
        batch_clear_arguments(batch, item);
        bool is_wanted = atomic_load_explicit(&batch->has_reader, memory_order_relaxed);
        if (!is_wanted) {
            Py_CLEAR(ending.value);
        }
        tp_outcome outcome = ending.failed ? TP_FAILED : TP_SUCCEEDED;
        size_t next = 0;
        if (!(goes_on = tp_worker_next_item(worker, outcome, &next))) {
            tp_worker_finish(worker, outcome, !is_wanted);
        }
        uint8_t mark = ending.failed ? HAS_ERROR : HAS_RESULT;
        publish(batch, item, ending.value, mark, &followup->wakes);
        if (goes_on ? followup->wakes.count > 0 : !is_wanted) {
            tp_pool_follow_up(batch->engine->pool, followup);
        }
        item = next;
    }
    Py_XDECREF(empty);
    batch_count_off(batch, finished);
}

/* ---- Items that leave unrun ---- */

static Future *future_for_item(Batch *batch, size_t item)
{
    PyObject *earlier = PyErr_GetRaisedException();
    CallView view = view_of(batch, item);
    Future *future = future_new(batch->engine, &view, false);
    if (future && batch->context && !(future->call.context = PyContext_Copy(batch->context))) {
        Py_CLEAR(future);
    }
    restore_error(earlier);
    return future;
}

/* An item needs a future only if someone is to be given its task, or its reader an error. */
void host_split(void *Py_UNUSED(context), tp_items items, void *detail, tp_list *tasks)
{
    Batch *batch = TP_CONTAINER(items.batch, Batch, core);
    bool wants_futures = items.fate != TP_CANCELLED || detail;
    tp_wakes wakes = {0};
    for (size_t item = items.first; item < items.first + items.count; item++) {
        Future *future = wants_futures ? future_for_item(batch, item) : NULL;
        wants_futures = future != NULL; /* without memory the rest can only be cancelled */
        if (future) {
            future->task.fate = (uint8_t)items.fate;
            tp_list_append(tasks, &((Future *)Py_NewRef(future))->task.link);
        }
        batch_clear_arguments(batch, item);
        publish(batch, item, (PyObject *)future, future ? HAS_FUTURE : WAS_CANCELLED, &wakes);
    }
    tp_wakes_flush(&wakes);
    batch_count_off(batch, items.count);
}
