/* Giving up on a task that does not return after it has been interrupted.
 *
 * Its worker leaves the pool, which replaces it and may terminate without it. The thread stays in
 * the task, keeps the task's key taken, and ends if the task ever returns. */
#include "core/pool/internal.h"

void tp_abandon(tp_worker *worker)
{
    tp_pool *pool = worker->pool;
    struct tp_live *live = &pool->live;
    assert(worker->state == TP_BUSY && worker->job.task->kind != TP_BATCH);
    if (!worker->is_overruled) {
        tp_overrule(worker, TP_ABANDONED);
    }
    tp_uncount_job(worker, tp_pool_now(pool));
    live->stalled -= worker->wait.need != TP_NEEDS_NOTHING;
    worker->wait.need = TP_NEEDS_NOTHING;
    tp_remove_worker(worker);
    tp_list_append(&live->abandoned_workers, &worker->link);
    live->abandoned_now++;
    live->abandoned++;
    live->cannot_start = false;
    tp_key *key = tp_key_of(worker->job.task);
    if (key) {
        key->abandoned++;
    }
    tp_apply_limits(pool);
}

/* Its task has returned after all. Like a worker that retires, it takes a hold for its finalizer.
 */
void tp_end_abandoned(tp_worker *worker)
{
    tp_pool *pool = worker->pool;
    tp_key *key = tp_key_of(worker->job.task);
    if (key) {
        key->abandoned--;
        tp_gate_finish(pool, key);
    }
    worker->job.task = NULL;
    worker->own_state = TP_GONE;
    tp_list_remove(&pool->live.abandoned_workers, &worker->link);
    pool->live.abandoned_now--;
    tp_note_retired(worker);
    tp_apply_limits(pool);
}

static void drop_stranded_by_key(tp_pool *pool, const tp_key *key, tp_deferred *deferred)
{
    for (const tp_constraints *next;
         (next = tp_constraints_at(key->first_gated)) && key->abandoned >= next->limit;) {
        tp_backlog_drop(pool, next->task, TP_STRANDED, deferred);
    }
}

/* After shutdown, fails the tasks that cannot start unless an abandoned one returns. Termination
 * would otherwise wait for that after all. */
void tp_drop_stranded(tp_pool *pool, tp_deferred *deferred)
{
    assert(tp_run_state(pool) != TP_RUNNING);
    if (pool->limits.max_workers == 0) {
        tp_backlog_drop_all(pool, TP_STRANDED, deferred);
    }
    TP_EACH (link, &pool->live.abandoned_workers) {
        const tp_key *key = tp_key_of(tp_worker_of(link)->job.task);
        if (key) {
            drop_stranded_by_key(pool, key, deferred);
        }
    }
}
