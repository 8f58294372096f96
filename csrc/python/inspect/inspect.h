/* Looking into a live pool. tpool/_core.pyi describes the module's functions. */
#ifndef TPOOL_INSPECT_H
#define TPOOL_INSPECT_H

#include "python/support/state.h"

PyObject *module_survey(PyObject *module, PyObject *args);
PyObject *module_waiting_tasks(PyObject *module, PyObject *args);
PyObject *module_abandoned_threads(PyObject *module, PyObject *args);
PyObject *module_start_trace(PyObject *module, PyObject *args);
PyObject *module_stop_trace(PyObject *module, PyObject *args);

/* On a worker of a pool that is traced, before it runs the job. May leave an exception. */
void trace_job(tp_worker *worker, tp_job job);

#endif
