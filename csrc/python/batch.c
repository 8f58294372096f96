#include "batch.h"

#include "errors.h"
#include "future.h"
#include "submit.h"

/* What is in an item's first slot. The reader turns UNFINISHED into AWAITED before it sleeps. */
enum { UNFINISHED, AWAITED, HAS_RESULT, HAS_ERROR, HAS_FUTURE, WAS_CANCELLED };

enum { ROWS_PER_SIGNAL_CHECK = 1 << 16 };

static PyObject **slots_of(const Batch *batch, size_t item)
{
    return &batch->slots[item * batch->arity];
}

static CallView view_of(const Batch *batch, size_t item)
{
    return (CallView){batch->fn, slots_of(batch, item), (Py_ssize_t)batch->arity, NULL};
}

static inline Py_ALWAYS_INLINE void clear_arguments(Batch *batch, size_t item)
{
    PyObject **slots = slots_of(batch, item);
    for (size_t i = 0; i < batch->arity; i++) {
        Py_CLEAR(slots[i]);
    }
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
    *slots_of(batch, item) = value;
    if (exchange_byte(&batch->marks[item], mark) == AWAITED) {
        tp_parker_notify(&batch->parker, wakes);
    } else if (batch->collector) {
        tell_collector(batch, item, wakes);
    }
}

/* The core must have been told of these items first, since the batch may go. */
static void count_off(Batch *batch, size_t items)
{
    if (items && atomic_fetch_sub(&batch->unfinished, items) == items) {
        Py_DECREF(batch);
    }
}

/* ---- Submitting ---- */

bool engine_takes_batches(Engine *engine)
{
    return !engine_has_hooks(engine) && !engine->log_unread_errors &&
           tp_pool_takes_batches(engine->pool);
}

/* Returns how many rows it got: fewer than `rows` if another thread has shortened a list. */
static size_t fill_column(Batch *batch, size_t column, PyObject *iterator, size_t rows)
{
    iternextfunc next = Py_TYPE(iterator)->tp_iternext;
    PyObject **slot = &batch->slots[column];
    size_t row = 0;
    for (size_t stride = batch->arity; row < rows && (*slot = next(iterator)); slot += stride) {
        if (++row % ROWS_PER_SIGNAL_CHECK == 0 && PyErr_CheckSignals() < 0) {
            break;
        }
    }
    return row;
}

static bool fill(Batch *batch, PyObject *iterators, size_t size)
{
    batch->slots = (PyObject **)PyMem_Calloc(size, batch->arity * sizeof(PyObject *));
    batch->marks = PyMem_Calloc(size, 1);
    batch->completions = batch->collector ? PyMem_New(size_t, size) : NULL;
    if (!batch->slots || !batch->marks || (batch->collector && !batch->completions)) {
        PyErr_NoMemory();
        return false;
    }
    size_t rows = fill_column(batch, 0, PyTuple_GET_ITEM(iterators, 0), size);
    size_t touched = rows;
    for (size_t column = 1; column < batch->arity && !PyErr_Occurred(); column++) {
        rows = fill_column(batch, column, PyTuple_GET_ITEM(iterators, column), rows);
    }
    batch->core.size = rows;
    batch->unfinished = rows;
    while (touched > rows) {
        clear_arguments(batch, --touched);
    }
    return rows > 0 && !PyErr_Occurred();
}

static Batch *batch_new(Engine *engine, PyObject *fn, PyObject *iterators, size_t size,
                        Waiter *collector)
{
    PyTypeObject *type = engine->state->batch_type;
    Batch *batch = (Batch *)type->tp_alloc(type, 0);
    if (!batch) {
        return NULL;
    }
    batch->engine = (Engine *)Py_NewRef(engine);
    batch->fn = Py_NewRef(fn);
    batch->collector = (Waiter *)Py_XNewRef(collector);
    batch->arity = (size_t)PyTuple_GET_SIZE(iterators);
    batch->core.task.kind = TP_BATCH;
    batch->core.task.generation = tp_generation;
    atomic_init(&batch->has_reader, true);
    tp_parker_init(&batch->parker, &engine->state->runtime);
    if ((engine->propagate_context && !(batch->context = PyContext_CopyCurrent())) ||
        !fill(batch, iterators, size) ||
        (collector && waiter_expect(collector, (PyObject *)batch, Py_None, batch->core.size) < 0)) {
        Py_CLEAR(batch);
    }
    return batch;
}

Batch *batch_submit(Engine *engine, PyObject *fn, PyObject *iterators, size_t size,
                    Waiter *collector)
{
    Batch *batch = batch_new(engine, fn, iterators, size, collector);
    if (!batch) {
        return NULL;
    }
    tp_receipt receipt = {0};
    tp_status status =
        offer(engine, (PyObject *)batch, &(tp_request){.task = &batch->core.task}, &receipt);
    if (status != TP_OK) {
        raise_start_failure(engine->state, status, receipt.error);
    }
    if (PyErr_Occurred()) {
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
        publish(batch, item, ending.value, mark, &followup->wakes);
        if (goes_on ? followup->wakes.count > 0 : !is_wanted) {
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

/* Without the GIL, a reader at the workers' heels takes each cache line while they still write it.
 */
static void fall_behind(const Batch *batch, size_t item)
{
    enum { ITEMS_AHEAD = 256, PAUSES = 200 };
    for (int i = 0; !HAS_GIL && batch->core.size - item > ITEMS_AHEAD && i < PAUSES; i++) {
        tp_cpu_relax();
    }
}

static tp_status await_item(Batch *batch, size_t item, tp_time deadline)
{
    tp_job job = {&batch->core.task, item};
    if (batch->marks[item] == UNFINISHED) {
        fall_behind(batch, item);
    }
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

bool batch_is_ready(const Batch *batch)
{
    return atomic_load_explicit(&batch->marks[batch->read], memory_order_relaxed) > AWAITED;
}

static size_t next_to_read(const Batch *batch)
{
    return batch->collector ? batch->completions[batch->read] : batch->read;
}

PyObject *batch_read_future(Batch *batch)
{
    size_t item = next_to_read(batch);
    if (atomic_load_explicit(&batch->marks[item], memory_order_acquire) != HAS_FUTURE) {
        return NULL;
    }
    batch->read++;
    return take_value(batch, item);
}

PyObject *batch_read_if_easy(Batch *batch)
{
    size_t item = batch->read;
    if (item + 1 >= batch->core.size ||
        atomic_load_explicit(&batch->marks[item], memory_order_acquire) != HAS_RESULT) {
        return NULL;
    }
    batch->read++;
    return take_value(batch, item);
}

PyObject *batch_read(Batch *batch, tp_time deadline)
{
    size_t item = next_to_read(batch);
    batch->read++;
    bool is_there = atomic_load_explicit(&batch->marks[item], memory_order_acquire) == HAS_RESULT;
    return is_there ? take_value(batch, item) : read_slowly(batch, item, deadline);
}

static void cancel_rest(Batch *batch)
{
    tp_pool *pool = batch->engine->pool;
    tp_followup followup = {0};
    tp_place place = tp_pool_withdraw(pool, &batch->core.task, &followup);
    tp_pool_follow_up(pool, &followup);
    if (place == TP_HANDED || place == TP_STORED) {
        host_split(NULL, tp_batch_rest(&batch->core, TP_CANCELLED), NULL, NULL);
    }
    for (size_t item = 0; item < batch->core.size; item++) {
        if (batch->marks[item] == HAS_FUTURE && *slots_of(batch, item)) {
            future_cancel((Future *)*slots_of(batch, item));
        }
    }
}

void batch_leave(Batch *batch, bool cancel)
{
    batch->has_reader = false;
    if (cancel) {
        cancel_rest(batch);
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
    Py_VISIT(self->collector);
    for (size_t i = 0; i < self->core.size * self->arity; i++) {
        Py_VISIT(self->slots[i]);
    }
    return 0;
}

/* No tp_clear: only its iterator and collector refer to a finished batch, and they break cycles. */
static void batch_dealloc(PyObject *op)
{
    Batch *self = (Batch *)op;
    PyTypeObject *type = Py_TYPE(self);
    PyObject_GC_UnTrack(self);
    Py_TRASHCAN_BEGIN(self, batch_dealloc)
    for (size_t i = 0; i < self->core.size * self->arity; i++) {
        Py_XDECREF(self->slots[i]);
    }
    PyMem_Free((void *)self->slots);
    PyMem_Free((void *)self->marks);
    PyMem_Free(self->completions);
    Py_XDECREF(self->collector);
    Py_XDECREF(self->context);
    Py_DECREF(self->fn);
    Py_DECREF(self->engine);
    type->tp_free(self);
    Py_DECREF(type);
    Py_TRASHCAN_END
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
