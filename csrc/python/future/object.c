/* A future's memory and references. */
#include "python/future/completions.h"

Future *future_new(Pool *pool, const CallView *view, bool is_detached)
{
    const ModuleState *state = pool->state;
    PyObject *public_type = pool->queue == TP_DELAY ? state->py.ScheduledFuture : state->py.Future;
    PyTypeObject *type = is_detached ? state->future_type : (PyTypeObject *)public_type;
    Future *future = (Future *)type->tp_alloc(type, 0);
    if (!future) {
        return NULL;
    }
    tp_task_init(&future->task, TP_ONCE);
    future->pool = (Pool *)Py_NewRef(pool);
    future->is_detached = is_detached;
    if (call_init(&future->call, view) < 0) {
        Py_CLEAR(future);
    }
    return future;
}

int future_add_extras(Future *future)
{
    if (!future->extras && !(future->extras = PyMem_Calloc(1, sizeof(Extras)))) {
        PyErr_NoMemory();
        return -1;
    }
    return 0;
}

PyObject *future_get_extra(Future *future, Extra which)
{
    if (!future->extras) {
        return NULL;
    }
    ObjectLock lock;
    lock_object(&lock, future);
    PyObject *extra = Py_XNewRef(future->extras->objects[which]);
    unlock_object(&lock);
    return extra;
}

PyObject *future_take_extra(Future *future, Extra which)
{
    if (!future->extras) {
        return NULL;
    }
    ObjectLock lock;
    lock_object(&lock, future);
    PyObject *extra = future->extras->objects[which];
    future->extras->objects[which] = NULL;
    unlock_object(&lock);
    return extra;
}

/* Takes over `value`. Returns a new reference to what is there afterwards. */
static PyObject *install(Future *future, Extra which, PyObject *value, bool replaces)
{
    PyObject *installed = NULL;
    ObjectLock lock;
    lock_object(&lock, future);
    if (future_add_extras(future) == 0) {
        PyObject **field = &future->extras->objects[which];
        if (replaces || !*field) {
            PyObject *old = *field;
            *field = value;
            value = old;
        }
        installed = Py_NewRef(*field);
    }
    unlock_object(&lock);
    Py_XDECREF(value);
    return installed;
}

PyObject *future_ensure_extra(Future *future, Extra which, PyObject *factory)
{
    PyObject *extra = future_get_extra(future, which);
    if (extra) {
        return extra;
    }
    extra = factory ? PyObject_CallNoArgs(factory) : PyList_New(0);
    return extra ? install(future, which, extra, false) : NULL;
}

int future_set_extra(Future *future, Extra which, PyObject *value)
{
    PyObject *installed = value ? install(future, which, value, true) : NULL;
    Py_XDECREF(installed);
    return installed ? 0 : -1;
}

PyObject *future_function(Future *future)
{
    ObjectLock lock;
    lock_object(&lock, future);
    PyObject *fn = Py_XNewRef(future->call.fn);
    unlock_object(&lock);
    return fn;
}

void future_clear_call(Future *future)
{
    ObjectLock lock;
    lock_object(&lock, future); /* against future_function */
    Call call = future->call;
    future->call = (Call){0};
    unlock_object(&lock);
    call_clear(&call);
}

void future_release(Future *future)
{
    future_track(future);
    future_clear_call(future);
    Py_XDECREF(future_take_extra(future, EXECUTOR));
    Py_DECREF(future);
}

bool future_may_run_destructors(const Future *future, PyObject *value)
{
    bool is_inert = !value || value == Py_None || PyLong_CheckExact(value) ||
                    PyUnicode_CheckExact(value) || PyBytes_CheckExact(value);
    return !is_inert || future->dict || future->weak_references || future->extras;
}

int future_traverse(PyObject *op, visitproc visit, void *arg)
{
    Future *self = (Future *)op;
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(self->pool);
    Py_VISIT(self->dict);
    Py_VISIT(self->value);
    for (tp_watch *watch = self->watches; watch; watch = watch->next) {
        Py_VISIT(completions_of(watch));
    }
    for (int which = 0; self->extras && which < EXTRA_COUNT; which++) {
        Py_VISIT(self->extras->objects[which]);
    }
    return call_traverse(&self->call, visit, arg);
}

/* `watches` stays: a Completions breaks that cycle itself. */
int future_clear(PyObject *op)
{
    Future *self = (Future *)op;
    if (self->call.fn) {
        call_clear(&self->call);
    }
    self->has_failed = false;
    Py_CLEAR(self->dict);
    Py_CLEAR(self->value);
    for (int which = 0; self->extras && which < EXTRA_COUNT; which++) {
        Py_CLEAR(self->extras->objects[which]);
    }
    return 0;
}

/* Futures that users can chain are instances of a Python subclass, whose own deallocator keeps a
 * long chain from overflowing the stack. */
void future_dealloc(PyObject *op)
{
    Future *self = (Future *)op;
    PyTypeObject *type = Py_TYPE(self);
    assert(!self->watches);
    PyObject_GC_UnTrack(self);
    if (future_may_run_destructors(self, self->value)) {
        tp_before_user_code(); /* in case this is a worker, whose reference was the last */
        PyObject_ClearWeakRefs(op);
    }
    future_clear(op);
    PyMem_Free(self->extras);
    Py_XDECREF(self->pool);
    type->tp_free(self);
    Py_DECREF(type);
}
