/* The input side of a map: reads the iterables in step, and submits a call for each row. */
#ifndef TPOOL_INPUT_H
#define TPOOL_INPUT_H

#include "python/map/batch.h"
#include "python/stdlib/dispatch.h"

/* All zeroes is an input that has run dry. */
typedef struct {
    PyObject *arguments; /* the map's; it owns what the next three borrow */
    Dispatch dispatch;
    PyObject *fn;
    PyObject *iterators; /* a tuple */
    PyObject **row;
    int is_bulk;   /* the iterators run no Python code and know their lengths */
    Batch *latest; /* owned; the next row may be appended to it */
    tp_time last_yield;
} Input;

/* What one step has submitted. */
typedef struct {
    size_t rows;      /* 0: the input has run dry, or an exception is set */
    PyObject *source; /* a new future or batch; NULL if the row has joined the latest batch */
} Submitted;

/* Submits from one to `room` rows. The items of a batch are watched by `completions`, if given. */
Submitted input_submit(Input *input, size_t room, Completions *completions);
void input_close(Input *input);

static inline bool input_is_open(const Input *input)
{
    return input->iterators != NULL;
}

#endif
