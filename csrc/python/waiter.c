#include "waiter.h"

#include "errors.h"
#include "future.h"

Waiter *waiter_new(ModuleState *state)
{
    Waiter *waiter = (Waiter *)state->waiter_type->tp_alloc(state->waiter_type, 0);
    if (waiter) {
        tp_parker_init(&waiter->parker, &state->runtime);
        waiter->state = state;
        waiter->generation = tp_generation;
    }
    return waiter;
}

Waiter *waiter_new_collector(ModuleState *state)
{
    Waiter *waiter = waiter_new(state);
    if (!waiter || !(waiter->watched = PyDict_New())) {
        Py_XDECREF(waiter);
        return NULL;
    }
    return waiter;
}

void waiter_notify(Waiter *waiter, PyObject *future, bool failed, tp_wakes *wakes)
{
    ObjectLock lock;
    lock_object(&lock, waiter);
    if (waiter->finished.count < waiter->finished.slots) {
        fifo_push(&waiter->finished, Py_NewRef(future));
    }
    waiter->saw_failure |= failed;
    bool wakes_owner = --waiter->remaining <= 0 || (failed && waiter->stops_on_failure);
    bool rings = waiter->armed;
    waiter->armed = false;
    unlock_object(&lock);
    if (wakes_owner) {
        tp_parker_notify(&waiter->parker, wakes);
    }
    if (rings && waiter->generation == tp_generation) {
        waiter->bell(waiter);
    }
}

int waiter_watch(Waiter *waiter, PyObject *future)
{
    ModuleState *state = waiter->state;
    if (future_check(state, future)) {
        return future_watch((Future *)future, waiter);
    }
    PyObject *answer = PyObject_CallFunctionObjArgs(state->py.watch_foreign, future, waiter, NULL);
    Py_XDECREF(answer);
    return answer ? answer == Py_True : -1;
}

void waiter_unwatch(Waiter *waiter, PyObject *future)
{
    ModuleState *state = waiter->state;
    if (future_check(state, future)) {
        future_unwatch((Future *)future, waiter);
        return;
    }
    PyObject *earlier = PyErr_GetRaisedException();
    Py_XDECREF(PyObject_CallFunctionObjArgs(state->py.unwatch_foreign, future, waiter, NULL));
    restore_error(earlier);
}

/* In a forked child nothing else would end the parent's futures. */
static int look_at_inherited(Waiter *waiter)
{
    PyObject *futures = PySequence_List(waiter->watched);
    if (!futures) {
        return -1;
    }
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(futures); i++) {
        if (future_check(waiter->state, PyList_GET_ITEM(futures, i))) {
            future_phase((Future *)PyList_GET_ITEM(futures, i));
        }
    }
    Py_DECREF(futures);
    waiter->generation = tp_generation;
    return 0;
}

tp_status waiter_block(Waiter *waiter, tp_time deadline)
{
    if (waiter->generation != tp_generation) {
        return look_at_inherited(waiter) < 0 ? TP_HOST_ERROR : TP_OK;
    }
    return tp_wait(&waiter->parker, deadline);
}

/* ---- Collectors ---- */

int waiter_collect(Waiter *waiter, PyObject *future, PyObject *note)
{
    ObjectLock lock;
    lock_object(&lock, waiter);
    int reserved = fifo_reserve(&waiter->finished, (size_t)waiter_outstanding(waiter) + 1);
    unlock_object(&lock);
    Py_ssize_t before = waiter_outstanding(waiter);
    if (reserved < 0 || PyDict_SetItem(waiter->watched, future, note) < 0) {
        return -1;
    }
    if (waiter_outstanding(waiter) == before) {
        return 0; /* it has been given twice */
    }
    int watching = waiter_watch(waiter, future);
    if (watching == 0) {
        tp_wakes wakes = {0}; /* stays empty: the owner is awake */
        waiter_notify(waiter, future, false, &wakes);
    } else if (watching < 0) {
        PyObject *error = PyErr_GetRaisedException();
        PyDict_DelItem(waiter->watched, future);
        restore_error(error);
    }
    return watching < 0 ? -1 : 0;
}

int waiter_poll(Waiter *waiter, PyObject **future, PyObject **note)
{
    for (;;) {
        ObjectLock lock;
        lock_object(&lock, waiter);
        *future = fifo_pop(&waiter->finished);
        waiter->armed = !*future && waiter->bell;
        unlock_object(&lock);
        if (!*future) {
            return 0;
        }
        int found = PyDict_Pop(waiter->watched, *future, note);
        if (found > 0 && !future_check(waiter->state, *future)) {
            waiter_unwatch(waiter, *future);
        }
        if (found > 0) {
            return 1;
        }
        Py_CLEAR(*future); /* it has told us twice */
        if (found < 0) {
            return -1;
        }
    }
}

tp_status waiter_next(Waiter *waiter, tp_time deadline, PyObject **future)
{
    PyObject *note;
    int found;
    while ((found = waiter_poll(waiter, future, &note)) == 0) {
        tp_status status = waiter_block(waiter, deadline);
        if (status != TP_OK) {
            return status;
        }
    }
    if (found > 0) {
        Py_DECREF(note);
    }
    if (PyErr_Occurred()) {
        Py_CLEAR(*future);
        return TP_HOST_ERROR;
    }
    return TP_OK;
}

void waiter_close(Waiter *waiter, void (*also)(ModuleState *, PyObject *))
{
    PyObject *future;
    for (Py_ssize_t position = 0; PyDict_Next(waiter->watched, &position, &future, NULL);) {
        waiter_unwatch(waiter, future);
        if (also) {
            also(waiter->state, future);
        }
    }
}

/* ---- The type ---- */

static PyObject *hear(PyObject *op, PyObject *future, bool failed)
{
    tp_wakes wakes = {0};
    waiter_notify((Waiter *)op, future, failed, &wakes);
    tp_wakes_flush(&wakes);
    return unless_error(Py_NewRef(Py_None));
}

static PyObject *waiter_add_result(PyObject *op, PyObject *future)
{
    return hear(op, future, false);
}

static PyObject *waiter_add_exception(PyObject *op, PyObject *future)
{
    return hear(op, future, true);
}

static int waiter_traverse(PyObject *op, visitproc visit, void *arg)
{
    Waiter *self = (Waiter *)op;
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(self->watched);
    Py_VISIT(self->loop);
    return fifo_traverse(&self->finished, visit, arg);
}

/* `watched` and `loop` stay, so that they are never NULL: they break their own cycles. */
static int waiter_clear(PyObject *op)
{
    fifo_clear(&((Waiter *)op)->finished);
    return 0;
}

static void waiter_dealloc(PyObject *op)
{
    Waiter *self = (Waiter *)op;
    PyObject_GC_UnTrack(self);
    if (self->loop) { /* no other kind is referred to weakly */
        PyObject_ClearWeakRefs(op);
    }
    Py_XDECREF(self->watched);
    Py_XDECREF(self->loop);
    clear_and_free(op);
}

static PyMethodDef waiter_methods[] = {
    {"add_result", waiter_add_result, METH_O, NULL},
    {"add_cancelled", waiter_add_result, METH_O, NULL},
    {"add_exception", waiter_add_exception, METH_O, NULL},
    {0},
};

static PyMemberDef waiter_members[] = {
    {"__weaklistoffset__", T_PYSSIZET, offsetof(Waiter, weak_references), READONLY, NULL},
    {0},
};

static PyType_Slot waiter_slots[] = {
    {Py_tp_traverse, waiter_traverse}, {Py_tp_clear, waiter_clear},
    {Py_tp_dealloc, waiter_dealloc},   {Py_tp_methods, waiter_methods},
    {Py_tp_members, waiter_members},   {0},
};

PyType_Spec waiter_spec = {
    .name = "tpool._core._Waiter",
    .basicsize = sizeof(Waiter),
    .flags = PRIVATE_TYPE_FLAGS,
    .slots = waiter_slots,
};
