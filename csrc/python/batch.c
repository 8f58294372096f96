#include "batch.h"

#include "errors.h"
#include "future.h"
#include "submit.h"

/* What is in an item's first slot. The reader turns UNFINISHED into AWAITED before it sleeps. */
enum { UNFINISHED, AWAITED, HAS_RESULT, HAS_ERROR, HAS_FUTURE, WAS_CANCELLED };

static PyObject **slots_of(const Batch *batch, size_t item)
{
    return &batch->slots[item * batch->arity];
}

static CallView view_of(const Batch *batch, size_t item)
{
    return (CallView){batch->fn, slots_of(batch, item), (Py_ssize_t)batch->arity, NULL};
}

static void clear_arguments(Batch *batch, size_t item)
{
    PyObject **slots = slots_of(batch, item);
    for (size_t i = 0; i < batch->arity; i++) {
        Py_CLEAR(slots[i]);
    }
}

/* Takes over `value`. Says whether the reader had to be told. */
static bool publish(Batch *batch, size_t item, PyObject *value, uint8_t mark, tp_wakes *wakes)
{
    *slots_of(batch, item) = value;
    bool is_awaited = exchange_byte(&batch->marks[item], mark) == AWAITED;
    if (is_awaited) {
        tp_parker_notify(&batch->parker, wakes);
    }
    return is_awaited;
}

/* The core must have been told of these items first, since the batch may go. */
static void count_off(Batch *batch, size_t items)
{
    if (items && atomic_fetch_sub(&batch->unfinished, items) == items) {
        Py_DECREF(batch);
    }
}

/* ---- Submitting ---- */

/* Returns 0 if one of them might block or run Python code as it is read. */
static size_t shortest_length(PyObject *iterables)
{
    size_t shortest = PyTuple_GET_SIZE(iterables) ? SIZE_MAX : 0;
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(iterables); i++) {
        PyObject *iterable = PyTuple_GET_ITEM(iterables, i);
        if (!PyList_CheckExact(iterable) && !PyTuple_CheckExact(iterable) &&
            !PyRange_Check(iterable)) {
            return 0;
        }
        Py_ssize_t length = PyObject_Length(iterable);
        if (length < 0) {
            PyErr_Clear(); /* a range too long to count */
            return 0;
        }
        shortest = Py_MIN(shortest, (size_t)length);
    }
    return shortest;
}

/* Returns false if it failed, or if another thread has shortened the list. */
static bool fill_column(Batch *batch, size_t column, PyObject *iterable)
{
    PyObject *iterator = PyObject_GetIter(iterable);
    if (!iterator) {
        return false;
    }
    iternextfunc next = Py_TYPE(iterator)->tp_iternext;
    size_t item = 0;
    while (item < batch->core.size && (slots_of(batch, item)[column] = next(iterator))) {
        item++;
    }
    Py_DECREF(iterator);
    return item == batch->core.size;
}

static bool fill(Batch *batch, PyObject *iterables, size_t size)
{
    batch->slots = (PyObject **)PyMem_Calloc(size, batch->arity * sizeof(PyObject *));
    batch->marks = PyMem_Calloc(size, 1);
    if (!batch->slots || !batch->marks) {
        PyErr_NoMemory();
        return false;
    }
    batch->core.size = size;
    for (size_t column = 0; column < batch->arity; column++) {
        if (!fill_column(batch, column, PyTuple_GET_ITEM(iterables, column))) {
            return false;
        }
    }
    return true;
}

static Batch *batch_new(Engine *engine, PyObject *fn, PyObject *iterables, size_t size)
{
    PyTypeObject *type = engine->state->batch_type;
    Batch *batch = (Batch *)type->tp_alloc(type, 0);
    if (!batch) {
        return NULL;
    }
    batch->engine = (Engine *)Py_NewRef(engine);
    batch->fn = Py_NewRef(fn);
    batch->arity = (size_t)PyTuple_GET_SIZE(iterables);
    batch->core.task.kind = TP_BATCH;
    atomic_init(&batch->has_reader, true);
    atomic_init(&batch->unfinished, size);
    tp_parker_init(&batch->parker, &engine->state->runtime);
    if ((engine->propagate_context && !(batch->context = PyContext_CopyCurrent())) ||
        !fill(batch, iterables, size)) {
        Py_CLEAR(batch);
    }
    return batch;
}

Batch *batch_submit(Engine *engine, PyObject *fn, PyObject *iterables)
{
    size_t size = shortest_length(iterables);
    if (size == 0 || engine_has_hooks(engine) || engine->log_unread_errors ||
        !tp_pool_takes_batches(engine->pool)) {
        return NULL;
    }
    Batch *batch = batch_new(engine, fn, iterables, size);
    if (!batch) {
        return NULL;
    }
    tp_receipt receipt = {0};
    tp_status status =
        offer(engine, (PyObject *)batch, &(tp_request){.task = &batch->core.task}, &receipt);
    if (status != TP_OK && status != TP_FULL) {
        raise_start_failure(engine->state, status, receipt.error);
    }
    if (status != TP_OK || PyErr_Occurred()) {
        batch->has_reader = false;
        Py_CLEAR(batch);
    }
    return batch;
}

/* ---- Running ---- */

static PyObject *call_item(Batch *batch, size_t item, PyObject *context)
{
    if (!context) {
        return PyObject_Vectorcall(batch->fn, slots_of(batch, item), batch->arity, NULL);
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
    PyObject *context =
        !batch->context && tp_worker_is_nested(worker) ? ticket->context : batch->context;
    size_t finished = 0;
    for (bool goes_on = true; goes_on; finished++) {
        worker_pace(ticket, batch->fn);
        Ending ending = ending_of(call_item(batch, item, context));
        clear_arguments(batch, item);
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
        if ((publish(batch, item, ending.value, mark, &followup->wakes) && goes_on) || !is_wanted) {
            tp_pool_follow_up(batch->engine->pool, followup);
        }
        item = next;
    }
    count_off(batch, finished);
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
        clear_arguments(batch, item);
        publish(batch, item, (PyObject *)future, future ? HAS_FUTURE : WAS_CANCELLED, &wakes);
    }
    tp_wakes_flush(&wakes);
    count_off(batch, items.count);
}

/* ---- Reading ---- */

static tp_status await_item(Batch *batch, size_t item, tp_time deadline)
{
    tp_job job = {&batch->core.task, item};
    for (;;) {
        uint8_t mark = UNFINISHED;
        if (!atomic_compare_exchange_strong(&batch->marks[item], &mark, AWAITED) &&
            mark > AWAITED) {
            return TP_OK;
        }
        if (tp_task_is_inherited(job.task)) {
            return TP_FORKED;
        }
        tp_status status = tp_wait_for_job(&batch->parker, deadline, batch->engine->pool, job);
        if (status != TP_OK) {
            return status;
        }
    }
}

static PyObject *take_value(Batch *batch, size_t item)
{
    PyObject *value = *slots_of(batch, item);
    *slots_of(batch, item) = NULL;
    return value;
}

static PyObject *read_slowly(Batch *batch, size_t item, tp_time deadline)
{
    tp_status status = await_item(batch, item, deadline);
    uint8_t mark = batch->marks[item];
    if (status != TP_OK || mark == WAS_CANCELLED) {
        return raise_status(batch->engine->state, status == TP_OK ? TP_CANCELLED : status);
    }
    if (mark == HAS_RESULT) {
        return take_value(batch, item);
    }
    PyObject *value = *slots_of(batch, item);
    PyObject *result =
        mark == HAS_ERROR ? raise_object(value) : future_result((Future *)value, deadline);
    if (result || mark == HAS_ERROR) {
        Py_DECREF(take_value(batch, item));
    }
    return result;
}

PyObject *batch_read(Batch *batch, size_t item, tp_time deadline)
{
    bool is_there = atomic_load_explicit(&batch->marks[item], memory_order_acquire) == HAS_RESULT;
    return is_there ? take_value(batch, item) : read_slowly(batch, item, deadline);
}

static void cancel_rest(Batch *batch, size_t item)
{
    tp_pool *pool = batch->engine->pool;
    tp_followup followup = {0};
    tp_place place = tp_pool_withdraw(pool, &batch->core.task, &followup);
    tp_pool_follow_up(pool, &followup);
    if (place == TP_HANDED || place == TP_STORED) {
        host_split(NULL, tp_batch_rest(&batch->core, TP_CANCELLED), NULL, NULL);
    }
    for (; item < batch->core.size; item++) {
        if (batch->marks[item] == HAS_FUTURE) {
            future_cancel((Future *)*slots_of(batch, item));
        }
    }
}

void batch_leave(Batch *batch, size_t item, bool cancel)
{
    batch->has_reader = false;
    if (cancel && item < batch->core.size) {
        cancel_rest(batch, item);
    }
}

/* ---- The type ---- */

static int batch_traverse(PyObject *op, visitproc visit, void *arg)
{
    Batch *self = (Batch *)op;
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(self->engine);
    Py_VISIT(self->fn);
    Py_VISIT(self->context);
    for (size_t i = 0; i < self->core.size * self->arity; i++) {
        Py_VISIT(self->slots[i]);
    }
    return 0;
}

/* No tp_clear: only its iterator refers to a finished batch, and that breaks the cycle. */
static void batch_dealloc(PyObject *op)
{
    Batch *self = (Batch *)op;
    PyTypeObject *type = Py_TYPE(self);
    PyObject_GC_UnTrack(self);
    for (size_t i = 0; i < self->core.size * self->arity; i++) {
        Py_XDECREF(self->slots[i]);
    }
    PyMem_Free((void *)self->slots);
    PyMem_Free((void *)self->marks);
    Py_XDECREF(self->context);
    Py_DECREF(self->fn);
    Py_DECREF(self->engine);
    type->tp_free(self);
    Py_DECREF(type);
}

static PyType_Slot batch_slots[] = {
    {Py_tp_traverse, batch_traverse},
    {Py_tp_dealloc, batch_dealloc},
    {0},
};

PyType_Spec batch_spec = {
    .name = "tpool._core._Batch",
    .basicsize = sizeof(Batch),
    .flags = PRIVATE_TYPE_FLAGS,
    .slots = batch_slots,
};
