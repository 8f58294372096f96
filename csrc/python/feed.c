#include "feed.h"

#include "batch.h"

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
    feed->makes_batches = are_all_sequences(iterables);
    return iterators ? 0 : -1;
}

static PyObject *submit_row(Feed *feed)
{
    Py_ssize_t arity = PyTuple_GET_SIZE(feed->iterators);
    Py_ssize_t count = 0;
    while (count < arity &&
           (feed->row[count] = PyIter_Next(PyTuple_GET_ITEM(feed->iterators, count)))) {
        count++;
    }
    PyObject *future = NULL;
    if (count == arity && arity > 0) {
        future = route_submit(&feed->route, &(CallView){feed->fn, feed->row, arity, NULL});
    }
    while (count > 0) {
        Py_DECREF(feed->row[--count]);
    }
    return future;
}

static PyObject *submit_batch(Feed *feed, size_t room, Waiter *collector)
{
    Py_ssize_t left = feed_length_hint(feed);
    if (left < 0) { /* a range too long to count */
        feed->makes_batches = false;
        return PyErr_Occurred() ? NULL : submit_row(feed);
    }
    Engine *engine = feed->route.executor->engine;
    size_t size = Py_MIN(room, (size_t)left);
    Batch *batch = size ? batch_submit(engine, feed->fn, feed->iterators, size, collector) : NULL;
    if (size < room) {
        feed_close(feed);
    }
    return (PyObject *)batch;
}

PyObject *feed_submit(Feed *feed, size_t room, Waiter *collector)
{
    Engine *engine = feed->route.executor->engine;
    if (pace(&feed->pacer, engine->state) < 0) {
        return NULL;
    }
    if (feed->makes_batches && !(route_is_direct(&feed->route) && engine_takes_batches(engine))) {
        feed->makes_batches = false;
    }
    PyObject *submitted =
        feed->makes_batches ? submit_batch(feed, room, collector) : submit_row(feed);
    if (!submitted) {
        feed_close(feed);
    }
    return submitted;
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
    Py_XDECREF(old.fn);
    Py_XDECREF(old.route.override);
    Py_XDECREF(old.route.executor);
}

int feed_traverse(const Feed *feed, visitproc visit, void *arg)
{
    Py_VISIT(feed->iterators);
    Py_VISIT(feed->fn);
    Py_VISIT(feed->route.override);
    Py_VISIT(feed->route.executor);
    return 0;
}
