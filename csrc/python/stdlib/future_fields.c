/* The standard future's private attributes, which the standard wait(), asyncio and others use. */
#include "python/future/future.h"
#include "python/support/types.h"

static int refuse_deletion(const PyObject *value)
{
    if (!value) {
        PyErr_SetString(PyExc_AttributeError, "a future's private attributes cannot be deleted");
    }
    return value ? 0 : -1;
}

static PyObject *get_state(PyObject *op, void *Py_UNUSED(closure))
{
    Future *self = (Future *)op;
    return Py_NewRef(phase_name(future_state(self), future_phase(self)));
}

/* As with the standard future, the condition and the standard waiters are left to the writer. */
static void overwrite_phase(Future *self, Phase phase)
{
    tp_wakes wakes = {0};
    FutureLock lock = {.skips_standard_waiters = true};
    lock_object(&lock.object, self);
    future_set_phase(self, phase);
    if (phase > RUNNING) {
        future_notify(self, &lock, &wakes);
    } else {
        future_unlock(self, &lock);
    }
    tp_wakes_flush(&wakes);
}

static int set_state(PyObject *op, PyObject *value, void *Py_UNUSED(closure))
{
    Future *self = (Future *)op;
    if (refuse_deletion(value) < 0) {
        return -1;
    }
    for (Phase phase = PENDING; phase < PHASES && PyUnicode_Check(value); phase++) {
        if (PyUnicode_Compare(value, phase_name(future_state(self), phase)) == 0) {
            overwrite_phase(self, phase);
            return PyErr_Occurred() ? -1 : 0;
        }
    }
    PyErr_Format(PyExc_ValueError, "_state must be a standard future's state, not %R", value);
    return -1;
}

/* `_result` and `_exception` share a field, and an exception takes precedence. */
static PyObject *get_value(PyObject *op, void *is_exception)
{
    Future *self = (Future *)op;
    future_phase(self);
    ObjectLock lock;
    lock_object(&lock, self);
    bool has_it = self->value && self->has_failed == (is_exception != NULL);
    PyObject *value = Py_NewRef(has_it ? self->value : Py_None);
    unlock_object(&lock);
    return value;
}

static int set_value(PyObject *op, PyObject *value, void *is_exception)
{
    Future *self = (Future *)op;
    if (refuse_deletion(value) < 0) {
        return -1;
    }
    bool fails = is_exception && value != Py_None;
    PyObject *old = NULL;
    ObjectLock lock;
    lock_object(&lock, self);
    if (fails || self->has_failed == (is_exception != NULL)) {
        old = self->value;
        self->value = Py_NewRef(value);
        self->has_failed = fails;
    }
    unlock_object(&lock);
    Py_XDECREF(old);
    return 0;
}

static PyObject *get_extra(PyObject *op, void *closure)
{
    Future *self = (Future *)op;
    Extra which = *(const Extra *)closure;
    ModuleState *state = future_state(self);
    future_phase(self);
    /* The standard wait() and as_completed() read `_waiters` before they block. */
    if (which == WAITERS && self->is_held) {
        call_anyway(state->py.release_held_futures, NULL);
    }
    if (which == WAITERS && tp_current_worker()) {
        call_anyway(state->py.note_standard_wait, NULL);
    }
    PyObject *factory = which == CONDITION ? state->py.Condition : NULL;
    return PyErr_Occurred() ? NULL : future_ensure_extra(self, which, factory);
}

static int set_extra(PyObject *op, PyObject *value, void *closure)
{
    Extra which = *(const Extra *)closure;
    if (refuse_deletion(value) < 0) {
        return -1;
    }
    if (which != CONDITION && !PyList_Check(value)) {
        PyErr_Format(PyExc_TypeError, "expected a list, not %s", Py_TYPE(value)->tp_name);
        return -1;
    }
    return future_set_extra((Future *)op, which, Py_NewRef(value));
}

/* Closures: only read. */
static Extra condition = CONDITION, waiters = WAITERS, callbacks = CALLBACKS;
static bool exception = true;

static PyGetSetDef standard_future_getset[] = {
    {"__dict__", PyObject_GenericGetDict, PyObject_GenericSetDict, NULL, NULL},
    {"_state", get_state, set_state, NULL, NULL},
    {"_result", get_value, set_value, NULL, NULL},
    {"_exception", get_value, set_value, NULL, &exception},
    {"_condition", get_extra, set_extra, NULL, &condition},
    {"_waiters", get_extra, set_extra, NULL, &waiters},
    {"_done_callbacks", get_extra, set_extra, NULL, &callbacks},
    {0},
};

static PyType_Slot standard_future_slots[] = {
    {Py_tp_getset, standard_future_getset},
    {Py_tp_dealloc, future_dealloc},
    {0},
};

TYPE_SPEC(standard_future, "StandardFuture", 0, SUBTYPE_FLAGS);
