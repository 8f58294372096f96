/* The core's view of CPython: the GIL and signals. */
#ifndef TPOOL_RUNTIME_H
#define TPOOL_RUNTIME_H

#include "python/support/state.h"

/* Each interpreter has a copy, in its ModuleState. */
extern const tp_runtime python_runtime;

/* For each step of a loop that may run only C, and so never reach the interpreter's check for
 * signals and for threads that want the GIL. Every few milliseconds it calls an empty Python
 * function. Releasing and retaking the GIL instead would restart the other thread's timer, and
 * starve it. `last` starts as 0. Returns -1 if a signal handler has raised. */
int yield_to_interpreter(ModuleState *state, tp_time *last);

#endif
