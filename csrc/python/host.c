/* How the core calls the binding. It routes each task to the code for futures or for batches.
 * tpool/_pool/threads.py makes the threads, and calls the users' code as each starts and ends. */
#include "python/host.h"

#include "python/inspect/inspect.h"
#include "python/map/batch.h"

/* ---- Threads ---- */

/* Returns None, or the exception that kept the thread from starting. Raises if interrupted. */
static PyObject *ask_to_start(Pool *pool, const char *method, tp_ticket ticket)
{
    PyObject *threads = Py_IsFinalizing() ? NULL : load_field(pool, &pool->threads);
    PyObject *answer =
        threads ? PyObject_CallMethod(threads, method, "OK", pool, (unsigned long long)ticket)
                : PyObject_CallFunction(PyExc_RuntimeError, "s",
                                        "can't start a new thread at interpreter shutdown");
    Py_XDECREF(threads);
    return answer;
}

static tp_start_failure start(Pool *pool, const char *method, tp_ticket ticket)
{
    PyObject *earlier = PyErr_GetRaisedException();
    tp_start_failure failure = {.error = ask_to_start(pool, method, ticket)};
    if (failure.error == Py_None) {
        Py_DECREF(Py_None);
        failure.error = NULL;
    } else if (!failure.error) {
        failure.is_transient = !PyErr_ExceptionMatches(PyExc_MemoryError) &&
                               !PyErr_ExceptionMatches(PyExc_RecursionError);
        failure.error = PyErr_GetRaisedException();
        if (failure.is_transient) {
            PyErr_SetRaisedException(Py_NewRef(failure.error));
        }
    }
    restore_error(earlier);
    return failure;
}

static tp_start_failure start_thread(void *context, tp_pool *Py_UNUSED(core), tp_ticket ticket)
{
    tp_before_callback(); /* in case this is a timer thread, and there is a thread factory */
    return start(context, "start_worker", ticket);
}

static tp_start_failure start_timer_thread(void *context, tp_pool *Py_UNUSED(core),
                                           tp_ticket ticket)
{
    return start(context, "start_timer", ticket);
}

static void free_start_error(void *context, void *error, bool is_unreported)
{
    Pool *pool = context;
    PyObject *threads = is_unreported ? load_field(pool, &pool->threads) : NULL;
    if (threads) {
        call_method_anyway(threads, pool->state->str.warn, error);
        Py_DECREF(threads);
    }
    Py_DECREF(error);
}

static bool initialize(void *Py_UNUSED(context), tp_worker *worker)
{
    Worker *self = tp_worker_data(worker);
    self->threads = load_field(self->pool, &self->pool->threads);
    self->variables = PyObject_CallMethod(self->threads, "initialize", "(O)", self->thread);
    if (!self->variables) {
        log_error(self->pool->state, "starting", self->thread);
    }
    return self->variables && PyTuple_CheckExact(self->variables);
}

static void finalize(void *Py_UNUSED(context), tp_worker *worker, bool is_initialized)
{
    Worker *self = tp_worker_data(worker);
    PyObject *earlier = PyErr_GetRaisedException();
    Py_XDECREF(PyObject_CallMethod(self->threads, "finalize", "Oii", self->thread, is_initialized,
                                   tp_pool_state(self->pool->core) == TP_RUNNING));
    Py_CLEAR(self->variables);
    restore_error(earlier);
    worker_log_stray_error(self);
}

/* Finished futures may keep the pool alive, but need not keep the initializer and its arguments. */
static void terminated(void *context)
{
    Pool *pool = context;
    PyObject *threads = swap_field(pool, &pool->threads, NULL);
    if (threads && !pool->is_orphan) {
        call_method_anyway(threads, pool->state->str.terminated, NULL);
    }
    Py_XDECREF(threads);
}

/* ---- Tasks ---- */

static void run(void *Py_UNUSED(context), tp_worker *worker, tp_job job)
{
    Worker *self = tp_worker_data(worker);
    worker_log_stray_error(self); /* from deferred work */
    if (tp_worker_is_traced(worker)) {
        trace_job(worker, job);
        worker_log_stray_error(self);
    }
    if (job.task->kind == TP_BATCH) {
        batch_run(batch_of(job.task), job.item, self, worker);
    } else {
        run_future(self, worker, future_of(job.task));
    }
    worker_log_stray_error(self);
}

static void end_dropped(void *Py_UNUSED(context), tp_task *task, void *detail)
{
    if (task->fate == TP_TAKEN) {
        return;
    }
    Outcome outcome = CANCELLATION;
    if (task->fate != TP_CANCELLED) {
        bool has_error = task->fate == TP_NO_THREAD && detail;
        outcome =
            failure(has_error ? Py_NewRef(detail) : future_error_for(future_of(task), task->fate));
    }
    future_log_if_unread(future_of(task), outcome);
    future_settle(future_of(task), outcome);
}

/* If this fails for a task that was taken, the future is cancelled. */
static void add_to_list(PyObject *tasks, Future *future, bool is_taken)
{
    PyObject *earlier = PyErr_GetRaisedException();
    PyObject *task = task_new(future, is_taken);
    if (task) {
        PyList_Append(tasks, task);
        Py_DECREF(task);
    } else {
        future_cancel(future);
    }
    restore_error(earlier);
}

/* For a task that was taken or cancelled, `detail` is the list that the caller wants it in. */
static void release(void *Py_UNUSED(context), tp_task *task, void *detail)
{
    Future *future = (Future *)Py_NewRef(future_of(task));
    bool is_taken = task->fate == TP_TAKEN;
    if (detail && (is_taken || task->fate == TP_CANCELLED)) {
        add_to_list(detail, future, is_taken);
    }
    future_release(future);
    if (!is_taken) {
        future_run_callbacks(future);
    }
    Py_DECREF(future);
}

/* ---- Timers and keys ---- */

static void retain(void *Py_UNUSED(context), tp_task *task)
{
    Py_INCREF(future_of(task));
}

static void timed_out(void *Py_UNUSED(context), tp_task *task)
{
    future_time_out(future_of(task));
    Py_DECREF(future_of(task));
}

static void abandoned(void *Py_UNUSED(context), tp_task *task)
{
    future_abandon(future_of(task));
    Py_DECREF(future_of(task));
}

static void after_timer(void *Py_UNUSED(context), void *worker)
{
    worker_log_stray_error(worker);
}

static void free_key(void *Py_UNUSED(context), void *value)
{
    if (!is_inert(value)) {
        tp_before_callback(); /* a key with a rate goes on a timer thread */
    }
    Py_DECREF(value);
}

const tp_host python_host = {
    .start_thread = start_thread,
    .start_timer_thread = start_timer_thread,
    .free_start_error = free_start_error,
    .initialize = initialize,
    .finalize = finalize,
    .run = run,
    .split = batch_split,
    .end_dropped = end_dropped,
    .release = release,
    .retain = retain,
    .timed_out = timed_out,
    .abandoned = abandoned,
    .after_timer = after_timer,
    .free_key = free_key,
    .terminated = terminated,
};
