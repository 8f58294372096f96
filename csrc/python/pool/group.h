/* The unfinished futures of a task group. tpool/_futures/group.py has the rest of it, which a task
 * that succeeds never runs. */
#ifndef TPOOL_GROUP_H
#define TPOOL_GROUP_H

#include "python/future/future.h"

typedef struct Group {
    PyObject_HEAD
    /* Constant. */
    ModuleState *state;
    struct Group *parent; /* the group that it was made from, or NULL */
    PyObject *futures;    /* a dict from each to whether it may fail without failing the group */
    uint16_t generation;

    atomic_bool is_cancelled;
    /* Guarded by this object's lock. */
    bool is_open;
    size_t submitting;         /* futures that are on their way into `futures` */
    PyObject *on_empty;        /* a future to finish once there are none of either, or NULL */
    bool tells_of_submissions; /* `on_empty` is also finished when a submission ends */
} Group;

Group *group_new(ModuleState *state, Group *parent);
/* Raises unless the group is open. It then stays open until group_end_submit. */
int group_begin_submit(Group *self);
/* Adds the future that the submission has returned, and returns it. NULL stands for its error. */
PyObject *group_end_submit(Group *self, PyObject *future, bool may_fail);
/* Adds a task that was accepted although its submission raises, here and to the parents. */
void group_adopt(Group *self, Future *future);

#endif
