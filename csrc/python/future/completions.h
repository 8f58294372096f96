/* The core's completion queue with its Python references: what every wait for futures is built on.
 * Only its owner, one thread at a time, calls these, except for completions_post_chain. */
#ifndef TPOOL_COMPLETIONS_H
#define TPOOL_COMPLETIONS_H

#include "python/future/future.h"

typedef struct {
    tp_watch core;
    PyObject *source; /* the future or batch that is watched */
    Future *future;   /* whose chain it is in: the source or its Relay; NULL for a batch */
    PyObject *note;   /* the owner's user data, or NULL */
} Watch;

typedef struct Completions {
    PyObject_HEAD
    ModuleState *state;
    PyObject *weak_references;
    bool stops_on_failure;
    tp_time deadline; /* of the wait() that Python calls */

    /* If an event loop owns it (asyncio/bridge.c). */
    PyObject *loop;
    PyObject *ready; /* its deque of handles that are ready to run, or None if that is unknown */
    PyObject *latest_place;            /* see asyncio/places.h; guarded by this object's lock */
    _Atomic(PyObject *) running_place; /* borrowed */
    void (*tell_loop)(struct Completions *self, bool was_armed); /* after each post */

    tp_completions core;
} Completions;

static inline Completions *completions_of(const tp_watch *watch)
{
    return TP_CONTAINER(watch->queue, Completions, core);
}

static inline Watch *watch_at(tp_link *link)
{
    return TP_CONTAINER(link, Watch, core.link);
}

Completions *completions_new(ModuleState *state);
/* Watches a future of any kind. One that is done is posted at once. */
int completions_watch(Completions *self, PyObject *source, PyObject *note);
/* Adds a watch. Getting it posted is up to the caller. `source` keeps the job alive. */
Watch *completions_add(Completions *self, PyObject *source, tp_pool *pool, tp_job job);
/* For a watch that has been popped or removed. */
void watch_free(Watch *watch);
/* Removes and frees a watch that will never be posted. */
void watch_discard(Watch *watch);

/* The next watch that has been posted, or NULL. */
static inline Watch *completions_pop(Completions *self)
{
    return (Watch *)tp_completions_pop(&self->core);
}

/* Stops watching, and lets go of every source. Nothing may be popped afterwards. */
void completions_close(Completions *self);
/* For a future that has ended: posts the watches that it has taken from its chain. */
void completions_post_chain(tp_watch *chain, bool has_failed, tp_wakes *wakes);

#endif
