#include "python/stdlib/dispatch.h"

#include "python/support/types.h"

/* ---- A patch on the standard submit ---- */

PyObject *module_trust_submit(PyObject *module, PyObject *function)
{
    ModuleState *state = PyModule_GetState(module);
    if (!PyFunction_Check(function)) {
        return PyErr_Format(PyExc_TypeError, "expected a function, not %R", function);
    }
    set_once(&state->standard_code, PyFunction_GET_CODE(function));
    set_once(&state->standard_submit, function);
    Py_RETURN_NONE;
}

/* Some libraries replace the function, and some its code. What it finds is only compared. */
static bool is_standard_submit_patched(ModuleState *state)
{
    PyObject *submit = atomic_load_explicit(&state->standard_submit, memory_order_acquire);
    PyObject *attributes = ((PyTypeObject *)state->py.standard_executor)->tp_dict;
    return !submit || PyDict_GetItemWithError(attributes, state->str.submit) != submit ||
           PyFunction_GET_CODE(submit) !=
               atomic_load_explicit(&state->standard_code, memory_order_relaxed);
}

static PyObject *submit_past_override(Submitter *executor, const Options *options,
                                      const CallView *view)
{
    ModuleState *state = executor->pool->state;
    if (options->skips_patch || !is_standard_submit_patched(state)) {
        return submit_to_core(executor, options, view);
    }
    Options past_patch = *options;
    past_patch.skips_override = past_patch.skips_patch = true;
    PyObject *leading[] = {(PyObject *)executor, view_new(executor, &past_patch)};
    PyObject *future =
        leading[1] ? call_view_forward(view, state->py.patched_submit, leading, 2) : NULL;
    Py_XDECREF(leading[1]);
    return future;
}

/* ---- An overridden submit, which has no parameter for options ---- */

static bool has_order(const TaskOptions *options)
{
    return options->order.rank || options->order.fraction != 0 || options->order.front ||
           options->delay || options->period;
}

static bool is_plain(const Options *options)
{
    return !has_order(&options->task) && !options->task.context && !options->deadline &&
           !options->revoked && !options->is_async;
}

PyObject *submitter_is_plain(PyObject *op, void *Py_UNUSED(closure))
{
    return PyBool_FromLong(is_plain(&((Submitter *)op)->options));
}

static PyObject *call_override(const Dispatch *dispatch, const CallView *view)
{
    Options options = dispatch->options;
    if (is_plain(&options)) {
        return call_view_forward(view, dispatch->override, NULL, 0);
    }
    Pool *pool = dispatch->executor->pool;
    options.skips_override = true;
    PyObject *leading[] = {
        view_new(dispatch->executor, &options),
        (PyObject *)dispatch->executor,
        dispatch->override,
        has_order(&options.task) ? Py_True : Py_False,
        options.task.context ? options.task.context : Py_None,
    };
    pool->open_overrides++;
    PyObject *future =
        leading[0] ? call_view_forward(view, pool->state->py.call_override, leading, 5) : NULL;
    pool->open_overrides--;
    Py_XDECREF(leading[0]);
    return future;
}

PyObject *submitter_for_helpers(PyObject *op, PyObject *holds)
{
    Options options = ((Submitter *)op)->options;
    options.task = (TaskOptions){0};
    options.is_held = holds == Py_True;
    options.skips_override = true;
    return view_new((Submitter *)op, &options);
}

PyObject *submitter_admit(PyObject *op, PyObject *object)
{
    Submitter *self = (Submitter *)op;
    Future *future = (Future *)object;
    if (!future_check(state_of(self), object) || !atomic_exchange(&future->is_held, false)) {
        return PyErr_Format(PyExc_ValueError, "%R is not a held future", object);
    }
    if (future_phase(future) == PENDING) {
        admit(executor_of(self), &self->options, future);
    }
    return none_unless_error();
}

/* ---- Choosing the way ---- */

static bool is_our_submit(PyObject *method, const Submitter *executor)
{
    return PyCFunction_Check(method) && PyCFunction_GET_SELF(method) == (PyObject *)executor &&
           PyCFunction_GET_FUNCTION(method) == METHOD(submitter_submit);
}

int dispatch_init(Dispatch *dispatch, Submitter *self)
{
    *dispatch = (Dispatch){.executor = executor_of(self), .options = self->options};
    Pool *pool = submitter_pool(self);
    if (!pool || dispatch->options.skips_override) {
        return pool ? 0 : -1;
    }
    dispatch->override = PyObject_GetAttr((PyObject *)dispatch->executor, pool->state->str.submit);
    if (!dispatch->override) {
        return -1;
    }
    if (is_our_submit(dispatch->override, dispatch->executor)) {
        Py_CLEAR(dispatch->override);
    }
    return 0;
}

bool dispatch_is_direct(const Dispatch *dispatch)
{
    return !dispatch->override && !is_standard_submit_patched(dispatch->executor->pool->state);
}

PyObject *dispatch_submit(const Dispatch *dispatch, const CallView *view)
{
    return dispatch->override ? call_override(dispatch, view)
                              : submit_past_override(dispatch->executor, &dispatch->options, view);
}

/* On an executor, this is what an override reaches as super().submit. */
static PyObject *submit_to_executor(Submitter *self, const CallView *view)
{
    Pool *pool = submitter_pool(self);
    if (!pool) {
        return NULL;
    }
    if (atomic_load_explicit(&pool->open_overrides, memory_order_relaxed) ||
        Py_IS_TYPE(view->fn, (PyTypeObject *)pool->state->py.CallWithOptions)) {
        PyObject *executor = (PyObject *)self;
        return call_view_forward(view, pool->state->py.submit_inside_override, &executor, 1);
    }
    return submit_past_override(self, &self->options, view);
}

PyObject *submitter_submit(PyObject *op, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames)
{
    Submitter *self = (Submitter *)op;
    CallView view;
    if (call_view_parse(&view, "submit", 0, args, nargs, kwnames) < 0) {
        return NULL;
    }
    if (!self->executor) {
        return submit_to_executor(self, &view);
    }
    Dispatch dispatch;
    PyObject *future =
        dispatch_init(&dispatch, self) < 0 ? NULL : dispatch_submit(&dispatch, &view);
    Py_XDECREF(dispatch.override);
    return future;
}
