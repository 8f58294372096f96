/* What a thread or an event loop waits on: any number of futures tell it when they are done. It
 * also has the methods of the standard library's waiters, so foreign futures can tell it too. */
#ifndef TPOOL_WAITER_H
#define TPOOL_WAITER_H

#include "fifo.h"
#include "module.h"

typedef struct Waiter {
    PyObject_HEAD
    /* Its lock. */
    Py_ssize_t remaining; /* the parker is notified once this is not positive */
    size_t wanted;        /* or, in a collector, once `finished` has this many */
    bool saw_failure, armed, stops_on_failure;
    Fifo finished; /* has room for all that are outstanding */

    CACHE_LINE_GAP(before_owners);
    tp_parker parker;
    PyObject *weak_references;

    /* Its owner's. */
    ModuleState *state;
    uint32_t generation;
    PyObject *watched; /* a list of futures; in a collector, a dict from each to the owner's note */
    size_t outstanding; /* notifications expected and not yet popped */
    Fifo taken;         /* from `finished`, all at once, so that the two sides seldom meet */
    size_t room;        /* in each of the two */
    tp_gatherer gatherer;
    PyObject *loop;
    tp_time last_visit;            /* when the loop was last asked to look */
    void (*bell)(struct Waiter *); /* called, without the lock, for the first future while armed */
} Waiter;

Waiter *waiter_new(ModuleState *state);
/* One that queues its futures in order of completion. */
Waiter *waiter_new_collector(ModuleState *state);

void waiter_notify(Waiter *waiter, PyObject *future, bool failed, tp_wakes *wakes);

/* For any kind of future. Returns 1 if the waiter will be told, 0 if it is done already, or -1. */
int waiter_watch(Waiter *waiter, PyObject *future);
void waiter_unwatch(Waiter *waiter, PyObject *future);
/* Blocks once, as tp_wait. */
tp_status waiter_block(Waiter *waiter, tp_time deadline);

/* The rest is for collectors. */

/* For `count` notifications beyond those that are outstanding. */
int waiter_make_room(Waiter *waiter, size_t count);
/* One more from a source that it expects already, for which room has been made. */
static inline void waiter_expect_another(Waiter *waiter)
{
    waiter->outstanding++;
}
/* Makes room for `count` more notifications from `source`, which is kept until it is forgotten. */
int waiter_expect(Waiter *waiter, PyObject *source, PyObject *note, size_t count);
/* Watches and expects a future. One that is given twice counts once. */
int waiter_collect(Waiter *waiter, PyObject *future, PyObject *note);
/* Takes over a future, and returns it or, if it is watched already, one that follows it: an
 * overridden `submit` may answer two calls with one future. */
PyObject *waiter_distinct(Waiter *waiter, PyObject *future);
/* Hands over the source of the next notification, or NULL if there is none yet. */
PyObject *waiter_pop(Waiter *waiter);
/* Waits for one; `spare` is for tp_gather. Returns NULL with the reason in `status`. */
PyObject *waiter_next(Waiter *waiter, size_t spare, tp_time deadline, tp_status *status);
/* Returns the source's note, or NULL with an exception. */
PyObject *waiter_forget(Waiter *waiter, PyObject *source);
/* Forgets every source, after passing it to `leave`, which has to stop its notifications. */
void waiter_close(Waiter *waiter, void (*leave)(Waiter *, PyObject *));

#endif
