/* A function with its arguments, kept for later. */
#ifndef TPOOL_CALL_H
#define TPOOL_CALL_H

#include "python/support/compat.h"

/* A call as it arrives: the function, then the positional and keyword arguments. All borrowed. */
typedef struct {
    PyObject *fn;
    PyObject *const *args;
    Py_ssize_t nargs;
    PyObject *kwnames;
} CallView;

enum { INLINE_ARGS = 2 };

/* Owns its references. All zeroes is the empty call. */
typedef struct {
    PyObject *fn;
    /* Filled from the front if they fit. Otherwise the first is NULL and the second a tuple. */
    PyObject *args[INLINE_ARGS];
    PyObject *kwnames;
    PyObject *context; /* to run in, or NULL */
} Call;

/* Splits a method's arguments at the function, which stands at `position`. */
int call_view_parse(CallView *view, const char *method, Py_ssize_t position, PyObject *const *args,
                    Py_ssize_t nargs, PyObject *kwnames);
/* Calls `callable(first, view.fn, *args, **kwargs)`. A string names a method of `first`. */
PyObject *call_view_forward(const CallView *view, PyObject *callable, PyObject *first);

int call_init(Call *call, const CallView *view);
/* Into an empty call, which gets its arguments as a tuple however few they are. */
int call_copy(Call *copy, const CallView *view);
CallView call_view_of(const Call *call);
void call_clear(Call *call);
int call_traverse(const Call *call, visitproc visit, void *arg);

/* `variables` is NULL, or a tuple of (ContextVar, value) pairs to set in the call's context. */
PyObject *call_invoke(const Call *call, PyObject *variables);
/* The same. `context` may be NULL. */
PyObject *call_in_context(PyObject *context, PyObject *variables, const CallView *view);

#endif
