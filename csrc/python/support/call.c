#include "python/support/call.h"

static Py_ssize_t count_keywords(PyObject *kwnames)
{
    return kwnames ? PyTuple_GET_SIZE(kwnames) : 0;
}

static PyObject *tuple_of(PyObject *const *items, Py_ssize_t count)
{
    PyObject *tuple = PyTuple_New(count);
    for (Py_ssize_t i = 0; tuple && i < count; i++) {
        PyTuple_SET_ITEM(tuple, i, Py_NewRef(items[i]));
    }
    return tuple;
}

int call_view_parse(CallView *view, const char *method, Py_ssize_t position, PyObject *const *args,
                    Py_ssize_t nargs, PyObject *kwnames)
{
    if (nargs <= position) {
        PyErr_Format(PyExc_TypeError, "%s() missing %zd required positional argument%s 'fn'",
                     method, position + 1 - nargs, nargs == position ? ":" : "s, the last of them");
        return -1;
    }
    *view = (CallView){args[position], args + position + 1, nargs - position - 1, kwnames};
    return 0;
}

PyObject *call_view_forward(const CallView *view, PyObject *callable, PyObject *first)
{
    size_t count = (size_t)(view->nargs + count_keywords(view->kwnames));
    PyObject **all = PyMem_New(PyObject *, count + 2);
    if (!all) {
        return PyErr_NoMemory();
    }
    all[0] = first;
    all[1] = view->fn;
    memcpy((void *)&all[2], (const void *)view->args, count * sizeof *all);
    size_t nargs = (size_t)view->nargs + 2;
    PyObject *result = PyUnicode_CheckExact(callable)
                           ? PyObject_VectorcallMethod(callable, all, nargs, view->kwnames)
                           : PyObject_Vectorcall(callable, all, nargs, view->kwnames);
    PyMem_Free((void *)all);
    return result;
}

int call_init(Call *call, const CallView *view)
{
    Py_ssize_t count = view->nargs + count_keywords(view->kwnames);
    if (count > INLINE_ARGS) {
        if (!(call->args[1] = into_shared_ref(tuple_of(view->args, count)))) {
            return -1;
        }
    } else {
        for (Py_ssize_t i = 0; i < count; i++) {
            call->args[i] = new_shared_ref(view->args[i]);
        }
    }
    call->fn = new_shared_ref(view->fn);
    call->kwnames = Py_XNewRef(view->kwnames);
    return 0;
}

CallView call_view_of(const Call *call)
{
    PyObject *const *args = call->args;
    Py_ssize_t count = (args[0] != NULL) + (args[1] != NULL);
    if (!args[0] && args[1]) {
        count = PyTuple_GET_SIZE(args[1]);
        args = &PyTuple_GET_ITEM(args[1], 0);
    }
    return (CallView){call->fn, args, count - count_keywords(call->kwnames), call->kwnames};
}

int call_copy(Call *copy, const CallView *view)
{
    copy->fn = Py_XNewRef(view->fn);
    copy->args[1] = tuple_of(view->args, view->nargs + count_keywords(view->kwnames));
    copy->kwnames = Py_XNewRef(view->kwnames);
    return copy->args[1] ? 0 : -1;
}

void call_clear(Call *call)
{
    Call old = *call;
    *call = (Call){0};
    Py_XDECREF(old.fn);
    Py_XDECREF(old.args[0]);
    Py_XDECREF(old.args[1]);
    Py_XDECREF(old.kwnames);
    Py_XDECREF(old.context);
}

int call_traverse(const Call *call, visitproc visit, void *arg)
{
    Py_VISIT(call->fn);
    Py_VISIT(call->args[0]);
    Py_VISIT(call->args[1]);
    Py_VISIT(call->context);
    return 0;
}

static int set_variables(PyObject *pairs)
{
    for (Py_ssize_t i = 0; pairs && i < PyTuple_GET_SIZE(pairs); i++) {
        PyObject *pair = PyTuple_GET_ITEM(pairs, i);
        PyObject *token = PyContextVar_Set(PyTuple_GET_ITEM(pair, 0), PyTuple_GET_ITEM(pair, 1));
        if (!token) {
            return -1;
        }
        Py_DECREF(token);
    }
    return 0;
}

PyObject *call_in_context(PyObject *context, PyObject *variables, const CallView *view)
{
    if (context && PyContext_Enter(context) < 0) {
        return NULL;
    }
    PyObject *result = NULL;
    if (!context || set_variables(variables) == 0) {
        result = PyObject_Vectorcall(view->fn, view->args, (size_t)view->nargs, view->kwnames);
    }
    if (context && PyContext_Exit(context) < 0) {
        Py_CLEAR(result);
    }
    return result;
}

PyObject *call_invoke(const Call *call, PyObject *variables)
{
    CallView view = call_view_of(call);
    return call_in_context(call->context, variables, &view);
}
