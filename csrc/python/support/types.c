#include "python/support/types.h"

#include "core/tpool.h"

void finalize_and_free(PyObject *self)
{
    tp_before_user_code();
    if (PyObject_CallFinalizerFromDealloc(self) < 0) {
        return;
    }
    PyTypeObject *type = Py_TYPE(self);
    PyObject_GC_UnTrack(self);
    /* These objects can form long chains. One that is put off comes back here already finalized. */
    Py_TRASHCAN_BEGIN(self, finalize_and_free)
    type->tp_clear(self);
    type->tp_free(self);
    Py_DECREF(type);
    Py_TRASHCAN_END
}
