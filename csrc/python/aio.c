/* Each event loop has a bridge: a collecting waiter that notes the asyncio future of each task. It
 * is armed only while no delivery is scheduled, so a batch of results costs the loop one wake-up.
 */
#include "aio.h"

#include "errors.h"
#include "seconds.h"
#include "submit.h"

#define SPARE_VISIT (10 * TP_MILLISECOND)

static void call_method_with(PyObject *self, PyObject *name, PyMethodDef *function, void *bound)
{
    PyObject *callable = PyCFunction_New(function, bound);
    if (callable) {
        tell_method(self, name, callable);
        Py_DECREF(callable);
    }
}

/* ---- Delivery, on the loop ---- */

static void deliver_one(ModuleState *state, PyObject *future, PyObject *awaitable)
{
    PyObject *is_done = PyObject_CallMethodNoArgs(awaitable, state->str.done);
    Py_XDECREF(is_done);
    if (is_done != Py_False) {
        return; /* it has been cancelled */
    }
    Ending ending = future_is_plain(state, future) ? future_ending((Future *)future) : (Ending){0};
    if (ending.phase == FINISHED && !ending.failed) {
        tell_method(awaitable, state->str._deliver, ending.value);
    } else {
        tell_method(awaitable, state->str._copy_outcome, NULL);
    }
    Py_XDECREF(ending.value);
    if (!PyErr_Occurred()) { /* so that the task is freed while it is still in the cache */
        PyObject_SetAttr(awaitable, state->str._source, Py_None);
    }
}

/* Goes on after an exception, since only running dry arms the bridge again. */
static PyObject *deliver(PyObject *op, PyObject *Py_UNUSED(ignored))
{
    Waiter *bridge = (Waiter *)op;
    PyObject *first_error = NULL;
    for (PyObject *future; (future = waiter_pop(bridge));) {
        PyObject *awaitable = waiter_forget(bridge, future);
        if (awaitable) {
            deliver_one(bridge->state, future, awaitable);
            Py_DECREF(awaitable);
        }
        Py_DECREF(future);
        restore_error(first_error);
        first_error = PyErr_GetRaisedException();
    }
    restore_error(first_error);
    return unless_error(Py_NewRef(Py_None));
}

/* A short task is over sooner than the loop could go to sleep and be woken. */
static PyObject *await_and_deliver(PyObject *op, PyObject *ignored)
{
    Waiter *bridge = (Waiter *)op;
    if (bridge->outstanding == 1 && !tp_parker_is_notified(&bridge->parker)) {
        tp_wait_briefly(&bridge->parker);
    }
    return deliver(op, ignored);
}

static PyMethodDef deliver_def = {"deliver", deliver, METH_NOARGS, NULL};
static PyMethodDef await_and_deliver_def = {"deliver", await_and_deliver, METH_NOARGS, NULL};

static bool set_armed(Waiter *bridge, bool armed)
{
    ObjectLock lock;
    lock_object(&lock, bridge);
    bool was_armed = bridge->armed;
    bridge->armed = armed;
    unlock_object(&lock);
    return was_armed;
}

/* On any thread. A loop that has been closed raises RuntimeError, and wants no results. After any
 * other failure it tries once more, and then leaves it to the next result. */
static void ring(Waiter *bridge)
{
    PyObject *first_error = PyErr_GetRaisedException();
    bool failed = true;
    for (int attempt = 0; failed && attempt < 2; attempt++) {
        call_method_with(bridge->loop, bridge->state->str.call_soon_threadsafe, &deliver_def,
                         bridge);
        if (PyErr_Occurred() == PyExc_RuntimeError) {
            PyErr_Clear();
        }
        failed = PyErr_Occurred() != NULL;
        restore_error(first_error);
        first_error = PyErr_GetRaisedException();
    }
    if (failed) {
        set_armed(bridge, true);
    }
    restore_error(first_error);
}

/* ---- Finding the bridge ---- */

typedef enum { GET_RUNNING_LOOP, RUN_FUTURE } AsyncioPart;

static PyObject *call_asyncio(ModuleState *state, AsyncioPart part)
{
    if (!state->asyncio) {
        PyObject *parts = PyObject_CallNoArgs(state->py.load_asyncio);
        if (!parts) {
            return NULL;
        }
        set_once(&state->asyncio, parts);
        Py_DECREF(parts);
    }
    return PyObject_CallNoArgs(PyTuple_GET_ITEM(atomic_load(&state->asyncio), part));
}

static Waiter *bridge_new(ModuleState *state, PyObject *loop, PyObject *thread_dict)
{
    Waiter *bridge = waiter_new_collector(state);
    if (!bridge) {
        return NULL;
    }
    bridge->loop = Py_NewRef(loop);
    bridge->bell = ring;
    bridge->armed = true;
    PyObject *reference = PyWeakref_NewRef((PyObject *)bridge, NULL);
    if (!reference || PyDict_SetItem(thread_dict, (PyObject *)state->waiter_type, reference) < 0) {
        Py_CLEAR(bridge);
    }
    Py_XDECREF(reference);
    return bridge;
}

/* A thread remembers its latest bridge weakly: tasks under way keep it alive, and it its loop. */
static Waiter *bridge_to(ModuleState *state, PyObject *loop)
{
    PyObject *thread_dict = PyThreadState_GetDict();
    if (!thread_dict) {
        return (Waiter *)PyErr_NoMemory();
    }
    PyObject *reference = PyDict_GetItemWithError(thread_dict, (PyObject *)state->waiter_type);
    PyObject *latest = NULL;
    if (reference && PyWeakref_GetRef(reference, &latest) < 0) {
        return NULL;
    }
    Waiter *bridge = (Waiter *)latest;
    if (bridge && bridge->loop == loop && bridge->generation == tp_generation) {
        return bridge;
    }
    Py_XDECREF(latest);
    return bridge_new(state, loop, thread_dict);
}

/* ---- Submitting ---- */

static PyObject *expire(PyObject *op, PyObject *Py_UNUSED(ignored))
{
    Future *future = (Future *)op;
    tp_receipt receipt = {0};
    if (tp_pool_expire(future->engine->pool, &future->task, &receipt)) {
        raise_rejected(future->engine->state, TP_TIMEOUT, &receipt);
        future_end(future, ending_of(NULL));
        future_retire(future);
    }
    return unless_error(Py_NewRef(Py_None));
}

static PyMethodDef expire_def = {"expire", expire, METH_NOARGS, NULL};

static PyObject *cancel_timer(PyObject *timer, PyObject *Py_UNUSED(awaitable))
{
    return PyObject_CallMethod(timer, "cancel", NULL);
}

static PyMethodDef cancel_timer_def = {"cancel_timer", cancel_timer, METH_O, NULL};

/* A task that can be deferred has extras, and so keeps its engine. */
static void limit_wait_for_room(Waiter *bridge, PyObject *object, PyObject *awaitable)
{
    const Future *future = (Future *)object;
    if (!future_is_plain(bridge->state, object) || !future->was_deferred ||
        future->engine->block_timeout == TP_FOREVER) {
        return;
    }
    PyObject *timer = PyObject_CallMethod(bridge->loop, "call_later", "dN",
                                          as_seconds(future->engine->block_timeout),
                                          PyCFunction_New(&expire_def, object));
    if (timer) { /* it would keep the result alive */
        call_method_with(awaitable, bridge->state->str.add_done_callback, &cancel_timer_def, timer);
        Py_DECREF(timer);
    }
}

/* For a lone task the loop comes to look, which is cheaper than being woken. It also comes now and
 * then regardless: Ctrl-C can make a loop lose the delivery that would have armed the bridge. */
static void expect_soon(Waiter *bridge)
{
    tp_time now = tp_now();
    bool is_overdue = now - bridge->last_visit > SPARE_VISIT;
    if ((bridge->outstanding == 0 && set_armed(bridge, false)) || is_overdue) {
        bridge->last_visit = now;
        tp_parker_reset(&bridge->parker);
        call_method_with(bridge->loop, bridge->state->str.call_soon, &await_and_deliver_def,
                         bridge);
        if (PyErr_Occurred()) {
            ring(bridge);
        }
    }
}

static void link_up(Waiter *bridge, PyObject *future, PyObject *awaitable)
{
    ModuleState *state = bridge->state;
    if (PyObject_SetAttr(awaitable, state->str._source, future) == 0) {
        expect_soon(bridge);
    }
    if (!PyErr_Occurred() && waiter_collect(bridge, future, awaitable) == 0) {
        limit_wait_for_room(bridge, future, awaitable);
    }
    if (PyErr_Occurred()) { /* nobody will get the result */
        tell_method(future, state->str.cancel, NULL);
    }
}

static PyObject *run_on(PyObject *loop, PyObject *given, const Route *route, const CallView *view)
{
    ModuleState *state = route->executor->engine->state;
    Waiter *bridge = bridge_to(state, loop);
    PyObject *awaitable = !bridge ? NULL
                          : given ? Py_NewRef(given)
                                  : call_asyncio(state, RUN_FUTURE);
    bool is_direct = route_is_direct(route);
    PyObject *future = awaitable ? route_submit(route, view) : NULL;
    if (future && (is_direct || (future = waiter_distinct(bridge, future)))) {
        link_up(bridge, future, awaitable);
    }
    Py_XDECREF(future);
    Py_XDECREF(bridge);
    return unless_error(awaitable);
}

PyObject *submitter_run(PyObject *op, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames)
{
    CallView view;
    Route route;
    if (call_view_parse(&view, "run", 0, args, nargs, kwnames) < 0 ||
        route_open(&route, (Submitter *)op) < 0) {
        return NULL;
    }
    route.terms.defer = route.terms.with_context = true;
    PyObject *loop = call_asyncio(route.executor->engine->state, GET_RUNNING_LOOP);
    PyObject *awaitable = loop ? run_on(loop, NULL, &route, &view) : NULL;
    Py_XDECREF(loop);
    Py_XDECREF(route.override);
    return awaitable;
}

PyObject *submitter_run_into(PyObject *op, PyObject *const *args, Py_ssize_t nargs,
                             PyObject *kwnames)
{
    CallView view;
    Route route;
    if (call_view_parse(&view, "_tpool_run", 2, args, nargs, kwnames) < 0 ||
        route_open(&route, (Submitter *)op) < 0) {
        return NULL;
    }
    route.terms.defer = true;
    route.terms.context = args[1] == Py_None ? NULL : args[1];
    static PyObject *get_loop;
    get_loop = get_loop ? get_loop : PyUnicode_InternFromString("get_loop");
    PyObject *loop = PyObject_CallMethodNoArgs(args[0], get_loop);
    PyObject *awaitable = loop ? run_on(loop, args[0], &route, &view) : NULL;
    Py_XDECREF(loop);
    Py_XDECREF(route.override);
    return awaitable;
}
