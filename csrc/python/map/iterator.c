/* The iterator over a map's results. Its sources are the futures and batches under way, which it
 * reads in input order, or as they complete. tpool/_pool/maps.py checks the arguments. */
#include "python/map/input.h"
#include "python/support/times.h"
#include "python/support/types.h"

typedef struct {
    PyObject_HEAD
    atomic_bool is_busy; /* guards the rest */
    bool has_started;
    int is_ordered, may_block, return_exceptions;
    ModuleState *state;
    tp_time deadline;

    Input input;
    size_t window; /* how many calls to keep under way */
    size_t under_way;

    /* Has a watch for each source, and is NULL once the map has ended. In order of the input it is
     * only a list: nothing is posted to it, and `item` is the next one of its first source. */
    Completions *completions;
    size_t item;
} Map;

/* ---- Sources: batches, and futures of any kind ---- */

static bool is_batch(const Map *self, PyObject *source)
{
    return Py_IS_TYPE(source, self->state->batch_type);
}

static void leave(Map *self, PyObject *source, bool cancels, bool has_raised)
{
    if (is_batch(self, source)) {
        batch_leave((Batch *)source, cancels, has_raised);
        return;
    }
    if (has_raised && future_check(self->state, source)) {
        future_mark_read((Future *)source);
    }
    if (cancels) {
        call_method_anyway(source, self->state->str.cancel, NULL);
    }
}

static PyObject *read_result(Map *self, PyObject *source, size_t item)
{
    self->under_way--;
    if (is_batch(self, source)) {
        return batch_read((Batch *)source, item, self->deadline);
    }
    if (future_is_plain(self->state, source)) {
        return future_result((Future *)source, self->deadline);
    }
    return self->deadline == TP_FOREVER
               ? PyObject_CallMethod(source, "result", NULL)
               : PyObject_CallMethod(source, "result", "d", as_seconds(self->deadline - tp_now()));
}

/* Takes over `source`. */
static void keep(Map *self, PyObject *source)
{
    if (self->is_ordered) {
        completions_add(self->completions, source, NULL, (tp_job){0});
    } else if (!is_batch(self, source)) {
        completions_watch(self->completions, source, NULL);
    }
    if (PyErr_Occurred()) { /* nobody will get the result */
        leave(self, source, true, true);
    }
    Py_DECREF(source);
}

/* Submits until `window` calls are under way, or the input has run dry. In order of completion it
 * also stops, rather than risk blocking on the input, once there is a result to hand over. */
static int top_up(Map *self, size_t window)
{
    Completions *watcher = self->is_ordered ? NULL : self->completions;
    while (input_is_open(&self->input) && self->under_way < window &&
           !(self->may_block && tp_completions_has_posted(&self->completions->core))) {
        Submitted submitted = input_submit(&self->input, window - self->under_way, watcher);
        self->under_way += submitted.rows;
        if (submitted.source) {
            keep(self, submitted.source);
        }
        if ((submitted.source || !submitted.rows) && PyErr_Occurred()) {
            return -1;
        }
    }
    return 0;
}

/* While results are ready, rows in bulk wait until half of the window is free: a batch of one would
 * cost more than a future. */
static bool may_put_off_top_up(const Map *self)
{
    return self->input.is_bulk && self->under_way > self->window / 2;
}

/* ---- In order of the input ---- */

static PyObject *first_source(const Map *self)
{
    return watch_at(self->completions->core.watches.first)->source;
}

static void drop_first_source(Map *self)
{
    if (first_source(self) == (PyObject *)self->input.latest) {
        Py_CLEAR(self->input.latest);
    }
    self->item = 0;
    watch_discard(watch_at(self->completions->core.watches.first));
}

static bool is_first_ready(const Map *self)
{
    PyObject *source = first_source(self);
    return is_batch(self, source) &&
           tp_results_mark(&((Batch *)source)->results, self->item) > TP_AWAITED;
}

/* As in the standard library, the next call is submitted before the wait for this one. */
static PyObject *next_in_order(Map *self)
{
    bool puts_off = may_put_off_top_up(self) && is_first_ready(self);
    if ((!puts_off && top_up(self, self->window + 1) < 0) || self->under_way == 0) {
        return NULL;
    }
    PyObject *source = first_source(self);
    PyObject *result = read_result(self, source, self->item++);
    if (result &&
        (!is_batch(self, source) || self->item == tp_results_size(&((Batch *)source)->results))) {
        drop_first_source(self);
    }
    return unless_error(result);
}

/* The fast path of next_in_order, with nothing to submit, wait for or drop. Otherwise NULL. */
static PyObject *next_if_easy(Map *self)
{
    if (!self->is_ordered || !self->under_way ||
        (input_is_open(&self->input) && !may_put_off_top_up(self)) ||
        !is_batch(self, first_source(self))) {
        return NULL;
    }
    tp_results *results = &((Batch *)first_source(self))->results;
    if (self->item + 1 >= tp_results_size(results) ||
        tp_results_mark(results, self->item) != TP_HAS_RESULT) {
        return NULL;
    }
    self->under_way--;
    return tp_results_take(results, self->item++);
}

/* ---- In order of completion ---- */

static Watch *next_completion(Map *self)
{
    Watch *watch = may_put_off_top_up(self) ? completions_pop(self->completions) : NULL;
    if (watch || top_up(self, self->window) < 0 || self->under_way == 0) {
        return watch;
    }
    tp_status status = TP_OK;
    while (status == TP_OK && !(watch = completions_pop(self->completions))) {
        status = self->completions->core.generation == tp_generation
                     ? tp_await_completions(&self->completions->core, TP_NEXT, self->deadline)
                     : TP_FORKED;
    }
    return watch ? watch : (Watch *)raise_status(self->state, status);
}

/* An item that was taken out of the queue has a future now, which may have yet to end. */
static bool has_unfinished_future(const Map *self, const Watch *watch)
{
    const Batch *batch = (Batch *)watch->source;
    size_t item = watch->core.job.item;
    return is_batch(self, watch->source) && tp_results_mark(&batch->results, item) == TP_HAS_TASK &&
           future_phase((Future *)*batch_row(batch, item)) <= RUNNING;
}

static PyObject *next_unordered(Map *self)
{
    Watch *watch;
    while ((watch = next_completion(self)) && has_unfinished_future(self, watch)) {
        tp_results *results = &((Batch *)watch->source)->results;
        keep(self, tp_results_take(results, watch->core.job.item));
        watch_free(watch);
        if (PyErr_Occurred()) {
            return NULL;
        }
    }
    if (!watch) {
        return NULL;
    }
    PyObject *result = read_result(self, watch->source, watch->core.job.item);
    if (!result && self->return_exceptions) {
        result = PyErr_GetRaisedException();
    } else if (!result) {
        leave(self, watch->source, true, true);
    }
    watch_free(watch);
    return unless_error(result);
}

/* ---- Ending ---- */

/* Like a generator's `finally`, it cancels only if the iteration has started. */
static void end(Map *self, bool has_raised)
{
    if (self->completions) {
        for (tp_link *link = self->completions->core.watches.last; link; link = link->prev) {
            leave(self, watch_at(link)->source, self->has_started, has_raised);
        }
        completions_close(self->completions);
    }
    self->under_way = 0;
    input_close(&self->input);
    Py_CLEAR(self->completions);
}

Py_NO_INLINE static PyObject *next_or_end(Map *self)
{
    PyObject *result = !self->completions ? NULL
                       : self->is_ordered ? next_in_order(self)
                                          : next_unordered(self);
    if (!result) {
        if (PyErr_Occurred() && PyErr_ExceptionMatches(PyExc_StopIteration)) {
            PyObject *cause = PyErr_GetRaisedException();
            call_anyway(self->state->py.raise_from_stop, cause);
            Py_DECREF(cause);
        }
        end(self, PyErr_Occurred() != NULL);
    }
    return result;
}

/* ---- The type ---- */

/* Like a generator, it refuses a second caller while it serves one. */
static inline int enter(Map *self)
{
    /* Under the GIL a plain load and store will do, and they are on a map's fastest path. */
    if (HAS_GIL ? atomic_load_explicit(&self->is_busy, memory_order_relaxed)
                : atomic_exchange(&self->is_busy, true)) {
        PyErr_SetString(PyExc_ValueError, "generator already executing");
        return -1;
    }
    atomic_store_explicit(&self->is_busy, true, memory_order_relaxed);
    return 0;
}

static PyObject *map_next(PyObject *op)
{
    Map *self = (Map *)op;
    if (enter(self) < 0) {
        return NULL;
    }
    self->has_started = true;
    PyObject *result = next_if_easy(self);
    result = result ? result : next_or_end(self);
    atomic_store_explicit(&self->is_busy, false, memory_order_release);
    return result;
}

static PyObject *map_close(PyObject *op, PyObject *Py_UNUSED(ignored))
{
    Map *self = (Map *)op;
    if (enter(self) == 0) {
        end(self, false);
        atomic_store_explicit(&self->is_busy, false, memory_order_release);
    }
    return none_unless_error();
}

static PyObject *map_length_hint(PyObject *op, PyObject *Py_UNUSED(ignored))
{
    Map *self = (Map *)op;
    if (atomic_exchange(&self->is_busy, true)) {
        Py_RETURN_NOTIMPLEMENTED;
    }
    PyObject *iterators = input_is_open(&self->input) ? self->input.iterators : Py_None;
    PyObject *hint = PyObject_CallFunction(self->state->py.map_length_hint, "On", iterators,
                                           (Py_ssize_t)self->under_way);
    atomic_store_explicit(&self->is_busy, false, memory_order_release);
    return hint;
}

static int parse_arguments(Map *self, PyObject *args)
{
    Input *input = &self->input;
    PyObject *submitter, *timeout;
    input->arguments = Py_NewRef(args);
    if (!PyArg_ParseTuple(args, "O!OO!Onpppp", self->state->submitter_type, &submitter, &input->fn,
                          &PyTuple_Type, &input->iterators, &timeout, &self->window,
                          &self->is_ordered, &input->is_bulk, &self->may_block,
                          &self->return_exceptions) ||
        (self->deadline = parse_deadline(self->state, timeout)) < 0 ||
        dispatch_init(&input->dispatch, (Submitter *)submitter) < 0) {
        return -1;
    }
    if (self->deadline != TP_FOREVER) {
        input->dispatch.options.deadline = self->deadline;
    }
    input->row = PyMem_New(PyObject *, (size_t)PyTuple_GET_SIZE(input->iterators));
    return input->row || PyErr_NoMemory() ? 0 : -1;
}

static PyObject *map_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(kwargs))
{
    Map *self = (Map *)type->tp_alloc(type, 0);
    if (self) {
        self->state = state_of(self);
        if (parse_arguments(self, args) == 0 &&
            (self->completions = completions_new(self->state))) {
            top_up(self, self->window);
        }
    }
    return unless_error((PyObject *)self);
}

static void map_finalize(PyObject *op)
{
    PyObject *earlier = PyErr_GetRaisedException();
    Py_XDECREF(map_close(op, NULL));
    report_and_restore(earlier);
}

static int map_traverse(PyObject *op, visitproc visit, void *arg)
{
    Map *self = (Map *)op;
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(self->completions);
    Py_VISIT(self->input.arguments);
    Py_VISIT(self->input.latest);
    return 0;
}

/* The Python subclass's deallocator has run map_finalize, which has dropped every reference. */
static void map_dealloc(PyObject *op)
{
    PyObject_GC_UnTrack(op);
    free_instance(op);
}

static PyMethodDef map_methods[] = {
    {"close", map_close, METH_NOARGS,
     "close($self, /)\n--\n\nStop. If a result has been asked for, cancel the calls that are "
     "left."},
    {"__class_getitem__", Py_GenericAlias, METH_O | METH_CLASS, NULL},
    {"__length_hint__", map_length_hint, METH_NOARGS,
     "__length_hint__($self, /)\n--\n\nHow many results are left, where that is known."},
    {0},
};

static PyType_Slot map_slots[] = {
    {Py_tp_new, map_new},           {Py_tp_iter, PyObject_SelfIter},
    {Py_tp_iternext, map_next},     {Py_tp_methods, map_methods},
    {Py_tp_finalize, map_finalize}, {Py_tp_traverse, map_traverse},
    {Py_tp_dealloc, map_dealloc},   {0},
};

TYPE_SPEC(map, "MapBase", sizeof(Map), TYPE_FLAGS | Py_TPFLAGS_BASETYPE);
