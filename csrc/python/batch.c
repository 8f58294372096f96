/* Making a batch, filling it and submitting it. */
#include "batch.h"

#include "context.h"
#include "errors.h"
#include "submit.h"

enum { ROWS_PER_SIGNAL_CHECK = 1 << 16 };

void batch_count_off(Batch *batch, size_t items)
{
    if (items && atomic_fetch_sub(&batch->unfinished, items) == items) {
        Py_DECREF(batch);
    }
}

bool engine_takes_batches(Engine *engine)
{
    return !engine_has_hooks(engine) &&
           tp_pool_takes_batches(engine->pool);
}

Batch *batch_new(Engine *engine, PyObject *fn, size_t arity, size_t room, Waiter *collector)
{
    PyTypeObject *type = engine->state->batch_type;
    Batch *batch = (Batch *)type->tp_alloc(type, 0);
    if (!batch) {
        return NULL;
    }
    batch->engine = (Engine *)Py_NewRef(engine);
    batch->fn = Py_NewRef(fn);
    batch->collector = (Waiter *)Py_XNewRef(collector);
    batch->arity = arity;
    batch->room = room;
    batch->slots = (PyObject **)PyMem_Calloc(room, arity * sizeof(PyObject *));
    batch->marks = PyMem_Calloc(room, 1);
    batch->completions = collector ? PyMem_New(size_t, room) : NULL;
    batch->core.task.kind = TP_BATCH;
    batch->core.task.generation = tp_generation;
    atomic_init(&batch->has_reader, true);
    tp_parker_init(&batch->parker, &engine->state->runtime);
    if (!batch->slots || !batch->marks || (collector && !batch->completions)) {
        PyErr_NoMemory();
    } else if (engine->propagate_context) {
        batch->context = PyContext_CopyCurrent();
    }
    return (Batch *)unless_error((PyObject *)batch);
}

/* ---- Filling ---- */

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

void batch_fill(Batch *batch, PyObject *iterators)
{
    size_t rows = fill_column(batch, 0, PyTuple_GET_ITEM(iterators, 0), batch->room);
    size_t touched = rows;
    for (size_t column = 1; column < batch->arity && !PyErr_Occurred(); column++) {
        rows = fill_column(batch, column, PyTuple_GET_ITEM(iterators, column), rows);
    }
    batch->core.size = rows;
    while (touched > rows) {
        batch_clear_arguments(batch, --touched);
    }
}

static void copy_row(Batch *batch, size_t item, PyObject *const *row)
{
    for (size_t i = 0; i < batch->arity; i++) {
        batch_slots(batch, item)[i] = new_shared_ref(row[i]);
    }
}

void batch_fill_one(Batch *batch, PyObject *const *row)
{
    copy_row(batch, 0, row);
    batch->core.size = 1;
}

/* ---- Submitting ---- */

int batch_submit(Batch *batch)
{
    size_t size = batch->core.size;
    if (batch->collector && waiter_expect(batch->collector, (PyObject *)batch, Py_None, size) < 0) {
        return -1;
    }
    batch->unfinished = size;
    tp_receipt receipt = {0};
    tp_request request = {.task = &batch->core.task};
    tp_status status = offer(batch->engine, (PyObject *)batch, &request, &receipt);
    if (status != TP_OK) {
        raise_start_failure(batch->engine->state, status, receipt.error);
    }
    if (PyErr_Occurred()) {
        batch->has_reader = false;
        return -1;
    }
    return 0;
}

/* Returns 1 if it is ready for another item, 0 if it cannot take one, or -1. Once all of its items
 * have been read, the reader has let go of it. */
static int prepare_to_grow(const Batch *batch)
{
    if (batch->core.size == batch->room || batch_is_read(batch)) {
        return 0;
    }
    if (engine_check_not_exiting(batch->engine) < 0 ||
        (batch->collector && waiter_make_room(batch->collector, 1) < 0)) {
        return -1;
    }
    return batch->context ? context_is_like_current(batch->context) : 1;
}

int batch_append(Batch *batch, PyObject *const *row)
{
    int is_ready = prepare_to_grow(batch);
    if (is_ready <= 0) {
        return is_ready;
    }
    size_t item = batch->core.size;
    copy_row(batch, item, row);
    if (atomic_fetch_add(&batch->unfinished, 1) == 0) {
        new_shared_ref((PyObject *)batch);
    }
    if (!tp_pool_extend(batch->engine->pool, &batch->core)) {
        batch_clear_arguments(batch, item);
        batch_count_off(batch, 1);
        return 0;
    }
    if (batch->collector) {
        waiter_expect_another(batch->collector);
    }
    return 1;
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
    for (size_t i = 0, count = self->core.size * self->arity; i < count; i++) {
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
    for (size_t i = 0, count = self->core.size * self->arity; i < count; i++) {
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

static PyType_Slot batch_type_slots[] = {
    {Py_tp_traverse, batch_traverse},
    {Py_tp_dealloc, batch_dealloc},
    {0},
};

PyType_Spec batch_spec = {
    .name = "tpool._core._Batch",
    .basicsize = sizeof(Batch),
    .flags = PRIVATE_TYPE_FLAGS,
    .slots = batch_type_slots,
};
