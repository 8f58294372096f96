/* An iterator serves one caller at a time, as a generator does. */
#ifndef TPOOL_TURN_H
#define TPOOL_TURN_H

#include "compat.h"

typedef _Atomic uint8_t Turn;

static inline int turn_take(Turn *turn)
{
    if (exchange_byte(turn, true)) {
        PyErr_SetString(PyExc_ValueError, "generator already executing");
        return -1;
    }
    return 0;
}

static inline void turn_end(Turn *turn)
{
    atomic_store_explicit(turn, false, memory_order_release);
}

#endif
