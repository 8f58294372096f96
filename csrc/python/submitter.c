/* The type behind Executor and its views: the submitting methods that run for each task. */
#include "python/asyncio/bridge.h"
#include "python/stdlib/dispatch.h"
#include "python/support/times.h"
#include "python/support/types.h"

/* An override, a patch or a group needs a future. A group raises its exception, and otherwise a
 * callback reports it. */
static PyObject *submitter_execute(PyObject *op, PyObject *const *args, Py_ssize_t nargs,
                                   PyObject *kwnames)
{
    CallView view;
    Dispatch dispatch;
    if (call_view_parse(&view, "execute", 0, args, nargs, kwnames) < 0 ||
        dispatch_init(&dispatch, (Submitter *)op) < 0) {
        return NULL;
    }
    const ModuleState *state = dispatch.executor->pool->state;
    bool is_direct = dispatch_is_direct(&dispatch);
    dispatch.options.is_detached = dispatch.options.skips_patch = is_direct;
    PyObject *future = dispatch_submit(&dispatch, &view);
    if (future && !is_direct && !dispatch.options.group) {
        call_method_anyway(future, state->str.add_done_callback, state->py.report_failure);
    }
    Py_XDECREF(future);
    return none_unless_error();
}

static PyObject *submitter_schedule(PyObject *op, PyObject *const *args, Py_ssize_t nargs,
                                    PyObject *kwnames)
{
    CallView view;
    Dispatch dispatch;
    if (call_view_parse(&view, "schedule", 1, args, nargs, kwnames) < 0 ||
        dispatch_init(&dispatch, (Submitter *)op) < 0) {
        return NULL;
    }
    const Pool *pool = dispatch.executor->pool;
    if (pool->queue != TP_DELAY) {
        return PyErr_Format(PyExc_ValueError, "schedule needs a pool made with queue=DelayQueue()");
    }
    dispatch.options.task.delay = parse_span(pool->state, args[0], "delay", true);
    return dispatch.options.task.delay < 0 ? NULL : dispatch_submit(&dispatch, &view);
}

/* ---- The object ---- */

static PyObject *submitter_get_pool(PyObject *op, void *Py_UNUSED(closure))
{
    return Py_XNewRef((PyObject *)submitter_pool((Submitter *)op));
}

static int submitter_set_pool(PyObject *op, PyObject *value, void *Py_UNUSED(closure))
{
    Submitter *self = (Submitter *)op;
    Pool *unset = NULL;
    bool is_valid = value && Py_IS_TYPE(value, state_of(self)->pool_type) && !self->executor;
    if (!is_valid || !atomic_compare_exchange_strong(&self->pool, &unset, (Pool *)value)) {
        PyErr_Format(PyExc_RuntimeError, "%s.__init__() has already been called",
                     Py_TYPE(self)->tp_name);
        return -1;
    }
    Py_INCREF(value);
    return 0;
}

/* No tp_clear: these never change, and every cycle through them also has a Python object. */
static int submitter_traverse(PyObject *op, visitproc visit, void *arg)
{
    Submitter *self = (Submitter *)op;
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(atomic_load(&self->pool));
    Py_VISIT(self->executor);
    EACH_OPTION_OBJECT(&self->options, Py_VISIT);
    return 0;
}

/* The pool is shut down here and not in a finalizer, which a subclass's __del__ would replace. */
static void submitter_dealloc(PyObject *op)
{
    Submitter *self = (Submitter *)op;
    PyObject_GC_UnTrack(self);
    Pool *pool = self->pool;
    if (pool) {
        PyObject *earlier = PyErr_GetRaisedException();
        pool->is_orphan = true;
        tp_pool_shutdown(pool->core, TP_SHUTDOWN, TP_FOREVER, NULL);
        report_and_restore(earlier);
        Py_DECREF(pool);
    }
    Py_XDECREF(self->executor);
    EACH_OPTION_OBJECT(&self->options, Py_XDECREF);
    free_instance(op);
}

/* Each docstring is the opening of the one in tpool/_core.pyi. */
static PyMethodDef submitter_methods[] = {
    {"submit", METHOD(submitter_submit), FAST,
     "submit($self, fn, /, *args, **kwargs)\n--\n\n"
     "Have fn(*args, **kwargs) called on a worker, and return its Future."},
    {"execute", METHOD(submitter_execute), FAST,
     "execute($self, fn, /, *args, **kwargs)\n--\n\n"
     "Like submit(), without a future. An exception goes to threading.excepthook."},
    {"run", METHOD(submitter_run), FAST,
     "run($self, fn, /, *args, **kwargs)\n--\n\n"
     "Like asyncio.to_thread(): submit the call in a copy of the current context, and return an\n"
     "asyncio.Future. Cancelling that cancels or interrupts the task. Never blocks the loop."},
    {"options", METHOD(submitter_options), FAST,
     "options($self, /, *, priority=None, delay=None, front=None, task_timeout=None, "
     "queue_timeout=None, key=None, limit=None, rate=None)\n--\n\n"
     "Return an ExecutorView whose tasks have these options. None leaves one as it is.\n\n"
     "priority, delay and front need a PriorityBlockingQueue, a DelayQueue and a\n"
     "LinkedBlockingDeque. The timeouts replace the pool's. Tasks with equal keys start in order,\n"
     "at most `limit` at a time (by default 1) and at most `rate` a second."},
    /* tpool/_core.pyi describes these. */
    {"_tpool_run", METHOD(submitter_run_into), METH_FASTCALL, NULL},
    {"_tpool_repeating", submitter_repeating, METH_VARARGS, NULL},
    {"_tpool_within", submitter_within, METH_O, NULL},
    {"_tpool_revoke", submitter_revoke, METH_NOARGS, NULL},
    {"_tpool_new_group", submitter_group, METH_NOARGS, NULL},
    {"_tpool_may_fail", submitter_may_fail, METH_NOARGS, NULL},
    {"_tpool_for_helpers", submitter_for_helpers, METH_O, NULL},
    {"_tpool_admit", submitter_admit, METH_O, NULL},
    {0},
};

static PyMethodDef scheduler_methods[] = {
    {"schedule", METHOD(submitter_schedule), FAST,
     "schedule($self, delay, fn, /, *args, **kwargs)\n--\n\n"
     "Have the call made once, no sooner than `delay` seconds from now."},
    {0},
};

static PyGetSetDef submitter_getset[] = {
    {"_tpool_description", submitter_describe, NULL, NULL, NULL},
    {"_tpool_pool", submitter_get_pool, submitter_set_pool, NULL, NULL},
    {0},
};

static PyMemberDef submitter_members[] = {
    {"_tpool_group", T_OBJECT, offsetof(Submitter, options.group), READONLY, NULL},
    {0},
};

static PyType_Slot submitter_slots[] = {
    {Py_tp_members, submitter_members},
    {Py_tp_new, PyType_GenericNew},
    {Py_tp_traverse, submitter_traverse},
    {Py_tp_dealloc, submitter_dealloc},
    {Py_tp_methods, submitter_methods},
    {Py_tp_getset, submitter_getset},
    {0},
};

TYPE_SPEC(submitter, "Submitter", sizeof(Submitter), TYPE_FLAGS | Py_TPFLAGS_BASETYPE);

static PyType_Slot scheduler_slots[] = {{Py_tp_methods, scheduler_methods}, {0}};

TYPE_SPEC(scheduler, "Scheduler", 0, SUBTYPE_FLAGS);
