/* Python.h, and what hides the differences between the supported builds of CPython. */
#ifndef TPOOL_COMPAT_H
#define TPOOL_COMPAT_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <stdatomic.h>
#include <stdbool.h>
#include <structmember.h>

/* An object's lock: its critical section without the GIL, and the GIL itself otherwise. Either is
 * lost by blocking or running Python code, so a holder does neither: it allocates no object that
 * the collector knows, and drops no last reference. */
#ifdef Py_GIL_DISABLED
enum { HAS_GIL = false };
typedef PyCriticalSection ObjectLock;

static inline void lock_object(ObjectLock *lock, void *object)
{
    PyCriticalSection_Begin(lock, object);
}

static inline void unlock_object(ObjectLock *lock)
{
    PyCriticalSection_End(lock);
}
#else
enum { HAS_GIL = true };
typedef char ObjectLock;

static inline void lock_object(ObjectLock *lock, void *Py_UNUSED(object))
{
    *lock = 0;
}

static inline void unlock_object(const ObjectLock *Py_UNUSED(lock))
{
}
#endif

/* A new reference to what a field holds, or NULL. The lock of `owner` guards the field. */
static inline PyObject *load_field(void *owner, PyObject **field)
{
    ObjectLock lock;
    lock_object(&lock, owner);
    PyObject *value = Py_XNewRef(*field);
    unlock_object(&lock);
    return value;
}

/* Puts a reference in such a field, and returns the one that was there. Either may be NULL. */
static inline PyObject *swap_field(void *owner, PyObject **field, PyObject *value)
{
    ObjectLock lock;
    lock_object(&lock, owner);
    PyObject *old = *field;
    *field = value;
    unlock_object(&lock);
    return old;
}

/* A new reference, or NULL past the end. The list may change meanwhile. */
static inline PyObject *list_item(PyObject *list, Py_ssize_t index)
{
    ObjectLock lock;
    lock_object(&lock, list);
    PyObject *item = index < PyList_GET_SIZE(list) ? Py_NewRef(PyList_GET_ITEM(list, index)) : NULL;
    unlock_object(&lock);
    return item;
}

/* References that another thread will drop. Without the GIL, an object has one count for the thread
 * that made it and a shared one for all others. If another thread drops a reference from the first
 * count, the object is queued, under a lock, until its maker next runs. So these use the shared
 * count, in the versions whose internals have been checked. into_shared_ref converts a reference
 * that the caller has, which may be NULL. */
#if defined(Py_GIL_DISABLED) && !defined(Py_REF_DEBUG) && PY_VERSION_HEX < 0x03100000
static inline PyObject *new_shared_ref(PyObject *object)
{
    if (!_Py_IsImmortal(object)) {
        _Py_atomic_add_ssize(&object->ob_ref_shared, 1 << _Py_REF_SHARED_SHIFT);
    }
    return object;
}

static inline PyObject *into_shared_ref(PyObject *object)
{
    if (object && _Py_IsOwnedByCurrentThread(object)) {
        Py_DECREF(new_shared_ref(object));
    }
    return object;
}
#else
static inline PyObject *new_shared_ref(PyObject *object)
{
    return Py_NewRef(object);
}

static inline PyObject *into_shared_ref(PyObject *object)
{
    return object;
}
#endif

#if PY_VERSION_HEX < 0x030C0000
static inline PyObject *PyErr_GetRaisedException(void)
{
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    if (!type) {
        return NULL;
    }
    PyErr_NormalizeException(&type, &error, &traceback);
    if (traceback) {
        PyException_SetTraceback(error, traceback);
    }
    Py_DECREF(type);
    Py_XDECREF(traceback);
    return error;
}

static inline void PyErr_SetRaisedException(PyObject *error)
{
    PyErr_Restore(Py_NewRef(Py_TYPE(error)), error, PyException_GetTraceback(error));
}
#endif

#if PY_VERSION_HEX < 0x030D0000
#define Py_IsFinalizing _Py_IsFinalizing
#endif

#if PY_VERSION_HEX >= 0x030D0000
#define CONCURRENCY_SLOTS \
    {Py_mod_multiple_interpreters, Py_MOD_PER_INTERPRETER_GIL_SUPPORTED}, \
        {Py_mod_gil, Py_MOD_GIL_NOT_USED},
#elif PY_VERSION_HEX >= 0x030C0000
#define CONCURRENCY_SLOTS {Py_mod_multiple_interpreters, Py_MOD_PER_INTERPRETER_GIL_SUPPORTED},
#else
#define CONCURRENCY_SLOTS
#endif

#endif
