/* Where in its loop's queue of handles a result is delivered.
 *
 * The standard future queues a handle for each result. So a result comes after whatever its task
 * has sent with call_soon_threadsafe, and before whatever is queued later. Here results share a
 * handle, but only while nothing is queued behind it, which gives the same order.
 *
 * A place is that handle's argument: a list of the number of the bridge's posts that it covers, and
 * a weak reference to the handle, or None. */
#ifndef TPOOL_PLACES_H
#define TPOOL_PLACES_H

#include "python/future/completions.h"

/* Is the bridge's loop known to have no handle ready to run? */
bool loop_is_idle(const Completions *bridge);

/* Has the loop's `method` queue a call of `function` with a new place, which becomes the latest. */
void place_reserve(Completions *bridge, PyObject *method, PyMethodDef *function);
/* After a post: lets the latest place cover it, if nothing is queued behind. Says whether it did.
 */
bool place_extend_latest(Completions *bridge);
/* On the loop: how many of the bridge's posts may have been delivered when this place is left. */
size_t place_limit(Completions *bridge, PyObject *place);
bool place_is_latest(Completions *bridge, PyObject *place);

#endif
