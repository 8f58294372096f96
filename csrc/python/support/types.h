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

/* Defines `prefix_spec`, for the slots in `prefix_slots`. A subtype's size is 0. */
#define TYPE_SPEC(prefix, name, size, flags) \
    PyType_Spec prefix##_spec = {"tpool._core." name, size, 0, flags, prefix##_slots}

/* The last step of each tp_dealloc. */
static inline void free_instance(PyObject *self)
{
    PyTypeObject *type = Py_TYPE(self);
    type->tp_free(self);
    Py_DECREF(type);
}

#endif
