/* tpool.Task: a task as hooks, rejection handlers and the takers of a queue see it. */
#include "python/pool/pool.h"
#include "python/support/types.h"

typedef struct {
    PyObject_HEAD
    Future *future;
    Call call; /* a copy, since the future's is cleared when the task ends or is handed out */
    atomic_bool may_run;
} Task;

PyObject *task_new(Future *future, bool takes_over)
{
    PyTypeObject *type = future->pool->state->task_type;
    Task *task = (Task *)type->tp_alloc(type, 0);
    if (task) {
        task->future = (Future *)Py_NewRef(future);
        task->call = call_copy(&future->call);
        atomic_init(&task->may_run, takes_over);
    }
    return (PyObject *)task;
}

void run_here(Future *future, const Call *call)
{
    if (future_phase(future) != PENDING || future_start(future) != PENDING) {
        return;
    }
    ModuleState *state = future->pool->state;
    PyObject *handlers =
        is_main_thread(state) ? PyObject_CallNoArgs(state->py.installed_handlers) : NULL;
    Outcome outcome = outcome_of(state, PyErr_Occurred() ? NULL : call_invoke(call, NULL));
    bool is_raised = outcome.has_failed && is_from_signal(state, outcome.value, handlers);
    Py_XDECREF(handlers);
    future_clear_call(future);
    if (is_raised && future->is_detached) {
        PyErr_SetRaisedException(outcome.value); /* the caller is told, so the hook need not be */
        return;
    }
    if (is_raised) {
        PyErr_SetRaisedException(Py_NewRef(outcome.value));
    } else {
        future_log_if_unread(future, outcome);
    }
    future_end(future, outcome);
}

static PyObject *task_run(PyObject *op, PyObject *Py_UNUSED(ignored))
{
    Task *self = (Task *)op;
    if (atomic_exchange(&self->may_run, false)) {
        run_here(self->future, &self->call);
    }
    return none_unless_error();
}

static PyObject *task_get_fn(PyObject *op, void *Py_UNUSED(closure))
{
    PyObject *fn = ((Task *)op)->call.fn;
    return Py_NewRef(fn ? fn : Py_None);
}

static PyObject *task_get_args(PyObject *op, void *Py_UNUSED(closure))
{
    return call_args(&((Task *)op)->call);
}

static PyObject *task_get_kwargs(PyObject *op, void *Py_UNUSED(closure))
{
    return call_kwargs(&((Task *)op)->call);
}

static PyObject *task_get_future(PyObject *op, void *Py_UNUSED(closure))
{
    Future *future = ((Task *)op)->future;
    return Py_NewRef(future && !future->is_detached ? (PyObject *)future : Py_None);
}

static PyObject *task_repr(PyObject *op)
{
    PyObject *fn = task_get_fn(op, NULL);
    PyObject *repr = PyUnicode_FromFormat("<tpool.Task %R>", fn);
    Py_DECREF(fn);
    return repr;
}

static void task_finalize(PyObject *op)
{
    Task *self = (Task *)op;
    if (atomic_exchange(&self->may_run, false)) {
        PyObject *earlier = PyErr_GetRaisedException();
        future_cancel(self->future);
        end_finalizer(earlier);
    }
}

static int task_traverse(PyObject *op, visitproc visit, void *arg)
{
    Task *self = (Task *)op;
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(self->future);
    return call_traverse(&self->call, visit, arg);
}

static int task_clear(PyObject *op)
{
    Task *self = (Task *)op;
    Py_CLEAR(self->future);
    call_clear(&self->call);
    return 0;
}

static PyMethodDef task_methods[] = {
    {"run", task_run, METH_NOARGS,
     "run($self, /)\n--\n\n"
     "Run the task on this thread and end its future. Does nothing if the future is cancelled,\n"
     "or if the task has run or is a worker's."},
    {0},
};

static PyGetSetDef task_getset[] = {
    {"fn", task_get_fn, NULL, "The function to call.", NULL},
    {"args", task_get_args, NULL, "Its positional arguments.", NULL},
    {"kwargs", task_get_kwargs, NULL, "A copy of its keyword arguments.", NULL},
    {"future", task_get_future, NULL, "Its future; None if it came from execute().", NULL},
    {0},
};

static PyType_Slot task_slots[] = {
    {Py_tp_doc, "A submitted call, as hooks, rejection handlers and queues hand it out.\n\n"
                "One from a handler or a queue cancels its future if it is dropped without having "
                "run."},
    {Py_tp_repr, task_repr},
    {Py_tp_methods, task_methods},
    {Py_tp_getset, task_getset},
    {Py_tp_finalize, task_finalize},
    {Py_tp_traverse, task_traverse},
    {Py_tp_clear, task_clear},
    {Py_tp_dealloc, finalize_and_free},
    {0},
};

PyType_Spec task_spec = {
    .name = "tpool.Task",
    .basicsize = sizeof(Task),
    .flags = PRIVATE_TYPE_FLAGS,
    .slots = task_slots,
};
