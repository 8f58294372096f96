/* Sending every task through an overridden `submit`, and through a patch on the standard one. */
#include "errors.h"
#include "submit.h"

/* An override has no parameter for the terms, so they wait here for it to call our submit. */
static _Thread_local const Route *in_override;

const Route *route_swap_pending(const Route *route)
{
    const Route *pending = in_override;
    in_override = route;
    return pending;
}

static bool has_standard_submit(ModuleState *state, PyObject *submit)
{
    PyTypeObject *type = (PyTypeObject *)state->py.standard_executor;
    unsigned version = type_version(type);
    if (version &&
        version == atomic_load_explicit(&state->standard_version, memory_order_relaxed)) {
        return true;
    }
    /* Borrowed, but only compared. */
    bool has_it = PyDict_GetItemWithError(type->tp_dict, state->str.submit) == submit;
    atomic_store_explicit(&state->standard_version, has_it ? version : 0, memory_order_relaxed);
    return has_it;
}

static bool is_standard_submit_patched(ModuleState *state)
{
    PyObject *submit = atomic_load_explicit(&state->standard_submit, memory_order_acquire);
    return !submit || !has_standard_submit(state, submit) ||
           PyFunction_GET_CODE(submit) !=
               atomic_load_explicit(&state->standard_code, memory_order_relaxed);
}

static PyObject *submit_patched(Submitter *executor, Terms terms, const CallView *view)
{
    terms.is_wrapped = true;
    PyObject *inner = view_new(executor, &terms);
    PyObject *bound =
        inner ? PyMethod_New(state_of(executor)->py.patched_submit, (PyObject *)executor) : NULL;
    PyObject *submit = bound ? PyMethod_New(bound, inner) : NULL;
    PyObject *future = submit ? call_view_forward(view, submit) : NULL;
    Py_XDECREF(bound);
    Py_XDECREF(submit);
    Py_XDECREF(inner);
    return future;
}

static PyObject *submit_natively(Submitter *executor, const Terms *terms, const CallView *view)
{
    Engine *engine = submitter_engine(executor);
    if (!engine) {
        return NULL;
    }
    if (!terms->is_wrapped && is_standard_submit_patched(engine->state)) {
        return submit_patched(executor, *terms, view);
    }
    return admit(executor, engine, terms, view);
}

static PyObject *submit_from_override(const Route *route, const CallView *view)
{
    in_override = NULL; /* a handler or a task run by the caller submits on terms of its own */
    PyObject *future = submit_natively(route->executor, &route->terms, view);
    in_override = route;
    return future;
}

PyObject *route_submit(const Route *route, const CallView *view)
{
    if (!route->override) {
        return submit_natively(route->executor, &route->terms, view);
    }
    const Route *outer = route_swap_pending(route);
    PyObject *future = call_view_forward(view, route->override);
    in_override = outer;
    return future;
}

static bool is_our_submit(PyObject *method, const Submitter *executor)
{
    return PyCFunction_Check(method) && PyCFunction_GET_SELF(method) == (PyObject *)executor &&
           PyCFunction_GET_FUNCTION(method) == METHOD(submitter_submit);
}

int route_open(Route *route, Submitter *self)
{
    *route = (Route){.executor = executor_of(self), .terms = self->terms};
    Engine *engine = submitter_engine(self);
    if (!engine || route->terms.is_wrapped) {
        return engine ? 0 : -1;
    }
    route->override = PyObject_GetAttr((PyObject *)route->executor, engine->state->str.submit);
    if (!route->override) {
        return -1;
    }
    if (is_our_submit(route->override, route->executor)) {
        Py_CLEAR(route->override);
    }
    return 0;
}

bool route_is_direct(const Route *route)
{
    return !route->override && !is_standard_submit_patched(route->executor->engine->state);
}

PyObject *submitter_submit(PyObject *op, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames)
{
    Submitter *self = (Submitter *)op;
    CallView view;
    if (call_view_parse(&view, "submit", 0, args, nargs, kwnames) < 0) {
        return NULL;
    }
    if (!self->executor) {
        const Route *pending = in_override;
        return pending && pending->executor == self ? submit_from_override(pending, &view)
                                                    : submit_natively(self, &self->terms, &view);
    }
    Route route;
    PyObject *future = route_open(&route, self) < 0 ? NULL : route_submit(&route, &view);
    Py_XDECREF(route.override);
    return future;
}
