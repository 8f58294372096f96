#include "context.h"

static int note_referent(PyObject *referent, void *noted)
{
    *(PyObject **)noted = referent;
    return 0;
}

/* A context refers to an immutable mapping, which its copies share until they are changed. */
static PyObject *mapping_of(PyObject *context)
{
    PyObject *mapping = NULL;
    PyContext_Type.tp_traverse(context, note_referent, (void *)&mapping);
    return mapping;
}

/* Not by ==, which would call the values' own, and take 1.0 for 1. */
bool contexts_are_alike(PyObject *one, PyObject *other)
{
    return mapping_of(one) == mapping_of(other);
}

int context_is_like_current(PyObject *context)
{
    PyObject *current = PyContext_CopyCurrent();
    int is_alike = current ? contexts_are_alike(context, current) : -1;
    Py_XDECREF(current);
    return is_alike;
}
