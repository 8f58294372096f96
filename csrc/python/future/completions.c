#include "python/future/completions.h"

#include "python/support/times.h"
#include "python/support/types.h"

Completions *completions_new(ModuleState *state)
{
    PyTypeObject *type = state->completions_type;
    Completions *self = (Completions *)type->tp_alloc(type, 0);
    if (self) {
        self->state = state;
        tp_completions_init(&self->core, &state->runtime);
    }
    return self;
}

/* ---- Watches ---- */

Watch *completions_add(Completions *self, PyObject *source, tp_pool *pool, tp_job job)
{
    Watch *watch = PyMem_Malloc(sizeof *watch);
    if (!watch) {
        return (Watch *)PyErr_NoMemory();
    }
    *watch = (Watch){.source = Py_NewRef(source)};
    tp_completions_add(&self->core, &watch->core, pool, job);
    return watch;
}

static void close_relay(const Watch *watch)
{
    PyObject *future = (PyObject *)watch->future;
    if (future && future != watch->source) {
        call_method_anyway(future, completions_of(&watch->core)->state->str.close, NULL);
    }
}

static void watch_clear(Watch *watch)
{
    PyObject *relay = (PyObject *)watch->future == watch->source ? NULL : (PyObject *)watch->future;
    watch->future = NULL;
    Py_XDECREF(relay);
    Py_CLEAR(watch->source);
    Py_CLEAR(watch->note);
}

void watch_free(Watch *watch)
{
    close_relay(watch);
    watch_clear(watch);
    PyMem_Free(watch);
}

void watch_discard(Watch *watch)
{
    tp_completions_remove(&watch->core);
    watch_clear(watch);
    PyMem_Free(watch);
}

static void post(tp_watch *watch, bool has_failed, tp_wakes *wakes)
{
    Completions *self = completions_of(watch);
    if (!self->loop || self->core.generation != tp_generation) {
        tp_completions_post(watch, has_failed && self->stops_on_failure, wakes);
        return;
    }
    /* A post is pushed and then counted. The lock keeps others from coming in between, so that the
     * total which this thread reads next includes its own result. */
    ObjectLock lock;
    lock_object(&lock, self);
    bool was_armed = tp_completions_post(watch, false, wakes);
    unlock_object(&lock);
    self->tell_loop(self, was_armed);
}

void completions_post_chain(tp_watch *chain, bool has_failed, tp_wakes *wakes)
{
    for (tp_watch *next; chain; chain = next) {
        next = chain->next;
        Completions *self = completions_of(chain);
        post(chain, has_failed, wakes);
        Py_DECREF(self);
    }
}

static void link_or_post(Completions *self, Watch *watch)
{
    Future *future = watch->future;
    future_phase(future);
    ObjectLock lock;
    lock_object(&lock, future);
    bool is_done = future_stored_phase(future) > CANCELLED;
    bool has_failed = future->has_failed;
    if (!is_done) {
        tp_watch_link(&future->watches, &watch->core);
        new_shared_ref((PyObject *)self);
    }
    unlock_object(&lock);
    if (is_done) {
        post(&watch->core, has_failed, &(tp_wakes){0}); /* the owner is awake */
    }
}

int completions_watch(Completions *self, PyObject *source, PyObject *note)
{
    ModuleState *state = self->state;
    bool is_ours = future_check(state, source);
    Future *future = (Future *)(is_ours ? source : PyObject_CallOneArg(state->py.Relay, source));
    if (future && future->is_held) {
        call_anyway(state->py.release_held_futures, NULL);
    }
    if (!future || (future->is_held && PyErr_Occurred())) {
        return -1;
    }
    tp_pool *pool = future->pool ? future->pool->core : NULL;
    Watch *watch = completions_add(self, source, pool, (tp_job){&future->task, 0});
    if (!watch) {
        Py_XDECREF(is_ours ? NULL : future);
        return -1;
    }
    watch->future = future;
    watch->note = Py_XNewRef(note);
    link_or_post(self, watch);
    return PyErr_Occurred() ? -1 : 0;
}

static void unlink_from_future(Completions *self, Watch *watch)
{
    ObjectLock lock;
    lock_object(&lock, watch->future);
    bool was_linked = tp_watch_unlink(&watch->future->watches, &watch->core);
    unlock_object(&lock);
    if (was_linked) {
        Py_DECREF(self); /* the future's; the caller has another */
    }
}

/* The watches themselves stay until it is freed, since another thread may be about to post one. */
static int completions_clear(PyObject *op)
{
    Completions *self = (Completions *)op;
    TP_EACH (link, &self->core.watches) {
        if (watch_at(link)->future) {
            unlink_from_future(self, watch_at(link));
        }
        watch_clear(watch_at(link));
    }
    return 0;
}

void completions_close(Completions *self)
{
    TP_EACH (link, &self->core.watches) {
        close_relay(watch_at(link));
    }
    completions_clear((PyObject *)self);
}

/* ---- The type, for tpool.wait and tpool.as_completed ---- */

static PyObject *completions_create(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(kwargs))
{
    ModuleState *state = PyType_GetModuleState(type);
    PyObject *timeout;
    int stops_on_failure = false;
    Completions *self =
        PyArg_ParseTuple(args, "O|p", &timeout, &stops_on_failure) ? completions_new(state) : NULL;
    if (self) {
        self->deadline = parse_deadline(state, timeout);
        self->stops_on_failure = stops_on_failure;
    }
    return unless_error((PyObject *)self);
}

static PyObject *method_watch(PyObject *op, PyObject *futures)
{
    PyObject *iterator = PyObject_GetIter(futures);
    for (PyObject *future; !PyErr_Occurred() && (future = PyIter_Next(iterator));) {
        completions_watch((Completions *)op, future, NULL);
        Py_DECREF(future);
    }
    Py_XDECREF(iterator);
    return none_unless_error();
}

/* Blocks once. In a forked child nothing else would end the parent's futures. */
static tp_status wait_once(Completions *self, tp_until until)
{
    if (tp_completions_adopt(&self->core)) {
        TP_EACH (link, &self->core.watches) {
            future_phase(watch_at(link)->future);
        }
    }
    return tp_await_completions(&self->core, until, self->deadline);
}

static void pop_into(Completions *self, PyObject *list)
{
    for (Watch *watch; !PyErr_Occurred() && (watch = completions_pop(self));) {
        PyList_Append(list, watch->source);
        watch_free(watch);
    }
}

static PyObject *method_wait(PyObject *op, PyObject *for_all)
{
    Completions *self = (Completions *)op;
    PyObject *done = PyList_New(0);
    tp_until until = for_all != Py_True       ? TP_NEXT
                     : self->stops_on_failure ? TP_ALL_OR_URGENT
                                              : TP_ALL;
    tp_status status = TP_OK;
    for (bool is_over = false; !is_over;) {
        is_over = status != TP_OK || self->core.has_urgent_post;
        pop_into(self, done);
        is_over |=
            PyErr_Occurred() || !self->core.count || (until == TP_NEXT && PyList_GET_SIZE(done));
        status = is_over ? status : wait_once(self, until);
    }
    if (status != TP_OK && status != TP_TIMEOUT) {
        raise_status(self->state, status);
    }
    return unless_error(done);
}

static PyObject *method_close(PyObject *op, PyObject *Py_UNUSED(ignored))
{
    completions_close((Completions *)op);
    return none_unless_error();
}

static int completions_traverse(PyObject *op, visitproc visit, void *arg)
{
    Completions *self = (Completions *)op;
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(self->loop);
    Py_VISIT(self->ready);
    Py_VISIT(self->latest_place);
    TP_EACH (link, &self->core.watches) {
        Watch *watch = watch_at(link);
        Py_VISIT(watch->source);
        Py_VISIT(watch->note);
        Py_VISIT((PyObject *)watch->future != watch->source ? watch->future : NULL);
    }
    return 0;
}

static void completions_dealloc(PyObject *op)
{
    Completions *self = (Completions *)op;
    PyObject_GC_UnTrack(self);
    tp_before_user_code();
    if (self->weak_references) {
        PyObject_ClearWeakRefs(op);
    }
    /* No future's chain has a watch of it, or that would hold a reference. */
    for (tp_link *link; (link = self->core.watches.first);) {
        watch_discard(watch_at(link));
    }
    Py_XDECREF(self->loop);
    Py_XDECREF(self->ready);
    Py_XDECREF(self->latest_place);
    free_instance(op);
}

/* tpool/_core.pyi describes these. */
static PyMethodDef completions_methods[] = {
    {"watch", method_watch, METH_O, NULL},
    {"wait", method_wait, METH_O, NULL},
    {"close", method_close, METH_NOARGS, NULL},
    {0},
};

static PyMemberDef completions_members[] = {
    {"__weaklistoffset__", T_PYSSIZET, offsetof(Completions, weak_references), READONLY, NULL},
    {0},
};

static PyType_Slot completions_slots[] = {
    {Py_tp_new, completions_create},
    {Py_tp_methods, completions_methods},
    {Py_tp_members, completions_members},
    {Py_tp_traverse, completions_traverse},
    {Py_tp_clear, completions_clear},
    {Py_tp_dealloc, completions_dealloc},
    {0},
};

TYPE_SPEC(completions, "Completions", sizeof(Completions), TYPE_FLAGS);
