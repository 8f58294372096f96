/* Where in its loop's queue of handles a result is delivered.
 *
 * The standard future queues a handle for each result. So a result comes after whatever its task
 * has sent with call_soon_threadsafe, and before whatever is queued later. Here results share a
 * handle, but only while nothing is queued behind it, which gives the same order.
 *
 * A *place* stands for one such handle, and is the argument of its call. It is a list of three:
 * - the bridge's total of posts, up to which the handle may deliver;
 * - a weak reference to the handle, or None until the call that queues it has returned;
 * - whether it is closed, after which that total stays as it is. */
#ifndef TPOOL_PLACES_H
#define TPOOL_PLACES_H

#include "python/future/completions.h"

/* Is the bridge's loop known to have no handle ready to run? */
bool loop_is_idle(const Completions *bridge);

/* Has the loop's `method` queue a call of `function` with a new place, which becomes the latest. */
void place_reserve(Completions *bridge, PyObject *method, PyMethodDef *function);
/* After a post: lets the latest place cover it, unless a handle is behind. Says whether it did. */
bool place_extend_latest(Completions *bridge);
/* On the loop: the total of posts up to which this place may deliver. All, if the loop is idle. */
size_t place_limit(Completions *bridge, PyObject *place);
bool place_is_latest(Completions *bridge, PyObject *place);

/* On the loop: its delivery begins, and ends. Nothing joins it after the latter. */
void place_enter(Completions *bridge, PyObject *place);
void place_close(Completions *bridge, PyObject *place);
/* The place that is between those two calls, or NULL. Only for comparing. */
static inline PyObject *place_running(Completions *bridge)
{
    return atomic_load_explicit(&bridge->running_place, memory_order_relaxed);
}

#endif
