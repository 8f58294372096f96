/* What the definitions of the module's types share. */
#ifndef TPOOL_TYPES_H
#define TPOOL_TYPES_H

#include "python/support/compat.h"

#define METHOD(function) ((PyCFunction)(void (*)(void))(function))
#define FAST (METH_FASTCALL | METH_KEYWORDS)
#define TYPE_FLAGS (Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_IMMUTABLETYPE)
#define PRIVATE_TYPE_FLAGS (TYPE_FLAGS | Py_TPFLAGS_DISALLOW_INSTANTIATION)
/* For a subtype that adds only methods and attributes. */
#define SUBTYPE_FLAGS (Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_BASETYPE)

/* The tp_dealloc of a type whose tp_finalize and tp_clear do all the work. */
void finalize_and_free(PyObject *self);

/* Like a generator, an iterator refuses a second caller while it serves one. */
static inline int iterator_enter(atomic_bool *is_busy)
{
    /* Under the GIL a plain load and store will do, and they are on a map's fastest path. */
    if (HAS_GIL ? atomic_load_explicit(is_busy, memory_order_relaxed)
                : atomic_exchange(is_busy, true)) {
        PyErr_SetString(PyExc_ValueError, "generator already executing");
        return -1;
    }
    atomic_store_explicit(is_busy, true, memory_order_relaxed);
    return 0;
}

static inline void iterator_leave(atomic_bool *is_busy)
{
    atomic_store_explicit(is_busy, false, memory_order_release);
}

#endif
