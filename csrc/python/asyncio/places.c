#include "python/asyncio/places.h"

enum { POSTS, HANDLE };

bool loop_is_idle(const Completions *bridge)
{
    return bridge->ready != Py_None && PySequence_Size(bridge->ready) == 0;
}

/* A strong reference would close a cycle through the bridge. */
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
    PyObject *place = Py_BuildValue("[nO]", (Py_ssize_t)bridge->core.posts, Py_None);
    PyObject *callable = place ? PyCFunction_New(function, (PyObject *)bridge) : NULL;
    PyObject *handle = NULL;
    if (callable) { /* first, since the handle may run before this thread does again */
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
static bool is_empty_or_ends_with(PyObject *ready, PyObject *handle)
{
    ObjectLock lock;
    lock_object(&lock, ready);
    bool is_empty = PySequence_Size(ready) == 0;
    PyObject *last = is_empty ? NULL : PySequence_GetItem(ready, -1);
    Py_XDECREF(last);
    unlock_object(&lock);
    return is_empty || last == handle;
}

/* A handle that is alive and not in the queue is running, or has only just run. */
static bool has_nothing_behind(PyObject *ready, PyObject *place)
{
    PyObject *reference = list_item(place, HANDLE);
    PyObject *handle = reference == Py_None ? NULL : PyObject_CallNoArgs(reference);
    bool is_last = handle && handle != Py_None && is_empty_or_ends_with(ready, handle);
    Py_XDECREF(handle);
    Py_DECREF(reference);
    return is_last;
}

/* Here and below the posts are counted first, or a handle could be queued between the two steps. */
bool place_extend_latest(Completions *bridge)
{
    size_t posts = bridge->core.posts;
    PyObject *place = bridge->ready == Py_None ? NULL : load_field(bridge, &bridge->latest_place);
    PyObject *count =
        place && has_nothing_behind(bridge->ready, place) ? PyLong_FromSize_t(posts) : NULL;
    bool is_extended = count && PyList_SetItem(place, POSTS, count) == 0;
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

bool place_is_latest(Completions *bridge, PyObject *place)
{
    PyObject *latest = load_field(bridge, &bridge->latest_place);
    Py_XDECREF(latest);
    return latest == place;
}
