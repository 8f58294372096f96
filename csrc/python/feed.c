#include "feed.h"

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
    return iterators ? 0 : -1;
}

PyObject *feed_submit(Feed *feed)
{
    if (!feed_is_open(feed) || pace(&feed->pacer, feed->route.executor->engine->state) < 0) {
        return NULL;
    }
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
    if (!future) {
        feed_close(feed);
    }
    return future;
}

Py_ssize_t feed_length_hint(const Feed *feed)
{
    Py_ssize_t arity = feed_is_open(feed) ? PyTuple_GET_SIZE(feed->iterators) : 0;
    Py_ssize_t shortest = arity ? PY_SSIZE_T_MAX : 0;
    for (Py_ssize_t i = 0; i < arity; i++) {
        Py_ssize_t hint = PyObject_LengthHint(PyTuple_GET_ITEM(feed->iterators, i), PY_SSIZE_T_MAX);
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
