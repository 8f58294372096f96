#include "task.h"

#include "errors.h"

typedef struct {
    PyObject_HEAD
    Future *future;
    Call call; /* its own, which outlasts the future's */
    _Atomic uint8_t may_run;
} Task;

PyObject *task_new(Future *future, bool takes_over)
{
    PyTypeObject *type = future->engine->state->task_type;
    Task *task = (Task *)type->tp_alloc(type, 0);
    if (task) {
        task->future = (Future *)Py_NewRef(future);
        task->call = call_copy(&future->call);
        atomic_init(&task->may_run, takes_over);
    }
    return (PyObject *)task;
}

void watch_for_unread(Future *future, Ending ending)
{
    if (!ending.failed || future->is_detached || !future->engine->unread_log ||
        is_interruption(future->engine->state, ending.value)) {
        return;
    }
    PyObject *earlier = PyErr_GetRaisedException();
    PyObject *unread = PyObject_CallMethodOneArg(future->engine->unread_log, future->engine->state->str.hold, ending.value);
    if (future_set_extra(future, UNREAD, unread) < 0) {
        PyErr_WriteUnraisable(NULL);
    }
    restore_error(earlier);
}

void run_here(Future *future, const Call *call)
{
    if (future_phase(future) != PENDING || future_start(future) != PENDING) {
        return;
    }
    ModuleState *state = future->engine->state;
    bool is_main = PyThread_get_thread_ident() == state->main_thread;
    PyObject *handlers = is_main ? PyObject_CallNoArgs(state->py.installed_handlers) : NULL;
    Ending ending = task_ending(state, ending_of(is_main && !handlers ? NULL : call_invoke(call)));
    future_clear_call(future);
    bool is_signal = ending.failed && is_from_signal(state, ending.value, handlers);
    Py_XDECREF(handlers);
    if (is_signal) {
        PyErr_SetRaisedException(Py_NewRef(ending.value));
        if (future->is_detached) {
            Py_DECREF(ending.value); /* the caller is told, so the hook need not be */
            return;
        }
    } else {
        watch_for_unread(future, ending);
    }
    future_end(future, ending);
}

static PyObject *task_run(PyObject *op, PyObject *Py_UNUSED(ignored))
{
    Task *self = (Task *)op;
    if (exchange_byte(&self->may_run, false)) {
        run_here(self->future, &self->call);
    }
    return unless_error(Py_NewRef(Py_None));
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
    if (exchange_byte(&self->may_run, false)) {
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

Ending task_ending(ModuleState *state, Ending ending)
{
    if (ending.failed && Py_IS_TYPE(ending.value, (PyTypeObject *)state->py.Interrupted)) {
        PyObject *error = PyObject_CallOneArg(state->py.as_exception, ending.value);
        Py_SETREF(ending.value, error ? error : PyErr_GetRaisedException());
    }
    return ending;
}
