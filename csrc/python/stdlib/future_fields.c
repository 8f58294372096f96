/* The standard future's private attributes, which the standard wait(), asyncio and others use. */
#include "python/future/future.h"
#include "python/support/types.h"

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
    for (Phase phase = PENDING; phase < PHASES && value && PyUnicode_Check(value); phase++) {
        if (PyUnicode_Compare(value, phase_name(future_state(self), phase)) == 0) {
            overwrite_phase(self, phase);
            return PyErr_Occurred() ? -1 : 0;
        }
    }
    PyErr_SetString(value ? PyExc_ValueError : PyExc_AttributeError,
                    "_state must be a standard future's state");
    return -1;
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
    if (!value || (which != CONDITION && !PyList_Check(value))) {
        PyErr_SetString(value ? PyExc_TypeError : PyExc_AttributeError,
                        "a future needs a condition, and lists of waiters and of callbacks");
        return -1;
    }
    return future_set_extra((Future *)op, which, Py_NewRef(value));
}

/* Closures: only read. */
static Extra condition = CONDITION, waiters = WAITERS, callbacks = CALLBACKS;

static PyGetSetDef standard_future_getset[] = {
    {"__dict__", PyObject_GenericGetDict, PyObject_GenericSetDict, NULL, NULL},
    {"_state", get_state, set_state, NULL, NULL},
    {"_condition", get_extra, set_extra, NULL, &condition},
    {"_waiters", get_extra, set_extra, NULL, &waiters},
    {"_done_callbacks", get_extra, set_extra, NULL, &callbacks},
    {0},
};

/* tpool.Future makes `_result` and `_exception` of these. */
static PyMemberDef standard_future_members[] = {
    {"_tpool_value", T_OBJECT_EX, offsetof(Future, value), 0, NULL},
    {"_tpool_has_failed", T_BOOL, offsetof(Future, has_failed), 0, NULL},
    {0},
};

static PyType_Slot standard_future_slots[] = {
    {Py_tp_members, standard_future_members},
    {Py_tp_getset, standard_future_getset},
    {Py_tp_dealloc, future_dealloc},
    {0},
};

TYPE_SPEC(standard_future, "StandardFuture", 0, SUBTYPE_FLAGS);
