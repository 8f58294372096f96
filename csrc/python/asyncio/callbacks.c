#include "python/asyncio/callbacks.h"

enum { CONTEXT, CALLBACK, FUTURE };

bool loop_is_idle(const Completions *bridge)
{
    return bridge->ready != Py_None && PySequence_Size(bridge->ready) == 0;
}

/* In debug mode the loop times each handle, and names the task behind a slow one. */
PyObject *callbacks_new(const Completions *bridge)
{
    if (bridge->ready == Py_None || (bridge->core.count < 2 && !loop_is_idle(bridge))) {
        return NULL;
    }
    PyObject *is_debugged = PyObject_CallMethodNoArgs(bridge->loop, bridge->state->str.get_debug);
    Py_XDECREF(is_debugged);
    return is_debugged == Py_False ? PyList_New(0) : NULL;
}

/* ---- Taking them ---- */

/* `pair` is (callback, context). A context of None is one that the loop has yet to choose. */
static bool append_call(PyObject *due, PyObject *pair, PyObject *future)
{
    PyObject *context = PyTuple_GetItem(pair, 1);
    PyObject *call = context && PyContext_CheckExact(context)
                         ? PyTuple_Pack(3, context, PyTuple_GET_ITEM(pair, 0), future)
                         : NULL;
    bool is_appended = call && PyList_Append(due, call) == 0;
    Py_XDECREF(call);
    return is_appended;
}

static bool append_calls(const ModuleState *state, PyObject *due, PyObject *future)
{
    PyObject *pairs = PyObject_GetAttr(future, state->str._callbacks);
    bool has_all = pairs && PyList_CheckExact(pairs);
    for (Py_ssize_t i = 0; has_all && i < PyList_GET_SIZE(pairs); i++) {
        PyObject *pair = Py_NewRef(PyList_GET_ITEM(pairs, i));
        has_all = append_call(due, pair, future);
        Py_DECREF(pair);
    }
    Py_XDECREF(pairs);
    return has_all;
}

void callbacks_take(const ModuleState *state, PyObject *future, PyObject *due)
{
    Py_ssize_t taken = PyList_GET_SIZE(due);
    bool goes_on = append_calls(state, due, future);
    while (goes_on && taken < PyList_GET_SIZE(due)) {
        PyObject *callback = PyTuple_GET_ITEM(PyList_GET_ITEM(due, taken), CALLBACK);
        call_method_anyway(future, state->str.remove_done_callback, callback);
        goes_on = !PyErr_Occurred();
        taken += goes_on;
    }
    for (; taken < PyList_GET_SIZE(due); taken++) {
        PyList_SetItem(due, taken, Py_NewRef(Py_None));
    }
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
        Py_XDECREF(PyObject_CallFunctionObjArgs(state->py.report_to_loop, error, call, NULL));
        Py_DECREF(error);
    }
}

static PyObject *run_due(PyObject *op, PyObject *due);

static PyMethodDef run_due_def = {"run_callbacks", run_due, METH_O, NULL};

/* Says whether it did. If not, it leaves the exception in `*error`, unless there is one already. */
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

/* A callback may raise SystemExit, or run a nested loop. So a handle for the rest is scheduled
 * first, which nearly always finds none left. Without that handle they all have to run now. */
static PyObject *run_due(PyObject *op, PyObject *due)
{
    Completions *bridge = (Completions *)op;
    PyObject *first_error = NULL;
    bool may_stop = false;
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(due) && !(first_error && may_stop); i++) {
        PyObject *call = PyList_GET_ITEM(due, i);
        if (call != Py_None) {
            PyList_SET_ITEM(due, i, Py_NewRef(Py_None));
            if (!may_stop && i + 1 < PyList_GET_SIZE(due)) {
                may_stop = schedule_due(bridge, due, &first_error);
            }
            run_call(bridge->state, call);
            Py_DECREF(call);
            keep_first_error(&first_error);
        }
    }
    restore_error(first_error);
    return none_unless_error();
}

void callbacks_dispatch(Completions *bridge, PyObject *due)
{
    PyObject *first_error = PyErr_GetRaisedException();
    if (PyList_GET_SIZE(due) &&
        ((!first_error && loop_is_idle(bridge)) || !schedule_due(bridge, due, &first_error))) {
        Py_XDECREF(run_due((PyObject *)bridge, due));
    }
    restore_error(first_error);
}
