/* The input side of a map: reads the iterables in step, and submits a call for each row. */
#ifndef TPOOL_FEED_H
#define TPOOL_FEED_H

#include "batch.h"
#include "blocking.h"
#include "submit.h"

/* How rows go in. A feed only ever moves toward the first. */
typedef enum {
    AS_FUTURES,
    ROW_BY_ROW, /* added to a batch, each before the next is read */
    IN_BULK,    /* a batch at a time */
} FeedMode;

/* Owns all of its references, the route's executor too. All zeroes is one that has run dry. */
typedef struct {
    Route route;
    PyObject *fn;
    PyObject *iterators; /* a tuple */
    PyObject **row;
    Pacer pacer;
    FeedMode mode;
    Batch *latest; /* ROW_BY_ROW */
} Feed;

/* Takes over the route's override, also if it fails. */
int feed_open(Feed *feed, const Route *route, PyObject *fn, PyObject *iterables);
/* What a step has submitted. */
typedef struct {
    size_t rows;      /* 0: the input has run dry, or an exception is set */
    PyObject *source; /* a new future or batch; NULL if the row has joined the latest batch */
} Fed;

/* Submits from one to `room` rows. `collector` expects them if they are in a batch. */
Fed feed_submit(Feed *feed, size_t room, Waiter *collector);
/* How many rows are left; -1 if that is unknown, -2 on an error. */
Py_ssize_t feed_length_hint(const Feed *feed);
void feed_close(Feed *feed);
int feed_traverse(const Feed *feed, visitproc visit, void *arg);

static inline bool feed_is_open(const Feed *feed)
{
    return feed->iterators != NULL;
}

#endif
