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
    waiter->wanted = 1;
    waiter->gatherer = TP_NEW_GATHERER;
    return waiter;
}

void waiter_notify(Waiter *waiter, PyObject *future, bool failed, tp_wakes *wakes)
{
    ObjectLock lock;
    lock_object(&lock, waiter);
    bool wakes_owner = failed && waiter->stops_on_failure;
    /* Only the notification that matters touches the parker, which its owner may be polling. */
    if (waiter->finished.count < waiter->finished.slots) {
        fifo_push(&waiter->finished, Py_NewRef(future));
        wakes_owner = waiter->finished.count == waiter->wanted;
    } else {
        wakes_owner |= waiter->remaining == 0 || waiter->remaining == 1;
        waiter->remaining--;
    }
    waiter->saw_failure |= failed;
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

int waiter_make_room(Waiter *waiter, size_t count)
{
    size_t total = waiter->outstanding + count;
    if (total <= waiter->room) {
        return 0;
    }
    ObjectLock lock;
    lock_object(&lock, waiter);
    int reserved = fifo_reserve(&waiter->finished, total);
    unlock_object(&lock);
    if (reserved < 0 || fifo_reserve(&waiter->taken, total) < 0) {
        return -1;
    }
    waiter->room = Py_MIN(waiter->finished.slots, waiter->taken.slots);
    return 0;
}

int waiter_expect(Waiter *waiter, PyObject *source, PyObject *note, size_t count)
{
    Py_ssize_t known = PyDict_GET_SIZE(waiter->watched);
    if (waiter_make_room(waiter, count) < 0 || PyDict_SetItem(waiter->watched, source, note) < 0) {
        return -1;
    }
    waiter->outstanding += PyDict_GET_SIZE(waiter->watched) > known ? count : 0;
    return 0;
}

int waiter_collect(Waiter *waiter, PyObject *future, PyObject *note)
{
    size_t before = waiter->outstanding;
    if (waiter_expect(waiter, future, note, 1) < 0) {
        return -1;
    }
    int watching = waiter->outstanding > before ? waiter_watch(waiter, future) : 1;
    if (watching == 0) {
        tp_wakes wakes = {0}; /* stays empty: the owner is awake */
        waiter_notify(waiter, future, false, &wakes);
    } else if (watching < 0) {
        PyObject *error = PyErr_GetRaisedException();
        PyDict_DelItem(waiter->watched, future);
        waiter->outstanding--;
        restore_error(error);
    }
    return watching < 0 ? -1 : 0;
}

PyObject *waiter_distinct(Waiter *waiter, PyObject *future)
{
    int is_watched = PyDict_Contains(waiter->watched, future);
    if (is_watched) {
        Py_SETREF(future,
                  is_watched < 0 ? NULL : PyObject_CallOneArg(waiter->state->py.follow, future));
    }
    return future;
}

/* With nothing taken: takes all that have finished if they are `enough`, and else asks to be
 * notified once they are. */
static bool take_finished(Waiter *waiter, size_t enough)
{
    ObjectLock lock;
    lock_object(&lock, waiter);
    Fifo finished = waiter->finished;
    bool takes = finished.count >= enough;
    if (takes) {
        waiter->finished = waiter->taken;
        waiter->taken = finished;
    }
    waiter->wanted = takes ? 0 : enough;
    waiter->armed = !takes && waiter->bell;
    unlock_object(&lock);
    return takes;
}

PyObject *waiter_pop(Waiter *waiter)
{
    if (waiter->taken.count == 0 && !take_finished(waiter, 1)) {
        return NULL;
    }
    waiter->outstanding -= waiter->outstanding > 0;
    return fifo_pop(&waiter->taken);
}

static tp_status await_finished(Waiter *waiter, size_t enough, tp_time deadline)
{
    tp_status status = TP_OK;
    while (status == TP_OK && waiter->taken.count == 0 && !take_finished(waiter, enough)) {
        status = waiter_block(waiter, deadline);
    }
    return status;
}

static tp_status gather(Waiter *waiter, tp_gathering plan)
{
    tp_status status = await_finished(waiter, plan.count, plan.deadline);
    if (status == TP_TIMEOUT) {
        take_finished(waiter, 1);
        status = TP_OK;
    }
    tp_gathered(&waiter->gatherer, plan, waiter->taken.count);
    return status;
}

PyObject *waiter_next(Waiter *waiter, size_t spare, tp_time deadline, tp_status *status)
{
    PyObject *source = waiter_pop(waiter);
    if (source) {
        *status = TP_OK;
        return source;
    }
    tp_gathering plan = tp_gather(&waiter->gatherer, spare, SIZE_MAX, deadline);
    *status = plan.count ? gather(waiter, plan) : TP_OK;
    *status = *status == TP_OK ? await_finished(waiter, 1, deadline) : *status;
    return *status == TP_OK ? waiter_pop(waiter) : NULL;
}

PyObject *waiter_forget(Waiter *waiter, PyObject *source)
{
    PyObject *note;
    if (PyDict_Pop(waiter->watched, source, &note) == 0) {
        return PyErr_Format(PyExc_RuntimeError, "%R has been finished twice", source);
    }
    return note;
}

void waiter_close(Waiter *waiter, void (*leave)(Waiter *, PyObject *))
{
    PyObject *source;
    for (Py_ssize_t position = 0; PyDict_Next(waiter->watched, &position, &source, NULL);) {
        leave(waiter, source);
    }
    ObjectLock lock;
    lock_object(&lock, waiter);
    Fifo unread = waiter->finished;
    waiter->finished = (Fifo){0}; /* with no room, a late notification is ignored */
    unlock_object(&lock);
    waiter->room = 0;
    fifo_clear(&unread);
    fifo_clear(&waiter->taken);
    PyDict_Clear(waiter->watched);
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
    int result = fifo_traverse(&self->taken, visit, arg);
    return result ? result : fifo_traverse(&self->finished, visit, arg);
}

/* `watched` and `loop` stay, so that they are never NULL: they break their own cycles. */
static int waiter_clear(PyObject *op)
{
    fifo_clear(&((Waiter *)op)->taken);
    fifo_clear(&((Waiter *)op)->finished);
    return 0;
}

static void waiter_dealloc(PyObject *op)
{
    Waiter *self = (Waiter *)op;
    PyObject_GC_UnTrack(self);
    if (!HAS_GIL || self->weak_references) {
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
