/* The input side of a map: reads the iterables in step, and submits a call for each row. */
#ifndef TPOOL_FEED_H
#define TPOOL_FEED_H

#include "blocking.h"
#include "submit.h"

/* Owns all of its references, the route's executor too. All zeroes is one that has run dry. */
typedef struct {
    Route route;
    PyObject *fn;
    PyObject *iterators; /* a tuple */
    PyObject **row;
    Pacer pacer;
    bool makes_batches;
} Feed;

/* Takes over the route's override, also if it fails. */
int feed_open(Feed *feed, const Route *route, PyObject *fn, PyObject *iterables);
/* Submits one row and returns its future, or up to `room` rows and returns their Batch, which
 * `collector` then expects. Returns NULL without an exception if the input has run dry. */
PyObject *feed_submit(Feed *feed, size_t room, Waiter *collector);
/* How many rows are left; -1 if that is unknown, -2 on an error. */
Py_ssize_t feed_length_hint(const Feed *feed);
void feed_close(Feed *feed);
int feed_traverse(const Feed *feed, visitproc visit, void *arg);

static inline bool feed_is_open(const Feed *feed)
{
    return feed->iterators != NULL;
}

#endif
