/* Executor.run(): tasks whose results go straight to asyncio futures. */
#ifndef TPOOL_AIO_H
#define TPOOL_AIO_H

#include "compat.h"

PyObject *submitter_run(PyObject *op, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames);
PyObject *submitter_run_into(PyObject *op, PyObject *const *args, Py_ssize_t nargs,
                             PyObject *kwnames);

#endif
