/* The type behind Executor and its views: every method that submits. */
#include "aio.h"
#include "errors.h"
#include "map.h"
#include "options.h"
#include "seconds.h"

Engine *submitter_engine(Submitter *self)
{
    Engine *engine = atomic_load_explicit(&executor_of(self)->engine, memory_order_acquire);
    if (!engine) {
        PyErr_Format(PyExc_RuntimeError, "%s.__init__() has not been called",
                     Py_TYPE(self)->tp_name);
    }
    return engine;
}

/* Whatever stands in the way expects a future, so a callback reports the exception. */
static PyObject *submitter_execute(PyObject *op, PyObject *const *args, Py_ssize_t nargs,
                                   PyObject *kwnames)
{
    CallView view;
    Route route;
    if (call_view_parse(&view, "execute", 0, args, nargs, kwnames) < 0 ||
        route_open(&route, (Submitter *)op) < 0) {
        return NULL;
    }
    const ModuleState *state = route.executor->engine->state;
    route.terms.is_detached = route.terms.is_wrapped = route_is_direct(&route);
    PyObject *future = route_submit(&route, &view);
    if (future && !route.terms.is_detached) {
        tell_method(future, state->str.add_done_callback, state->py.report_failure);
    }
    Py_XDECREF(future);
    Py_XDECREF(route.override);
    return unless_error(Py_NewRef(Py_None));
}

/* ---- Scheduling ---- */

typedef struct {
    const char *method, *delay, *period; /* names; `period` is NULL for a task that runs once */
    bool fixed_rate;
} Schedule;

static int parse_schedule(const Engine *engine, const Schedule *kind, PyObject *const *args,
                          Terms *terms)
{
    terms->fixed_rate = kind->fixed_rate;
    if (require_queue(engine, TP_DELAY, kind->method) < 0 ||
        parse_span(engine->state, args[0], kind->delay, &terms->delay) < 0 ||
        (kind->period && parse_span(engine->state, args[1], kind->period, &terms->period) < 0)) {
        return -1;
    }
    if (kind->period && terms->period == 0) {
        PyErr_Format(PyExc_ValueError, "%s must be more than 0 seconds, not %R", kind->period,
                     args[1]);
        return -1;
    }
    return 0;
}

static PyObject *schedule(PyObject *op, const Schedule *kind, PyObject *const *args,
                          Py_ssize_t nargs, PyObject *kwnames)
{
    CallView view;
    Route route;
    if (call_view_parse(&view, kind->method, kind->period ? 2 : 1, args, nargs, kwnames) < 0 ||
        route_open(&route, (Submitter *)op) < 0) {
        return NULL;
    }
    bool parsed = parse_schedule(route.executor->engine, kind, args, &route.terms) == 0;
    PyObject *future = parsed ? route_submit(&route, &view) : NULL;
    Py_XDECREF(route.override);
    return future;
}

static PyObject *submitter_schedule(PyObject *op, PyObject *const *args, Py_ssize_t nargs,
                                    PyObject *kwnames)
{
    static const Schedule kind = {"schedule", "delay", NULL, false};
    return schedule(op, &kind, args, nargs, kwnames);
}

static PyObject *submitter_fixed_rate(PyObject *op, PyObject *const *args, Py_ssize_t nargs,
                                      PyObject *kwnames)
{
    static const Schedule kind = {"schedule_at_fixed_rate", "initial_delay", "period", true};
    return schedule(op, &kind, args, nargs, kwnames);
}

static PyObject *submitter_fixed_delay(PyObject *op, PyObject *const *args, Py_ssize_t nargs,
                                       PyObject *kwnames)
{
    static const Schedule kind = {"schedule_with_fixed_delay", "initial_delay", "delay", false};
    return schedule(op, &kind, args, nargs, kwnames);
}

/* ---- The object ---- */

static PyObject *submitter_get_engine(PyObject *op, void *Py_UNUSED(closure))
{
    return Py_XNewRef((PyObject *)submitter_engine((Submitter *)op));
}

static int submitter_set_engine(PyObject *op, PyObject *value, void *Py_UNUSED(closure))
{
    Submitter *self = (Submitter *)op;
    if (!value || !Py_IS_TYPE(value, state_of(self)->engine_type) || self->executor) {
        PyErr_SetString(PyExc_TypeError,
                        "only an executor has an engine, and it must be an Engine");
        return -1;
    }
    Engine *unset = NULL;
    if (!atomic_compare_exchange_strong(&self->engine, &unset, (Engine *)Py_NewRef(value))) {
        Py_DECREF(value);
        PyErr_Format(PyExc_RuntimeError, "%s.__init__() has already been called",
                     Py_TYPE(self)->tp_name);
        return -1;
    }
    return 0;
}

/* No tp_clear: these two never change, and their cycles pass through a Python object. */
static int submitter_traverse(PyObject *op, visitproc visit, void *arg)
{
    Submitter *self = (Submitter *)op;
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(atomic_load(&self->engine));
    Py_VISIT(self->executor);
    return 0;
}

/* Here and not in a finalizer, which a subclass's __del__ would replace. */
static void orphan(Engine *engine)
{
    PyObject *earlier = PyErr_GetRaisedException();
    engine->is_orphan = true;
    tp_pool_shutdown(engine->pool, TP_SHUTDOWN, false, NULL);
    end_finalizer(earlier);
    Py_DECREF(engine);
}

static void submitter_dealloc(PyObject *op)
{
    Submitter *self = (Submitter *)op;
    PyTypeObject *type = Py_TYPE(self);
    PyObject_GC_UnTrack(self);
    if (self->engine) {
        orphan(self->engine);
    }
    Py_XDECREF(self->executor);
    type->tp_free(self);
    Py_DECREF(type);
}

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
    {"_tpool_run", METHOD(submitter_run_into), FAST,
     "_tpool_run($self, awaitable, context, fn, /, *args, **kwargs)\n--\n\n"
     "Like run(), delivering to the given RunFuture."},
    {"map", METHOD(submitter_map), METH_VARARGS | METH_KEYWORDS,
     "map($self, /, fn, *iterables, timeout=None, chunksize=1, buffersize=None)\n--\n\n"
     "Like the built-in map(), with the calls made on workers.\n\n"
     "All of the input is read at once, or `buffersize` items ahead of the results. `timeout`\n"
     "counts from this call. `chunksize` is ignored, as in the standard thread pool."},
    {"map_unordered", METHOD(submitter_map_unordered), METH_VARARGS | METH_KEYWORDS,
     "map_unordered($self, /, fn, *iterables, timeout=None, buffersize=None, "
     "return_exceptions=False)\n--\n\n"
     "Like map(), with the results in order of completion.\n\n"
     "The input is read `buffersize` items ahead, by default max(64, 4 * max_workers), so it may\n"
     "be endless. With `return_exceptions`, a call's exception is yielded instead of raised."},
    {"options", METHOD(submitter_options), FAST,
     "options($self, /, *, priority=None, delay=None, front=None)\n--\n\n"
     "Return a view of the pool whose tasks have a priority, have a delay, or go to the front.\n\n"
     "They need a PriorityBlockingQueue, a DelayQueue and a LinkedBlockingDeque respectively."},
    {"_tpool_within", submitter_within, METH_O,
     "_tpool_within($self, timeout, /)\n--\n\n"
     "Return a view that raises TimeoutError rather than wait for room beyond `timeout`."},
    {"_tpool_recall", submitter_recall, METH_NOARGS,
     "_tpool_recall($self, /)\n--\n\n"
     "Make such a view raise CancelledError rather than wait for room, from now on."},
    {0},
};

static PyMethodDef scheduler_methods[] = {
    {"schedule", METHOD(submitter_schedule), FAST,
     "schedule($self, delay, fn, /, *args, **kwargs)\n--\n\n"
     "Have the call made once, no sooner than `delay` seconds from now."},
    {"schedule_at_fixed_rate", METHOD(submitter_fixed_rate), FAST,
     "schedule_at_fixed_rate($self, initial_delay, period, fn, /, *args, **kwargs)\n--\n\n"
     "Have the call started every `period` seconds, until its future is cancelled.\n\n"
     "Runs never overlap or drift, and missed ones collapse into one."},
    {"schedule_with_fixed_delay", METHOD(submitter_fixed_delay), FAST,
     "schedule_with_fixed_delay($self, initial_delay, delay, fn, /, *args, **kwargs)\n--\n\n"
     "Have the call made again `delay` seconds after each run ends, until it is cancelled."},
    {0},
};

static PyObject *submitter_is_plain(PyObject *op, void *Py_UNUSED(closure))
{
    const Terms *t = &((Submitter *)op)->terms;
    static const tp_order none;
    return PyBool_FromLong(!memcmp(&t->order, &none, sizeof none) && !t->delay && !t->period &&
                           !t->give_up && !t->is_recalled && !t->context && !t->defer &&
                           !t->with_context && !t->is_detached);
}

static PyGetSetDef submitter_getset[] = {
    {"_tpool_is_plain", submitter_is_plain, NULL, NULL, NULL},
    {"_tpool_pool", submitter_get_engine, submitter_set_engine, NULL, NULL},
    {0},
};

static PyType_Slot submitter_slots[] = {
    {Py_tp_new, PyType_GenericNew},     {Py_tp_traverse, submitter_traverse},
    {Py_tp_dealloc, submitter_dealloc}, {Py_tp_methods, submitter_methods},
    {Py_tp_getset, submitter_getset},   {0},
};

PyType_Spec submitter_spec = {
    .name = "tpool._core.Submitter",
    .basicsize = sizeof(Submitter),
    .flags = BASE_TYPE_FLAGS,
    .slots = submitter_slots,
};

static PyType_Slot scheduler_slots[] = {{Py_tp_methods, scheduler_methods}, {0}};

/* A subtype of Submitter that adds only methods. */
PyType_Spec scheduler_spec = {
    .name = "tpool._core.Scheduler",
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_BASETYPE,
    .slots = scheduler_slots,
};
