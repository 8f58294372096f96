/* The Future object's memory and references. */
#include "future.h"

static PyTypeObject *type_for(const Engine *engine, bool is_detached)
{
    const ModuleState *state = engine->state;
    if (is_detached) {
        return state->future_type;
    }
    return (PyTypeObject *)(engine->queue == TP_DELAY ? state->py.ScheduledFuture
                                                      : state->py.Future);
}

Future *future_new(Engine *engine, const CallView *view, bool is_detached)
{
    PyTypeObject *type = type_for(engine, is_detached);
    Future *future = (Future *)type->tp_alloc(type, 0);
    if (!future) {
        return NULL;
    }
    future->task.generation = tp_generation;
    future->engine = (Engine *)Py_NewRef(engine);
    future->is_detached = is_detached;
    if (call_init(&future->call, view) < 0) {
        Py_CLEAR(future);
    }
    return future;
}

int future_add_extras(Future *future)
{
    future_show_to_collector(future);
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
    PyObject *extra = Py_XNewRef(future_extra(future, which));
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
    PyObject *extra = future_extra(future, which);
    if (extra) {
        future->extras->objects[which] = NULL;
    }
    unlock_object(&lock);
    return extra;
}

/* Takes over `value`. Returns a new reference to what is there afterwards. */
static PyObject *install(Future *future, Extra which, PyObject *value, bool replace)
{
    PyObject *installed = NULL;
    ObjectLock lock;
    lock_object(&lock, future);
    if (future_add_extras(future) == 0) {
        PyObject **field = &future->extras->objects[which];
        if (replace || !*field) {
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

int future_append(Future *future, Extra which, PyObject *item, Phase latest)
{
    if (future_phase(future) > latest) {
        return 0;
    }
    PyObject *list = future_ensure_extra(future, which, NULL);
    if (!list) {
        return -1;
    }
    /* Nobody locks a list that can still grow without its future, so this cannot block. */
    ObjectLock lock;
    lock_object(&lock, future);
    int result = future_stored_phase(future) > latest ? 0 : PyList_Append(list, item) < 0 ? -1 : 1;
    unlock_object(&lock);
    Py_DECREF(list);
    return result;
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

void future_retire(Future *future)
{
    future_show_to_collector(future);
    future_clear_call(future);
    Py_XDECREF(future_take_extra(future, EXECUTOR));
    Py_DECREF(future);
}

void future_rest(Future *future)
{
    if (HAS_GIL && !future->extras && !(future->value && PyObject_IS_GC(future->value))) {
        Py_CLEAR(future->engine); /* it leads to users' objects; the worker has it too */
    } else {
        future_show_to_collector(future);
    }
}

int future_traverse(PyObject *op, visitproc visit, void *arg)
{
    Future *self = (Future *)op;
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(self->engine);
    Py_VISIT(self->dict);
    Py_VISIT(self->value);
    Py_VISIT(self->waiter);
    for (int which = 0; self->extras && which < EXTRA_COUNT; which++) {
        Py_VISIT(self->extras->objects[which]);
    }
    return call_traverse(&self->call, visit, arg);
}

int future_clear(PyObject *op)
{
    Future *self = (Future *)op;
    if (self->call.fn) {
        call_clear(&self->call);
    }
    self->failed = false;
    Py_CLEAR(self->dict);
    Py_CLEAR(self->value);
    Py_CLEAR(self->waiter);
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
    PyObject_GC_UnTrack(self);
    if (!HAS_GIL || self->weak_references) {
        PyObject_ClearWeakRefs(op);
    }
    future_clear(op);
    if (self->extras) {
        PyMem_Free(self->extras);
    }
    Py_XDECREF(self->engine);
    type->tp_free(self);
    Py_DECREF(type);
}
