/* The way from a submitting method to the core. */
#ifndef TPOOL_SUBMIT_H
#define TPOOL_SUBMIT_H

#include "future.h"

/* All that a submission says beside its call. All zeroes is a plain submit(). */
typedef struct {
    tp_order order;
    tp_time delay;
    tp_time period;    /* 0: run once */
    tp_time give_up;   /* when to stop waiting for room; 0: never */
    bool *is_recalled; /* in the view that _tpool_within made, or NULL */
    PyObject *context; /* borrowed: the one to run in, or NULL */
    bool fixed_rate;
    bool defer;        /* the task waits for room, not the thread */
    bool with_context; /* whatever propagate_context says */
    bool is_detached;
    bool is_wrapped; /* it has been through any overridden or patched submit already */
} Terms;

static inline void terms_give_up_at(Terms *terms, tp_time deadline)
{
    if (deadline != TP_FOREVER) {
        terms->give_up = deadline;
    }
}

/* The C part of an Executor, and of a view of one. */
typedef struct Submitter {
    PyObject_HEAD
    _Atomic(Engine *) engine;   /* set once, by __init__ */
    struct Submitter *executor; /* in a view */
    Terms terms;                /* in a view */
    bool is_recalled;
} Submitter;

static inline Submitter *executor_of(Submitter *self)
{
    return self->executor ? self->executor : self;
}

/* Borrowed. Raises if __init__ has not been called. */
Engine *submitter_engine(Submitter *self);
PyObject *view_new(Submitter *self, const Terms *terms);
PyObject *submitter_submit(PyObject *op, PyObject *const *args, Py_ssize_t nargs,
                           PyObject *kwnames);

/* How the tasks of one call of a bulk or convenience method get in. */
typedef struct {
    Submitter *executor; /* borrowed */
    PyObject *override;  /* the executor's `submit`, if that is not ours */
    Terms terms;
} Route;

/* The caller releases `override`. */
int route_open(Route *route, Submitter *self);
/* Does nothing stand between the method and the core? */
bool route_is_direct(const Route *route);
/* Returns the future, which an override may have replaced with any other. */
PyObject *route_submit(const Route *route, const CallView *view);

/* Swaps the route that an overridden `submit` on this thread is being called for; may be NULL. */
const Route *route_swap_pending(const Route *route);

/* ---- admit.c ---- */

/* Makes the task and has the pool accept it, or carries out the rejection policy. */
PyObject *admit(Submitter *executor, Engine *engine, const Terms *terms, const CallView *view);
/* tp_pool_submit, with a reference to `owner` for the queue. */
tp_status offer(Engine *engine, PyObject *owner, const tp_request *request, tp_receipt *receipt);

#endif
