/* Tasks whose results go straight to asyncio futures. */
#ifndef TPOOL_BRIDGE_H
#define TPOOL_BRIDGE_H

#include "python/support/compat.h"

PyObject *submitter_run(PyObject *op, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames);
PyObject *submitter_run_into(PyObject *op, PyObject *const *args, Py_ssize_t nargs);

#endif
