/* How a worker starts a job, accounts for it, and goes on to the next. */
#include "core/pool/internal.h"

tp_worker *tp_worker_running(const tp_pool *pool, tp_job job)
{
    TP_EACH (link, &pool->live.all_workers) {
        tp_worker *worker = tp_worker_of(link);
        if (worker->job.task == job.task && worker->job.item == job.item) {
            return worker;
        }
    }
    return NULL;
}

static void start_constrained(tp_worker *worker, const tp_constraints *constraints)
{
    if (constraints->key) {
        tp_gate_start(worker->pool, constraints);
    }
    if (constraints->task_timeout) {
        tp_arm(worker->pool, &worker->timeout_timer, TP_TASK_TIMEOUT,
               tp_from_now(constraints->task_timeout));
    }
}

/* Fails as tp_queue_claim does, or if the task has expired ahead of its timer's firing. */
bool tp_start_job(tp_worker *worker, tp_task *task, tp_time now)
{
    tp_pool *pool = worker->pool;
    const tp_constraints *constraints = tp_constraints_of(task);
    if (constraints && tp_timer_is_due(&constraints->timer)) {
        tp_expire(pool, task, &worker->deferred);
        return false;
    }
    if (!tp_backlog_claim(pool, task, &worker->job)) {
        return false;
    }
    if (constraints) {
        start_constrained(worker, constraints);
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
    if (worker->first && tp_start_job(worker, worker->first, now)) {
        return true;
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

/* Frees the job's place, when it has returned or been abandoned. */
void tp_uncount_job(tp_worker *worker, tp_time now)
{
    tp_pool *pool = worker->pool;
    struct tp_live *live = &pool->live;
    live->running--;
    live->throttle.late += atomic_load_explicit(&worker->is_overdue, memory_order_relaxed);
    if (worker->is_spare) {
        live->spares_running--;
    }
    if (worker->job.task->kind == TP_PERIODIC) {
        live->periodic_running--;
    }
    if (worker->timeout_timer.is_armed || worker->abandon_timer.is_armed || worker->is_overruled) {
        live->overruled -= worker->is_overruled;
        worker->is_overruled = false;
        tp_disarm(pool, &worker->timeout_timer);
        tp_disarm(pool, &worker->abandon_timer);
    }
    if (worker->slice.is_open) {
        tp_trace_end_slice(worker, TP_EVENT_SLICE);
    }
    if (pool->config.timings) {
        tp_histogram_add(&live->run_time, now - worker->started);
    }
}

static void end_job(tp_worker *worker, tp_time now)
{
    tp_pool *pool = worker->pool;
    struct tp_live *live = &pool->live;
    tp_task *task = worker->job.task;
    tp_uncount_job(worker, now);
    worker->job.task = NULL;
    worker->shields = 0;
    if (task->kind == TP_BATCH) {
        collect_tally(worker);
        tp_queue_recount(&live->queue, task);
    } else if (tp_key_of(task)) {
        tp_gate_finish(pool, tp_key_of(task));
    }
    if (live->throttle.is_loaded &&
        tp_throttle_wants_sample(pool, task->kind == TP_BATCH ? 0 : worker->loaded_jobs++)) {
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

/* An abandoned worker has left the pool while its thread was busy. */
static bool is_overruled(const tp_worker *worker)
{
    return worker->is_overruled || worker->state == TP_GONE;
}

bool tp_worker_beat_timeout(tp_worker *worker)
{
    tp_pool *pool = worker->pool;
    if (tp_worker_is_inherited(worker) || !tp_needs_timers(pool, worker->job.task)) {
        return true;
    }
    tp_lock(pool);
    tp_disarm(pool, &worker->timeout_timer);
    bool stands = !is_overruled(worker);
    tp_commit(pool, &worker->deferred);
    return stands;
}

bool tp_worker_finish(tp_worker *worker, tp_outcome outcome, tp_epilogue epilogue)
{
    if (tp_worker_is_inherited(worker)) {
        return true;
    }
    assert(worker->own_state == TP_BUSY);
    tp_pool *pool = worker->pool;
    tp_time now = tp_pool_now(pool);
    tp_lock(pool);
    bool stands = !is_overruled(worker);
    pool->live.outcomes[outcome] += stands;
    if (worker->state == TP_GONE) {
        tp_end_abandoned(worker);
    } else {
        end_job(worker, now);
        go_on(worker, stands ? epilogue : TP_USER_CODE, now);
    }
    tp_commit(pool, &worker->deferred);
    return stands;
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

bool tp_worker_has_overrun(const tp_worker *worker, tp_time period)
{
    tp_time now = tp_now();
    return now - worker->started > period && (now - tp_task_due(worker->job.task)) / period > 1;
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
    bool repeats = tp_run_state(pool) == TP_RUNNING && !is_overruled(worker);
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
    worker->shields = 0;
    _Atomic uint64_t *tally = &worker->tally[outcome];
    atomic_store_explicit(tally, atomic_load_explicit(tally, memory_order_relaxed) + 1,
                          memory_order_relaxed);
    atomic_store_explicit(&worker->seen_at, 0, memory_order_relaxed);
    return true;
}
