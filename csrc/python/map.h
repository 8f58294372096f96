/* map() and map_unordered(). */
#ifndef TPOOL_MAP_H
#define TPOOL_MAP_H

#include "feed.h"
#include "turn.h"

typedef struct {
    PyObject_HEAD
    Turn turn; /* guards the rest */
    bool has_started;
    int return_exceptions;
    ModuleState *state;
    tp_time deadline;

    Feed feed;
    size_t window; /* how many calls to keep under way */
    size_t under_way;
    size_t workers; /* the pool's maximum when the map began */
    Fifo in_order;
    tp_gatherer gatherer; /* in order */
    Waiter *unordered;
    uint32_t generation;
} Map;

/* Submits until `window` calls are under way, or the input has run dry. */
int map_top_up(Map *self, size_t window);

/* map_start.c */
PyObject *submitter_map(PyObject *op, PyObject *args, PyObject *kwargs);
PyObject *submitter_map_unordered(PyObject *op, PyObject *args, PyObject *kwargs);

#endif
