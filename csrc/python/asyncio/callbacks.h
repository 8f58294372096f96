/* The done-callbacks of the asyncio futures that one delivery ends.
 *
 * Left to itself, a future makes a handle for each, to run in the loop's next turn. Here they keep
 * that order but share one handle, and need none if the loop has nothing to run before them.
 * `due` is a list of (context, callback, future), with None for those that have been called. */
#ifndef TPOOL_CALLBACKS_H
#define TPOOL_CALLBACKS_H

#include "python/future/completions.h"

/* Is the bridge's loop known to have no handle ready to run? */
bool loop_is_idle(const Completions *bridge);
/* A new `due`. NULL if the futures had better keep their callbacks, or with an exception. */
PyObject *callbacks_new(const Completions *bridge);
/* Before the future is ended. It keeps whatever cannot be moved to `due`. */
void callbacks_take(const ModuleState *state, PyObject *future, PyObject *due);
/* Runs them now if they are next in any case, and otherwise schedules them. */
void callbacks_dispatch(Completions *bridge, PyObject *due);

#endif
