/* Making a task, offering it to the core, and carrying out a rejection. */
#include "errors.h"
#include "submit.h"
#include "task.h"

/* Only a signal handler may make a submission raise although its task was accepted. */
static void log_unless_from_signal(ModuleState *state, PyObject *owner)
{
    PyObject *error = PyErr_GetRaisedException();
    bool is_raised = is_from_signal(state, error);
    PyErr_SetRaisedException(error);
    if (!is_raised) {
        log_error(state, "making room for", owner);
    }
}

tp_status offer(Engine *engine, PyObject *owner, const tp_request *request, tp_receipt *receipt)
{
    if (engine_check_not_exiting(engine) < 0) {
        return TP_HOST_ERROR;
    }
    new_shared_ref(owner);
    tp_status status = tp_pool_submit(engine->pool, request, receipt);
    if (!receipt->accepted) {
        Py_DECREF(owner);
    } else if (status != TP_HOST_ERROR && PyErr_Occurred()) {
        log_unless_from_signal(engine->state, owner);
    }
    return status;
}

static int keep_executor(Future *future, Submitter *executor, const Terms *terms)
{
    if (future_add_extras(future) < 0) {
        return -1;
    }
    future->extras->objects[EXECUTOR] = new_shared_ref((PyObject *)executor);
    future->extras->period = terms->period;
    future->extras->fixed_rate = terms->fixed_rate;
    future->task.kind = terms->period ? TP_PERIODIC : TP_ONCE;
    return 0;
}

static Future *make_task(Submitter *executor, Engine *engine, const Terms *terms,
                         const CallView *view)
{
    Future *future = future_new(engine, view, terms->is_detached);
    if (!future) {
        return NULL;
    }
    bool with_context = engine->propagate_context || terms->with_context;
    bool needs_executor = terms->period || engine_has_hooks(engine) ||
                          (terms->defer && engine_limits(engine).capacity != TP_UNBOUNDED);
    if (terms->context) {
        future->call.context = new_shared_ref(terms->context);
        with_context = false;
    }
    if ((with_context && !(future->call.context = into_shared_ref(PyContext_CopyCurrent()))) ||
        (needs_executor && keep_executor(future, executor, terms) < 0)) {
        Py_CLEAR(future);
    }
    return future;
}

static tp_request request_for(const Engine *engine, Future *future, const Terms *terms)
{
    tp_request request = {&future->task, terms->order, engine->block_timeout, terms->defer,
                          terms->is_recalled};
    if (engine->queue == TP_DELAY) {
        request.order.rank = tp_from_now(terms->delay);
    }
    if (terms->give_up) {
        request.patience = tp_earlier(request.patience, Py_MAX(terms->give_up - tp_now(), 0));
    }
    return request;
}

static void call_handler(Submitter *executor, Future *future)
{
    PyObject *task = task_new(future, true);
    if (task) {
        future_clear_call(future);
        Py_XDECREF(PyObject_CallMethodOneArg((PyObject *)executor,
                                             future->engine->state->str._tpool_reject, task));
        Py_DECREF(task);
    }
}

static void reject(Submitter *executor, Future *future, const tp_receipt *receipt)
{
    if (receipt->policy == TP_CALLER_RUNS) {
        run_here(future, &future->call);
    } else if (receipt->policy == TP_DISCARD) {
        future_clear_call(future);
        future_end(future, ENDING_CANCELLED);
    } else if (receipt->policy == TP_HANDLER) {
        call_handler(executor, future);
    } else {
        raise_rejected(future->engine->state, TP_FULL, receipt);
    }
    Py_XDECREF(future_take_extra(future, EXECUTOR));
}

static void raise_refusal(Engine *engine, const tp_request *request, tp_status status,
                          const tp_receipt *receipt)
{
    bool is_block_timeout = status == TP_TIMEOUT && request->patience == engine->block_timeout;
    if (is_block_timeout || status == TP_DEADLOCK) {
        raise_rejected(engine->state, status, receipt);
    } else {
        raise_start_failure(engine->state, status, receipt->error);
    }
}

PyObject *admit(Submitter *executor, Engine *engine, const Terms *terms, const CallView *view)
{
    Future *future = make_task(executor, engine, terms, view);
    if (!future) {
        return NULL;
    }
    tp_request request = request_for(engine, future, terms);
    tp_receipt receipt = {0};
    future_hide_from_collector(future);
    tp_status status = offer(engine, (PyObject *)future, &request, &receipt);
    if (!receipt.accepted) {
        future_show_to_collector(future);
    }
    if (status == TP_DEFERRED) {
        future->was_deferred = true;
    } else if (status == TP_FULL && !PyErr_Occurred()) {
        reject(executor, future, &receipt);
    } else if (status != TP_OK) {
        raise_refusal(engine, &request, status, &receipt);
    }
    return unless_error((PyObject *)future);
}
