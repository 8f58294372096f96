/* How a worker starts a job, accounts for it, and goes on to the next. */
#include "core/pool/internal.h"

/* Fails as tp_queue_claim does. */
bool tp_start_job(tp_worker *worker, tp_task *task, tp_time now)
{
    tp_pool *pool = worker->pool;
    if (!tp_backlog_claim(pool, task, &worker->job)) {
        return false;
    }
    if (task->kind != TP_BATCH) {
        task->place = TP_STARTED;
    }
    pool->live.running++;
    if (worker->is_spare) {
        pool->live.spares_running++;
    }
    if (task->kind == TP_PERIODIC) {
        pool->live.periodic_running++;
    }
    worker->started = now;
    if (pool->config.timings) {
        tp_histogram_add(&pool->live.queue_wait, now - tp_task_due(task));
    }
    return true;
}

bool tp_take_job(tp_worker *worker, tp_time now)
{
    tp_pool *pool = worker->pool;
    if (worker->first) {
        return tp_start_job(worker, worker->first, now);
    }
    if (pool->live.workers > pool->limits.max_workers || tp_headroom(pool) == 0) {
        return false;
    }
    for (tp_task *head; (head = tp_queue_head(&pool->live.queue));) {
        if (tp_is_delayed(pool) && tp_task_due(head) > now) {
            return false;
        }
        if (tp_start_job(worker, head, now)) {
            return true;
        }
    }
    return false;
}

static void collect_tally(tp_worker *worker)
{
    for (int outcome = 0; outcome < TP_OUTCOMES; outcome++) {
        _Atomic uint64_t *tally = &worker->tally[outcome];
        worker->pool->live.outcomes[outcome] += atomic_load_explicit(tally, memory_order_relaxed);
        atomic_store_explicit(tally, 0, memory_order_relaxed);
    }
}

static void end_job(tp_worker *worker, tp_time now)
{
    tp_pool *pool = worker->pool;
    struct tp_live *live = &pool->live;
    tp_task *task = worker->job.task;
    worker->job.task = NULL;
    live->running--;
    if (worker->is_spare) {
        live->spares_running--;
    }
    if (task->kind == TP_PERIODIC) {
        live->periodic_running--;
    } else if (task->kind == TP_BATCH) {
        collect_tally(worker);
        tp_queue_recount(&live->queue, task);
    }
    if (pool->config.timings) {
        tp_histogram_add(&live->run_time, now - worker->started);
    }
    uint64_t number = task->kind == TP_BATCH ? 0 : live->queue.claimed - live->running;
    if (live->throttle.is_loaded && tp_throttle_wants_sample(pool, number)) {
        tp_throttle_sample(pool);
    }
}

/* The job's outcome is not published yet, so workers that wait for it still look stalled. If this
 * one went idle or retired now, the pool could take that for a stall. */
static void go_on(tp_worker *worker, tp_epilogue epilogue, tp_time now)
{
    if (epilogue == TP_NO_USER_CODE && !worker->pool->live.stalled) {
        tp_seek(worker, now);
    } else {
        worker->own_state = epilogue == TP_USER_CODE ? TP_FINISHING : TP_SEEKING;
        tp_set_worker_state(worker, worker->own_state);
    }
}

void tp_worker_finish(tp_worker *worker, tp_outcome outcome, tp_epilogue epilogue)
{
    if (tp_worker_is_inherited(worker)) {
        return;
    }
    assert(worker->own_state == TP_BUSY);
    tp_pool *pool = worker->pool;
    tp_time now = tp_pool_now(pool);
    tp_lock(pool);
    end_job(worker, now);
    pool->live.outcomes[outcome]++;
    go_on(worker, epilogue, now);
    tp_commit(pool, &worker->deferred);
}

/* At a fixed rate, missed runs collapse into one, and later ones keep their original times. */
static tp_time next_due(const tp_task *task, tp_time period, bool is_fixed_rate, tp_time now)
{
    if (!is_fixed_rate) {
        return tp_after(now, period);
    }
    tp_time periods = (now - tp_task_due(task)) / period;
    return tp_after(tp_task_due(task), periods > 1 ? periods * period : period);
}

bool tp_worker_repeat(tp_worker *worker, tp_time period, bool is_fixed_rate)
{
    if (tp_worker_is_inherited(worker)) {
        return false;
    }
    tp_pool *pool = worker->pool;
    tp_task *task = worker->job.task;
    assert(task->kind == TP_PERIODIC && period > 0);
    tp_time now = tp_now();
    tp_time due = next_due(task, period, is_fixed_rate, now);
    tp_lock(pool);
    bool repeats = tp_run_state(pool) == TP_RUNNING;
    if (repeats) {
        end_job(worker, now);
        task->is_interrupted = false;
        tp_task_set_due(task, due);
        tp_backlog_add(pool, task, &(tp_order){.rank = due});
        go_on(worker, TP_MAYBE_USER_CODE, now);
    }
    tp_commit(pool, &worker->deferred);
    return repeats;
}

static bool must_take_lock(const tp_worker *worker)
{
    const tp_pool *pool = worker->pool;
    return worker->is_spare || tp_worker_is_inherited(worker) ||
           atomic_load_explicit(&worker->is_overdue, memory_order_relaxed) ||
           atomic_load_explicit(&pool->items_need_lock, memory_order_relaxed) ||
           tp_throttle_wants_sample(pool, worker->job.item);
}

bool tp_worker_next_item(tp_worker *worker, tp_outcome outcome, size_t *item)
{
    if (must_take_lock(worker) || !tp_batch_claim(tp_batch_of(worker->job.task), item)) {
        return false;
    }
    worker->job.item = *item; /* others read it only while the worker is stalled */
    _Atomic uint64_t *tally = &worker->tally[outcome];
    atomic_store_explicit(tally, atomic_load_explicit(tally, memory_order_relaxed) + 1,
                          memory_order_relaxed);
    atomic_store_explicit(&worker->seen_at, 0, memory_order_relaxed);
    return true;
}
