/* Every blocking call but an idle worker's: the spin, signals, interruption, and the way out when
 * all of a pool's workers wait for that pool. */
#include <stdlib.h>

#include "internal.h"

/* Long enough for a sleeping worker to wake and run a short task. */
#define SPIN_BUDGET (50 * TP_MICROSECOND)

static _Thread_local tp_credit spinner;

static bool is_flagged(const tp_worker *worker)
{
    const tp_task *task = worker->job.task;
    return task && (task->interrupted || tp_run_state(worker->pool) >= TP_STOP);
}

bool tp_interrupted(void)
{
    const tp_worker *worker = tp_current_worker();
    return worker && is_flagged(worker);
}

/* Wakes the worker that is blocked inside `task`; inside any task if that is NULL. */
void tp_rouse_waiting(tp_pool *pool, const tp_task *task, tp_wakes *wakes)
{
    TP_EACH (link, &pool->live.workers) {
        tp_worker *worker = tp_worker_of(link);
        if (worker->waiting.parker && (!task || worker->job.task == task)) {
            tp_parker_notify(worker->waiting.parker, wakes);
        }
    }
}

/* ---- Stalls ---- */

/* A waiter resets its parker only after it has left, so one that is about to go on is seen here. */
static bool is_stalled(const tp_pool *pool)
{
    if (pool->live.stalled < tp_worker_count(pool) || tp_needs_worker(pool)) {
        return false;
    }
    TP_EACH (link, &pool->live.workers) {
        if (tp_parker_is_notified(tp_worker_of(link)->waiting.parker)) {
            return false;
        }
    }
    return true;
}

static bool awaits_queued_job(const tp_worker *worker)
{
    tp_job job = worker->waiting.job;
    return worker->waiting.need == TP_NEEDS_JOB && job.task && tp_task_is_waiting(job.task) &&
           (job.task->kind != TP_BATCH || tp_batch_of(job.task)->next <= job.item);
}

/* Starts the awaited job on the waiter's behalf, or has it sleep no longer than until that is due.
 */
static bool offer_rescue(tp_worker *worker, tp_time now)
{
    if (!awaits_queued_job(worker)) {
        return false;
    }
    tp_task *task = worker->waiting.job.task;
    if (tp_is_delayed(worker->pool) && tp_task_due(task) > now) {
        return worker->waiting.deadline > tp_task_due(task);
    }
    return tp_start_job(worker->pool, task, now, &worker->rescue);
}

static bool refuse(tp_worker *worker)
{
    worker->refused = worker->waiting.need != TP_NEEDS_JOB;
    return worker->refused;
}

/* When every worker waits for its own pool, one runs the job that it waits for. Failing that, one
 * that waits for room or for termination is refused. */
void tp_end_stall(tp_pool *pool, tp_wakes *wakes)
{
    if (!is_stalled(pool)) {
        return;
    }
    tp_time now = tp_pool_now(pool);
    tp_link *chosen = pool->live.workers.first;
    while (chosen && !offer_rescue(tp_worker_of(chosen), now)) {
        chosen = chosen->next;
    }
    if (!chosen) {
        chosen = pool->live.workers.first;
        while (chosen && !refuse(tp_worker_of(chosen))) {
            chosen = chosen->next;
        }
    }
    if (chosen) {
        tp_parker_notify(tp_worker_of(chosen)->waiting.parker, wakes);
    }
}

/* Called with the lock, which it releases. */
static void run_nested(tp_worker *worker, tp_job job)
{
    tp_pool *pool = worker->pool;
    tp_job outer = worker->job;
    tp_time outer_started = worker->started;
    worker->job = job;
    worker->started = tp_pool_now(pool);
    worker->depth++;
    tp_commit_now(pool, &worker->followup);

    pool->config.host->run(pool->config.context, worker, job);

    worker->depth--;
    if (!tp_worker_is_inherited(worker)) {
        tp_lock(pool);
        worker->job = outer;
        worker->started = outer_started;
        tp_commit_now(pool, &worker->followup);
    }
}

/* ---- A worker's way into and out of a wait ---- */

/* Host code that the core was not told of, such as a finalizer, can block on a worker that has
 * already moved on. It must not pass for idle then, nor sit on a job that the wait may depend on.
 */
static void undo_moving_on(tp_worker *worker)
{
    tp_job next = worker->job;
    tp_lock(worker->pool);
    tp_set_worker_state(worker, TP_FINISHING);
    worker->parks = worker->job_is_next = false;
    worker->job.task = NULL;
    if (next.task) {
        run_nested(worker, next);
    } else {
        tp_commit(worker->pool, &worker->followup);
    }
}

static void enter_wait(tp_worker *worker, tp_waiting *waiting)
{
    tp_pool *pool = worker->pool;
    tp_pool_follow_up(pool, &worker->followup);
    tp_lock(pool);
    if (waiting->pool != pool || worker->state == TP_GONE || worker->state == TP_STARTING) {
        waiting->need = TP_NEEDS_NOTHING;
    }
    worker->waiting = *waiting;
    if (awaits_queued_job(worker) && tp_is_delayed(pool) &&
        tp_task_due(waiting->job.task) > tp_now()) {
        worker->waiting.deadline = tp_task_due(waiting->job.task);
        waiting->deadline = tp_earlier(waiting->deadline, worker->waiting.deadline);
    }
    if (is_flagged(worker)) {
        tp_parker_notify(waiting->parker, &worker->followup.wakes);
    }
    if (waiting->need != TP_NEEDS_NOTHING) {
        pool->live.stalled++;
        tp_end_stall(pool, &worker->followup.wakes);
    }
    tp_unlock(pool);
    tp_wakes_flush(&worker->followup.wakes);
}

static tp_status leave_wait(tp_worker *worker)
{
    tp_pool *pool = worker->pool;
    tp_lock(pool);
    pool->live.stalled -= worker->waiting.need != TP_NEEDS_NOTHING;
    tp_status status = worker->refused ? TP_DEADLOCK : TP_OK;
    tp_job rescue = worker->rescue;
    worker->waiting = (tp_waiting){0};
    worker->rescue.task = NULL;
    worker->refused = false;
    if (rescue.task) {
        run_nested(worker, rescue);
    } else {
        tp_unlock(pool);
    }
    return status;
}

/* ---- Waiting ---- */

static void block(const tp_waiting *waiting)
{
    tp_parker *parker = waiting->parker;
    if (tp_parker_is_notified(parker)) {
        return;
    }
    void *token = tp_suspend(parker->runtime);
    if (waiting->spins && tp_is_earned(&spinner)) {
        tp_spin(parker, &spinner, SPIN_BUDGET);
    }
    tp_sleep(parker, waiting->deadline);
    tp_resume(parker->runtime, token);
}

tp_status tp_wait_as(tp_waiting waiting)
{
    tp_runtime *runtime = waiting.parker->runtime;
    tp_worker *worker = tp_current_worker();
    if (worker && (worker->parks || worker->job_is_next)) {
        undo_moving_on(worker);
        return TP_OK;
    }
    if (worker && is_flagged(worker)) {
        return TP_INTERRUPTED;
    }
    if (waiting.deadline != TP_FOREVER && waiting.deadline <= tp_now()) {
        return TP_TIMEOUT;
    }
    if ((waiting.deadline = runtime->limit_wait(runtime, waiting.deadline)) < 0) {
        return TP_HOST_ERROR;
    }
    if (worker) {
        enter_wait(worker, &waiting);
    }
    block(&waiting);
    tp_status status = worker ? leave_wait(worker) : TP_OK;
    tp_parker_reset(waiting.parker);
    return runtime->check_signals() ? status : TP_HOST_ERROR;
}

tp_status tp_wait(tp_parker *parker, tp_time deadline)
{
    return tp_wait_as((tp_waiting){.parker = parker, .deadline = deadline, .spins = true});
}

tp_status tp_wait_for_job(tp_parker *parker, tp_time deadline, tp_pool *pool, tp_job job)
{
    tp_need need = deadline == TP_FOREVER ? TP_NEEDS_JOB : TP_NEEDS_NOTHING;
    return tp_wait_as((tp_waiting){parker, deadline, true, pool, need, job});
}

void tp_wait_briefly(tp_parker *parker)
{
    if (tp_is_earned(&spinner)) {
        void *token = tp_suspend(parker->runtime);
        tp_spin(parker, &spinner, SPIN_BUDGET);
        tp_resume(parker->runtime, token);
    }
}

tp_status tp_pause(tp_runtime *runtime, tp_time deadline)
{
    tp_parker unshared;
    tp_parker_init(&unshared, runtime);
    tp_worker *worker = tp_current_worker();
    tp_waiting waiting = {.parker = worker ? &worker->pause_parker : &unshared,
                          .deadline = deadline};
    tp_status status;
    do {
        status = tp_wait_as(waiting);
    } while (status == TP_OK);
    return status == TP_TIMEOUT ? TP_OK : status;
}

/* Waits once as one of `watchers`. Called with the lock, which it releases meanwhile. */
tp_status tp_watch(tp_pool *pool, tp_list *watchers, tp_time deadline, tp_need need)
{
    tp_watcher *watcher = malloc(sizeof *watcher);
    if (!watcher) {
        return TP_NO_MEMORY;
    }
    uint32_t generation = tp_generation;
    watcher->deadline = deadline;
    tp_parker_init(&watcher->parker, pool->config.runtime);
    tp_list_append(watchers, &watcher->link);
    tp_unlock(pool);

    tp_status status = tp_wait_as(
        (tp_waiting){.parker = &watcher->parker, .deadline = deadline, .pool = pool, .need = need});

    tp_lock(pool);
    if (generation == tp_generation) {
        tp_list_remove(watchers, &watcher->link);
    }
    free(watcher);
    return status;
}
