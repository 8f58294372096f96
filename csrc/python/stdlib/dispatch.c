#include "python/stdlib/dispatch.h"

#include "python/support/types.h"

/* Calls `helper(view of the executor with these options, fn, *args, **kwargs)`. */
static PyObject *call_with_view(PyObject *helper, Submitter *executor, const Options *options,
                                const CallView *call)
{
    PyObject *view = view_new(executor, options);
    PyObject *future = view ? call_view_forward(call, helper, view) : NULL;
    Py_XDECREF(view);
    return future;
}

/* ---- A patch on the standard submit ---- */

/* Some libraries replace the function, and some its code. Borrowed pointers are only compared. */
static bool is_standard_submit_patched(ModuleState *state)
{
    PyObject *submit = state->py.standard_submit;
    PyObject *attributes = ((PyTypeObject *)state->py.standard_executor)->tp_dict;
    return !PyFunction_Check(submit) ||
           PyDict_GetItemWithError(attributes, state->str.submit) != submit ||
           PyFunction_GET_CODE(submit) != state->py.standard_code;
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
    return call_with_view(state->py.patched_submit, executor, &past_patch, view);
}

/* ---- An overridden submit, which has no parameter for options ---- */

static bool affects_scheduling(const TaskOptions *options)
{
    return options->order.rank || options->order.fraction != 0 || options->order.front ||
           options->delay || options->period || options->key || options->task_timeout ||
           options->queue_timeout;
}

static bool is_plain(const Options *options)
{
    return !affects_scheduling(&options->task) && !options->task.context && !options->deadline &&
           !options->revoked && !options->is_async;
}

PyObject *submitter_describe(PyObject *op, void *Py_UNUSED(closure))
{
    Submitter *self = (Submitter *)op;
    const TaskOptions *task = &self->options.task;
    return PyTuple_Pack(4, executor_of(self), is_plain(&self->options) ? Py_True : Py_False,
                        affects_scheduling(task) ? Py_True : Py_False,
                        task->context ? task->context : Py_None);
}

static PyObject *call_override(const Dispatch *dispatch, const CallView *view)
{
    Pool *pool = dispatch->executor->pool;
    Options options = dispatch->options;
    if (is_plain(&options)) {
        return call_view_forward(view, pool->state->str.submit, (PyObject *)dispatch->executor);
    }
    options.skips_override = true;
    pool->open_overrides++;
    PyObject *future =
        call_with_view(pool->state->py.call_override, dispatch->executor, &options, view);
    pool->open_overrides--;
    return future;
}

/* "Helpers" are the tasks that an override submits beside the one that the options are for. */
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

/* ---- Routing a submission ---- */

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
    PyObject *submit = PyObject_GetAttr((PyObject *)dispatch->executor, pool->state->str.submit);
    dispatch->is_overridden = submit && !is_our_submit(submit, dispatch->executor);
    Py_XDECREF(submit);
    return submit ? 0 : -1;
}

bool dispatch_is_direct(const Dispatch *dispatch)
{
    return !dispatch->is_overridden && !dispatch->options.group &&
           !is_standard_submit_patched(dispatch->executor->pool->state);
}

/* The group gets whichever future the caller does, so it judges a task as an override would. */
static PyObject *submit_in_group(const Dispatch *dispatch, const CallView *view)
{
    Group *group = dispatch->options.group;
    if (group_begin_submit(group) < 0) {
        return NULL;
    }
    Dispatch outer = *dispatch;
    outer.options.group = group->parent;
    outer.options.adopter = outer.options.adopter ? outer.options.adopter : group;
    outer.options.may_fail = true; /* the parent hears of a failure when this group is left */
    PyObject *future = group->is_cancelled ? raise_status(group->state, TP_CANCELLED)
                                           : dispatch_submit(&outer, view);
    return group_end_submit(group, future, dispatch->options.may_fail);
}

PyObject *dispatch_submit(const Dispatch *dispatch, const CallView *view)
{
    if (dispatch->options.group) {
        return submit_in_group(dispatch, view);
    }
    return dispatch->is_overridden
               ? call_override(dispatch, view)
               : submit_past_override(dispatch->executor, &dispatch->options, view);
}

/* On an executor, this is also what an override reaches as super().submit. */
PyObject *submitter_submit(PyObject *op, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames)
{
    Submitter *self = (Submitter *)op;
    CallView view;
    Pool *pool = submitter_pool(self);
    if (!pool || call_view_parse(&view, "submit", 0, args, nargs, kwnames) < 0) {
        return NULL;
    }
    if (self->executor) {
        Dispatch dispatch;
        return dispatch_init(&dispatch, self) < 0 ? NULL : dispatch_submit(&dispatch, &view);
    }
    if (atomic_load_explicit(&pool->open_overrides, memory_order_relaxed) ||
        Py_IS_TYPE(view.fn, (PyTypeObject *)pool->state->py.CallWithOptions)) {
        return call_view_forward(&view, pool->state->py.submit_inside_override, op);
    }
    return submit_past_override(self, &self->options, &view);
}
