/* A pool's threads and waiting tasks, as tuples for tpool/_inspect/survey.py. */
#include "python/inspect/survey.h"

#include "python/support/times.h"

/* Takes over `item`, which may be NULL. On failure it clears the list. */
static void append(PyObject **list, PyObject *item)
{
    if (!item || PyList_Append(*list, item) < 0) {
        Py_CLEAR(*list);
    }
    Py_XDECREF(item);
}

/* Every later field of a tuple is NULL once an earlier one has failed. */
#define UNLESS_FAILED(value) (PyErr_Occurred() ? NULL : (value))

/* ---- Jobs ---- */

/* A worker clears an item's row from its first slot on, and then puts the outcome there. */
CallView call_of_job(tp_job job)
{
    if (job.task->kind != TP_BATCH) {
        return call_view_of(&future_of(job.task)->call);
    }
    const Batch *batch = batch_of(job.task);
    PyObject **row = batch_row(batch, job.item);
    bool is_whole = tp_results_mark(&batch->results, job.item) <= TP_AWAITED && row[0];
    return (CallView){is_whole ? batch->fn : NULL, row, (Py_ssize_t)batch->arity, NULL};
}

static PyObject *task_of_job(const ModuleState *state, tp_job job)
{
    CallView view = call_of_job(job);
    Future *future = job.task->kind == TP_BATCH ? NULL : future_of(job.task);
    return view.fn ? task_showing(state, &view, future) : Py_NewRef(Py_None);
}

static const char *name_of_place(tp_place place)
{
    switch (place) {
    case TP_BLOCKED:
        return "blocked";
    case TP_GATED:
        return "gated";
    case TP_STARTED:
        return "started";
    default:
        return tp_place_is_waiting(place) ? "queued" : "outside";
    }
}

/* A key is given as its address, which only tells it from others. */
static PyObject *describe_job(const ModuleState *state, tp_job job, tp_place place)
{
    if (!job.task) {
        Py_RETURN_NONE;
    }
    void *owner = job.task->kind == TP_BATCH ? (void *)batch_of(job.task) : future_of(job.task);
    tp_time due = tp_place_is_waiting(place) ? tp_task_due(job.task) : 0;
    return Py_BuildValue("NOnsKd", task_of_job(state, job), owner, (Py_ssize_t)job.item,
                         name_of_place(place), (unsigned long long)(uintptr_t)tp_key_of(job.task),
                         as_seconds(due == TP_FOREVER ? due : Py_MAX(due - tp_now(), 0)));
}

static PyObject *list_waiting(const Pool *pool, size_t limit, bool only_tasks)
{
    size_t count;
    tp_job_view *views = tp_pool_list_waiting(pool->core, limit, &count);
    if (!views) {
        return PyErr_NoMemory();
    }
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < count; i++) {
        append(&list, only_tasks ? task_of_job(pool->state, views[i].job)
                                 : describe_job(pool->state, views[i].job, views[i].place));
    }
    free(views);
    return list;
}

/* ---- Threads ---- */

/* Each frame's code and instruction, innermost first. Finding the line can take a lock, so that is
 * left for later. A finalizing interpreter has freed the states of its other threads.
 *
 * Asking for a frame may make its object, which the other thread drops when the call returns. That
 * reference has to be a shared one, or the call's locals would live until this thread next ran. */
static PyObject *stack_of(PyThreadState *thread_state)
{
    PyObject *stack = PyList_New(0);
    PyFrameObject *frame =
        stack && !Py_IsFinalizing() ? PyThreadState_GetFrame(thread_state) : NULL;
    while (frame && stack) {
        into_shared_ref((PyObject *)frame);
        append(&stack, Py_BuildValue("Ni", PyFrame_GetCode(frame), PyFrame_GetLasti(frame)));
        Py_SETREF(frame, stack ? PyFrame_GetBack(frame) : NULL);
    }
    return unless_error(stack);
}

/* Borrowed. Whatever a thread waits for keeps its pool alive. */
static PyObject *pool_or_none(const tp_pool *core)
{
    return core ? tp_pool_context(core) : Py_None;
}

static PyObject *describe_awaited(const ModuleState *state, const tp_thread_view *view)
{
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < Py_MIN(view->awaited_count, (size_t)TP_AWAITED_SHOWN); i++) {
        tp_pool *core = view->awaited[i].pool;
        tp_job job = view->awaited[i].job;
        tp_place place = core ? tp_pool_place_of(core, job) : TP_OUTSIDE;
        append(&list, Py_BuildValue("ON", pool_or_none(core), describe_job(state, job, place)));
    }
    return list;
}

static PyObject *describe_thread(const Pool *pool, const tp_thread_view *view, bool with_stack)
{
    const Worker *worker = view->host_data;
    bool has_stack = with_stack && !view->is_idle;
    PyObject *job = describe_job(pool->state, view->job, TP_STARTED);
    PyObject *seconds = UNLESS_FAILED(view->job.task && view->started
                                          ? PyFloat_FromDouble(as_seconds(tp_now() - view->started))
                                          : Py_NewRef(Py_None));
    PyObject *awaited = UNLESS_FAILED(describe_awaited(pool->state, view));
    PyObject *stack = UNLESS_FAILED(has_stack ? stack_of(worker->thread_state) : PyList_New(0));
    return Py_BuildValue("OIiONNONnN", worker->thread, tp_track_of(view->ticket), (int)view->role,
                         view->is_idle ? Py_True : Py_False, job, seconds,
                         pool_or_none(view->awaits_room_in), awaited,
                         (Py_ssize_t)view->awaited_count, stack);
}

PyObject *describe_threads(const Pool *pool, const PyObject *only, bool with_stacks)
{
    size_t count;
    tp_thread_view *views = tp_pool_list_threads(pool->core, &count);
    if (!views) {
        return PyErr_NoMemory();
    }
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < count; i++) {
        if (!only || only == ((const Worker *)views[i].host_data)->thread) {
            append(&list, describe_thread(pool, &views[i], with_stacks));
        }
    }
    free(views);
    return list;
}

/* ---- The module's functions ---- */

typedef struct {
    Pool *pool;
    int with_stacks;
    Py_ssize_t head;
    PyObject *only; /* or NULL */
} Survey;

static PyObject *read_survey(void *closure)
{
    const Survey *survey = closure;
    PyObject *threads = describe_threads(survey->pool, survey->only, survey->with_stacks);
    return Py_BuildValue("NN", threads,
                         UNLESS_FAILED(list_waiting(survey->pool, (size_t)survey->head, false)));
}

PyObject *module_survey(PyObject *module, PyObject *args)
{
    const ModuleState *state = PyModule_GetState(module);
    Survey survey = {0};
    return PyArg_ParseTuple(args, "O!pn|O", state->pool_type, &survey.pool, &survey.with_stacks,
                            &survey.head, &survey.only)
               ? while_paused(read_survey, &survey)
               : NULL;
}

static PyObject *read_waiting_tasks(void *pool)
{
    return list_waiting(pool, SIZE_MAX, true);
}

PyObject *module_waiting_tasks(PyObject *module, PyObject *args)
{
    const ModuleState *state = PyModule_GetState(module);
    Pool *pool;
    return PyArg_ParseTuple(args, "O!", state->pool_type, &pool)
               ? while_paused(read_waiting_tasks, pool)
               : NULL;
}

/* A list with room for them all, since no object may be made under the pool's lock. */
typedef struct {
    PyObject *list;
    Py_ssize_t count;
} Threads;

static void note_thread(void *closure, void *worker)
{
    Threads *threads = closure;
    if (threads->count < PyList_GET_SIZE(threads->list)) {
        PyList_SET_ITEM(threads->list, threads->count++, Py_NewRef(((Worker *)worker)->thread));
    }
}

/* Shutdown needs these, and must not wait for such a thread to pause. */
PyObject *module_abandoned_threads(PyObject *module, PyObject *args)
{
    const ModuleState *state = PyModule_GetState(module);
    Pool *pool;
    Py_ssize_t room;
    Threads threads = {0};
    if (!PyArg_ParseTuple(args, "O!n", state->pool_type, &pool, &room) ||
        !(threads.list = PyList_New(room))) {
        return NULL;
    }
    tp_pool_visit_abandoned(pool->core, note_thread, &threads);
    Py_SETREF(threads.list, PyList_GetSlice(threads.list, 0, threads.count));
    return threads.list;
}
