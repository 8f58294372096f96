/* Tracing a pool. The core records the events, and a Labels of tpool/_inspect/trace.py names them.
 */
#include "python/inspect/survey.h"

static PyObject *first_argument(const CallView *view)
{
    return view->nargs ? view->args[0] : Py_None;
}

void trace_job(tp_worker *worker, tp_job job)
{
    const Worker *self = tp_worker_data(worker);
    CallView view = call_of_job(job);
    PyObject *labels = view.fn ? load_field(self->pool, &self->pool->labels) : NULL;
    if (!labels) {
        return;
    }
    PyObject *label = PyObject_CallFunction(labels, "IOOO", tp_worker_track(worker), self->thread,
                                            view.fn, first_argument(&view));
    if (label) {
        tp_worker_begin_slice(worker, labels, (tp_label)PyLong_AsLong(label));
        Py_DECREF(label);
    }
    Py_DECREF(labels);
}

typedef struct {
    Pool *pool;
    PyObject *labels; /* the new ones; once they are in use, those that they replace */
    Py_ssize_t room;
} Start;

/* In one pause, so that each job either is among those described or will come to trace_job. */
static PyObject *start(void *closure)
{
    Start *request = closure;
    Pool *pool = request->pool;
    tp_status status = tp_pool_start_trace(pool->core, request->labels, (size_t)request->room);
    if (status != TP_OK) {
        return status == TP_FULL ? Py_NewRef(Py_None) : PyErr_NoMemory();
    }
    PyObject *earlier = pool->labels; /* a forked child has its parent's */
    pool->labels = request->labels;
    request->labels = earlier;
    return describe_threads(pool, NULL, false);
}

PyObject *module_start_trace(PyObject *module, PyObject *args)
{
    const ModuleState *state = PyModule_GetState(module);
    Start request;
    if (!PyArg_ParseTuple(args, "O!On", state->pool_type, &request.pool, &request.labels,
                          &request.room)) {
        return NULL;
    }
    Py_INCREF(request.labels);
    PyObject *threads = while_paused(start, &request);
    Py_XDECREF(request.labels);
    return threads;
}

/* The counters as they were at first, and then the ring from its oldest event on. */
static PyObject *describe_trace(const tp_trace *trace)
{
    bool has_wrapped = trace->count > trace->room;
    size_t kept = has_wrapped ? trace->room : (size_t)trace->count;
    size_t oldest = has_wrapped ? (size_t)(trace->count % trace->room) : 0;
    return Py_BuildValue("K(y#y#y#)", (unsigned long long)(trace->count - kept), trace->before,
                         sizeof trace->before, trace->events + oldest,
                         (kept - oldest) * sizeof(tp_event), trace->events,
                         oldest * sizeof(tp_event));
}

PyObject *module_stop_trace(PyObject *module, PyObject *args)
{
    const ModuleState *state = PyModule_GetState(module);
    Pool *pool;
    PyObject *labels;
    if (!PyArg_ParseTuple(args, "O!O", state->pool_type, &pool, &labels)) {
        return NULL;
    }
    ObjectLock lock;
    lock_object(&lock, pool);
    tp_trace *trace = tp_pool_stop_trace(pool->core, labels);
    if (pool->labels == labels) {
        Py_CLEAR(pool->labels); /* `args` still holds them */
    }
    unlock_object(&lock);
    PyObject *answer = trace ? describe_trace(trace) : Py_NewRef(Py_None);
    free(trace);
    return answer;
}
