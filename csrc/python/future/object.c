/* A future's memory and references. */
#include "python/future/completions.h"
#include "python/support/types.h"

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
    Extras *none = NULL, *extras = future->extras ? NULL : PyMem_Calloc(1, sizeof(Extras));
    if (extras && !atomic_compare_exchange_strong(&future->extras, &none, extras)) {
        PyMem_Free(extras);
    }
    return future->extras || PyErr_NoMemory() ? 0 : -1;
}

PyObject *future_get_extra(Future *future, Extra which)
{
    return future->extras ? load_field(future, &future->extras->objects[which]) : NULL;
}

PyObject *future_take_extra(Future *future, Extra which)
{
    return future->extras ? swap_field(future, &future->extras->objects[which], NULL) : NULL;
}

int future_set_extra(Future *future, Extra which, PyObject *value)
{
    bool has_room = value && future_add_extras(future) == 0;
    Py_XDECREF(has_room ? swap_field(future, &future->extras->objects[which], value) : value);
    return has_room ? 0 : -1;
}

static bool is_complete(PyObject *extra, PyObject *factory)
{
    return extra && (factory || PyList_Check(extra));
}

PyObject *future_ensure_extra(Future *future, Extra which, PyObject *factory)
{
    PyObject *extra = future_get_extra(future, which);
    if (is_complete(extra, factory)) {
        return extra;
    }
    Py_XDECREF(extra);
    if (future_add_extras(future) < 0) {
        return NULL;
    }
    PyObject *made = factory ? PyObject_CallNoArgs(factory) : PyList_New(0);
    if (!made) {
        return NULL;
    }
    ObjectLock lock;
    lock_object(&lock, future);
    PyObject **field = &future->extras->objects[which];
    /* Another thread may have come first. */
    if (!is_complete(*field, factory) && (!*field || PyList_Append(made, *field) == 0)) {
        Py_XSETREF(*field, Py_NewRef(made));
    }
    extra = is_complete(*field, factory) ? Py_NewRef(*field) : NULL;
    unlock_object(&lock);
    Py_DECREF(made);
    return extra;
}

void future_clear_call(Future *future)
{
    ObjectLock lock;
    lock_object(&lock, future); /* another thread may read `_tpool_fn` */
    Call call = future->call;
    future->call = (Call){0};
    unlock_object(&lock);
    call_clear(&call);
}

void future_release(Future *future)
{
    future_track(future);
    tp_before_callback(); /* in case this is a timer thread, and an argument has a destructor */
    future_clear_call(future);
    Py_XDECREF(future_take_extra(future, EXECUTOR));
    Py_DECREF(future);
}

bool is_inert(PyObject *object)
{
    return !object || object == Py_None || PyLong_CheckExact(object) ||
           PyUnicode_CheckExact(object) || PyBytes_CheckExact(object);
}

bool future_may_run_destructors(const Future *future, PyObject *value)
{
    return !is_inert(value) || future->dict || future->weak_references || future->extras;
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
    assert(!self->watches);
    PyObject_GC_UnTrack(self);
    bool is_value_shared = HAS_GIL && self->value && Py_REFCNT(self->value) > 1;
    if (future_may_run_destructors(self, is_value_shared ? NULL : self->value)) {
        tp_before_user_code(); /* in case this is a worker, whose reference was the last */
        tp_before_callback();  /* or a timer thread */
        PyObject_ClearWeakRefs(op);
    }
    future_clear(op);
    PyMem_Free(self->extras);
    if (tp_constraints_of(&self->task)) {
        PyMem_Free(tp_constraints_of(&self->task));
    }
    Py_XDECREF(self->pool);
    free_instance(op);
}
