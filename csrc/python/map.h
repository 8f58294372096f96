/* map() and map_unordered(). */
#ifndef TPOOL_MAP_H
#define TPOOL_MAP_H

#include "compat.h"

PyObject *submitter_map(PyObject *op, PyObject *args, PyObject *kwargs);
PyObject *submitter_map_unordered(PyObject *op, PyObject *args, PyObject *kwargs);

#endif
