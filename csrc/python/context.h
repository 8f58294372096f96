/* Telling whether copies of a contextvars.Context have stayed the same. */
#ifndef TPOOL_CONTEXT_H
#define TPOOL_CONTEXT_H

#include "compat.h"

/* Do they hold the very same values? A false "no" is possible. Neither may be entered. */
bool contexts_are_alike(PyObject *one, PyObject *other);
/* The same against the calling thread's context, or -1. */
int context_is_like_current(PyObject *context);

#endif
