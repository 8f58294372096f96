/* A future's public methods. tpool.Future joins this type to concurrent.futures.Future. */
#include "python/future/future.h"
#include "python/support/arguments.h"
#include "python/support/types.h"

static int parse_timeout(Future *self, const char *method, PyObject *const *args, Py_ssize_t nargs,
                         PyObject *kwnames, tp_time *deadline)
{
    PyObject *timeout = only_argument(method, "timeout", Py_None, args, nargs, kwnames);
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
    Outcome outcome = future_outcome(self);
    if (outcome.phase == FINISHED && outcome.has_failed) {
        return outcome.value;
    }
    Py_DECREF(outcome.value);
    return outcome.phase == FINISHED ? Py_NewRef(Py_None)
                                     : raise_status(future_state(self), TP_CANCELLED);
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

static PyObject *method_mark_read(PyObject *op, PyObject *Py_UNUSED(ignored))
{
    future_mark_read((Future *)op);
    return none_unless_error();
}

/* Returns 1 if the callback has been kept for later, 0 if the future is done, or -1. */
static int keep_callback(Future *self, PyObject *callback)
{
    PyObject *list =
        future_phase(self) > RUNNING ? NULL : future_ensure_extra(self, CALLBACKS, NULL);
    if (!list) {
        return PyErr_Occurred() ? -1 : 0;
    }
    /* Until the future ends, the list is locked only under the future, so this cannot block. */
    ObjectLock lock;
    lock_object(&lock, self);
    int result = future_stored_phase(self) > RUNNING ? 0 : PyList_Append(list, callback) ? -1 : 1;
    unlock_object(&lock);
    Py_DECREF(list);
    return result;
}

static PyObject *method_add_done_callback(PyObject *op, PyObject *const *args, Py_ssize_t nargs,
                                          PyObject *kwnames)
{
    PyObject *callback = only_argument("add_done_callback", "fn", NULL, args, nargs, kwnames);
    if (callback && keep_callback((Future *)op, callback) == 0) {
        future_call_back((Future *)op, callback);
    }
    return none_unless_error();
}

static PyObject *finish_with(Future *self, PyObject *value, bool has_failed)
{
    if (value && !future_preempt(self, (Outcome){FINISHED, Py_NewRef(value), has_failed}) &&
        !PyErr_Occurred()) {
        ModuleState *state = future_state(self);
        PyErr_Format(state->py.InvalidStateError, "%U: %R", phase_name(state, future_phase(self)),
                     self);
    }
    return none_unless_error();
}

static PyObject *method_set_result(PyObject *op, PyObject *const *args, Py_ssize_t nargs,
                                   PyObject *kwnames)
{
    PyObject *result = only_argument("set_result", "result", NULL, args, nargs, kwnames);
    return finish_with((Future *)op, result, false);
}

static PyObject *method_set_exception(PyObject *op, PyObject *const *args, Py_ssize_t nargs,
                                      PyObject *kwnames)
{
    PyObject *error = only_argument("set_exception", "exception", NULL, args, nargs, kwnames);
    return finish_with((Future *)op, error, error != Py_None);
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
     "set_exception($self, /, exception)\n--\n\nFail the future. A queued call will not run."},
    {"__class_getitem__", Py_GenericAlias, METH_O | METH_CLASS, NULL},
    {"_delay", method_delay, METH_NOARGS, "_delay($self, /)\n--\n\n"},
    {"_mark_read", method_mark_read, METH_NOARGS, "_mark_read($self, /)\n--\n\n"},
    {0},
};

static PyMemberDef future_members[] = {
    {"__dictoffset__", T_PYSSIZET, offsetof(Future, dict), READONLY, NULL},
    {"__weaklistoffset__", T_PYSSIZET, offsetof(Future, weak_references), READONLY, NULL},
    {"_tpool_pool", T_OBJECT, offsetof(Future, pool), READONLY, NULL},
    {0},
};

static PyType_Slot future_slots[] = {
    {Py_tp_new, PyType_GenericNew},
    {Py_tp_traverse, future_traverse},
    {Py_tp_clear, future_clear},
    {Py_tp_dealloc, future_dealloc},
    {Py_tp_methods, future_methods},
    {Py_tp_members, future_members},
    {0},
};

PyType_Spec future_spec = {
    .name = "tpool._core.FutureBase",
    .basicsize = sizeof(Future),
    .flags = TYPE_FLAGS | Py_TPFLAGS_BASETYPE,
    .slots = future_slots,
};
