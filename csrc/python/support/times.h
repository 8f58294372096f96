/* Times, between Python's seconds and the core's nanoseconds. */
#ifndef TPOOL_TIMES_H
#define TPOOL_TIMES_H

#include "python/support/state.h"

#include <math.h>

/* Reads an argument, or raises and returns -1. A negative time counts as 0 if it is allowed.
 * Anything but a plain number of 0 or more is left to seconds() in tpool/_support/checks.py. */
tp_time parse_span(ModuleState *state, PyObject *value, const char *name, bool allows_negative);
/* The same for a timeout, which may also be None. */
tp_time parse_deadline(ModuleState *state, PyObject *timeout);

/* Rounds up, so that nothing happens early. A huge time counts as for ever. */
static inline tp_time as_span(double seconds)
{
    double nanoseconds = ceil(seconds * (double)TP_SECOND);
    return nanoseconds >= (double)TP_FOREVER ? TP_FOREVER : (tp_time)fmax(nanoseconds, 0);
}

static inline double as_seconds(tp_time span)
{
    return span == TP_FOREVER ? (double)INFINITY : (double)span / (double)TP_SECOND;
}

#endif
