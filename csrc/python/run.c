/* Running one task on a worker. */
#include "batch.h"
#include "errors.h"
#include "submit.h"
#include "task.h"
#include "worker.h"

static PyObject *call_hook(PyObject *hook, PyObject *executor, PyObject *task, PyObject *error)
{
    PyObject *args[] = {executor, task, error};
    return PyObject_Vectorcall(hook, args, error ? 3 : 2, NULL);
}

static void call_after_hook(Engine *engine, PyObject *executor, PyObject *task, Ending ending)
{
    PyObject *error = ending.failed ? ending.value : Py_None;
    PyObject *result = call_hook(engine->after_execute, executor, task, error);
    if (!result) {
        log_error(engine->state, "calling", engine->after_execute);
    }
    Py_XDECREF(result);
}

static Ending invoke_with_hooks(Engine *engine, Future *future)
{
    PyObject *executor = future_get_extra(future, EXECUTOR);
    PyObject *task = task_new(future, false);
    PyObject *allowed = task && engine->before_execute
                            ? call_hook(engine->before_execute, executor, task, NULL)
                            : Py_XNewRef(task);
    Ending ending = task_ending(engine->state, ending_of(allowed ? call_invoke(&future->call) : NULL));
    if (allowed && engine->after_execute) {
        call_after_hook(engine, executor, task, ending);
    }
    Py_XDECREF(allowed);
    Py_XDECREF(task);
    Py_DECREF(executor);
    return ending;
}

static Ending invoke(Ticket *ticket, tp_worker *worker, Future *future)
{
    Engine *engine = ticket->engine;
    worker_pace(ticket, future->call.fn);
    /* A nested task must not see the context of the one that waits for it. */
    if (tp_worker_is_nested(worker) && !future->call.context &&
        !(future->call.context = PyContext_New())) {
        return ending_of(NULL);
    }
    return engine_has_hooks(engine) ? invoke_with_hooks(engine, future)
                                    : task_ending(engine->state, ending_of(call_invoke(&future->call)));
}

/* Runs that have been missed collapse into one, and the later ones stay on the grid. */
static tp_time next_due(const Future *future)
{
    tp_time period = future->extras->period;
    tp_time now = tp_now();
    if (!future->extras->fixed_rate) {
        return tp_after(now, period);
    }
    tp_time due = tp_task_due(&future->task);
    tp_time periods = Py_MAX((now - due) / period, 1);
    return tp_after(due, periods * period);
}

/* Returns false if the schedule has ended. Otherwise the queue owns the task again. */
static bool repeat(tp_worker *worker, Future *future)
{
    ObjectLock lock;
    Py_INCREF(future);
    lock_object(&lock, future);
    bool repeats =
        future_stored_phase(future) == RUNNING && tp_worker_repeat(worker, next_due(future));
    if (repeats) {
        future_set_phase(future, PENDING);
    }
    unlock_object(&lock);
    Py_DECREF(future);
    return repeats;
}

static void drop_periodic_outcome(Engine *engine, Future *future, Ending ending)
{
    if (ending.failed && !is_interruption(engine->state, ending.value)) {
        PyErr_SetRaisedException(ending.value);
        log_error(engine->state, "running the periodic task", future->call.fn);
    } else {
        Py_DECREF(ending.value);
    }
}

static tp_outcome outcome_of(Ending ending)
{
    if (ending.phase != FINISHED) {
        return TP_SKIPPED;
    }
    return ending.failed ? TP_FAILED : TP_SUCCEEDED;
}

/* The pool hears first, so that whoever sees the result also finds the room that it has made. */
static void finish(Engine *engine, tp_worker *worker, Future *future, Ending ending)
{
    tp_followup *followup = tp_worker_followup(worker);
    future_clear_call(future);
    watch_for_unread(future, ending);
    if (future->is_detached && !ending.failed) {
        Py_CLEAR(ending.value);
    }
    future_phase(future); /* in case the task has forked */

    Grip grip;
    future_grip(future, &grip);
    /* Dropping the last reference to a value may run users' code too. */
    bool lingers = future_has_audience(future) ||
                   (future->is_detached ? ending.failed : Py_REFCNT(future) == 1 || future->value);
    tp_worker_finish(worker, outcome_of(ending), lingers);
    bool ended = future_publish(future, &grip, ending, &followup->wakes);
    if (lingers) {
        tp_pool_follow_up(engine->pool, followup);
        if (ended) {
            future_announce(future);
        }
        Py_XDECREF(future_take_extra(future, EXECUTOR));
    }
    if (ended) {
        future_rest(future);
    } else {
        future_show_to_collector(future);
    }
    Py_DECREF(future);
}

static void run_future(Ticket *ticket, tp_worker *worker, Future *future)
{
    Engine *engine = ticket->engine;
    bool runs = future_start(future) <= RUNNING;
    Ending ending = runs ? invoke(ticket, worker, future) : ENDING_CANCELLED;
    if (future->task.kind == TP_PERIODIC && runs && !(ending.failed && engine->stop_on_error)) {
        drop_periodic_outcome(engine, future, ending);
        if (repeat(worker, future)) {
            return;
        }
        ending = ENDING_CANCELLED;
    }
    finish(engine, worker, future, ending);
}

static void run_job(tp_worker *worker, tp_job job)
{
    Ticket *ticket = tp_worker_data(worker);
    worker_log_stray_error(ticket); /* from the follow-up of an earlier task */
    if (job.task->kind == TP_BATCH) {
        batch_run(batch_of(job.task), job.item, ticket, worker);
    } else {
        run_future(ticket, worker, future_of(job.task));
    }
    worker_log_stray_error(ticket);
}

/* The job is no part of whatever the task that waits for it was in the middle of. */
static void run_nested_job(tp_worker *worker, tp_job job)
{
    PyObject *handled = PyErr_GetHandledException();
    const Route *pending = route_swap_pending(NULL);
    PyErr_SetHandledException(NULL);
    PyObject *outer = PyErr_GetHandledException();
    if (outer == handled) { /* it is that of a generator's caller, and not ours to put back */
        Py_CLEAR(handled);
    }
    Py_XDECREF(outer);
    run_job(worker, job);
    PyErr_SetHandledException(handled);
    route_swap_pending(pending);
    Py_XDECREF(handled);
}

void host_run(void *Py_UNUSED(context), tp_worker *worker, tp_job job)
{
    if (tp_worker_is_nested(worker)) {
        run_nested_job(worker, job);
    } else {
        run_job(worker, job);
    }
}
