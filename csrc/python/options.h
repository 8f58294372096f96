#ifndef TPOOL_OPTIONS_H
#define TPOOL_OPTIONS_H

#include "submit.h"

/* Returns 0 or 1; or -1, naming the argument, for anything that is neither. */
int parse_flag(PyObject *value, const char *name);

/* Raises, naming `what`, unless the pool has that kind of queue. */
int require_queue(const Engine *engine, tp_queue_kind queue, const char *what);

PyObject *submitter_options(PyObject *op, PyObject *const *args, Py_ssize_t nargs,
                            PyObject *kwnames);
PyObject *submitter_within(PyObject *op, PyObject *timeout);
PyObject *submitter_recall(PyObject *op, PyObject *ignored);

extern PyMethodDef options_functions[];

#endif
