#include "engine.h"

#include "errors.h"
#include "seconds.h"

PyObject *engine_crew(Engine *engine)
{
    ObjectLock lock;
    lock_object(&lock, engine);
    PyObject *crew = Py_XNewRef(engine->crew);
    unlock_object(&lock);
    return crew;
}

tp_limits engine_limits(Engine *engine)
{
    ObjectLock lock;
    lock_object(&lock, engine);
    tp_limits limits = engine->limits;
    unlock_object(&lock);
    return limits;
}

/* ---- Construction ---- */

static int parse_limits(ModuleState *state, PyObject *sizing, tp_limits *limits)
{
    Py_ssize_t core, maximum, capacity;
    PyObject *keep_alive;
    int core_may_time_out, policy;
    PyObject *fields = PyObject_CallMethod(sizing, "for_core", NULL);
    bool parsed = fields &&
                  PyArg_ParseTuple(fields, "nnnOpi", &core, &maximum, &capacity, &keep_alive,
                                   &core_may_time_out, &policy) &&
                  parse_span(state, keep_alive, "keep_alive", &limits->keep_alive) == 0;
    Py_XDECREF(fields);
    if (!parsed) {
        return -1;
    }
    limits->core_workers = (size_t)core;
    limits->max_workers = (size_t)maximum;
    limits->capacity = capacity < 0 ? TP_UNBOUNDED : (size_t)capacity;
    limits->core_may_time_out = core_may_time_out;
    limits->policy = (tp_policy)policy;
    return 0;
}

static PyObject *hook_or_null(PyObject *hook)
{
    return hook == Py_None ? NULL : Py_NewRef(hook);
}

static int engine_setup(Engine *self, PyObject *args, PyObject *kwargs)
{
    static char *names[] = {"threads",
                            "sizing",
                            "queue",
                            "queue_first",
                            "timings",
                            "block_timeout",
                            "daemon",
                            "propagate_context",
                            "unread_log",
                            "stop_on_error",
                            "before_execute",
                            "after_execute",
                            NULL};
    PyObject *crew, *sizing, *block_timeout, *before, *after, *unread;
    int queue, queue_first;
    tp_limits limits;
    if (self->state->py.Future == Py_None) {
        PyErr_SetString(PyExc_RuntimeError, "tpool._core has to be imported through tpool");
        return -1;
    }
    if (!PyArg_ParseTupleAndKeywords(
            args, kwargs, "OOippOppOpOO:Engine", names, &crew, &sizing, &queue, &queue_first,
            &self->timings, &block_timeout, &self->daemon, &self->propagate_context,
            &unread, &self->stop_on_error, &before, &after) ||
        parse_span(self->state, block_timeout, "block_timeout", &self->block_timeout) < 0 ||
        parse_limits(self->state, sizing, &limits) < 0) {
        return -1;
    }
    self->crew = Py_NewRef(crew);
    self->sizing = Py_NewRef(sizing);
    self->limits = limits;
    self->before_execute = hook_or_null(before);
    self->after_execute = hook_or_null(after);
    self->unread_log = hook_or_null(unread);
    self->queue = (tp_queue_kind)queue;
    tp_config config = {&python_host, self,        &self->state->runtime,
                        self->queue,  queue_first, self->timings};
    if (!(self->pool = tp_pool_new(&config, &limits))) {
        PyErr_NoMemory();
        return -1;
    }
    return 0;
}

static PyObject *engine_new(PyTypeObject *type, PyObject *args, PyObject *kwargs)
{
    Engine *self = (Engine *)type->tp_alloc(type, 0);
    if (!self) {
        return NULL;
    }
    self->module = Py_NewRef(PyType_GetModule(type));
    self->state = PyModule_GetState(self->module);
    if (engine_setup(self, args, kwargs) < 0) {
        Py_CLEAR(self);
    }
    return (PyObject *)self;
}

/* Queued tasks are not visited: the queue's references are roots, so no accepted task is ever
 * collected. There is no tp_clear, as every cycle through an engine also passes through Python. */
static int engine_traverse(PyObject *op, visitproc visit, void *arg)
{
    Engine *self = (Engine *)op;
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(self->module);
    Py_VISIT(self->crew);
    Py_VISIT(self->sizing);
    Py_VISIT(self->unread_log);
    Py_VISIT(self->before_execute);
    Py_VISIT(self->after_execute);
    return 0;
}

static void engine_dealloc(PyObject *op)
{
    Engine *self = (Engine *)op;
    PyTypeObject *type = Py_TYPE(self);
    PyObject_GC_UnTrack(self);
    PyObject_ClearWeakRefs(op);
    if (self->pool) {
        tp_pool_free(self->pool);
    }
    Py_XDECREF(self->crew);
    Py_XDECREF(self->sizing);
    Py_XDECREF(self->unread_log);
    Py_XDECREF(self->before_execute);
    Py_XDECREF(self->after_execute);
    Py_DECREF(self->module);
    type->tp_free(self);
    Py_DECREF(type);
}

/* ---- Control ---- */

static PyObject *engine_resize(PyObject *op, PyObject *args)
{
    Engine *self = (Engine *)op;
    PyObject *expected, *sizing;
    tp_limits limits;
    if (!PyArg_ParseTuple(args, "OO:resize", &expected, &sizing) ||
        parse_limits(self->state, sizing, &limits) < 0) {
        return NULL;
    }
    tp_followup followup = {0};
    ObjectLock lock;
    lock_object(&lock, self);
    bool unchanged = self->sizing == expected;
    if (unchanged) {
        Py_SETREF(self->sizing, Py_NewRef(sizing)); /* `args` still holds the old one */
        self->limits = limits;
        tp_pool_resize(self->pool, &limits, &followup);
    }
    unlock_object(&lock);
    tp_pool_follow_up(self->pool, &followup);
    return unless_error(PyBool_FromLong(unchanged));
}

static PyObject *engine_prestart(PyObject *op, PyObject *Py_UNUSED(ignored))
{
    Engine *self = (Engine *)op;
    void *error = NULL;
    tp_status status =
        engine_check_not_exiting(self) < 0 ? TP_HOST_ERROR : tp_pool_prestart(self->pool, &error);
    if (status == TP_OK || status == TP_FULL) {
        return unless_error(PyBool_FromLong(status == TP_OK));
    }
    return raise_start_failure(self->state, status, error);
}

static PyObject *engine_shutdown(PyObject *op, PyObject *cancel_futures)
{
    int cancels = PyObject_IsTrue(cancel_futures);
    if (cancels < 0) {
        return NULL;
    }
    tp_pool_shutdown(((Engine *)op)->pool, TP_SHUTDOWN, cancels, NULL);
    return unless_error(Py_NewRef(Py_None));
}

static PyObject *engine_close_for_exit(PyObject *op, PyObject *Py_UNUSED(ignored))
{
    ((Engine *)op)->exiting = true;
    return engine_shutdown(op, Py_False);
}

static PyObject *engine_stop(PyObject *op, PyObject *Py_UNUSED(ignored))
{
    PyObject *tasks = PyList_New(0);
    if (tasks) {
        tp_pool_shutdown(((Engine *)op)->pool, TP_STOP, true, tasks);
    }
    return unless_error(tasks);
}

static PyObject *engine_await_termination(PyObject *op, PyObject *timeout)
{
    Engine *self = (Engine *)op;
    tp_time deadline;
    if (parse_deadline(self->state, timeout, &deadline) < 0) {
        return NULL;
    }
    /* Once the interpreter is finalizing, no other thread will run again. */
    tp_status status = tp_pool_await_termination(self->pool, Py_IsFinalizing() ? 0 : deadline);
    if (status == TP_OK || status == TP_TIMEOUT || status == TP_DEADLOCK) {
        return PyBool_FromLong(status == TP_OK);
    }
    return raise_status(self->state, status);
}

static PyObject *engine_take(PyObject *op, PyObject *timeout)
{
    Engine *self = (Engine *)op;
    tp_time deadline;
    PyObject *tasks = parse_deadline(self->state, timeout, &deadline) < 0 ? NULL : PyList_New(0);
    if (!tasks) {
        return NULL;
    }
    tp_status status = tp_pool_take(self->pool, deadline, tasks);
    if (status != TP_OK && status != TP_TIMEOUT && status != TP_CLOSED) {
        raise_status(self->state, status);
    }
    return unless_error(tasks);
}

static PyObject *engine_drain(PyObject *op, PyObject *Py_UNUSED(ignored))
{
    PyObject *tasks = PyList_New(0);
    if (tasks) {
        tp_pool_drain(((Engine *)op)->pool, tasks);
    }
    return unless_error(tasks);
}

static PyObject *engine_get_sizing(PyObject *op, void *Py_UNUSED(closure))
{
    ObjectLock lock;
    lock_object(&lock, op);
    PyObject *sizing = Py_NewRef(((Engine *)op)->sizing);
    unlock_object(&lock);
    return sizing;
}

static PyObject *engine_get_state(PyObject *op, void *Py_UNUSED(closure))
{
    return PyLong_FromLong(tp_pool_state(((Engine *)op)->pool));
}

static PyObject *engine_get_queued(PyObject *op, void *Py_UNUSED(closure))
{
    return PyLong_FromSize_t(tp_pool_queued(((Engine *)op)->pool));
}

static PyObject *engine_get_broken(PyObject *op, void *Py_UNUSED(closure))
{
    Engine *self = (Engine *)op;
    return tp_pool_is_broken(self->pool) ? error_for(self->state, TP_BROKEN) : Py_NewRef(Py_None);
}

static PyMethodDef engine_methods[] = {
    {"resize", engine_resize, METH_VARARGS,
     "resize($self, expected, sizing, /)\n--\n\nApply `sizing` if the present one is `expected`."},
    {"prestart", engine_prestart, METH_NOARGS,
     "prestart($self, /)\n--\n\nStart a core worker if one is missing, and say whether it was."},
    {"shutdown", engine_shutdown, METH_O,
     "shutdown($self, cancel_futures, /)\n--\n\nAdvance to SHUTDOWN."},
    {"close_for_exit", engine_close_for_exit, METH_NOARGS,
     "close_for_exit($self, /)\n--\n\nShut down because the process is exiting."},
    {"stop", engine_stop, METH_NOARGS,
     "stop($self, /)\n--\n\nAdvance to STOP, and return the tasks that this cancelled."},
    {"await_termination", engine_await_termination, METH_O,
     "await_termination($self, timeout, /)\n--\n\nWait for TERMINATED, and say whether it came."},
    {"take", engine_take, METH_O,
     "take($self, timeout, /)\n--\n\nReturn a list of the next due task, if one comes."},
    {"drain", engine_drain, METH_NOARGS, "drain($self, /)\n--\n\nTake out every waiting task."},
    {"stats", engine_stats, METH_NOARGS, "stats($self, /)\n--\n\nOne snapshot, as plain tuples."},
    {"running", engine_running, METH_NOARGS,
     "running($self, /)\n--\n\nThe thread, function and elapsed time of each busy worker."},
    {0},
};

static PyGetSetDef engine_getset[] = {
    {"sizing", engine_get_sizing, NULL, NULL, NULL},
    {"state", engine_get_state, NULL, NULL, NULL},
    {"queued", engine_get_queued, NULL, NULL, NULL},
    {"broken", engine_get_broken, NULL, NULL, NULL},
    {0},
};

static PyMemberDef engine_members[] = {
    {"__weaklistoffset__", T_PYSSIZET, offsetof(Engine, weak_references), READONLY, NULL},
    {0},
};

static PyType_Slot engine_slots[] = {
    {Py_tp_new, engine_new},
    {Py_tp_traverse, engine_traverse},
    {Py_tp_dealloc, engine_dealloc},
    {Py_tp_methods, engine_methods},
    {Py_tp_getset, engine_getset},
    {Py_tp_members, engine_members},
    {0},
};

PyType_Spec engine_spec = {
    .name = "tpool._core.Pool",
    .basicsize = sizeof(Engine),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_IMMUTABLETYPE,
    .slots = engine_slots,
};
