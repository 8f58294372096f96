/* The core's view of CPython: the GIL and signals. Also sleep() and interrupted(). */
#ifndef TPOOL_BLOCKING_H
#define TPOOL_BLOCKING_H

#include "module.h"

void runtime_init(tp_runtime *runtime);

/* A loop that runs only C never reaches the interpreter's check for signals and for threads that
 * want the GIL. So it calls an empty Python function now and then: releasing and retaking the GIL
 * instead would restart the other thread's timer, and starve it. Starts as all zeroes. */
typedef struct {
    int skips_left, stride;
    tp_time last;
} Pacer;

int pacer_breathe(Pacer *pacer, ModuleState *state);

/* Once per step. Returns -1 if a signal handler has raised. */
static inline int pace(Pacer *pacer, ModuleState *state)
{
    return --pacer->skips_left < 0 ? pacer_breathe(pacer, state) : 0;
}

extern PyMethodDef blocking_functions[];

#endif
