/* What the files of this folder share. */
#ifndef TPOOL_SURVEY_H
#define TPOOL_SURVEY_H

#include "python/inspect/inspect.h"
#include "python/map/batch.h"

/* Returns read(closure), which is called while no other thread runs Python code or drops a
 * reference. So `read` may follow the pointers in the core's lists, and read calls and frames that
 * belong to other threads, which therefore need no lock for its sake. It may make objects. It must
 * not run Python code, block, or drop the last reference to an object that it did not make. */
PyObject *while_paused(PyObject *(*read)(void *closure), void *closure);

/* While paused: a list that describes each thread of the pool, or `only` one unless that is NULL.
 * An idle thread never has a stack. */
PyObject *describe_threads(const Pool *pool, const PyObject *only, bool with_stacks);

/* While paused, or on the worker that has the job. `fn` is NULL once the call has returned. */
CallView call_of_job(tp_job job);

#endif
