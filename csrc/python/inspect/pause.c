/* Keeping every other thread still for a moment. */
#include "python/inspect/survey.h"

#ifdef Py_GIL_DISABLED

typedef struct {
    PyObject *(*read)(void *closure);
    void *closure;
    PyObject *answer;
} Reading;

static int read_once(PyObject *Py_UNUSED(object), void *argument)
{
    Reading *reading = argument;
    reading->answer = reading->read(reading->closure);
    return 0; /* ends the visit */
}

/* The collector's visit is the only way that CPython offers to stop the world. The new list makes
 * sure that there is an object to visit, whatever gc.freeze() has hidden. */
PyObject *while_paused(PyObject *(*read)(void *closure), void *closure)
{
    Reading reading = {read, closure, NULL};
    PyObject *visible = PyList_New(0);
    if (visible) {
        PyUnstable_GC_VisitObjects(read_once, &reading);
        Py_DECREF(visible);
    }
    return reading.answer;
}

#else

/* The GIL does it, except that in Python 3.11 making an object can start a collection. */
PyObject *while_paused(PyObject *(*read)(void *closure), void *closure)
{
    int was_enabled = PyGC_Disable();
    PyObject *answer = read(closure);
    if (was_enabled) {
        PyGC_Enable();
    }
    return answer;
}

#endif
