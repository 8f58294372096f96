/* The binding's side of a worker thread. */
#ifndef TPOOL_WORKER_H
#define TPOOL_WORKER_H

#include "blocking.h"
#include "engine.h"
#include "errors.h"

/* A reserved worker slot, the target of the thread that is to fill it, and that worker's data. */
typedef struct {
    PyObject_HEAD
    Engine *engine;
    tp_ticket ticket;
    atomic_ulong starter;  /* the thread that is starting it, until that is over */
    bool is_awaited;       /* the start went well, so the pool counts on a claim */
    PyObject *thread;      /* written once, before `armed` */
    _Atomic uint8_t armed; /* the pool has started the thread, and that has not claimed it yet */

    /* The worker's. */
    Pacer pacer;
    PyObject *context; /* as the initializer left it */
} Ticket;

tp_start_failure host_start_thread(void *context, tp_pool *pool, tp_ticket ticket);
bool host_initialize(void *context, tp_worker *worker);
void host_finalize(void *context, tp_worker *worker, bool initialized);

/* run.c */
void host_run(void *context, tp_worker *worker, tp_job job);

/* Before each call on a worker. A Python function lets other threads in by itself. */
static inline void worker_pace(Ticket *ticket, PyObject *fn)
{
    if (!PyFunction_Check(fn) && pace(&ticket->pacer, ticket->engine->state) < 0) {
        PyErr_WriteUnraisable(NULL);
    }
}

/* Nothing that a callback raises, SystemExit included, may cost a worker. */
static inline void worker_log_stray_error(const Ticket *ticket)
{
    if (PyErr_Occurred()) {
        log_error(ticket->engine->state, "running a callback on", ticket->thread);
    }
}

#endif
