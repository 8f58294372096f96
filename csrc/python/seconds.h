/* Times as users write them: seconds as a number, or a timedelta. Each function returns -1 with an
 * exception that names the argument. */
#ifndef TPOOL_SECONDS_H
#define TPOOL_SECONDS_H

#include "module.h"

/* A negative time counts as none, and one too long to represent as TP_FOREVER. */
int parse_span(ModuleState *state, PyObject *value, const char *name, tp_time *span);
/* The same, but a negative time is an error. */
int parse_duration(ModuleState *state, PyObject *value, const char *name, tp_time *span);
/* A timeout, which may also be None or NULL. */
int parse_deadline(ModuleState *state, PyObject *timeout, tp_time *deadline);

static inline double as_seconds(tp_time span)
{
    return span == TP_FOREVER ? (double)INFINITY : (double)span / (double)TP_SECOND;
}

extern PyMethodDef seconds_functions[];

#endif
