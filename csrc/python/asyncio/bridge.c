/* Each event loop has a bridge: a Completions in which each watch's `note` is an asyncio future.
 * A worker *posts* a result there, and a *delivery*, which the loop runs, sets it on that future.
 *
 * No result is left without a delivery:
 * - Each post either joins the latest delivery, if that is queued or running, or queues a new one,
 *   which becomes the latest (places.h).
 * - The latest delivery ends by arming the bridge, or by queueing another if a post is left. The
 *   post that disarms the bridge always queues a new delivery.
 * - A delivery takes the oldest posts first. So it makes up for any earlier one that the loop has
 *   lost to Ctrl-C, or that could not be queued. */
#include "python/asyncio/bridge.h"

#include "python/asyncio/callbacks.h"
#include "python/asyncio/places.h"
#include "python/stdlib/dispatch.h"
#include "python/support/times.h"

static PyMethodDef nap_and_deliver_def, poll_and_deliver_def;

/* ---- Queueing a delivery ---- */

/* Could call_soon_threadsafe be users' code? That of a known kind of loop never blocks, but it may
 * be patched at any time. */
static bool may_wake_block(const Completions *bridge)
{
    if (bridge->ready == Py_None) {
        return true;
    }
    const ModuleState *state = bridge->state;
    PyObject *original = PyObject_GetAttr(bridge->loop, state->str._tpool_wake);
    PyObject *method =
        original ? PyObject_GetAttr(bridge->loop, state->str.call_soon_threadsafe) : NULL;
    bool is_original =
        method && PyMethod_Check(method) && PyMethod_GET_FUNCTION(method) == original;
    Py_XDECREF(method);
    Py_XDECREF(original);
    return !is_original;
}

/* On any thread. A loop that has been closed raises RuntimeError, and wants no results. After any
 * other failure it tries once more, and then leaves it to the next result. */
static void wake_loop(Completions *bridge)
{
    PyObject *first_error = PyErr_GetRaisedException();
    /* Otherwise the worker still counts as free, so a caller that submits again on being woken
     * starts no second thread. */
    if (may_wake_block(bridge)) {
        keep_first_error(&first_error);
        tp_before_user_code();
    }
    bool has_failed = true;
    for (int attempt = 0; has_failed && attempt < 2; attempt++) {
        place_reserve(bridge, bridge->state->str.call_soon_threadsafe, &nap_and_deliver_def);
        if (PyErr_Occurred() == PyExc_RuntimeError) {
            PyErr_Clear();
        }
        has_failed = PyErr_Occurred() != NULL;
        keep_first_error(&first_error);
    }
    restore_error(first_error);
}

/* On the thread that has posted a result. */
static void tell_loop(Completions *bridge, bool was_armed)
{
    PyObject *earlier = PyErr_GetRaisedException();
    if (was_armed || !place_extend_latest(bridge)) {
        wake_loop(bridge);
    }
    restore_error(earlier);
}

/* On the loop's own thread, which needs no waking. wake_loop is only the second attempt. */
static void schedule_from_loop(Completions *bridge, PyMethodDef *function)
{
    place_reserve(bridge, bridge->state->str.call_soon, function);
    if (PyErr_Occurred()) {
        wake_loop(bridge);
    }
}

/* ---- Delivery, on the loop ---- */

typedef struct {
    Completions *bridge;
    PyObject *place;
    PyObject *due; /* see callbacks.h */
    PyObject *first_error;
} Delivery;

static void end_unless_done(Delivery *delivery, PyObject *future, PyObject *awaitable)
{
    ModuleState *state = delivery->bridge->state;
    PyObject *is_done = PyObject_CallMethodNoArgs(awaitable, state->str.done);
    Py_XDECREF(is_done);
    if (is_done != Py_False) {
        return; /* it has been cancelled */
    }
    callbacks_take(delivery->bridge, awaitable, &delivery->due);
    Outcome outcome =
        future_is_plain(state, future) ? future_outcome((Future *)future) : (Outcome){0};
    if (outcome.phase == FINISHED && !outcome.has_failed) {
        call_method_anyway(awaitable, state->str._deliver, outcome.value);
    } else {
        call_method_anyway(awaitable, state->str._copy_outcome, NULL);
    }
    Py_XDECREF(outcome.value);
}

/* Tries again after an exception, such as Ctrl-C: the awaitable's callback may be in `due` already,
 * and has to find it done. */
static void deliver_one(Delivery *delivery, PyObject *future, PyObject *awaitable)
{
    end_unless_done(delivery, future, awaitable);
    if (PyErr_Occurred()) {
        keep_first_error(&delivery->first_error);
        end_unless_done(delivery, future, awaitable);
    }
    if (!PyErr_Occurred()) { /* so that the task is freed while it is still in the cache */
        PyObject_SetAttr(awaitable, delivery->bridge->state->str._source, Py_None);
    }
}

/* Delivers the posts that the place covers. An exception is kept for later, and stops nothing. */
static void drain(Delivery *delivery)
{
    Completions *bridge = delivery->bridge;
    keep_first_error(&delivery->first_error);
    size_t limit = place_limit(bridge, delivery->place);
    for (Watch *watch; bridge->core.popped < limit && (watch = completions_pop(bridge));) {
        deliver_one(delivery, watch->source, watch->note);
        watch_free(watch);
        keep_first_error(&delivery->first_error);
    }
}

/* The latest delivery may end only once it has armed the bridge or queued another. */
static void arm_or_requeue(Delivery *delivery)
{
    Completions *bridge = delivery->bridge;
    while (place_is_latest(bridge, delivery->place) && !tp_completions_arm(&bridge->core, 1)) {
        if (bridge->core.popped < place_limit(bridge, delivery->place)) {
            drain(delivery);
        } else {
            schedule_from_loop(bridge, &nap_and_deliver_def);
            return;
        }
    }
}

/* Lets more results gather. Each turn of the loop takes the GIL from a worker several times, so
 * under a stream of short tasks fewer turns finish them all sooner. With no GIL, the loop would
 * wait for nothing. Of the deliveries in one turn, only the latest naps. */
static void nap(Completions *bridge, PyObject *place)
{
    const Watch *newest =
        HAS_GIL && bridge->core.count ? watch_at(bridge->core.watches.last) : NULL;
    /* The source keeps the pool alive. */
    if (newest && newest->source && place_is_latest(bridge, place)) {
        tp_nap_for_completions(&bridge->core, newest->core.pool);
    }
}

/* How a delivery waits for results that are about to come. */
typedef enum { NAP, POLL } Waiting;

/* Callbacks run last, since they may submit or run a nested loop. */
static PyObject *deliver(Completions *bridge, PyObject *place, Waiting waiting)
{
    place_enter(bridge, place);
    if (waiting == NAP) {
        nap(bridge, place);
    }
    bool has_several = place_limit(bridge, place) > bridge->core.popped + 1;
    Delivery delivery = {bridge, place, callbacks_new(bridge, has_several), NULL};
    drain(&delivery);
    /* A few short tasks are over sooner than the loop could go to sleep and be woken. */
    if (waiting == POLL && loop_is_idle(bridge)) {
        tp_poll_completions(&bridge->core);
        drain(&delivery);
    }
    arm_or_requeue(&delivery);
    place_close(bridge, place);
    drain(&delivery); /* what joined at the last moment */
    restore_error(delivery.first_error);
    if (delivery.due) {
        callbacks_dispatch(bridge, delivery.due);
        Py_DECREF(delivery.due);
    }
    return none_unless_error();
}

static PyObject *nap_and_deliver(PyObject *op, PyObject *place)
{
    return deliver((Completions *)op, place, NAP);
}

static PyObject *poll_and_deliver(PyObject *op, PyObject *place)
{
    return deliver((Completions *)op, place, POLL);
}

static PyMethodDef nap_and_deliver_def = {"deliver", nap_and_deliver, METH_O, NULL};
static PyMethodDef poll_and_deliver_def = {"deliver", poll_and_deliver, METH_O, NULL};

/* ---- Finding the bridge ---- */

static int load_asyncio(const ModuleState *state)
{
    if (state->py.RunFuture == Py_None) {
        call_anyway(state->py.load_asyncio, NULL);
    }
    return PyErr_Occurred() ? -1 : 0;
}

static Completions *bridge_new(ModuleState *state, PyObject *loop)
{
    PyObject *ready =
        load_asyncio(state) == 0 ? PyObject_CallOneArg(state->py.ready_handles, loop) : NULL;
    Completions *bridge = ready ? completions_new(state) : NULL;
    PyObject *reference = bridge ? PyWeakref_NewRef((PyObject *)bridge, NULL) : NULL;
    if (reference) {
        bridge->loop = Py_NewRef(loop);
        bridge->ready = Py_NewRef(ready);
        bridge->tell_loop = tell_loop;
        tp_completions_arm(&bridge->core, 1);
        PyObject_SetAttr(state->py.this_thread, state->str.bridge, reference);
        Py_DECREF(reference);
    }
    Py_XDECREF(ready);
    return (Completions *)unless_error((PyObject *)bridge);
}

/* A thread remembers its latest bridge weakly. Tasks under way keep the bridge alive, and the
 * bridge keeps its loop. */
static Completions *bridge_to(ModuleState *state, PyObject *loop)
{
    PyObject *latest = PyObject_CallMethodNoArgs(state->py.this_thread, state->str.bridge);
    Completions *bridge = (Completions *)latest;
    if (!latest ||
        (latest != Py_None && bridge->loop == loop && bridge->core.generation == tp_generation)) {
        return bridge;
    }
    Py_DECREF(latest);
    return bridge_new(state, loop);
}

/* ---- Submitting ---- */

static PyObject *expire(PyObject *op, PyObject *Py_UNUSED(ignored))
{
    Future *future = (Future *)op;
    tp_receipt receipt = {0};
    if (tp_pool_reject_pending(future->pool->core, &future->task, &receipt)) {
        raise_rejected(future->pool, TP_TIMEOUT, &receipt);
        future_end(future, outcome_of_error(future->pool->state));
        future_release(future);
    }
    return none_unless_error();
}

static PyMethodDef expire_def = {"expire", expire, METH_NOARGS, NULL};

/* No thread blocks for a task that waits for room, so a timer on the loop enforces the timeout. */
static void limit_wait_for_room(Future *future, PyObject *awaitable)
{
    if (future->waits_for_room && future->pool->block_timeout != TP_FOREVER) {
        Py_XDECREF(PyObject_CallMethod(awaitable, "_expire_later", "dN",
                                       as_seconds(future->pool->block_timeout),
                                       PyCFunction_New(&expire_def, (PyObject *)future)));
    }
}

/* With no other task under way, the loop polls for results, which is cheaper than being woken.
 * A task that is submitted inside a delivery, as by a result's destructor, needs a new one too: a
 * nested loop may wait for it. */
static void schedule_poll(Completions *bridge)
{
    if ((bridge->core.count == 0 && tp_completions_disarm(&bridge->core)) ||
        place_running(bridge)) {
        schedule_from_loop(bridge, &poll_and_deliver_def);
    }
}

/* Has the outcome of the pool's `future` delivered to the loop's `awaitable`. */
static void connect(Completions *bridge, PyObject *future, PyObject *awaitable)
{
    ModuleState *state = bridge->state;
    bool is_alone = bridge->core.count == 0 && loop_is_idle(bridge);
    if (PyObject_SetAttr(awaitable, state->str._source, future) == 0) {
        schedule_poll(bridge);
    }
    if (!PyErr_Occurred() && completions_watch(bridge, future, awaitable) == 0 &&
        future_is_plain(state, future)) {
        limit_wait_for_room((Future *)future, awaitable);
    }
    if (PyErr_Occurred()) { /* nobody will get the result */
        call_method_anyway(future, state->str.cancel, NULL);
    } else if (is_alone) {
        /* On its way to its next turn the loop would let go of the GIL, just as the worker wakes,
         * and then have to sleep for it. */
        tp_poll_completions(&bridge->core);
    }
}

/* Returns a new reference to the awaitable. `context` may be NULL. */
static PyObject *run(Submitter *self, PyObject *loop, PyObject *awaitable, PyObject *context,
                     const CallView *view)
{
    Dispatch dispatch;
    if (dispatch_init(&dispatch, self) < 0) {
        return NULL;
    }
    dispatch.options.is_async = true;
    dispatch.options.task.context = context;
    Completions *bridge = bridge_to(dispatch.executor->pool->state, loop);
    PyObject *future = bridge ? dispatch_submit(&dispatch, view) : NULL;
    if (future) {
        connect(bridge, future, awaitable);
    }
    Py_XDECREF(future);
    Py_XDECREF(bridge);
    return unless_error(Py_NewRef(awaitable));
}

PyObject *submitter_run(PyObject *op, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames)
{
    CallView view;
    Pool *pool = submitter_pool((Submitter *)op);
    if (!pool || call_view_parse(&view, "run", 0, args, nargs, kwnames) < 0) {
        return NULL;
    }
    const ModuleState *state = pool->state;
    /* Without a running loop, a new asyncio future would quietly take some other. */
    PyObject *loop =
        load_asyncio(state) == 0 ? PyObject_CallNoArgs(state->py.get_running_loop) : NULL;
    PyObject *awaitable = loop ? PyObject_CallNoArgs(state->py.RunFuture) : NULL;
    PyObject *context = awaitable ? PyContext_CopyCurrent() : NULL;
    PyObject *result = context ? run((Submitter *)op, loop, awaitable, context, &view) : NULL;
    Py_XDECREF(context);
    Py_XDECREF(awaitable);
    Py_XDECREF(loop);
    return result;
}

PyObject *submitter_run_into(PyObject *op, PyObject *const *args, Py_ssize_t nargs)
{
    if (nargs != 4 || !PyTuple_Check(args[3])) {
        return PyErr_Format(PyExc_TypeError, "expected a loop, a future, a function and a tuple");
    }
    CallView view = {args[2], PySequence_Fast_ITEMS(args[3]), PyTuple_GET_SIZE(args[3]), NULL};
    return run((Submitter *)op, args[0], args[1], NULL, &view);
}
