#include "python/asyncio/places.h"

enum { POSTS, HANDLE, IS_CLOSED };

bool loop_is_idle(const Completions *bridge)
{
    return bridge->ready != Py_None && PySequence_Size(bridge->ready) == 0;
}

/* The reference is weak because the handle refers to the place. */
static void note_handle(PyObject *place, PyObject *handle)
{
    PyObject *reference =
        PyType_SUPPORTS_WEAKREFS(Py_TYPE(handle)) ? PyWeakref_NewRef(handle, NULL) : NULL;
    if (reference) {
        PyList_SetItem(place, HANDLE, reference);
    }
}

void place_reserve(Completions *bridge, PyObject *method, PyMethodDef *function)
{
    PyObject *place = Py_BuildValue("[nOO]", (Py_ssize_t)bridge->core.posts, Py_None, Py_False);
    PyObject *callable = place ? PyCFunction_New(function, (PyObject *)bridge) : NULL;
    PyObject *handle = NULL;
    if (callable) {
        /* It must be the latest before it is queued, since it may run at once. */
        Py_XDECREF(swap_field(bridge, &bridge->latest_place, Py_NewRef(place)));
        PyObject *args[] = {bridge->loop, callable, place};
        handle = PyObject_VectorcallMethod(method, args, 3, NULL);
    }
    if (handle) {
        note_handle(place, handle);
    }
    Py_XDECREF(handle);
    Py_XDECREF(callable);
    Py_XDECREF(place);
}

/* The lock keeps the loop from taking the last handle, which would then be freed on this thread. */
static bool ends_with(PyObject *ready, PyObject *handle)
{
    ObjectLock lock;
    lock_object(&lock, ready);
    PyObject *last = PySequence_Size(ready) > 0 ? PySequence_GetItem(ready, -1) : NULL;
    Py_XDECREF(last);
    unlock_object(&lock);
    return last == handle;
}

/* Is the place running, or in the queue, with no handle after it? A handle that is neither may be
 * alive all the same, in the traceback of a Ctrl-C that has kept it from running. */
static bool has_nothing_behind(Completions *bridge, PyObject *place)
{
    if (place_running(bridge) == place) {
        return loop_is_idle(bridge);
    }
    PyObject *reference = list_item(place, HANDLE);
    PyObject *handle = reference == Py_None ? NULL : PyObject_CallNoArgs(reference);
    bool is_last = handle && handle != Py_None && ends_with(bridge->ready, handle);
    Py_XDECREF(handle);
    Py_DECREF(reference);
    return is_last;
}

/* Fails if the place has been closed. Another thread may have stored a higher count already. */
static bool raise_count(PyObject *place, size_t posts)
{
    PyObject *count = PyLong_FromSize_t(posts);
    if (!count) {
        return false;
    }
    ObjectLock lock;
    lock_object(&lock, place);
    PyObject *unused = count;
    bool is_open = PyList_GET_ITEM(place, IS_CLOSED) == Py_False;
    if (is_open && PyLong_AsSize_t(PyList_GET_ITEM(place, POSTS)) < posts) {
        unused = PyList_GET_ITEM(place, POSTS);
        PyList_SET_ITEM(place, POSTS, count);
    }
    unlock_object(&lock);
    Py_DECREF(unused);
    return is_open;
}

/* This and place_limit read `posts` before they look at the loop's queue. Otherwise a task could
 * queue a handle and post its result in between, and the result would overtake the handle. */
bool place_extend_latest(Completions *bridge)
{
    size_t posts = bridge->core.posts;
    PyObject *place = bridge->ready == Py_None ? NULL : load_field(bridge, &bridge->latest_place);
    bool is_extended = place && has_nothing_behind(bridge, place) && raise_count(place, posts);
    Py_XDECREF(place);
    return is_extended;
}

size_t place_limit(Completions *bridge, PyObject *place)
{
    size_t posts = bridge->core.posts;
    if (loop_is_idle(bridge)) {
        return posts;
    }
    PyObject *count = list_item(place, POSTS);
    posts = PyLong_AsSize_t(count);
    Py_DECREF(count);
    return posts;
}

void place_enter(Completions *bridge, PyObject *place)
{
    atomic_store_explicit(&bridge->running_place, place, memory_order_relaxed);
}

void place_close(Completions *bridge, PyObject *place)
{
    atomic_store_explicit(&bridge->running_place, NULL, memory_order_relaxed);
    PyList_SetItem(place, IS_CLOSED, Py_NewRef(Py_True));
}

bool place_is_latest(Completions *bridge, PyObject *place)
{
    PyObject *latest = load_field(bridge, &bridge->latest_place);
    Py_XDECREF(latest);
    return latest == place;
}
