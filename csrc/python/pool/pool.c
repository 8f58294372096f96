/* The Pool type, through which the Python package controls a core pool. */
#include "python/pool/pool.h"

#include "python/support/times.h"
#include "python/support/types.h"

int pool_check_not_exiting(const Pool *pool)
{
    if (atomic_load_explicit(&pool->is_exiting, memory_order_relaxed) || Py_IsFinalizing()) {
        PyErr_SetString(PyExc_RuntimeError,
                        "cannot schedule new futures after interpreter shutdown");
        return -1;
    }
    return 0;
}

/* ---- Construction ---- */

/* The converters for PyArg_Parse return true if they succeed. This takes Sizing.for_core(). */
static int convert_limits(PyObject *fields, tp_limits *limits)
{
    size_t core, maximum, capacity;
    double keep_alive;
    int core_may_time_out, policy;
    if (!PyArg_Parse(fields, "(nnndpi)", &core, &maximum, &capacity, &keep_alive,
                     &core_may_time_out, &policy)) {
        return false;
    }
    *limits = (tp_limits){
        core, maximum, capacity, as_span(keep_alive), core_may_time_out, (tp_policy)policy};
    return true;
}

static int keep_unless_none(PyObject *object, PyObject **field)
{
    *field = object == Py_None ? NULL : Py_NewRef(object);
    return true;
}

static int convert_span(PyObject *seconds, tp_time *span)
{
    *span = as_span(PyFloat_AsDouble(seconds));
    return !PyErr_Occurred();
}

/* The core takes 0 for no time limit. */
static int convert_time_limit(PyObject *seconds, tp_time *span)
{
    bool is_valid = convert_span(seconds, span);
    *span = *span == TP_FOREVER ? 0 : Py_MAX(*span, 1);
    return is_valid;
}

static void pool_setup(Pool *self, PyObject *args)
{
    tp_limits limits;
    int queue_first, adaptive;
    tp_time abandon_after;
    if (!PyArg_ParseTuple(
            args, "O&O&O&O&ipppO&(O&O&O&)ppO&O&O&:Pool", keep_unless_none, &self->name,
            keep_unless_none, &self->threads, keep_unless_none, &self->sizing, convert_limits,
            &limits, &self->queue, &queue_first, &adaptive, &self->timings, convert_span,
            &self->block_timeout, convert_time_limit, &self->task_timeout, convert_time_limit,
            &self->queue_timeout, convert_time_limit, &abandon_after, &self->propagate_context,
            &self->stop_on_error, keep_unless_none, &self->unread_log, keep_unless_none,
            &self->before_execute, keep_unless_none, &self->after_execute) ||
        !(self->scopes = PyDict_New())) {
        return;
    }
    self->is_bounded = limits.capacity != TP_UNBOUNDED;
    tp_config config = {self->state->host, self,         &self->state->runtime,
                        self->queue,       queue_first,  self->timings,
                        adaptive,          abandon_after};
    if (!(self->core = tp_pool_new(&config, &limits))) {
        PyErr_NoMemory();
    }
}

static PyObject *pool_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(kwargs))
{
    ModuleState *state = PyType_GetModuleState(type);
    if (state->py.Future == Py_None) {
        return PyErr_Format(PyExc_RuntimeError, "tpool._core has to be imported through tpool");
    }
    Pool *self = (Pool *)type->tp_alloc(type, 0);
    if (self) {
        self->module = Py_NewRef(PyType_GetModule(type));
        self->state = state;
        pool_setup(self, args);
    }
    return unless_error((PyObject *)self);
}

#define EACH_REFERENCE(X) \
    X(self->name); \
    X(self->scopes); \
    X(self->threads); \
    X(self->sizing); \
    X(self->labels); \
    X(self->unread_log); \
    X(self->before_execute); \
    X(self->after_execute); \
    X(self->module)

/* Queued tasks are not visited: the queue's references are roots, so no accepted task is ever
 * collected. There is no tp_clear, as every cycle through a pool also has a Python object. */
static int pool_traverse(PyObject *op, visitproc visit, void *arg)
{
    Pool *self = (Pool *)op;
    Py_VISIT(Py_TYPE(self));
    EACH_REFERENCE(Py_VISIT);
    return 0;
}

static void pool_dealloc(PyObject *op)
{
    Pool *self = (Pool *)op;
    PyObject_GC_UnTrack(self);
    PyObject_ClearWeakRefs(op);
    if (self->labels) {
        free(tp_pool_stop_trace(self->core, self->labels));
    }
    if (self->core) {
        tp_pool_free(self->core);
    }
    EACH_REFERENCE(Py_XDECREF);
    free_instance(op);
}

/* ---- Workers ---- */

static PyObject *pool_resize(PyObject *op, PyObject *args)
{
    Pool *self = (Pool *)op;
    PyObject *expected, *sizing;
    tp_limits limits;
    if (!PyArg_ParseTuple(args, "OOO&:resize", &expected, &sizing, convert_limits, &limits)) {
        return NULL;
    }
    tp_deferred deferred = {0};
    ObjectLock lock;
    lock_object(&lock, self);
    bool is_unchanged = self->sizing == expected;
    if (is_unchanged) {
        Py_SETREF(self->sizing, Py_NewRef(sizing)); /* `args` still holds the old one */
        self->is_bounded = limits.capacity != TP_UNBOUNDED;
        tp_pool_resize(self->core, &limits, &deferred);
    }
    unlock_object(&lock);
    tp_pool_run_deferred(self->core, &deferred);
    return unless_error(PyBool_FromLong(is_unchanged));
}

static PyObject *pool_prestart(PyObject *op, PyObject *Py_UNUSED(ignored))
{
    Pool *self = (Pool *)op;
    void *error = NULL;
    tp_status status =
        pool_check_not_exiting(self) < 0 ? TP_HOST_ERROR : tp_pool_prestart(self->core, &error);
    if (status == TP_OK || status == TP_FULL) {
        return unless_error(PyBool_FromLong(status == TP_OK));
    }
    return raise_start_failure(self->state, status, error);
}

static PyObject *pool_work(PyObject *op, PyObject *args)
{
    unsigned long long ticket;
    PyObject *thread;
    if (!PyArg_ParseTuple(args, "KO:work", &ticket, &thread)) {
        return NULL;
    }
    /* On the heap, with its own references: at exit a daemon thread is killed without unwinding,
     * and the core still points to this. */
    Worker *worker = PyMem_Malloc(sizeof *worker);
    if (!worker) {
        return PyErr_NoMemory();
    }
    *worker = (Worker){.pool = (Pool *)Py_NewRef(op),
                       .thread = Py_NewRef(thread),
                       .thread_state = PyThreadState_Get()};
    if (!tp_worker_main(worker->pool->core, ticket, worker)) {
        tp_timer_main(worker->pool->core, ticket, worker);
    }
    worker_log_stray_error(worker);
    Py_XDECREF(worker->variables);
    Py_XDECREF(worker->threads);
    Py_DECREF(thread);
    Py_DECREF(op);
    PyMem_Free(worker);
    Py_RETURN_NONE;
}

static PyObject *pool_revoke(PyObject *op, PyObject *args)
{
    unsigned long long ticket;
    PyObject *error;
    if (PyArg_ParseTuple(args, "KO!:revoke", &ticket, PyExc_BaseException, &error)) {
        tp_pool_revoke_ticket(((Pool *)op)->core, ticket, Py_NewRef(error));
    }
    return none_unless_error();
}

/* ---- Life cycle ---- */

static PyObject *pool_shutdown(PyObject *op, PyObject *args)
{
    Pool *self = (Pool *)op;
    int state;
    PyObject *horizon, *tasks = NULL;
    if (PyArg_ParseTuple(args, "iO|O!:shutdown", &state, &horizon, &PyList_Type, &tasks)) {
        tp_time cutoff =
            horizon == Py_None ? TP_CANCEL_ALL : tp_from_now(as_span(PyFloat_AsDouble(horizon)));
        tp_pool_shutdown(self->core, (tp_state)state, cutoff, tasks);
        if (state == TP_STOP) {
            run_interrupt_callbacks(self, NULL);
        }
    }
    return none_unless_error();
}

static PyObject *pool_await_termination(PyObject *op, PyObject *timeout)
{
    Pool *self = (Pool *)op;
    tp_time deadline = parse_deadline(self->state, timeout);
    if (deadline < 0) {
        return NULL;
    }
    /* Once the interpreter is finalizing, no other thread will run again. */
    tp_status status = tp_pool_await_termination(self->core, Py_IsFinalizing() ? 0 : deadline);
    if (status == TP_OK || status == TP_TIMEOUT || status == TP_DEADLOCK) {
        return PyBool_FromLong(status == TP_OK);
    }
    return raise_status(self->state, status);
}

/* ---- The queue ---- */

static PyObject *pool_take(PyObject *op, PyObject *timeout)
{
    Pool *self = (Pool *)op;
    tp_time deadline = parse_deadline(self->state, timeout);
    PyObject *tasks = deadline < 0 ? NULL : PyList_New(0);
    tp_status status = tasks ? tp_pool_take(self->core, deadline, tasks) : TP_HOST_ERROR;
    if (status != TP_OK && status != TP_TIMEOUT && status != TP_CLOSED) {
        raise_status(self->state, status);
    }
    return unless_error(tasks);
}

static PyObject *pool_drain(PyObject *op, PyObject *Py_UNUSED(ignored))
{
    PyObject *tasks = PyList_New(0);
    if (tasks) {
        tp_pool_drain(((Pool *)op)->core, tasks);
    }
    return unless_error(tasks);
}

static PyObject *pool_make_future(PyObject *op, PyObject *Py_UNUSED(ignored))
{
    return (PyObject *)future_new((Pool *)op, &(CallView){.fn = Py_None}, false);
}

/* ---- Inspection ---- */

static PyObject *histogram_as_tuple(const Pool *self, const tp_histogram *histogram)
{
    if (!self->timings) {
        Py_RETURN_NONE;
    }
    return Py_BuildValue("dy#y#", histogram->total / (double)TP_SECOND, tp_bucket_bounds,
                         sizeof tp_bucket_bounds, histogram->counts, sizeof histogram->counts);
}

static PyObject *pool_stats(PyObject *op, PyObject *Py_UNUSED(ignored))
{
    Pool *self = (Pool *)op;
    tp_stats s;
    tp_pool_stats(self->core, &s);
    PyObject *waits = histogram_as_tuple(self, &s.queue_wait);
    PyObject *runs = waits ? histogram_as_tuple(self, &s.run_time) : NULL;
    return Py_BuildValue("i(nnnnnnKKKKK)(nKKK)NN", (int)s.state, s.workers, s.idle_workers,
                         s.largest_workers, s.queued, s.running, s.blocked_submitters, s.submitted,
                         s.outcomes[TP_SUCCEEDED], s.outcomes[TP_FAILED], s.outcomes[TP_SKIPPED],
                         s.rejected, s.concurrency, s.timed_out, s.expired, s.abandoned, waits,
                         runs);
}

static PyObject *pool_get_state(PyObject *op, void *Py_UNUSED(closure))
{
    return PyLong_FromLong(tp_pool_state(((Pool *)op)->core));
}

static PyObject *pool_get_queued(PyObject *op, void *Py_UNUSED(closure))
{
    return PyLong_FromSize_t(tp_pool_queued(((Pool *)op)->core));
}

static PyObject *pool_get_broken(PyObject *op, void *Py_UNUSED(closure))
{
    Pool *self = (Pool *)op;
    return tp_pool_is_broken(self->core) ? error_for(self->state, TP_BROKEN) : Py_NewRef(Py_None);
}

/* tpool/_core.pyi describes these. */
static PyMethodDef pool_methods[] = {
    {"resize", pool_resize, METH_VARARGS, NULL},
    {"prestart", pool_prestart, METH_NOARGS, NULL},
    {"work", pool_work, METH_VARARGS, NULL},
    {"revoke", pool_revoke, METH_VARARGS, NULL},
    {"shutdown", pool_shutdown, METH_VARARGS, NULL},
    {"await_termination", pool_await_termination, METH_O, NULL},
    {"take", pool_take, METH_O, NULL},
    {"drain", pool_drain, METH_NOARGS, NULL},
    {"make_future", pool_make_future, METH_NOARGS, NULL},
    {"stats", pool_stats, METH_NOARGS, NULL},
    {0},
};

static PyGetSetDef pool_getset[] = {
    {"state", pool_get_state, NULL, NULL, NULL},
    {"queued", pool_get_queued, NULL, NULL, NULL},
    {"broken", pool_get_broken, NULL, NULL, NULL},
    {0},
};

static PyMemberDef pool_members[] = {
    {"__weaklistoffset__", T_PYSSIZET, offsetof(Pool, weak_references), READONLY, NULL},
    {"name", T_OBJECT_EX, offsetof(Pool, name), READONLY, NULL},
    {"scopes", T_OBJECT_EX, offsetof(Pool, scopes), READONLY, NULL},
    {"sizing", T_OBJECT_EX, offsetof(Pool, sizing), READONLY, NULL},
    {"unread_log", T_OBJECT, offsetof(Pool, unread_log), READONLY, NULL},
    {"is_exiting", T_BOOL, offsetof(Pool, is_exiting), 0, NULL},
    {0},
};

static PyType_Slot pool_slots[] = {
    {Py_tp_new, pool_new},
    {Py_tp_traverse, pool_traverse},
    {Py_tp_dealloc, pool_dealloc},
    {Py_tp_methods, pool_methods},
    {Py_tp_getset, pool_getset},
    {Py_tp_members, pool_members},
    {0},
};

TYPE_SPEC(pool, "Pool", sizeof(Pool), TYPE_FLAGS);
