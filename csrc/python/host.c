/* The table through which the core calls the binding, and what becomes of tasks that it gives up.
 */
#include "batch.h"
#include "errors.h"
#include "task.h"
#include "worker.h"

static void host_dismiss(void *context, void *error, bool absorbed)
{
    Engine *engine = context;
    PyObject *crew = absorbed ? engine_crew(engine) : NULL;
    if (crew) {
        tell_method(crew, engine->state->str.warn, error);
        Py_DECREF(crew);
    }
    Py_DECREF(error);
}

static Ending ending_for(ModuleState *state, tp_status fate, PyObject *detail)
{
    if (fate == TP_CANCELLED) {
        return ENDING_CANCELLED;
    }
    return ending_failed(fate == TP_NO_THREAD && detail ? Py_NewRef(detail)
                                                        : error_for(state, fate));
}

static void host_abandon(void *context, tp_task *task, void *detail)
{
    if (task->fate == TP_TAKEN) {
        return;
    }
    Future *future = future_of(task);
    Ending ending = ending_for(((Engine *)context)->state, task->fate, detail);
    watch_for_unread(future, ending);
    tp_wakes wakes = {0};
    Grip grip;
    future_grip(future, &grip);
    future_publish(future, &grip, ending, &wakes);
    tp_wakes_flush(&wakes);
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

/* `detail` is the list that the caller wants the tasks in, if their fate is one that it chose. */
static void host_release(void *Py_UNUSED(context), tp_list *tasks, void *detail)
{
    for (tp_task *task; (task = tp_task_of(tp_list_pop(tasks)));) {
        Future *future = (Future *)Py_NewRef(future_of(task));
        bool is_taken = task->fate == TP_TAKEN;
        if (detail && (is_taken || task->fate == TP_CANCELLED)) {
            add_to_list(detail, future, is_taken);
        }
        future_retire(future);
        if (!is_taken) {
            future_announce(future);
        }
        Py_DECREF(future);
    }
}

/* Finished futures may keep the engine alive, but need not keep the initializer and its arguments.
 */
static void host_terminated(void *context)
{
    Engine *engine = context;
    ObjectLock lock;
    lock_object(&lock, engine);
    PyObject *crew = engine->crew;
    engine->crew = NULL;
    unlock_object(&lock);
    if (crew && !engine->is_orphan) {
        tell_method(crew, engine->state->str.terminated, NULL);
    }
    Py_XDECREF(crew);
}

const tp_host python_host = {
    .start_thread = host_start_thread,
    .dismiss = host_dismiss,
    .initialize = host_initialize,
    .finalize = host_finalize,
    .run = host_run,
    .split = host_split,
    .abandon = host_abandon,
    .release = host_release,
    .terminated = host_terminated,
};
