/* The iterator over a map's results. What it has under way is futures and batches, which it reads
 * in the order of the input, or as a collector hears of them. */
#include "map.h"

#include "batch.h"
#include "errors.h"
#include "feed.h"
#include "options.h"
#include "seconds.h"
#include "turn.h"

enum { MIN_WINDOW = 64, WINDOW_PER_WORKER = 4, WINDOW_WITHOUT_MAXIMUM = 4096 };

typedef struct {
    PyObject_HEAD
    Turn turn; /* guards the rest */
    bool has_started;
    int return_exceptions;
    ModuleState *state;
    tp_time deadline;

    Feed feed;
    size_t window; /* how many calls to keep under way */
    size_t under_way;
    Fifo in_order;
    Waiter *unordered;
    uint32_t generation;
} Map;

/* ---- Futures of any kind, and batches ---- */

static bool is_batch(const ModuleState *state, PyObject *source)
{
    return Py_IS_TYPE(source, state->batch_type);
}

static void leave(ModuleState *state, PyObject *source, bool cancel)
{
    if (is_batch(state, source)) {
        batch_leave((Batch *)source, cancel);
    } else if (cancel && future_is_plain(state, source)) {
        future_cancel((Future *)source);
    } else if (cancel) {
        tell_method(source, state->str.cancel, NULL);
    }
}

static void leave_unwatched(Waiter *collector, PyObject *source, bool cancel)
{
    if (!is_batch(collector->state, source)) {
        waiter_unwatch(collector, source);
    }
    leave(collector->state, source, cancel);
}

static void leave_running(Waiter *collector, PyObject *source)
{
    leave_unwatched(collector, source, false);
}

static void leave_cancelled(Waiter *collector, PyObject *source)
{
    leave_unwatched(collector, source, true);
}

static PyObject *result_of_any(ModuleState *state, PyObject *future, tp_time deadline)
{
    if (future_is_plain(state, future)) {
        return future_result((Future *)future, deadline);
    }
    if (deadline == TP_FOREVER) {
        return PyObject_CallMethodNoArgs(future, state->str.result);
    }
    return PyObject_CallMethod(future, "result", "d", as_seconds(deadline - tp_now()));
}

/* ---- Producing results ---- */

/* Takes over `source`. */
static int keep(Map *self, PyObject *source)
{
    bool is_many = is_batch(self->state, source);
    self->under_way += is_many ? ((Batch *)source)->core.size : 1;
    if (!self->unordered) {
        fifo_push(&self->in_order, source);
        return 0;
    }
    if (!is_many && !(source = waiter_distinct(self->unordered, source))) {
        return -1;
    }
    int result = is_many ? 0 : waiter_collect(self->unordered, source, Py_None);
    if (result < 0) { /* nobody will get the result */
        leave(self->state, source, true);
    }
    Py_DECREF(source);
    return result;
}

static int top_up(Map *self, size_t window)
{
    while (feed_is_open(&self->feed) && self->under_way < window) {
        if (!self->unordered && fifo_reserve(&self->in_order, self->in_order.count + 1) < 0) {
            return -1;
        }
        PyObject *source = feed_submit(&self->feed, window - self->under_way, self->unordered);
        if (source ? keep(self, source) < 0 : PyErr_Occurred() != NULL) {
            return -1;
        }
    }
    return 0;
}

/* While results are ready, batches wait until half of a large window is free: a batch of one would
 * cost more than a future. */
static bool may_put_off_top_up(const Map *self)
{
    return self->feed.makes_batches && self->under_way > self->window / 2;
}

/* As in the standard library, the next call is submitted before the wait for this one. */
static PyObject *next_in_order(Map *self)
{
    bool is_ready =
        may_put_off_top_up(self) && batch_is_ready((Batch *)*fifo_at(&self->in_order, 0));
    if ((!is_ready && top_up(self, self->window + 1) < 0) || self->under_way == 0) {
        return NULL;
    }
    PyObject *source = *fifo_at(&self->in_order, 0);
    bool is_many = is_batch(self->state, source);
    PyObject *result = is_many ? batch_read((Batch *)source, self->deadline)
                               : result_of_any(self->state, source, self->deadline);
    self->under_way--;
    if (result && (!is_many || batch_is_read((Batch *)source))) {
        Py_DECREF(fifo_pop(&self->in_order));
    }
    return result;
}

static PyObject *next_finished(Map *self)
{
    PyObject *source = may_put_off_top_up(self) ? waiter_pop(self->unordered) : NULL;
    if (source || top_up(self, self->window) < 0 || self->under_way == 0) {
        return source;
    }
    tp_status status = TP_FORKED;
    if (self->generation == tp_generation) {
        source = waiter_next(self->unordered, self->deadline, &status);
    }
    return source ? source : raise_status(self->state, status);
}

/* Takes over `source`. Returns NULL without an exception if the outcome is still to come: the item
 * was taken out of the queue, and has a future now. */
static PyObject *read_finished(Map *self, PyObject *source)
{
    Batch *batch = is_batch(self->state, source) ? (Batch *)source : NULL;
    if (!batch || batch->read + 1 == batch->core.size) {
        Py_XDECREF(waiter_forget(self->unordered, source));
    }
    self->under_way--;
    PyObject *result = NULL;
    PyObject *future = batch ? batch_read_future(batch) : NULL;
    if (future && future_phase((Future *)future) <= RUNNING) {
        keep(self, Py_NewRef(future));
    } else if (!PyErr_Occurred()) {
        result = batch && !future
                     ? batch_read(batch, self->deadline)
                     : result_of_any(self->state, future ? future : source, TP_FOREVER);
        result = !result && self->return_exceptions ? PyErr_GetRaisedException() : result;
    }
    Py_XDECREF(future);
    Py_DECREF(source);
    return result;
}

static PyObject *next_unordered(Map *self)
{
    PyObject *result = NULL;
    for (PyObject *source; !result && (source = next_finished(self));) {
        if (!(result = read_finished(self, source)) && PyErr_Occurred()) {
            break;
        }
    }
    return result;
}

static int map_clear(PyObject *op)
{
    Map *self = (Map *)op;
    self->under_way = 0;
    feed_close(&self->feed);
    fifo_clear(&self->in_order);
    Py_CLEAR(self->unordered);
    return 0;
}

/* Like a generator's `finally`, it cancels only if the iteration has started. */
static void end(Map *self)
{
    if (self->unordered) {
        waiter_close(self->unordered, self->has_started ? leave_cancelled : leave_running);
    }
    for (size_t i = self->in_order.count; i > 0; i--) {
        leave(self->state, *fifo_at(&self->in_order, i - 1), self->has_started);
    }
    map_clear((PyObject *)self);
}

/* Left alone, it would end the caller's loop as if all were well. */
static void replace_stop_iteration(void)
{
    PyObject *cause = PyErr_GetRaisedException();
    PyErr_SetString(PyExc_RuntimeError, "generator raised StopIteration");
    PyObject *error = PyErr_GetRaisedException();
    PyException_SetContext(error, Py_NewRef(cause));
    PyException_SetCause(error, cause);
    PyErr_SetRaisedException(error);
}

static PyObject *map_next(PyObject *op)
{
    Map *self = (Map *)op;
    if (turn_take(&self->turn) < 0) {
        return NULL;
    }
    self->has_started = true;
    PyObject *result = self->unordered ? next_unordered(self) : next_in_order(self);
    if (!result) {
        if (PyErr_Occurred() && PyErr_ExceptionMatches(PyExc_StopIteration)) {
            replace_stop_iteration();
        }
        end(self);
    }
    turn_end(&self->turn);
    return result;
}

/* ---- Starting ---- */

typedef struct {
    PyObject *fn, *timeout, *chunksize, *buffersize, *return_exceptions;
} Arguments;

static int parse_window(PyObject *buffersize, size_t *window)
{
    if (!PyLong_Check(buffersize)) {
        PyErr_SetString(PyExc_TypeError, "buffersize must be an integer or None");
        return -1;
    }
    Py_ssize_t size = PyNumber_AsSsize_t(buffersize, NULL);
    if (size < 1) {
        PyErr_SetString(PyExc_ValueError, "buffersize must be None or > 0");
        return -1;
    }
    *window = (size_t)size;
    return 0;
}

static size_t ample_window(const tp_limits *limits)
{
    size_t workers = limits->max_workers;
    return workers == TP_MAX_WORKERS ? WINDOW_WITHOUT_MAXIMUM
                                     : Py_MAX(MIN_WINDOW, WINDOW_PER_WORKER * workers);
}

/* Never so large that, alone in the pool, it would have its own calls shed. */
static size_t default_window(Engine *engine)
{
    tp_limits limits = engine_limits(engine);
    size_t room = limits.capacity + (engine->queue == TP_DELAY ? 0 : limits.max_workers);
    bool sheds = limits.policy == TP_ABORT || limits.policy == TP_DISCARD ||
                 limits.policy == TP_DISCARD_OLDEST;
    return sheds ? Py_MIN(ample_window(&limits), room) : ample_window(&limits);
}

static int start(Map *self, Submitter *submitter, const Arguments *given, PyObject *iterables)
{
    Route route;
    bool is_buffered = given->buffersize && given->buffersize != Py_None;
    self->return_exceptions =
        given->return_exceptions ? parse_flag(given->return_exceptions, "return_exceptions") : 0;
    if (self->return_exceptions < 0 ||
        (is_buffered && parse_window(given->buffersize, &self->window) < 0) ||
        parse_deadline(self->state, given->timeout, &self->deadline) < 0 ||
        route_open(&route, submitter) < 0) {
        return -1;
    }
    terms_give_up_at(&route.terms, self->deadline);
    if (feed_open(&self->feed, &route, given->fn, iterables) < 0) {
        return -1;
    }
    /* Half of a smaller window might not keep the workers busy. */
    self->feed.makes_batches &= self->window >= default_window(route.executor->engine);
    return top_up(self, self->window);
}

static PyObject *map_new(Submitter *submitter, PyObject *args, const Arguments *given,
                         bool is_ordered)
{
    Engine *engine = submitter_engine(submitter);
    PyTypeObject *type = engine ? engine->state->map_type : NULL;
    Map *self = type ? (Map *)type->tp_alloc(type, 0) : NULL;
    if (!self) {
        return NULL;
    }
    self->state = engine->state;
    self->generation = tp_generation;
    self->window = is_ordered ? PY_SSIZE_T_MAX : default_window(engine);
    PyObject *iterables = PyTuple_GetSlice(args, 1, PY_SSIZE_T_MAX);
    if (!iterables || (!is_ordered && !(self->unordered = waiter_new_collector(self->state))) ||
        start(self, submitter, given, iterables) < 0) {
        Py_CLEAR(self);
    }
    Py_XDECREF(iterables);
    return (PyObject *)self;
}

PyObject *submitter_map(PyObject *op, PyObject *args, PyObject *kwargs)
{
    static char *names[] = {"fn", "timeout", "chunksize", "buffersize", NULL};
    Arguments given = {0};
    PyObject *first = PyTuple_GetSlice(args, 0, 1);
    bool parsed =
        first && PyArg_ParseTupleAndKeywords(first, kwargs, "O|$OOO:map", names, &given.fn,
                                             &given.timeout, &given.chunksize, &given.buffersize);
    Py_XDECREF(first);
    return parsed ? map_new((Submitter *)op, args, &given, true) : NULL;
}

PyObject *submitter_map_unordered(PyObject *op, PyObject *args, PyObject *kwargs)
{
    static char *names[] = {"fn", "timeout", "buffersize", "return_exceptions", NULL};
    Arguments given = {0};
    PyObject *first = PyTuple_GetSlice(args, 0, 1);
    bool parsed = first && PyArg_ParseTupleAndKeywords(first, kwargs, "O|$OOO:map_unordered", names,
                                                       &given.fn, &given.timeout, &given.buffersize,
                                                       &given.return_exceptions);
    Py_XDECREF(first);
    return parsed ? map_new((Submitter *)op, args, &given, false) : NULL;
}

/* ---- The type ---- */

static PyObject *map_close(PyObject *op, PyObject *Py_UNUSED(ignored))
{
    Map *self = (Map *)op;
    if (turn_take(&self->turn) < 0) {
        return NULL;
    }
    end(self);
    turn_end(&self->turn);
    return unless_error(Py_NewRef(Py_None));
}

static PyObject *map_length_hint(PyObject *op, PyObject *Py_UNUSED(ignored))
{
    Map *self = (Map *)op;
    if (turn_take(&self->turn) < 0) {
        return NULL;
    }
    Py_ssize_t unread = feed_length_hint(&self->feed);
    size_t submitted = self->under_way;
    turn_end(&self->turn);
    if (unread < 0) {
        return unread == -1 ? Py_NewRef(Py_NotImplemented) : NULL;
    }
    return PyLong_FromSize_t((size_t)unread + submitted);
}

static void map_finalize(PyObject *op)
{
    PyObject *earlier = PyErr_GetRaisedException();
    end((Map *)op);
    end_finalizer(earlier);
}

static int map_traverse(PyObject *op, visitproc visit, void *arg)
{
    Map *self = (Map *)op;
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(self->unordered);
    int result = feed_traverse(&self->feed, visit, arg);
    return result ? result : fifo_traverse(&self->in_order, visit, arg);
}

static PyMethodDef map_methods[] = {
    {"close", map_close, METH_NOARGS,
     "close($self, /)\n--\n\nStop. If a result has been asked for, cancel the calls that are "
     "left."},
    {"__length_hint__", map_length_hint, METH_NOARGS,
     "__length_hint__($self, /)\n--\n\nHow many results are left, where that is known."},
    {0},
};

static PyType_Slot map_slots[] = {
    {Py_tp_iter, PyObject_SelfIter},    {Py_tp_iternext, map_next},
    {Py_tp_methods, map_methods},       {Py_tp_finalize, map_finalize},
    {Py_tp_traverse, map_traverse},     {Py_tp_clear, map_clear},
    {Py_tp_dealloc, finalize_and_free}, {0},
};

PyType_Spec map_spec = {
    .name = "tpool._core.MapIterator",
    .basicsize = sizeof(Map),
    .flags = PRIVATE_TYPE_FLAGS,
    .slots = map_slots,
};
