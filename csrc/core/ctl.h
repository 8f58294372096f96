/* A pool's run state and worker count, packed into one word so that both can be read without the
 * lock. The state only advances:
 *
 *   RUNNING    -> SHUTDOWN    shutdown, or a failed initializer; the backlog still runs
 *   either     -> STOP        the backlog is cancelled and running tasks are interrupted
 *   either     -> TIDYING     no task, worker or errand is left; the `terminated` hook runs
 *   TIDYING    -> TERMINATED  the hook has returned
 */
#ifndef TP_CTL_H
#define TP_CTL_H

#include <stddef.h>
#include <stdint.h>

typedef enum { TP_RUNNING, TP_SHUTDOWN, TP_STOP, TP_TIDYING, TP_TERMINATED } tp_state;

typedef uint32_t tp_ctl;

enum { TP_COUNT_BITS = 29, TP_MAX_WORKERS = (1 << TP_COUNT_BITS) - 1 };

static inline tp_ctl tp_ctl_pack(tp_state state, size_t workers)
{
    return ((tp_ctl)state << TP_COUNT_BITS) | (tp_ctl)workers;
}

static inline tp_state tp_ctl_state(tp_ctl ctl)
{
    return (tp_state)(ctl >> TP_COUNT_BITS);
}

static inline size_t tp_ctl_workers(tp_ctl ctl)
{
    return ctl & TP_MAX_WORKERS;
}

#endif
