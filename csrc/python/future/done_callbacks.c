/* A future's done-callbacks. Most that have any have one, which is kept without a list. */
#include "python/future/future.h"

/* As in the standard library, an Exception is logged and anything else is left for the caller. */
static void call_back(Future *future, PyObject *callback)
{
    PyObject *earlier = PyErr_GetRaisedException();
    PyObject *result = PyObject_CallOneArg(callback, (PyObject *)future);
    if (!result && PyErr_ExceptionMatches(PyExc_Exception)) {
        result = PyObject_CallFunction(future_state(future)->py.log_callback_error, "ON", future,
                                       PyErr_GetRaisedException());
    }
    Py_XDECREF(result);
    restore_error(earlier);
}

/* Says whether the callback has been kept for later, as the only one. */
static bool keep_alone(Future *future, PyObject *callback)
{
    ObjectLock lock;
    lock_object(&lock, future);
    PyObject **field = &future->extras->objects[CALLBACKS];
    bool keeps = future_stored_phase(future) <= RUNNING && !*field && !PyList_Check(callback);
    if (keeps) {
        *field = new_shared_ref(callback);
    }
    unlock_object(&lock);
    return keeps;
}

/* Returns 1 if the callback has been kept for later, 0 if the future is done, or -1. */
static int keep(Future *future, PyObject *callback)
{
    if (future_phase(future) > RUNNING) {
        return 0;
    }
    if (future_add_extras(future) < 0) {
        return -1;
    }
    if (keep_alone(future, callback)) {
        return 1;
    }
    PyObject *list = future_ensure_extra(future, CALLBACKS, NULL);
    if (!list) {
        return -1;
    }
    /* Until the future ends, the list is locked only under the future, so this cannot block. */
    ObjectLock lock;
    lock_object(&lock, future);
    int kept = future_stored_phase(future) > RUNNING ? 0 : PyList_Append(list, callback) ? -1 : 1;
    unlock_object(&lock);
    Py_DECREF(list);
    return kept;
}

void future_add_callback(Future *future, PyObject *callback)
{
    if (keep(future, callback) == 0) {
        call_back(future, callback);
    }
}

static void call_each(Future *future, PyObject *list)
{
    PyObject *callback;
    for (Py_ssize_t i = 0; (callback = list_item(list, i)); i++) {
        call_back(future, callback);
        Py_DECREF(callback);
    }
}

void future_run_callbacks(Future *future)
{
    if (future->is_detached && future->has_failed) {
        tp_before_callback();
        call_anyway(future->pool->state->py.report_uncaught, future->value);
    }
    PyObject *callbacks = future_take_extra(future, CALLBACKS);
    if (!callbacks) {
        return;
    }
    tp_before_callback();
    if (PyList_Check(callbacks)) {
        call_each(future, callbacks);
    } else {
        call_back(future, callbacks);
    }
    Py_DECREF(callbacks);
}
