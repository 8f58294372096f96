/* A future's attributes: those that users add, and the standard future's private ones, which the
 * standard wait(), asyncio and others rely on. */
#include "errors.h"
#include "future.h"

PyObject *phase_name(ModuleState *state, Phase phase)
{
    PyObject *const names[] = {state->str.PENDING, state->str.RUNNING, state->str.CANCELLED,
                               state->str.CANCELLED_AND_NOTIFIED, state->str.FINISHED};
    return names[phase];
}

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

static void overwrite_phase(Future *self, Phase phase)
{
    tp_wakes wakes = {0};
    Grip grip = {.is_silent = true}; /* as in the standard future, that is up to the writer */
    future_show_to_collector(self);
    lock_object(&grip.lock, self);
    future_set_phase(self, phase);
    if (phase > RUNNING) {
        future_broadcast(self, &grip, &wakes);
    } else {
        future_let_go(self, &grip);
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
    bool has_it = self->value && self->failed == (is_exception != NULL);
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
    future_show_to_collector(self);
    ObjectLock lock;
    lock_object(&lock, self);
    if (fails || self->failed == (is_exception != NULL)) {
        old = self->value;
        self->value = Py_NewRef(value);
        self->failed = fails;
    }
    unlock_object(&lock);
    Py_XDECREF(old);
    return 0;
}

static PyObject *get_extra(PyObject *op, void *closure)
{
    Future *self = (Future *)op;
    Extra which = *(const Extra *)closure;
    future_phase(self);
    return future_ensure_extra(self, which,
                               which == CONDITION ? future_state(self)->py.Condition : NULL);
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

PyObject *future_get_snapshot(PyObject *op, PyObject *Py_UNUSED(ignored))
{
    Future *self = (Future *)op;
    Phase phase = future_phase(self);
    if (phase != FINISHED) {
        PyObject *cancelled = phase > RUNNING ? Py_True : Py_False;
        return PyTuple_Pack(4, cancelled, cancelled, Py_None, Py_None);
    }
    Ending ending = future_ending(self);
    PyObject *snapshot = PyTuple_Pack(4, Py_True, Py_False, ending.failed ? Py_None : ending.value,
                                      ending.failed ? ending.value : Py_None);
    Py_DECREF(ending.value);
    return snapshot;
}

static PyObject *get_dict(PyObject *op, void *closure)
{
    future_show_to_collector((Future *)op);
    return PyObject_GenericGetDict(op, closure);
}

static int set_dict(PyObject *op, PyObject *value, void *closure)
{
    future_show_to_collector((Future *)op);
    return PyObject_GenericSetDict(op, value, closure);
}

/* A method and no slot, which before 3.13 would bar subclasses from object.__setattr__. */
PyObject *future_set_attribute(PyObject *op, PyObject *args)
{
    future_show_to_collector((Future *)op);
    PyObject *super = PyObject_CallFunctionObjArgs((PyObject *)&PySuper_Type,
                                                   state_of(op)->future_type, op, NULL);
    PyObject *method = super ? PyObject_GetAttrString(super, "__setattr__") : NULL;
    PyObject *none = method ? PyObject_Call(method, args, NULL) : NULL;
    Py_XDECREF(method);
    Py_XDECREF(super);
    return none;
}

/* Closures: only read. */
static Extra condition = CONDITION, waiters = WAITERS, callbacks = CALLBACKS;
static bool exception = true;

PyGetSetDef future_private_getset[] = {
    {"__dict__", get_dict, set_dict, NULL, NULL},
    {"_state", get_state, set_state, NULL, NULL},
    {"_result", get_value, set_value, NULL, NULL},
    {"_exception", get_value, set_value, NULL, &exception},
    {"_condition", get_extra, set_extra, NULL, &condition},
    {"_waiters", get_extra, set_extra, NULL, &waiters},
    {"_done_callbacks", get_extra, set_extra, NULL, &callbacks},
    {0},
};
