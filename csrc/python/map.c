/* The iterator over a map's results. What it has under way is futures and batches, which it reads
 * in the order of the input, or as a collector hears of them. */
#include "map.h"

#include "batch.h"
#include "errors.h"
#include "seconds.h"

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

int map_top_up(Map *self, size_t window)
{
    while (feed_is_open(&self->feed) && self->under_way < window) {
        if (!self->unordered && fifo_reserve(&self->in_order, self->in_order.count + 1) < 0) {
            return -1;
        }
        Fed fed = feed_submit(&self->feed, window - self->under_way, self->unordered);
        self->under_way += fed.rows;
        if (fed.source ? keep(self, fed.source) < 0 : !fed.rows && PyErr_Occurred()) {
            return -1;
        }
    }
    return 0;
}

/* While results are ready, batches wait until half of a large window is free: a batch of one would
 * cost more than a future. */
static bool may_put_off_top_up(const Map *self)
{
    return self->feed.mode == IN_BULK && self->under_way > self->window / 2;
}

/* How many calls can end before a worker would be left waiting for the reader to submit more. */
static size_t spare_calls(const Map *self)
{
    return self->under_way -
           (feed_is_open(&self->feed) ? Py_MIN(self->workers, self->under_way) : 0);
}

static tp_status gather_in_order(Map *self, PyObject *source)
{
    if (!is_batch(self->state, source) || batch_is_ready((Batch *)source)) {
        return TP_OK;
    }
    return batch_gather((Batch *)source, &self->gatherer, spare_calls(self), self->deadline);
}

static PyObject *read_one(Map *self, PyObject *source)
{
    self->under_way--;
    return is_batch(self->state, source) ? batch_read((Batch *)source, self->deadline)
                                         : result_of_any(self->state, source, self->deadline);
}

/* As in the standard library, the next call is submitted before the wait for this one. */
static PyObject *next_in_order(Map *self)
{
    bool is_ready =
        may_put_off_top_up(self) && batch_is_ready((Batch *)*fifo_at(&self->in_order, 0));
    if ((!is_ready && map_top_up(self, self->window + 1) < 0) || self->under_way == 0) {
        return NULL;
    }
    PyObject *source = *fifo_at(&self->in_order, 0);
    tp_status status = gather_in_order(self, source);
    PyObject *result = status == TP_OK ? read_one(self, source) : raise_status(self->state, status);
    if (result && (!is_batch(self->state, source) || batch_is_read((Batch *)source))) {
        Py_DECREF(fifo_pop(&self->in_order));
    }
    return result;
}

static PyObject *next_finished(Map *self)
{
    PyObject *source = may_put_off_top_up(self) ? waiter_pop(self->unordered) : NULL;
    if (source || map_top_up(self, self->window) < 0 || self->under_way == 0) {
        return source;
    }
    tp_status status = TP_FORKED;
    if (self->generation == tp_generation) {
        source = waiter_next(self->unordered, spare_calls(self), self->deadline, &status);
    }
    return source ? source : raise_status(self->state, status);
}

/* Takes over a source that has been heard from, and returns what holds the outcome. An item that
 * was taken out of the queue has a future now: if that has yet to end, it is kept and NULL
 * returned. */
static PyObject *resolve(Map *self, PyObject *source)
{
    Batch *batch = is_batch(self->state, source) ? (Batch *)source : NULL;
    if (!batch || batch->read + 1 == batch->core.size) {
        Py_XDECREF(waiter_forget(self->unordered, source));
    }
    PyObject *future = batch ? batch_read_future(batch) : NULL;
    if (future) {
        Py_SETREF(source, future);
    }
    if (future && future_phase((Future *)future) <= RUNNING) {
        keep(self, future);
        return NULL;
    }
    return unless_error(source);
}

static PyObject *next_unordered(Map *self)
{
    PyObject *source = NULL;
    for (PyObject *heard; !source && (heard = next_finished(self));) {
        if (!(source = resolve(self, heard)) && PyErr_Occurred()) {
            break;
        }
    }
    if (!source) {
        return NULL;
    }
    PyObject *result = read_one(self, source);
    Py_DECREF(source);
    return !result && self->return_exceptions ? PyErr_GetRaisedException() : result;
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

/* The usual case of next_in_order, with nothing to submit, wait for or drop. */
static PyObject *next_if_easy(Map *self)
{
    if (!self->in_order.count || (feed_is_open(&self->feed) && !may_put_off_top_up(self))) {
        return NULL;
    }
    PyObject *source = *fifo_at(&self->in_order, 0);
    PyObject *result = is_batch(self->state, source) ? batch_read_if_easy((Batch *)source) : NULL;
    self->under_way -= result != NULL;
    return result;
}

Py_NO_INLINE static PyObject *next_or_end(Map *self)
{
    PyObject *result = self->unordered ? next_unordered(self) : next_in_order(self);
    if (!result) {
        if (PyErr_Occurred() && PyErr_ExceptionMatches(PyExc_StopIteration)) {
            replace_stop_iteration();
        }
        end(self);
    }
    return result;
}

static PyObject *map_next(PyObject *op)
{
    Map *self = (Map *)op;
    if (turn_take(&self->turn) < 0) {
        return NULL;
    }
    self->has_started = true;
    PyObject *result = next_if_easy(self);
    result = result ? result : next_or_end(self);
    turn_end(&self->turn);
    return result;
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
