/* A queue of references whose room is reserved ahead, so that a push cannot fail. */
#ifndef TPOOL_FIFO_H
#define TPOOL_FIFO_H

#include "compat.h"

typedef struct {
    PyObject **items;
    size_t start, count, slots; /* `slots` is 0 or a power of two */
} Fifo;

int fifo_reserve(Fifo *fifo, size_t total);
void fifo_clear(Fifo *fifo);
int fifo_traverse(const Fifo *fifo, visitproc visit, void *arg);

static inline PyObject **fifo_at(const Fifo *fifo, size_t index)
{
    return &fifo->items[(fifo->start + index) & (fifo->slots - 1)];
}

/* Takes over the reference. */
static inline void fifo_push(Fifo *fifo, PyObject *item)
{
    *fifo_at(fifo, fifo->count++) = item;
}

/* Hands over the reference. NULL if it is empty. */
static inline PyObject *fifo_pop(Fifo *fifo)
{
    if (fifo->count == 0) {
        return NULL;
    }
    PyObject *item = *fifo_at(fifo, 0);
    fifo->start++;
    fifo->count--;
    return item;
}

#endif
