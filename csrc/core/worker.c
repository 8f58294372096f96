/* A worker's life: taking jobs, accounting for them, and leaving. idle.c has its sleep. */
#include <stdlib.h>

#include "internal.h"

enum { ITEMS_PER_PROGRESS_REPORT = 16 };

static _Thread_local tp_worker *current;

tp_worker *tp_current_worker(void)
{
    return current && !tp_worker_is_inherited(current) ? current : NULL;
}

void *tp_worker_data(const tp_worker *worker)
{
    return worker->host_data;
}

bool tp_worker_is_nested(const tp_worker *worker)
{
    return worker->depth > 0;
}

tp_followup *tp_worker_followup(tp_worker *worker)
{
    return &worker->followup;
}

/* Fails as tp_queue_claim does. */
bool tp_start_job(tp_pool *pool, tp_task *task, tp_time now, tp_job *job)
{
    if (!tp_queue_claim(pool, task, job)) {
        return false;
    }
    if (task->kind != TP_BATCH) {
        task->place = TP_STARTED;
    }
    pool->live.running++;
    if (task->kind == TP_PERIODIC) {
        pool->live.periodic_running++;
    }
    if (pool->config.timings) {
        tp_histogram_add(&pool->live.queue_wait, now - tp_task_due(task));
    }
    return true;
}

static bool take_job(tp_worker *worker, tp_time now)
{
    tp_pool *pool = worker->pool;
    if (worker->first) {
        return tp_start_job(pool, worker->first, now, &worker->job);
    }
    if (tp_worker_count(pool) > pool->limits.max_workers) {
        return false;
    }
    for (tp_task *head; (head = tp_queue_head(pool));) {
        if (tp_is_delayed(pool) && tp_task_due(head) > now) {
            return false;
        }
        if (tp_start_job(pool, head, now, &worker->job)) {
            return true;
        }
    }
    return false;
}

/* From here until it has run the finalizer, the thread is on an errand. */
static void retire(tp_worker *worker)
{
    tp_remove_worker(worker);
    worker->pool->live.errands++;
    worker->pool->live.cannot_start = false;
    worker->has_left = true;
}

/* Leaves the worker with a job, idle or retired. */
static void seek(tp_worker *worker, tp_time now)
{
    worker->parks = false;
    if (take_job(worker, now)) {
        if (worker->state != TP_BUSY) {
            tp_set_worker_state(worker, TP_BUSY);
        }
        worker->idle_since = 0;
        worker->started = now;
        worker->job_is_next = true;
    } else if (!tp_go_idle(worker)) {
        retire(worker);
    }
}

static void look_for_job(tp_worker *worker)
{
    tp_pool *pool = worker->pool;
    tp_handover handover = worker->parks ? tp_idle(worker) : TP_NOT_TIMED;
    tp_time now = tp_pool_now(pool);
    tp_lock(pool);
    tp_note_handover(pool, handover);
    seek(worker, now);
    tp_commit(pool, &worker->followup);
}

static void report_progress(tp_pool *pool, uint64_t jobs)
{
    atomic_store_explicit(&pool->progress, tp_progress(pool) + jobs, memory_order_relaxed);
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
    tp_task *task = worker->job.task;
    worker->job.task = NULL;
    pool->live.running--;
    report_progress(pool, 1);
    if (task->kind == TP_PERIODIC) {
        pool->live.periodic_running--;
    } else if (task->kind == TP_BATCH) {
        collect_tally(worker);
        tp_queue_recount(pool, task);
    }
    if (pool->config.timings) {
        tp_histogram_add(&pool->live.run_time, now - worker->started);
    }
}

static void move_on(tp_worker *worker, bool lingers, tp_time now)
{
    if (worker->depth > 0) {
        return; /* back to the wait that it was nested in */
    }
    if (lingers) {
        tp_set_worker_state(worker, TP_FINISHING);
    } else {
        seek(worker, now);
    }
}

void tp_worker_finish(tp_worker *worker, tp_outcome outcome, bool lingers)
{
    if (tp_worker_is_inherited(worker)) {
        return;
    }
    tp_pool *pool = worker->pool;
    tp_time now = tp_pool_now(pool);
    tp_lock(pool);
    end_job(worker, now);
    pool->live.outcomes[outcome]++;
    move_on(worker, lingers, now);
    tp_commit(pool, &worker->followup);
}

bool tp_worker_repeat(tp_worker *worker, tp_time due)
{
    if (tp_worker_is_inherited(worker)) {
        return false;
    }
    tp_pool *pool = worker->pool;
    tp_task *task = worker->job.task;
    tp_time now = tp_pool_now(pool);
    tp_lock(pool);
    bool repeats = tp_run_state(pool) == TP_RUNNING;
    if (repeats) {
        end_job(worker, now);
        task->interrupted = false;
        tp_task_set_due(task, due);
        tp_queue_add(pool, task, &(tp_order){.rank = due});
        move_on(worker, false, now);
    }
    tp_commit(pool, &worker->followup);
    return repeats;
}

bool tp_worker_next_item(tp_worker *worker, tp_outcome outcome, size_t *item)
{
    tp_pool *pool = worker->pool;
    if (worker->depth > 0 || tp_worker_is_inherited(worker) ||
        atomic_load_explicit(&pool->items_need_lock, memory_order_relaxed)) {
        return false;
    }
    if (!tp_batch_claim(tp_batch_of(worker->job.task), item)) {
        return false;
    }
    _Atomic uint64_t *tally = &worker->tally[outcome];
    atomic_store_explicit(tally, atomic_load_explicit(tally, memory_order_relaxed) + 1,
                          memory_order_relaxed);
    if (*item % ITEMS_PER_PROGRESS_REPORT == 0) {
        report_progress(pool, ITEMS_PER_PROGRESS_REPORT);
    }
    return true;
}

static void work(tp_worker *worker)
{
    tp_pool *pool = worker->pool;
    tp_followup *followup = &worker->followup;
    while (!tp_worker_is_inherited(worker)) {
        /* Before a sleep, the wakes wait until the global lock has been released. */
        if (!worker->parks || tp_followup_calls_host(followup)) {
            tp_pool_follow_up(pool, followup);
        }
        if (worker->job.task) {
            worker->job_is_next = false;
            pool->config.host->run(pool->config.context, worker, worker->job);
        } else if (worker->has_left) {
            return;
        } else {
            look_for_job(worker);
        }
    }
}

static tp_worker *claim(tp_pool *pool, tp_ticket ticket, void *host_data)
{
    tp_lock(pool);
    tp_worker *worker = tp_find_reserved(pool, ticket);
    if (worker) {
        worker->host_data = host_data;
        tp_set_worker_state(worker, TP_STARTING);
        if (tp_worker_count(pool) > pool->live.largest) {
            pool->live.largest = tp_worker_count(pool);
        }
    }
    tp_unlock(pool);
    return worker;
}

static void break_pool(tp_worker *worker)
{
    tp_pool *pool = worker->pool;
    tp_lock(pool);
    pool->broken = true;
    retire(worker);
    tp_close(pool, TP_SHUTDOWN, &worker->followup);
    tp_queue_drop_all(pool, TP_BROKEN, &worker->followup);
    tp_commit(pool, &worker->followup);
}

static void leave(tp_worker *worker, bool initialized)
{
    tp_pool *pool = worker->pool;
    tp_errand errand;
    tp_errand_begin(&errand, pool, 0);
    tp_pool_follow_up(pool, &worker->followup);
    pool->config.host->finalize(pool->config.context, worker, initialized);
    tp_errand_discharge(&errand);
}

bool tp_worker_main(tp_pool *pool, tp_ticket ticket, void *host_data)
{
    tp_worker *worker = claim(pool, ticket, host_data);
    if (!worker) {
        return false;
    }
    current = worker;
    bool initialized = pool->config.host->initialize(pool->config.context, worker);
    if (initialized) {
        work(worker);
    } else if (!tp_worker_is_inherited(worker)) {
        break_pool(worker);
    }
    current = NULL;
    /* If a task has forked and this is the child, the thread is no part of the child's pool. */
    if (!tp_worker_is_inherited(worker)) {
        leave(worker, initialized);
    }
    free(worker);
    return true;
}
