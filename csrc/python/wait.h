/* tpool.wait and tpool.as_completed. */
#ifndef TPOOL_WAIT_H
#define TPOOL_WAIT_H

#include "module.h"

PyObject *module_as_completed(PyObject *module, PyObject *args, PyObject *kwargs);

/* Says whether these futures need the standard function: under gevent, blocking the thread would
 * stop the very greenlets that finish them. Returns -1 on an error. */
int needs_standard_wait(ModuleState *state, PyObject *futures);

extern PyMethodDef wait_functions[];

#endif
