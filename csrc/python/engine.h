/* The Python object that owns a core pool. Workers and futures refer to it and not to the Executor,
 * so the Executor can be dropped while they go on. */
#ifndef TPOOL_ENGINE_H
#define TPOOL_ENGINE_H

#include "module.h"

typedef struct {
    PyObject_HEAD
    /* Constant. */
    tp_pool *pool;
    ModuleState *state;
    PyObject *module;                         /* keeps `state` alive */
    PyObject *before_execute, *after_execute; /* NULL unless overridden */
    PyObject *unread_log;
    tp_queue_kind queue;
    tp_time block_timeout;
    int timings, daemon, propagate_context, stop_on_error;

    /* Its lock. */
    PyObject *crew;   /* tpool._crew.Crew, until the pool has terminated */
    PyObject *sizing; /* tpool._settings.Sizing, which the core's limits were made from */
    tp_limits limits;

    PyObject *weak_references;
    atomic_bool exiting;
    atomic_bool is_orphan; /* the Executor has gone */
} Engine;

static inline bool engine_has_hooks(const Engine *engine)
{
    return engine->before_execute || engine->after_execute;
}

static inline int engine_check_not_exiting(const Engine *engine)
{
    if (atomic_load_explicit(&engine->exiting, memory_order_relaxed) || Py_IsFinalizing()) {
        PyErr_SetString(PyExc_RuntimeError,
                        "cannot schedule new futures after interpreter shutdown");
        return -1;
    }
    return 0;
}

/* A new reference, or NULL without an exception once the pool has terminated. */
PyObject *engine_crew(Engine *engine);
tp_limits engine_limits(Engine *engine);

/* stats.c */
PyObject *engine_stats(PyObject *op, PyObject *ignored);
PyObject *engine_running(PyObject *op, PyObject *ignored);

/* host.c */
extern const tp_host python_host;

#endif
