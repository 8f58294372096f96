/* tpool.Task: a task as hooks, handlers and the takers of a queue see it. */
#ifndef TPOOL_TASK_H
#define TPOOL_TASK_H

#include "future.h"

/* For the owner of the future's task. A Task that `takes_over` cancels the future if it is dropped
 * without having run; any other only shows it. */
PyObject *task_new(Future *future, bool takes_over);

/* Runs a pending future's call on this thread, and ends the future. An exception from a signal
 * handler is also left set. */
void run_here(Future *future, const Call *call);

/* Under log_unread_errors, notes an exception that is about to be published. */
Ending task_ending(ModuleState *state, Ending ending);
void watch_for_unread(Future *future, Ending ending);

#endif
