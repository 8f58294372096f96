/* Asking a running task to stop. It only ends the task's waits in the core: nothing is forced. */
#include "core/pool/internal.h"

bool tp_worker_is_interrupted(const tp_worker *worker)
{
    const tp_task *task = worker->job.task;
    return task && !worker->shields &&
           (task->is_interrupted || tp_run_state(worker->pool) >= TP_STOP);
}

bool tp_interrupted(void)
{
    const tp_worker *worker = tp_current_worker();
    return worker && tp_worker_is_interrupted(worker);
}

void tp_shield(bool is_raised)
{
    tp_worker *worker = tp_current_worker();
    if (worker && (is_raised || worker->shields)) { /* the end of a job lowers them all */
        worker->shields = is_raised ? worker->shields + 1 : worker->shields - 1;
    }
}

/* The worker's task has been flagged, or the pool has stopped. */
void tp_note_interrupted(tp_worker *worker, tp_wakes *wakes)
{
    tp_pool *pool = worker->pool;
    TP_ASSERT_LOCKED(pool);
    if (worker->wait.parker) {
        tp_parker_notify(worker->wait.parker, wakes);
    }
    if (pool->config.abandon_after && worker->job.task && !worker->abandon_timer.is_armed) {
        tp_arm(pool, &worker->abandon_timer, TP_ABANDON_AFTER,
               tp_from_now(pool->config.abandon_after));
    }
}

bool tp_pool_interrupt(tp_pool *pool, tp_task *task)
{
    tp_wakes wakes = {0};
    tp_lock(pool);
    tp_worker *worker = tp_worker_running(pool, (tp_job){task, 0});
    if (worker) {
        task->is_interrupted = true;
        tp_note_interrupted(worker, &wakes);
        tp_set_alarm(pool, &wakes);
    }
    tp_unlock(pool);
    tp_wakes_flush(&wakes);
    return worker != NULL;
}
