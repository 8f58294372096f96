/* The iterator over a map's results. Its sources are the futures and batches under way, which it
 * reads in the order of the input, or as they complete. tpool/_pool/maps.py checks the arguments.
 */
#include "python/map/input.h"
#include "python/support/times.h"
#include "python/support/types.h"

/* How many sources that have been read may stay at the front of the list. */
enum { MIN_COMPACTION = 64 };

typedef struct {
    PyObject_HEAD
    atomic_bool is_busy; /* guards the rest */
    bool has_started;
    int may_block, return_exceptions;
    ModuleState *state;
    tp_time deadline;
    uint16_t generation;

    Input input;
    size_t window; /* how many calls to keep under way */
    size_t under_way;

    /* In order of the input: a list of the sources, and the next one and its next item. */
    PyObject *sources;
    Py_ssize_t first;
    size_t item;
    /* Or in order of completion. */
    Completions *completions;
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
static int keep(Map *self, PyObject *source)
{
    int result = !self->completions       ? PyList_Append(self->sources, source)
                 : is_batch(self, source) ? 0
                                          : completions_watch(self->completions, source, NULL);
    if (result < 0) { /* nobody will get the result */
        leave(self, source, true, true);
    }
    Py_DECREF(source);
    return result;
}

/* Submits until `window` calls are under way, or the input has run dry. In order of completion it
 * also stops, rather than risk blocking on the input, once there is a result to hand over. */
static int top_up(Map *self, size_t window)
{
    while (input_is_open(&self->input) && self->under_way < window &&
           !(self->may_block && self->completions &&
             tp_completions_has_posted(&self->completions->core))) {
        Submitted submitted =
            input_submit(&self->input, window - self->under_way, self->completions);
        self->under_way += submitted.rows;
        if (submitted.source ? keep(self, submitted.source) < 0
                             : !submitted.rows && PyErr_Occurred()) {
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
    return PyList_GET_ITEM(self->sources, self->first);
}

static void drop_first_source(Map *self)
{
    if (first_source(self) == (PyObject *)self->input.latest) {
        Py_CLEAR(self->input.latest);
    }
    self->item = 0;
    PyList_SetItem(self->sources, self->first++, Py_NewRef(Py_None));
    if (self->first >= MIN_COMPACTION && 2 * self->first >= PyList_GET_SIZE(self->sources) &&
        PyList_SetSlice(self->sources, 0, self->first, NULL) == 0) {
        self->first = 0;
    }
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

/* The usual case of next_in_order, with nothing to submit, wait for or drop. Otherwise NULL. */
static PyObject *next_if_easy(Map *self)
{
    if (!self->sources || !self->under_way ||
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
        status = self->generation == tp_generation
                     ? completions_wait(self->completions, TP_NEXT, self->deadline)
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
        int kept = keep(self, tp_results_take(results, watch->core.job.item));
        watch_free(watch);
        if (kept < 0) {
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

static int map_clear(PyObject *op)
{
    Map *self = (Map *)op;
    self->under_way = 0;
    input_close(&self->input);
    Py_CLEAR(self->sources);
    Py_CLEAR(self->completions);
    return 0;
}

/* Like a generator's `finally`, it cancels only if the iteration has started. */
static void end(Map *self, bool has_raised)
{
    Py_ssize_t index = self->sources ? PyList_GET_SIZE(self->sources) : 0;
    while (index > self->first) {
        leave(self, PyList_GET_ITEM(self->sources, --index), self->has_started, has_raised);
    }
    if (self->completions) {
        TP_EACH (link, &self->completions->core.watches) {
            leave(self, watch_at(link)->source, self->has_started, has_raised);
        }
        completions_close(self->completions);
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

Py_NO_INLINE static PyObject *next_or_end(Map *self)
{
    PyObject *result = self->completions ? next_unordered(self)
                       : self->sources   ? next_in_order(self)
                                         : NULL;
    if (!result) {
        if (PyErr_Occurred() && PyErr_ExceptionMatches(PyExc_StopIteration)) {
            replace_stop_iteration();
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

static int map_setup(Map *self, PyObject *args)
{
    Input *input = &self->input;
    PyObject *submitter, *fn, *iterators, *timeout;
    int is_ordered;
    if (!PyArg_ParseTuple(args, "O!OO!Onpppp", self->state->submitter_type, &submitter, &fn,
                          &PyTuple_Type, &iterators, &timeout, &self->window, &is_ordered,
                          &input->is_bulk, &self->may_block, &self->return_exceptions) ||
        (self->deadline = parse_deadline(self->state, timeout)) < 0 ||
        dispatch_init(&input->dispatch, (Submitter *)submitter) < 0) {
        return -1;
    }
    if (self->deadline != TP_FOREVER) {
        input->dispatch.options.deadline = self->deadline;
    }
    input->submitter = Py_NewRef(submitter);
    input->fn = Py_NewRef(fn);
    input->iterators = Py_NewRef(iterators);
    self->generation = tp_generation;
    if (!(input->row = PyMem_New(PyObject *, (size_t)PyTuple_GET_SIZE(iterators)))) {
        PyErr_NoMemory();
    } else if (is_ordered) {
        self->sources = PyList_New(0);
    } else {
        self->completions = completions_new(self->state);
    }
    return PyErr_Occurred() ? -1 : top_up(self, self->window);
}

static PyObject *map_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(kwargs))
{
    Map *self = (Map *)type->tp_alloc(type, 0);
    if (self) {
        self->state = PyType_GetModuleState(type);
        map_setup(self, args);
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
    Py_VISIT(self->sources);
    Py_VISIT(self->completions);
    return input_traverse(&self->input, visit, arg);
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
    {Py_tp_new, map_new},
    {Py_tp_iter, PyObject_SelfIter},
    {Py_tp_iternext, map_next},
    {Py_tp_methods, map_methods},
    {Py_tp_finalize, map_finalize},
    {Py_tp_traverse, map_traverse},
    {Py_tp_clear, map_clear},
    {Py_tp_dealloc, finalize_and_free},
    {0},
};

TYPE_SPEC(map, "MapIterator", sizeof(Map), TYPE_FLAGS);
