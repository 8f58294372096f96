/* A future's public methods. tpool.Future joins this type to concurrent.futures.Future. */
#include "python/future/future.h"
#include "python/support/times.h"
#include "python/support/types.h"

/* For a method with one argument, given by position or by name. It is required if `fallback` is
 * NULL. Returns a borrowed reference. */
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

static PyObject *method_result(PyObject *op, PyObject *const *args, Py_ssize_t nargs,
                               PyObject *kwnames)
{
    Future *self = (Future *)op;
    PyObject *timeout = only_argument("result", "timeout", Py_None, args, nargs, kwnames);
    tp_time deadline = timeout ? parse_deadline(future_state(self), timeout) : -1;
    return deadline < 0 ? NULL : future_result(self, deadline);
}

static PyObject *method_exception(PyObject *op, PyObject *const *args, Py_ssize_t nargs,
                                  PyObject *kwnames)
{
    Future *self = (Future *)op;
    PyObject *timeout = only_argument("exception", "timeout", Py_None, args, nargs, kwnames);
    tp_time deadline = timeout ? parse_deadline(future_state(self), timeout) : -1;
    if (deadline < 0 || future_await(self, deadline) < 0) {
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

static PyObject *method_when_returned(PyObject *op, PyObject *Py_UNUSED(ignored))
{
    return future_when_returned((Future *)op);
}

static PyObject *method_cancelled(PyObject *op, PyObject *Py_UNUSED(ignored))
{
    Phase phase = future_phase((Future *)op);
    return PyBool_FromLong(phase == CANCELLED || phase == CANCELLED_AND_NOTIFIED);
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

static PyObject *method_add_done_callback(PyObject *op, PyObject *const *args, Py_ssize_t nargs,
                                          PyObject *kwnames)
{
    PyObject *callback = only_argument("add_done_callback", "fn", NULL, args, nargs, kwnames);
    if (callback) {
        future_add_callback((Future *)op, callback);
    }
    return none_unless_error();
}

static PyObject *method_finish(PyObject *op, PyObject *args)
{
    PyObject *value;
    int has_failed;
    bool has_ended =
        PyArg_ParseTuple(args, "Op", &value, &has_failed) &&
        future_preempt((Future *)op, (Outcome){FINISHED, Py_NewRef(value), has_failed});
    return unless_error(PyBool_FromLong(has_ended));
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
    {"cancelled", method_cancelled, METH_NOARGS,
     "cancelled($self, /)\n--\n\nReturn whether the future was cancelled."},
    {"done", method_done, METH_NOARGS,
     "done($self, /)\n--\n\nReturn whether the future has finished or was cancelled."},
    {"add_done_callback", METHOD(method_add_done_callback), FAST,
     "add_done_callback($self, /, fn)\n--\n\n"
     "Have fn(future) called when the future is done; at once if it already is."},
    {"__class_getitem__", Py_GenericAlias, METH_O | METH_CLASS, NULL},
    /* tpool/_core.pyi describes these. */
    {"_delay", method_delay, METH_NOARGS, NULL},
    {"_finish", method_finish, METH_VARARGS, NULL},
    {"_interrupt", method_interrupt, METH_NOARGS, NULL},
    {"_mark_read", method_mark_read, METH_NOARGS, NULL},
    {"_when_returned", method_when_returned, METH_NOARGS, NULL},
    {0},
};

static PyMemberDef future_members[] = {
    {"__dictoffset__", T_PYSSIZET, offsetof(Future, dict), READONLY, NULL},
    {"__weaklistoffset__", T_PYSSIZET, offsetof(Future, weak_references), READONLY, NULL},
    {"_tpool_fn", T_OBJECT_EX, offsetof(Future, call.fn), READONLY, NULL},
    {"_tpool_is_interrupted", T_BOOL, offsetof(Future, task.is_interrupted), READONLY, NULL},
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

TYPE_SPEC(future, "FutureBase", sizeof(Future), TYPE_FLAGS | Py_TPFLAGS_BASETYPE);
