/* Making a batch, submitting it and reading it. */
#include "python/map/batch.h"

#include "python/support/types.h"

enum { ROWS_PER_SIGNAL_CHECK = 1 << 16 };

static Batch *batch_new(Pool *pool, PyObject *fn, size_t arity, size_t width, size_t room,
                        Completions *completions)
{
    PyTypeObject *type = pool->state->batch_type;
    Batch *batch = (Batch *)type->tp_alloc(type, 0);
    if (!batch) {
        return NULL;
    }
    batch->pool = (Pool *)Py_NewRef(pool);
    batch->fn = Py_NewRef(fn);
    batch->arity = arity;
    batch->completions = (Completions *)Py_XNewRef(completions);
    if (!tp_results_init(&batch->results, &pool->state->runtime, width, room, !completions)) {
        PyErr_NoMemory();
    }
    return (Batch *)unless_error((PyObject *)batch);
}

/* ---- Submitting ---- */

static int watch_item(Batch *batch, size_t item)
{
    tp_job job = {&batch->results.batch.task, item};
    Watch *watch = completions_add(batch->completions, (PyObject *)batch, batch->pool->core, job);
    if (watch) {
        tp_results_watch(&batch->results, item, &watch->core);
    }
    return watch ? 0 : -1;
}

/* Takes over the batch, and returns it if it has been submitted. */
static Batch *submit(Batch *batch, size_t size)
{
    tp_batch_set_size(&batch->results.batch, size);
    for (size_t item = 0; batch->completions && item < size && !PyErr_Occurred(); item++) {
        watch_item(batch, item);
    }
    if (size && !PyErr_Occurred()) {
        tp_results_expect(&batch->results, size);
        tp_receipt receipt = {0};
        tp_request request = {.task = &batch->results.batch.task};
        tp_status status = offer(batch->pool, (PyObject *)batch, &request, &receipt);
        if (status != TP_OK) {
            raise_start_failure(batch->pool->state, status, receipt.error);
        }
    }
    if (!size || PyErr_Occurred()) {
        tp_results_leave(&batch->results);
        Py_CLEAR(batch);
    }
    return batch;
}

/* Returns how many rows it got: fewer than `rows` if another thread has shortened a list. */
static size_t fill_column(Batch *batch, size_t column, PyObject *iterator, size_t rows)
{
    iternextfunc next = Py_TYPE(iterator)->tp_iternext;
    PyObject **slot = &batch_row(batch, 0)[column];
    size_t row = 0;
    for (size_t stride = batch->arity; row < rows && (*slot = next(iterator)); slot += stride) {
        if (++row % ROWS_PER_SIGNAL_CHECK == 0 && PyErr_CheckSignals() < 0) {
            break;
        }
    }
    return row;
}

Batch *batch_submit_rows(Pool *pool, PyObject *fn, PyObject *iterators, size_t rows,
                         Completions *completions)
{
    size_t arity = (size_t)PyTuple_GET_SIZE(iterators);
    Batch *batch = batch_new(pool, fn, arity, arity, rows, completions);
    if (!batch || (pool->propagate_context && !(batch->context = PyContext_CopyCurrent()))) {
        Py_XDECREF(batch);
        return NULL;
    }
    size_t touched = rows = fill_column(batch, 0, PyTuple_GET_ITEM(iterators, 0), rows);
    for (size_t column = 1; column < arity && !PyErr_Occurred(); column++) {
        rows = fill_column(batch, column, PyTuple_GET_ITEM(iterators, column), rows);
    }
    while (touched > rows) {
        batch_clear_row(batch, --touched);
    }
    return submit(batch, rows);
}

/* Reading a row may have changed context variables, so each row gets its own copy of them. */
static int copy_row(Batch *batch, size_t item, const CallView *row)
{
    PyObject **slots = batch_row(batch, item);
    if (batch->pool->propagate_context &&
        !(slots[batch->arity] = into_shared_ref(PyContext_CopyCurrent()))) {
        return -1;
    }
    for (size_t i = 0; i < batch->arity; i++) {
        slots[i] = new_shared_ref(row->args[i]);
    }
    return 0;
}

Batch *batch_submit_row(Pool *pool, const CallView *row, size_t room, Completions *completions)
{
    size_t arity = (size_t)row->nargs;
    size_t width = pool->propagate_context ? arity + 1 : arity;
    Batch *batch = batch_new(pool, row->fn, arity, width, room, completions);
    return batch ? submit(batch, copy_row(batch, 0, row) == 0) : NULL;
}

int batch_append(Batch *batch, const CallView *row)
{
    tp_results *results = &batch->results;
    size_t item = tp_results_size(results);
    if (item == results->room) {
        return 0;
    }
    if (pool_check_not_exiting(batch->pool) < 0 || copy_row(batch, item, row) < 0 ||
        (batch->completions && watch_item(batch, item) < 0)) {
        batch_clear_row(batch, item);
        return -1;
    }
    if (tp_results_expect(results, 1)) {
        new_shared_ref((PyObject *)batch);
    }
    if (tp_pool_extend(batch->pool->core, &results->batch)) {
        return PyErr_Occurred() ? -1 : 1;
    }
    if (batch->completions) {
        watch_discard((Watch *)results->watches[item]);
    }
    batch_clear_row(batch, item);
    batch_release(batch, 1);
    return PyErr_Occurred() ? -1 : 0;
}

/* ---- Reading ---- */

PyObject *batch_read(Batch *batch, size_t item, tp_time deadline)
{
    tp_results *results = &batch->results;
    tp_status status = TP_OK;
    tp_mark mark;
    while (status == TP_OK && (mark = tp_results_mark(results, item)) <= TP_AWAITED) {
        status = tp_await_item(results, item, batch->pool->core, deadline);
    }
    if (status != TP_OK || mark == TP_WAS_CANCELLED) {
        return raise_status(batch->pool->state, status == TP_OK ? TP_CANCELLED : status);
    }
    if (mark == TP_HAS_RESULT) {
        return tp_results_take(results, item);
    }
    /* A future stays in its slot while the wait for it can fail, so that batch_leave finds it. */
    PyObject *value = *batch_row(batch, item);
    PyObject *result =
        mark == TP_HAS_ERROR ? raise_object(value) : future_result((Future *)value, deadline);
    if (result || mark == TP_HAS_ERROR) {
        Py_DECREF(tp_results_take(results, item));
    }
    return result;
}

/* Inlined, its large frame would be on the stack for each link when a chain of maps is freed, and
 * Python 3.13 goes thousands deep before it puts off the rest. */
Py_NO_INLINE static void cancel_rest(Batch *batch)
{
    tp_results *results = &batch->results;
    tp_deferred deferred = {0};
    tp_place place = tp_pool_withdraw(batch->pool->core, &results->batch.task, &deferred);
    tp_pool_run_deferred(batch->pool->core, &deferred);
    if (tp_place_is_waiting(place)) {
        batch_split(NULL, tp_batch_rest(&results->batch, TP_CANCELLED), NULL, NULL);
    }
    for (size_t item = 0; item < tp_results_size(results); item++) {
        if (tp_results_mark(results, item) == TP_HAS_TASK && *batch_row(batch, item)) {
            future_cancel((Future *)*batch_row(batch, item));
        }
    }
}

void batch_leave(Batch *batch, bool cancels, bool has_raised)
{
    tp_results *results = &batch->results;
    if (!tp_results_leave(results)) {
        return;
    }
    batch->errors_count_as_read = has_raised;
    if (cancels) {
        cancel_rest(batch);
    }
}

/* ---- The type ---- */

/* The exceptions that are still in it have not been read, and never will be. */
static void batch_finalize(PyObject *op)
{
    Batch *self = (Batch *)op;
    if (!self->has_errors || !self->pool->unread_log || self->errors_count_as_read) {
        return;
    }
    PyObject *earlier = PyErr_GetRaisedException();
    PyObject *errors = PyList_New(0);
    for (size_t item = 0; !PyErr_Occurred() && item < tp_results_size(&self->results); item++) {
        PyObject *error = *batch_row(self, item);
        if (tp_results_mark(&self->results, item) == TP_HAS_ERROR && error) {
            PyList_Append(errors, error);
        }
    }
    if (errors && PyList_GET_SIZE(errors)) {
        call_method_anyway(self->pool->unread_log, self->pool->state->str.report, errors);
    }
    Py_XDECREF(errors);
    report_and_restore(earlier);
}

static size_t slot_count(const Batch *batch)
{
    return tp_results_size(&batch->results) * batch->results.width;
}

static int batch_traverse(PyObject *op, visitproc visit, void *arg)
{
    Batch *self = (Batch *)op;
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(self->pool);
    Py_VISIT(self->fn);
    Py_VISIT(self->context);
    Py_VISIT(self->completions);
    for (size_t i = 0, count = slot_count(self); i < count; i++) {
        Py_VISIT((PyObject *)self->results.slots[i]);
    }
    return 0;
}

/* There is no tp_clear: its map and its Completions break any cycle that it is on. */
static void batch_dealloc(PyObject *op)
{
    Batch *self = (Batch *)op;
    tp_before_user_code();
    if (PyObject_CallFinalizerFromDealloc(op) < 0) {
        return;
    }
    PyObject_GC_UnTrack(self);
    Py_TRASHCAN_BEGIN(self, batch_dealloc)
    for (size_t i = 0, count = slot_count(self); i < count; i++) {
        Py_XDECREF((PyObject *)self->results.slots[i]);
    }
    tp_results_free(&self->results);
    Py_XDECREF(self->completions);
    Py_XDECREF(self->context);
    Py_DECREF(self->fn);
    Py_DECREF(self->pool);
    free_instance(op);
    Py_TRASHCAN_END
}

static PyType_Slot batch_slots[] = {
    {Py_tp_traverse, batch_traverse},
    {Py_tp_finalize, batch_finalize},
    {Py_tp_dealloc, batch_dealloc},
    {0},
};

TYPE_SPEC(batch, "_Batch", sizeof(Batch), PRIVATE_TYPE_FLAGS);
