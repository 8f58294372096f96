/* Making a task, offering it to the core, and carrying out a rejection. */
#include "python/pool/pool.h"

/* Only a signal handler may make a submission raise although its task was accepted. Any other
 * exception came from the callback of a task that was dropped to make room. */
static void log_unless_from_signal(ModuleState *state, PyObject *owner)
{
    PyObject *error = PyErr_GetRaisedException();
    bool is_raised = is_from_signal(state, error, NULL);
    PyErr_SetRaisedException(error);
    if (!is_raised) {
        log_error(state, "making room for", owner);
    }
}

tp_status offer(Pool *pool, PyObject *owner, const tp_request *request, tp_receipt *receipt)
{
    if (pool_check_not_exiting(pool) < 0) {
        if (tp_key_of(request->task)) {
            tp_pool_unpin_key(pool->core, tp_key_of(request->task));
        }
        return TP_HOST_ERROR;
    }
    new_shared_ref(owner);
    tp_status status = tp_pool_submit(pool->core, request, receipt);
    if (!receipt->is_accepted) {
        Py_DECREF(owner);
    } else if (status != TP_HOST_ERROR && PyErr_Occurred()) {
        log_unless_from_signal(pool->state, owner);
    }
    return status;
}

static int keep_executor(Future *future, Submitter *executor, const TaskOptions *options)
{
    if (future_set_extra(future, EXECUTOR, new_shared_ref((PyObject *)executor)) < 0) {
        return -1;
    }
    future->extras->period = options->period;
    future->extras->is_fixed_rate = options->is_fixed_rate;
    tp_task_init(&future->task, options->period ? TP_PERIODIC : TP_ONCE);
    return 0;
}

/* An override or a patch may submit one call twice, and two tasks cannot be in one context. */
static int set_context(Future *future, const Options *options)
{
    PyObject *context = options->task.context;
    Py_XSETREF(future->call.context,
               options->skips_override ? PyContext_Copy(context) : new_shared_ref(context));
    return future->call.context ? 0 : -1;
}

static tp_request request_for(const Pool *pool, Future *future, const Options *options)
{
    tp_request request = {&future->task, options->task.order, pool->block_timeout,
                          options->is_async, revoked_flag(options)};
    if (pool->queue == TP_DELAY) {
        request.order.rank = tp_from_now(options->task.delay);
    }
    if (options->deadline) {
        request.timeout = tp_earlier(request.timeout, Py_MAX(options->deadline - tp_now(), 0));
    }
    return request;
}

static void call_handler(Submitter *executor, Future *future)
{
    PyObject *task = task_new(future, true);
    if (task) {
        future_clear_call(future);
        call_method_anyway((PyObject *)executor, future->pool->state->str._tpool_reject, task);
        Py_DECREF(task);
    }
}

static void reject(Submitter *executor, Future *future, const tp_receipt *receipt)
{
    if (receipt->policy == TP_CALLER_RUNS) {
        run_here(future, &future->call);
    } else if (receipt->policy == TP_DISCARD) {
        future_clear_call(future);
        future_end(future, CANCELLATION);
    } else if (receipt->policy == TP_HANDLER) {
        call_handler(executor, future);
    } else {
        raise_rejected(future->pool, TP_FULL, receipt);
    }
    Py_XDECREF(future_take_extra(future, EXECUTOR));
}

static void raise_refusal(Pool *pool, const tp_request *request, tp_status status,
                          const tp_receipt *receipt)
{
    bool is_block_timeout = status == TP_TIMEOUT && request->timeout == pool->block_timeout;
    if (is_block_timeout || status == TP_DEADLOCK) {
        raise_rejected(pool, status, receipt);
    } else {
        raise_start_failure(pool->state, status, receipt->error);
    }
}

void admit(Submitter *executor, const Options *options, Future *future)
{
    Pool *pool = future->pool;
    bool needs_executor =
        options->task.period || pool_has_hooks(pool) || (options->is_async && pool->is_bounded);
    if ((options->task.context && set_context(future, options) < 0) ||
        (needs_executor && keep_executor(future, executor, &options->task) < 0) ||
        (has_constraints(pool, &options->task) && constrain(future, &options->task) < 0)) {
        return;
    }
    tp_request request = request_for(pool, future, options);
    tp_receipt receipt = {0};
    future_untrack(future);
    tp_status status = offer(pool, (PyObject *)future, &request, &receipt);
    if (!receipt.is_accepted) {
        future_track(future);
    }
    if (status == TP_PENDING) {
        future->waits_for_room = true;
    } else if (status == TP_FULL && !PyErr_Occurred()) {
        reject(executor, future, &receipt);
    } else if (status != TP_OK) {
        raise_refusal(pool, &request, status, &receipt);
    }
    if (options->adopter && receipt.is_accepted && PyErr_Occurred()) {
        group_adopt(options->adopter, future);
    }
}

PyObject *submit_to_core(Submitter *executor, const Options *options, const CallView *view)
{
    Pool *pool = executor->pool;
    Future *future = future_new(pool, view, options->is_detached);
    if (!future || (pool->propagate_context && !options->task.context &&
                    !(future->call.context = into_shared_ref(PyContext_CopyCurrent())))) {
        Py_XDECREF(future);
        return NULL;
    }
    if (options->is_held) {
        future->is_held = true;
        call_anyway(pool->state->py.hold_future, (PyObject *)future);
    } else {
        admit(executor, options, future);
    }
    return unless_error((PyObject *)future);
}
