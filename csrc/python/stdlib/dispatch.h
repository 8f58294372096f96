/* Sending every task through an overridden `submit`, and through a patch on the standard one. */
#ifndef TPOOL_DISPATCH_H
#define TPOOL_DISPATCH_H

#include "python/pool/pool.h"

/* Where one call of a submitting method, such as map() or run(), sends its tasks. */
typedef struct {
    Submitter *executor; /* borrowed */
    bool is_overridden;  /* the executor's `submit` is not ours */
    Options options;
} Dispatch;

int dispatch_init(Dispatch *dispatch, Submitter *self);
/* Does nothing stand between the method and the core? */
bool dispatch_is_direct(const Dispatch *dispatch);
/* Returns the future, which an override may have replaced with any other. */
PyObject *dispatch_submit(const Dispatch *dispatch, const CallView *view);

PyObject *submitter_submit(PyObject *op, PyObject *const *args, Py_ssize_t nargs,
                           PyObject *kwnames);

/* For tpool/_compat/overrides.py and patched.py. */
PyObject *submitter_for_helpers(PyObject *op, PyObject *holds);
PyObject *submitter_describe(PyObject *op, void *closure);
PyObject *submitter_admit(PyObject *op, PyObject *object);

#endif
