/* The iterator that tpool.as_completed returns. */
#include "errors.h"
#include "seconds.h"
#include "turn.h"
#include "wait.h"
#include "waiter.h"

typedef struct {
    PyObject_HEAD
    Turn turn;
    Waiter *waiter; /* NULL once it has ended */
    size_t total;
    tp_time deadline;
} AsCompleted;

static void end(AsCompleted *self)
{
    if (self->waiter) {
        waiter_close(self->waiter, waiter_unwatch);
        Py_CLEAR(self->waiter);
    }
}

static int collect_all(Waiter *waiter, PyObject *futures)
{
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(futures); i++) {
        if (waiter_collect(waiter, PyList_GET_ITEM(futures, i), Py_None) < 0) {
            return -1;
        }
    }
    return 0;
}

static PyObject *as_completed_new(ModuleState *state, PyObject *futures, PyObject *timeout)
{
    PyTypeObject *type = state->as_completed_type;
    AsCompleted *self = (AsCompleted *)type->tp_alloc(type, 0);
    if (!self || parse_deadline(state, timeout, &self->deadline) < 0 ||
        !(self->waiter = waiter_new_collector(state)) || collect_all(self->waiter, futures) < 0) {
        Py_XDECREF(self);
        return NULL;
    }
    self->total = self->waiter->outstanding;
    return (PyObject *)self;
}

PyObject *module_as_completed(PyObject *module, PyObject *args, PyObject *kwargs)
{
    static char *names[] = {"fs", "timeout", NULL};
    ModuleState *state = PyModule_GetState(module);
    PyObject *fs, *timeout = Py_None;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "O|O:as_completed", names, &fs, &timeout)) {
        return NULL;
    }
    PyObject *futures = PySequence_List(fs);
    int is_standard = futures ? needs_standard_wait(state, futures) : -1;
    PyObject *result = NULL;
    if (is_standard > 0) {
        result =
            PyObject_CallFunctionObjArgs(state->py.standard_as_completed, futures, timeout, NULL);
    } else if (is_standard == 0) {
        result = as_completed_new(state, futures, timeout);
    }
    Py_XDECREF(futures);
    return result;
}

static PyObject *next_future(AsCompleted *self)
{
    if (!self->waiter || self->waiter->outstanding == 0) {
        return NULL;
    }
    tp_status status;
    PyObject *future =
        waiter_next(self->waiter, self->waiter->outstanding, self->deadline, &status);
    if (status == TP_TIMEOUT) {
        return PyErr_Format(PyExc_TimeoutError, "%zu (of %zu) futures unfinished",
                            self->waiter->outstanding, self->total);
    }
    if (!future) {
        return raise_status(self->waiter->state, status);
    }
    Py_XDECREF(waiter_forget(self->waiter, future));
    waiter_unwatch(self->waiter, future); /* a standard future keeps its waiters */
    return unless_error(future);
}

static PyObject *as_completed_next(PyObject *op)
{
    AsCompleted *self = (AsCompleted *)op;
    if (turn_take(&self->turn) < 0) {
        return NULL;
    }
    PyObject *future = next_future(self);
    if (!future) {
        end(self);
    }
    turn_end(&self->turn);
    return future;
}

static PyObject *as_completed_close(PyObject *op, PyObject *Py_UNUSED(ignored))
{
    AsCompleted *self = (AsCompleted *)op;
    if (turn_take(&self->turn) < 0) {
        return NULL;
    }
    end(self);
    turn_end(&self->turn);
    return unless_error(Py_NewRef(Py_None));
}

static void as_completed_finalize(PyObject *op)
{
    PyObject *earlier = PyErr_GetRaisedException();
    end((AsCompleted *)op);
    end_finalizer(earlier);
}

static int as_completed_traverse(PyObject *op, visitproc visit, void *arg)
{
    Py_VISIT(Py_TYPE(op));
    Py_VISIT(((AsCompleted *)op)->waiter);
    return 0;
}

static int as_completed_clear(PyObject *op)
{
    Py_CLEAR(((AsCompleted *)op)->waiter);
    return 0;
}

static PyMethodDef as_completed_methods[] = {
    {"close", as_completed_close, METH_NOARGS,
     "close($self, /)\n--\n\nStop waiting for the futures that are left."},
    {0},
};

static PyType_Slot as_completed_slots[] = {
    {Py_tp_iter, PyObject_SelfIter},         {Py_tp_iternext, as_completed_next},
    {Py_tp_methods, as_completed_methods},   {Py_tp_finalize, as_completed_finalize},
    {Py_tp_traverse, as_completed_traverse}, {Py_tp_clear, as_completed_clear},
    {Py_tp_dealloc, finalize_and_free},      {0},
};

PyType_Spec as_completed_spec = {
    .name = "tpool._core._AsCompleted",
    .basicsize = sizeof(AsCompleted),
    .flags = PRIVATE_TYPE_FLAGS,
    .slots = as_completed_slots,
};
