#include "python/asyncio/callbacks.h"

#include "python/asyncio/places.h"

enum { CONTEXT, CALLBACK, FUTURE };

PyObject *callbacks_new(const Completions *bridge, bool has_several_futures)
{
    if (bridge->ready == Py_None || (!has_several_futures && !loop_is_idle(bridge))) {
        return NULL;
    }
    PyObject *needs_handles = PyObject_CallOneArg(bridge->state->py.needs_handles, bridge->loop);
    Py_XDECREF(needs_handles);
    return needs_handles == Py_False ? PyList_New(0) : NULL;
}

/* ---- Running them ---- */

/* As a handle does: only these two exceptions get out, and the loop is told of any other. */
static void run_call(const ModuleState *state, PyObject *call)
{
    PyObject *future = PyTuple_GET_ITEM(call, FUTURE);
    CallView view = {PyTuple_GET_ITEM(call, CALLBACK), &future, 1, NULL};
    Py_XDECREF(call_in_context(PyTuple_GET_ITEM(call, CONTEXT), NULL, &view));
    if (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_SystemExit) &&
        !PyErr_ExceptionMatches(PyExc_KeyboardInterrupt)) {
        PyObject *error = PyErr_GetRaisedException();
        PyObject *outer = PyErr_GetHandledException();
        PyErr_SetHandledException(error); /* the loop's handler may use logger.exception() */
        Py_XDECREF(PyObject_CallFunctionObjArgs(state->py.report_to_loop, error, call, NULL));
        PyErr_SetHandledException(outer);
        Py_XDECREF(outer);
        Py_DECREF(error);
    }
}

static PyObject *run_due(PyObject *op, PyObject *due);

static PyMethodDef run_due_def = {"run_callbacks", run_due, METH_O, NULL};

/* Queues a handle that runs `due`, and says whether it could. Keeps an exception in `*error`. */
static bool schedule_due(Completions *bridge, PyObject *due, PyObject **error)
{
    PyObject *function = PyCFunction_New(&run_due_def, (PyObject *)bridge);
    PyObject *args[] = {bridge->loop, function, due};
    PyObject *handle =
        function ? PyObject_VectorcallMethod(bridge->state->str.call_soon, args, 3, NULL) : NULL;
    Py_XDECREF(function);
    Py_XDECREF(handle);
    keep_first_error(error);
    return handle != NULL;
}

/* A callback may raise SystemExit, or run a nested loop. So a backup handle for the rest is queued
 * first, which nearly always finds none left. Without one, even an exception cannot stop this. */
static PyObject *run_due(PyObject *op, PyObject *due)
{
    Completions *bridge = (Completions *)op;
    PyObject *first_error = NULL;
    bool has_backup = false;
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(due) && !(first_error && has_backup); i++) {
        PyObject *call = PyList_GET_ITEM(due, i);
        if (call != Py_None) {
            PyList_SET_ITEM(due, i, Py_NewRef(Py_None));
            if (!has_backup && i + 1 < PyList_GET_SIZE(due)) {
                has_backup = schedule_due(bridge, due, &first_error);
            }
            run_call(bridge->state, call);
            Py_DECREF(call);
            keep_first_error(&first_error);
        }
    }
    restore_error(first_error);
    return none_unless_error();
}

/* If no handle can be queued, they run now in any case. */
static void dispatch(Completions *bridge, PyObject *due, bool may_run_now)
{
    PyObject *first_error = PyErr_GetRaisedException();
    if (PyList_GET_SIZE(due) && ((may_run_now && !first_error && loop_is_idle(bridge)) ||
                                 !schedule_due(bridge, due, &first_error))) {
        Py_XDECREF(run_due((PyObject *)bridge, due));
    }
    restore_error(first_error);
}

void callbacks_dispatch(Completions *bridge, PyObject *due)
{
    dispatch(bridge, due, true);
}

/* ---- Taking them ---- */

/* Moves the future's (callback, context) to `due`, and says whether it did. One whose context is
 * None stays, since it is for the loop to choose that. */
static bool move_call(const ModuleState *state, PyObject *future, PyObject *pair, PyObject *due)
{
    PyObject *context = PyTuple_GetItem(pair, 1);
    if (!context || !PyContext_CheckExact(context)) {
        return false;
    }
    PyObject *callback = PyTuple_GET_ITEM(pair, 0);
    PyObject *call = PyTuple_Pack(3, context, callback, future);
    PyObject *removed = NULL;
    if (call && PyList_Append(due, call) == 0) {
        removed = PyObject_CallMethodOneArg(future, state->str.remove_done_callback, callback);
        if (!removed) {
            PyList_SetItem(due, PyList_GET_SIZE(due) - 1, Py_NewRef(Py_None));
        }
    }
    Py_XDECREF(call);
    Py_XDECREF(removed);
    return removed != NULL;
}

/* Says whether the future is left with none. Removing one of several would compare it with the
 * others, which runs users' code and takes quadratic time. */
static bool take_only_callback(const ModuleState *state, PyObject *future, PyObject *due)
{
    PyObject *pairs = PyObject_GetAttr(future, state->str._callbacks);
    Py_ssize_t count = pairs == Py_None ? 0 : pairs ? PyList_Size(pairs) : -1;
    bool has_none =
        count == 0 || (count == 1 && move_call(state, future, PyList_GET_ITEM(pairs, 0), due));
    Py_XDECREF(pairs);
    return has_none;
}

void callbacks_take(Completions *bridge, PyObject *future, PyObject **due)
{
    if (*due && !take_only_callback(bridge->state, future, *due)) {
        dispatch(bridge, *due, false);
        Py_CLEAR(*due);
    }
}
