#include "feed.h"

/* Room in a batch whose rows are yet to be read. It doubles for as long as the batches fill up. */
enum { MIN_ROOM = 4, MAX_ROOM = 4096 };

/* Reading these never blocks or runs Python code, so no row is held up by reading the next. */
static bool are_all_sequences(PyObject *iterables)
{
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(iterables); i++) {
        PyObject *iterable = PyTuple_GET_ITEM(iterables, i);
        if (!PyList_CheckExact(iterable) && !PyTuple_CheckExact(iterable) &&
            !PyRange_Check(iterable)) {
            return false;
        }
    }
    return true;
}

int feed_open(Feed *feed, const Route *route, PyObject *fn, PyObject *iterables)
{
    Py_ssize_t arity = PyTuple_GET_SIZE(iterables);
    feed->route = *route;
    Py_INCREF(route->executor);
    feed->fn = Py_NewRef(fn);
    if (!(feed->row = PyMem_New(PyObject *, (size_t)arity))) {
        PyErr_NoMemory();
        return -1;
    }
    PyObject *iterators = PyTuple_New(arity);
    for (Py_ssize_t i = 0; iterators && i < arity; i++) {
        PyObject *iterator = PyObject_GetIter(PyTuple_GET_ITEM(iterables, i));
        if (iterator) {
            PyTuple_SET_ITEM(iterators, i, iterator);
        } else {
            Py_CLEAR(iterators);
        }
    }
    feed->iterators = iterators;
    feed->mode = are_all_sequences(iterables) ? IN_BULK : ROW_BY_ROW;
    return iterators ? 0 : -1;
}

static size_t arity_of(const Feed *feed)
{
    return (size_t)PyTuple_GET_SIZE(feed->iterators);
}

static bool may_start_batch(Feed *feed)
{
    if (feed->mode != AS_FUTURES &&
        !(route_is_direct(&feed->route) && engine_takes_batches(feed->route.executor->engine))) {
        feed->mode = AS_FUTURES;
    }
    return feed->mode != AS_FUTURES;
}

static Batch *start_batch(const Feed *feed, size_t room, Waiter *collector)
{
    return batch_new(feed->route.executor->engine, feed->fn, arity_of(feed), room, collector);
}

/* Takes over the batch. */
static Fed submit_batch(Batch *batch)
{
    if (PyErr_Occurred() || batch->core.size == 0 || batch_submit(batch) < 0) {
        Py_DECREF(batch);
        return (Fed){0};
    }
    return (Fed){batch->core.size, (PyObject *)batch};
}

static Fed submit_in_bulk(const Feed *feed, size_t rows, Waiter *collector)
{
    Batch *batch = rows ? start_batch(feed, rows, collector) : NULL;
    if (!batch) {
        return (Fed){0};
    }
    batch_fill(batch, feed->iterators);
    return submit_batch(batch);
}

static Fed submit_row_in_new_batch(Feed *feed, Waiter *collector)
{
    size_t room = feed->latest ? 2 * feed->latest->core.size : 0;
    Batch *batch = start_batch(feed, Py_MIN(Py_MAX(room, MIN_ROOM), MAX_ROOM), collector);
    if (!batch) {
        return (Fed){0};
    }
    batch_fill_one(batch, feed->row);
    Py_XSETREF(feed->latest, (Batch *)Py_NewRef(batch));
    return submit_batch(batch);
}

/* Reading the row may have run any code, so the way in is chosen only now. */
static Fed submit_row(Feed *feed, Waiter *collector)
{
    bool may_append = feed->mode == ROW_BY_ROW && feed->latest && route_is_direct(&feed->route);
    int appended = may_append ? batch_append(feed->latest, feed->row) : 0;
    if (appended) {
        return (Fed){.rows = appended > 0 && !PyErr_Occurred()};
    }
    if (may_start_batch(feed)) {
        return submit_row_in_new_batch(feed, collector);
    }
    CallView view = {feed->fn, feed->row, (Py_ssize_t)arity_of(feed), NULL};
    PyObject *future = route_submit(&feed->route, &view);
    return (Fed){future != NULL, future};
}

static Fed submit_next_row(Feed *feed, Waiter *collector)
{
    size_t arity = arity_of(feed), count = 0;
    while (count < arity &&
           (feed->row[count] = PyIter_Next(PyTuple_GET_ITEM(feed->iterators, count)))) {
        count++;
    }
    Fed fed = count == arity && arity > 0 ? submit_row(feed, collector) : (Fed){0};
    while (count > 0) {
        Py_DECREF(feed->row[--count]);
    }
    return fed;
}

/* `is_last` is set if the input is known to have run dry. */
static Fed submit_some(Feed *feed, size_t room, Waiter *collector, bool *is_last)
{
    if (feed->mode == IN_BULK && may_start_batch(feed)) {
        Py_ssize_t left = feed_length_hint(feed);
        if (left != -1) {
            *is_last = (size_t)left < room;
            return left < 0 ? (Fed){0}
                            : submit_in_bulk(feed, Py_MIN(room, (size_t)left), collector);
        }
        feed->mode = ROW_BY_ROW; /* a range too long to count */
    }
    return submit_next_row(feed, collector);
}

Fed feed_submit(Feed *feed, size_t room, Waiter *collector)
{
    if (pace(&feed->pacer, feed->route.executor->engine->state) < 0) {
        return (Fed){0};
    }
    bool is_last = false;
    Fed fed = submit_some(feed, room, collector, &is_last);
    if (is_last || fed.rows == 0) {
        feed_close(feed);
    }
    return fed;
}

Py_ssize_t feed_length_hint(const Feed *feed)
{
    Py_ssize_t arity = feed_is_open(feed) ? PyTuple_GET_SIZE(feed->iterators) : 0;
    Py_ssize_t shortest = arity ? PY_SSIZE_T_MAX : 0;
    for (Py_ssize_t i = 0; i < arity; i++) {
        Py_ssize_t hint = PyObject_LengthHint(PyTuple_GET_ITEM(feed->iterators, i), PY_SSIZE_T_MAX);
        if (hint < 0 && PyErr_ExceptionMatches(PyExc_OverflowError)) {
            PyErr_Clear();
            return -1;
        }
        if (hint < 0) {
            return -2;
        }
        if (hint == PY_SSIZE_T_MAX) {
            return -1;
        }
        shortest = Py_MIN(shortest, hint);
    }
    return shortest;
}

void feed_close(Feed *feed)
{
    Feed old = *feed;
    *feed = (Feed){0};
    PyMem_Free((void *)old.row);
    Py_XDECREF(old.iterators);
    Py_XDECREF(old.latest);
    Py_XDECREF(old.fn);
    Py_XDECREF(old.route.override);
    Py_XDECREF(old.route.executor);
}

int feed_traverse(const Feed *feed, visitproc visit, void *arg)
{
    Py_VISIT(feed->iterators);
    Py_VISIT(feed->latest);
    Py_VISIT(feed->fn);
    Py_VISIT(feed->route.override);
    Py_VISIT(feed->route.executor);
    return 0;
}
