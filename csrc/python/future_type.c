/* A future's public methods. tpool.Future joins this type to concurrent.futures.Future. */
#include "errors.h"
#include "future.h"
#include "seconds.h"

static int future_init(PyObject *op, PyObject *args, PyObject *kwargs)
{
    if (PyTuple_GET_SIZE(args) || (kwargs && PyDict_GET_SIZE(kwargs))) {
        PyErr_SetString(PyExc_TypeError, "Future() takes no arguments");
        return -1;
    }
    PyObject *none = PyObject_CallNoArgs(state_of(op)->py.require_real_threads);
    Py_XDECREF(none);
    return none ? 0 : -1;
}

static PyObject *future_repr(PyObject *op)
{
    Future *self = (Future *)op;
    static const char *const words[] = {"pending", "running", "cancelled", "cancelled", "finished"};
    Phase phase = future_phase(self);
    ObjectLock lock;
    lock_object(&lock, self);
    PyTypeObject *value_type = Py_TYPE(self->value ? self->value : Py_None);
    Py_INCREF(value_type);
    const char *verb = self->failed ? "raised" : "returned";
    unlock_object(&lock);

    PyObject *name = PyType_GetName(Py_TYPE(self));
    PyObject *value_name = name ? PyType_GetName(value_type) : NULL;
    PyObject *repr = NULL;
    if (value_name && phase == FINISHED) {
        repr =
            PyUnicode_FromFormat("<%U at %p state=finished %s %U>", name, self, verb, value_name);
    } else if (value_name) {
        repr = PyUnicode_FromFormat("<%U at %p state=%s>", name, self, words[phase]);
    }
    Py_XDECREF(name);
    Py_XDECREF(value_name);
    Py_DECREF(value_type);
    return repr;
}

/* For the methods that take one argument, by position or by name. Without a `fallback` it is
 * required. */
static PyObject *only_argument(const char *method, const char *name, PyObject *fallback,
                               PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames)
{
    Py_ssize_t keywords = kwnames ? PyTuple_GET_SIZE(kwnames) : 0;
    if (nargs + keywords == 0 && fallback) {
        return fallback;
    }
    if (nargs + keywords != 1 ||
        (keywords && PyUnicode_CompareWithASCIIString(PyTuple_GET_ITEM(kwnames, 0), name) != 0)) {
        return PyErr_Format(PyExc_TypeError, "%s() takes one %sargument, %s", method,
                            fallback ? "optional " : "", name);
    }
    return args[0];
}

static int parse_timeout(Future *self, const char *method, PyObject *const *args, Py_ssize_t nargs,
                         PyObject *kwnames, tp_time *deadline)
{
    PyObject *timeout = only_argument(method, "timeout", Py_None, args, nargs, kwnames);
    if (timeout == Py_None) {
        *deadline = TP_FOREVER;
        return 0;
    }
    return timeout ? parse_deadline(future_state(self), timeout, deadline) : -1;
}

static PyObject *method_result(PyObject *op, PyObject *const *args, Py_ssize_t nargs,
                               PyObject *kwnames)
{
    tp_time deadline;
    if (parse_timeout((Future *)op, "result", args, nargs, kwnames, &deadline) < 0) {
        return NULL;
    }
    return future_result((Future *)op, deadline);
}

static PyObject *method_exception(PyObject *op, PyObject *const *args, Py_ssize_t nargs,
                                  PyObject *kwnames)
{
    Future *self = (Future *)op;
    tp_time deadline;
    if (parse_timeout(self, "exception", args, nargs, kwnames, &deadline) < 0 ||
        future_await(self, deadline) < 0) {
        return NULL;
    }
    Ending ending = future_ending(self);
    if (ending.phase == FINISHED && ending.failed) {
        return ending.value;
    }
    Py_DECREF(ending.value);
    return ending.phase == FINISHED ? Py_NewRef(Py_None)
                                    : raise_status(future_state(self), TP_CANCELLED);
}

static PyObject *method_join(PyObject *op, PyObject *Py_UNUSED(ignored))
{
    return future_await((Future *)op, TP_FOREVER) < 0 ? NULL : Py_NewRef(Py_None);
}

static PyObject *method_cancel(PyObject *op, PyObject *Py_UNUSED(ignored))
{
    return unless_error(PyBool_FromLong(future_cancel((Future *)op)));
}

static PyObject *method_interrupt(PyObject *op, PyObject *Py_UNUSED(ignored))
{
    return unless_error(PyBool_FromLong(future_interrupt((Future *)op)));
}

static PyObject *method_cancelled(PyObject *op, PyObject *Py_UNUSED(ignored))
{
    Phase phase = future_phase((Future *)op);
    return PyBool_FromLong(phase == CANCELLED || phase == CANCELLED_AND_NOTIFIED);
}

static PyObject *method_running(PyObject *op, PyObject *Py_UNUSED(ignored))
{
    return PyBool_FromLong(future_phase((Future *)op) == RUNNING);
}

static PyObject *method_done(PyObject *op, PyObject *Py_UNUSED(ignored))
{
    return PyBool_FromLong(future_phase((Future *)op) > RUNNING);
}

static PyObject *method_delay(PyObject *op, PyObject *Py_UNUSED(ignored))
{
    tp_time due = tp_task_due(&((Future *)op)->task);
    return PyFloat_FromDouble(as_seconds(due == TP_FOREVER ? due : Py_MAX(due - tp_now(), 0)));
}

static PyObject *method_add_done_callback(PyObject *op, PyObject *const *args, Py_ssize_t nargs,
                                          PyObject *kwnames)
{
    PyObject *callback = only_argument("add_done_callback", "fn", NULL, args, nargs, kwnames);
    if (callback && future_append((Future *)op, CALLBACKS, callback, RUNNING) == 0) {
        future_call_back((Future *)op, callback);
    }
    return unless_error(Py_NewRef(Py_None));
}

static PyObject *settle(Future *self, PyObject *value, bool failed)
{
    if (value && !future_preempt(self, (Ending){FINISHED, Py_NewRef(value), failed}) &&
        !PyErr_Occurred()) {
        ModuleState *state = future_state(self);
        PyErr_Format(state->py.InvalidStateError, "%U: %R", phase_name(state, future_phase(self)),
                     self);
    }
    return unless_error(Py_NewRef(Py_None));
}

static PyObject *method_set_result(PyObject *op, PyObject *const *args, Py_ssize_t nargs,
                                   PyObject *kwnames)
{
    PyObject *result = only_argument("set_result", "result", NULL, args, nargs, kwnames);
    return settle((Future *)op, result, false);
}

static PyObject *method_set_exception(PyObject *op, PyObject *const *args, Py_ssize_t nargs,
                                      PyObject *kwnames)
{
    PyObject *error = only_argument("set_exception", "exception", NULL, args, nargs, kwnames);
    return settle((Future *)op, error, error != Py_None);
}

static PyObject *method_set_running_or_notify_cancel(PyObject *op, PyObject *Py_UNUSED(ignored))
{
    Future *self = (Future *)op;
    tp_wakes wakes = {0};
    Grip grip;
    future_phase(self);
    future_grip(self, &grip);
    Phase found = future_stored_phase(self);
    if (found == CANCELLED) {
        future_set_phase(self, CANCELLED_AND_NOTIFIED);
        future_broadcast(self, &grip, &wakes);
        tp_wakes_flush(&wakes);
    } else {
        future_set_phase(self, found == PENDING ? RUNNING : found);
        future_let_go(self, &grip);
    }
    /* A pool's future is notified when it is cancelled, and may still be asked once. */
    bool is_expected =
        found == PENDING || found == CANCELLED || (found == CANCELLED_AND_NOTIFIED && self->engine);
    if (!is_expected) {
        tell(future_state(self)->py.raise_unexpected_state, op);
    }
    return unless_error(PyBool_FromLong(found == PENDING));
}

static PyMethodDef future_methods[] = {
    {"result", METHOD(method_result), FAST,
     "result($self, /, timeout=None)\n--\n\n"
     "Wait for the call, and return its result or raise its exception.\n\n"
     "Raises CancelledError if it was cancelled, and TimeoutError after `timeout` seconds."},
    {"exception", METHOD(method_exception), FAST,
     "exception($self, /, timeout=None)\n--\n\n"
     "Wait as result() does, and return the call's exception or None."},
    {"cancel", method_cancel, METH_NOARGS,
     "cancel($self, /)\n--\n\n"
     "Cancel the call unless it has started, and return whether the future is cancelled."},
    {"interrupt", method_interrupt, METH_NOARGS,
     "interrupt($self, /)\n--\n\n"
     "Cancel a queued call or ask a running one to stop, and return whether either was done."},
    {"cancelled", method_cancelled, METH_NOARGS,
     "cancelled($self, /)\n--\n\nReturn whether the future was cancelled."},
    {"running", method_running, METH_NOARGS,
     "running($self, /)\n--\n\nReturn whether the call is running now."},
    {"done", method_done, METH_NOARGS,
     "done($self, /)\n--\n\nReturn whether the future has finished or was cancelled."},
    {"add_done_callback", METHOD(method_add_done_callback), FAST,
     "add_done_callback($self, /, fn)\n--\n\n"
     "Have fn(future) called when the future is done; at once if it already is."},
    {"set_result", METHOD(method_set_result), FAST,
     "set_result($self, /, result)\n--\n\nFinish the future. A call still queued will not run."},
    {"set_exception", METHOD(method_set_exception), FAST,
     "set_exception($self, /, exception)\n--\n\nFail the future. A call still queued will not "
     "run."},
    {"set_running_or_notify_cancel", method_set_running_or_notify_cancel, METH_NOARGS,
     "set_running_or_notify_cancel($self, /)\n--\n\n"
     "For executors: mark the future as running, or return False if it was cancelled."},
    {"__class_getitem__", Py_GenericAlias, METH_O | METH_CLASS, NULL},
    {"__setattr__", future_set_attribute, METH_VARARGS,
     "__setattr__($self, name, value, /)\n--\n\n"},
    {"_get_snapshot", future_get_snapshot, METH_NOARGS, "_get_snapshot($self, /)\n--\n\n"},
    {"_delay", method_delay, METH_NOARGS, "_delay($self, /)\n--\n\n"},
    {"_join", method_join, METH_NOARGS,
     "_join($self, /)\n--\n\nWait as result() does, without reading the outcome."},
    {0},
};

static PyMemberDef future_members[] = {
    {"__dictoffset__", T_PYSSIZET, offsetof(Future, dict), READONLY, NULL},
    {"__weaklistoffset__", T_PYSSIZET, offsetof(Future, weak_references), READONLY, NULL},
    {0},
};

static PyType_Slot future_slots[] = {
    {Py_tp_doc, "FutureBase()\n--\n\nThe C half of tpool.Future."},
    {Py_tp_new, PyType_GenericNew},
    {Py_tp_init, future_init},
    {Py_tp_repr, future_repr},
    {Py_tp_traverse, future_traverse},
    {Py_tp_clear, future_clear},
    {Py_tp_dealloc, future_dealloc},
    {Py_tp_methods, future_methods},
    {Py_tp_members, future_members},
    {Py_tp_getset, future_private_getset},
    {0},
};

PyType_Spec future_spec = {
    .name = "tpool._core.FutureBase",
    .basicsize = sizeof(Future),
    .flags = BASE_TYPE_FLAGS,
    .slots = future_slots,
};
