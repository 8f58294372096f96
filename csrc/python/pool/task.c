/* The base of tpool.Task: a task as hooks, rejection handlers and the takers of a queue see it. */
#include "python/pool/pool.h"
#include "python/support/types.h"

typedef struct {
    PyObject_HEAD
    Future *future;
    Call call; /* a copy, since the future's is cleared when the task ends or is handed out */
    atomic_bool may_run;
} Task;

PyObject *task_showing(const ModuleState *state, const CallView *view, Future *future)
{
    PyTypeObject *type = (PyTypeObject *)state->py.Task;
    Task *task = (Task *)type->tp_alloc(type, 0);
    if (!task || call_copy(&task->call, view) < 0) {
        Py_XDECREF(task);
        return NULL;
    }
    task->future = (Future *)Py_XNewRef(future);
    return (PyObject *)task;
}

PyObject *task_new(Future *future, bool takes_over)
{
    CallView view = call_view_of(&future->call);
    Task *task = (Task *)task_showing(future->pool->state, &view, future);
    if (task) {
        task->call.context = Py_XNewRef(future->call.context);
        atomic_init(&task->may_run, takes_over);
    }
    return (PyObject *)task;
}

void run_here(Future *future, const Call *call)
{
    if (future_phase(future) != PENDING || future_start(future, false) != PENDING) {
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

static void task_finalize(PyObject *op)
{
    Task *self = (Task *)op;
    if (atomic_exchange(&self->may_run, false)) {
        PyObject *earlier = PyErr_GetRaisedException();
        future_cancel(self->future);
        report_and_restore(earlier);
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

/* tpool.Task's deallocator has run the finalizer, and keeps a chain from overflowing the stack. */
static void task_dealloc(PyObject *op)
{
    PyObject_GC_UnTrack(op);
    task_clear(op);
    free_instance(op);
}

static PyMethodDef task_methods[] = {
    {"run", task_run, METH_NOARGS,
     "run($self, /)\n--\n\n"
     "Run the task on this thread and end its future. Does nothing if the future is cancelled,\n"
     "or if the task has run or is still its pool's."},
    {0},
};

static PyMemberDef task_members[] = {
    {"fn", T_OBJECT, offsetof(Task, call.fn), READONLY, "The function to call."},
    {"_arguments", T_OBJECT, offsetof(Task, call.args[1]), READONLY, NULL},
    {"_future", T_OBJECT, offsetof(Task, future), READONLY, NULL},
    {"_keywords", T_OBJECT, offsetof(Task, call.kwnames), READONLY, NULL},
    {0},
};

static PyType_Slot task_slots[] = {
    {Py_tp_members, task_members},
    {Py_tp_methods, task_methods},
    {Py_tp_finalize, task_finalize},
    {Py_tp_traverse, task_traverse},
    {Py_tp_clear, task_clear},
    {Py_tp_dealloc, task_dealloc},
    {0},
};

TYPE_SPEC(task, "TaskBase", sizeof(Task), PRIVATE_TYPE_FLAGS | Py_TPFLAGS_BASETYPE);
