#include "fifo.h"

enum { MIN_SLOTS = 8 };

int fifo_reserve(Fifo *fifo, size_t total)
{
    if (total <= fifo->slots) {
        return 0;
    }
    size_t slots = MIN_SLOTS;
    while (slots < total) {
        slots *= 2;
    }
    PyObject **items = PyMem_New(PyObject *, slots);
    if (!items) {
        PyErr_NoMemory();
        return -1;
    }
    for (size_t i = 0; i < fifo->count; i++) {
        items[i] = *fifo_at(fifo, i);
    }
    PyMem_Free((void *)fifo->items);
    *fifo = (Fifo){.items = items, .count = fifo->count, .slots = slots};
    return 0;
}

void fifo_clear(Fifo *fifo)
{
    Fifo old = *fifo;
    *fifo = (Fifo){0};
    for (PyObject *item; (item = fifo_pop(&old));) {
        Py_DECREF(item);
    }
    PyMem_Free((void *)old.items);
}

int fifo_traverse(const Fifo *fifo, visitproc visit, void *arg)
{
    for (size_t i = 0; i < fifo->count; i++) {
        Py_VISIT(*fifo_at(fifo, i));
    }
    return 0;
}
