/* The done-callbacks of the asyncio futures that one delivery ends.
 *
 * Left to itself, a future makes a handle for each, to run in the loop's next turn. Here they keep
 * that order but share one handle, and need none if the loop has nothing to run before them.
 * `due` is a list of (context, callback, future), with None for those that have been called. */
#ifndef TPOOL_CALLBACKS_H
#define TPOOL_CALLBACKS_H

#include "python/future/completions.h"

/* A new `due`. NULL with an exception, or if the futures are to keep their callbacks: when the loop
 * needs a handle for each, or sharing would save none. */
PyObject *callbacks_new(const Completions *bridge, bool has_several_futures);
/* Before the future is ended: moves its callback to `*due`, which may be NULL. If the future has to
 * keep any, those that are due are scheduled ahead of them, and `*due` is cleared. */
void callbacks_take(Completions *bridge, PyObject *future, PyObject **due);
/* Runs them now if they are next in any case, and otherwise schedules them. */
void callbacks_dispatch(Completions *bridge, PyObject *due);

#endif
