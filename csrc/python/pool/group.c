#include "python/pool/group.h"

#include "python/support/types.h"

/* Under the lock. In a forked child, the threads that were submitting have gone. */
static bool is_empty(const Group *self)
{
    return (!self->submitting || self->generation != tp_generation) && !PyDict_Size(self->futures);
}

static void notify_if_empty(Group *self, size_t ended_submissions)
{
    ObjectLock lock;
    lock_object(&lock, self);
    self->submitting -= ended_submissions;
    bool tells =
        self->on_empty && (is_empty(self) || (ended_submissions && self->tells_of_submissions));
    PyObject *on_empty = tells ? self->on_empty : NULL;
    if (on_empty) {
        self->on_empty = NULL;
    }
    unlock_object(&lock);
    if (on_empty) {
        future_end((Future *)on_empty, (Outcome){FINISHED, Py_NewRef(Py_None), false});
        Py_DECREF(on_empty);
    }
}

/* ---- Adding ---- */

int group_begin_submit(Group *self)
{
    ObjectLock lock;
    lock_object(&lock, self);
    bool is_open = self->is_open;
    self->submitting += is_open;
    unlock_object(&lock);
    if (!is_open) {
        PyErr_SetString(PyExc_RuntimeError, "a group takes tasks only inside its `with` block");
    }
    return is_open ? 0 : -1;
}

/* This adds and then reads `is_cancelled`, and cancel() writes and then lists: one sees the other.
 */
static void add(Group *self, PyObject *future, bool may_fail)
{
    const ModuleState *state = self->state;
    bool is_added = PyDict_SetItem(self->futures, future, may_fail ? Py_True : Py_False) == 0;
    if (is_added && future_is_plain(state, future)) {
        future_add_callback((Future *)future, (PyObject *)self);
    } else if (is_added) {
        call_method_anyway(future, state->str.add_done_callback, (PyObject *)self);
    }
    if (PyErr_Occurred() || self->is_cancelled) {
        call_method_anyway((PyObject *)self, state->str.stop, future);
    }
}

PyObject *group_end_submit(Group *self, PyObject *future, bool may_fail)
{
    if (future) {
        add(self, future, may_fail);
    } else if (self->is_cancelled && PyErr_ExceptionMatches(self->state->py.CancelledError)) {
        PyErr_Clear();
        future = PyObject_CallNoArgs(self->state->py.cancelled_future);
    }
    notify_if_empty(self, 1);
    return unless_error(future);
}

void group_adopt(Group *self, Future *future)
{
    PyObject *earlier = PyErr_GetRaisedException();
    for (Group *group = self; group && !PyErr_Occurred(); group = group->parent) {
        add(group, (PyObject *)future, group != self);
    }
    restore_error(earlier);
}

/* ---- Removing ---- */

static PyObject *method_remove(PyObject *op, PyObject *future)
{
    if (PyDict_DelItem(((Group *)op)->futures, future) < 0 &&
        PyErr_ExceptionMatches(PyExc_KeyError)) {
        PyErr_Clear();
    }
    notify_if_empty((Group *)op, 0);
    return none_unless_error();
}

/* The group is the done-callback of its futures. */
static PyObject *group_call(PyObject *op, PyObject *args, PyObject *Py_UNUSED(kwargs))
{
    const Group *self = (Group *)op;
    PyObject *object;
    if (!PyArg_UnpackTuple(args, "Group", 1, 1, &object)) {
        return NULL;
    }
    const Future *future = future_is_plain(self->state, object) ? (Future *)object : NULL;
    bool is_uneventful = future && !future->has_failed && !future->is_in_call &&
                         (future_stored_phase(future) == FINISHED || self->is_cancelled);
    return is_uneventful ? method_remove(op, object)
                         : PyObject_CallMethodOneArg(op, self->state->str.note_done, object);
}

/* ---- Leaving ---- */

/* popitem() is the one way to a dict's last key that is atomic, and takes constant time. A
 * callback that comes meanwhile misses the entry, so the caller gets all of it. */
static PyObject *method_newest(PyObject *op, PyObject *Py_UNUSED(ignored))
{
    Group *self = (Group *)op;
    PyObject *item = PyObject_CallMethod(self->futures, "popitem", NULL);
    if (!item && PyErr_ExceptionMatches(PyExc_KeyError)) {
        PyErr_Clear();
        Py_RETURN_NONE;
    }
    PyObject *future = item ? PyTuple_GET_ITEM(item, 0) : NULL;
    if (future && PyDict_SetItem(self->futures, future, PyTuple_GET_ITEM(item, 1)) == 0 &&
        self->is_cancelled) {
        call_method_anyway(op, self->state->str.stop, future); /* cancel() may have missed it */
    }
    return unless_error(item);
}

static PyObject *method_open(PyObject *op, PyObject *Py_UNUSED(ignored))
{
    ObjectLock lock;
    lock_object(&lock, op);
    ((Group *)op)->is_open = true;
    unlock_object(&lock);
    Py_RETURN_NONE;
}

static PyObject *method_close(PyObject *op, PyObject *args)
{
    Group *self = (Group *)op;
    PyObject *on_empty;
    int tells_of_submissions;
    if (!PyArg_ParseTuple(args, "O!p:close", self->state->future_type, &on_empty,
                          &tells_of_submissions)) {
        return NULL;
    }
    ObjectLock lock;
    lock_object(&lock, self);
    bool closes = is_empty(self);
    PyObject *earlier = self->on_empty;
    self->on_empty = closes ? NULL : Py_NewRef(on_empty);
    self->tells_of_submissions = tells_of_submissions;
    self->is_open &= !closes;
    unlock_object(&lock);
    Py_XDECREF(earlier);
    return PyBool_FromLong(closes);
}

/* ---- The type ---- */

Group *group_new(ModuleState *state, Group *parent)
{
    PyTypeObject *type = (PyTypeObject *)state->py.Group;
    Group *self = (Group *)type->tp_alloc(type, 0);
    if (self) {
        self->state = state;
        self->parent = (Group *)Py_XNewRef(parent);
        self->generation = tp_generation;
        self->futures = PyDict_New();
    }
    return (Group *)unless_error((PyObject *)self);
}

/* No tp_clear: every cycle through it also has a future or a dict. */
static int group_traverse(PyObject *op, visitproc visit, void *arg)
{
    Group *self = (Group *)op;
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(self->parent);
    Py_VISIT(self->futures);
    Py_VISIT(self->on_empty);
    return 0;
}

static void group_dealloc(PyObject *op)
{
    Group *self = (Group *)op;
    PyObject_GC_UnTrack(self);
    Py_XDECREF(self->parent);
    Py_XDECREF(self->futures);
    Py_XDECREF(self->on_empty);
    free_instance(op);
}

/* tpool/_core.pyi describes these. */
static PyMethodDef group_methods[] = {
    {"open", method_open, METH_NOARGS, NULL},
    {"close", method_close, METH_VARARGS, NULL},
    {"newest", method_newest, METH_NOARGS, NULL},
    {"remove", method_remove, METH_O, NULL},
    {0},
};

static PyMemberDef group_members[] = {
    {"futures", T_OBJECT, offsetof(Group, futures), READONLY, NULL},
    {"parent", T_OBJECT, offsetof(Group, parent), READONLY, NULL},
    {"is_cancelled", T_BOOL, offsetof(Group, is_cancelled), 0, NULL},
    {0},
};

static PyType_Slot group_slots[] = {
    {Py_tp_call, group_call},       {Py_tp_methods, group_methods},
    {Py_tp_members, group_members}, {Py_tp_traverse, group_traverse},
    {Py_tp_dealloc, group_dealloc}, {0},
};

TYPE_SPEC(group, "GroupBase", sizeof(Group), PRIVATE_TYPE_FLAGS | Py_TPFLAGS_BASETYPE);
