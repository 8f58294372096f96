/* Every blocking call but an idle worker's. It releases the GIL, looks for signals and for
 * interruption, and on a worker tells the pool what is waited for (see stall.c). */
#include <stdlib.h>

#include "core/policy/reader.h"
#include "core/pool/internal.h"

static _Thread_local tp_backoff spin_backoff;
static _Thread_local tp_reader reader;

/* ---- A worker's way into and out of a wait ---- */

/* A worker that is about to block is not ready, and does not count against the concurrency limit.
 * Committing that may start threads, so it comes before the wait is registered. */
static void make_way(tp_worker *worker)
{
    tp_before_user_code();
    if (!worker->is_spare && !atomic_load_explicit(&worker->is_overdue, memory_order_relaxed)) {
        tp_lock(worker->pool);
        tp_throttle_mark_overdue(worker);
        tp_commit(worker->pool, &worker->deferred);
    }
    tp_pool_run_deferred(worker->pool, &worker->deferred);
}

static void enter_wait(tp_worker *worker, tp_wait *wait)
{
    tp_pool *pool = worker->pool;
    tp_lock(pool);
    assert(!worker->wait.parker);
    if (wait->pool != pool || worker->state == TP_GONE || worker->state == TP_STARTING) {
        wait->need = TP_NEEDS_NOTHING;
    }
    if (worker->retry_at && wait->need != TP_NEEDS_NOTHING) {
        wait->deadline = tp_earlier(wait->deadline, worker->retry_at);
        worker->retry_at = 0;
    }
    worker->wait = *wait;
    if (tp_worker_is_interrupted(worker)) {
        tp_parker_notify(wait->parker, &worker->deferred.wakes);
    }
    if (wait->need != TP_NEEDS_NOTHING) {
        pool->live.stalled++;
        tp_end_stall(pool, &worker->deferred.wakes);
    }
    tp_unlock(pool);
    tp_wakes_flush(&worker->deferred.wakes);
}

static tp_remedy leave_wait(tp_worker *worker)
{
    tp_pool *pool = worker->pool;
    tp_lock(pool);
    pool->live.stalled -= worker->wait.need != TP_NEEDS_NOTHING;
    tp_remedy remedy = worker->remedy;
    worker->wait = (tp_wait){0};
    worker->remedy = TP_KEEP_WAITING;
    tp_unlock(pool);
    return remedy;
}

/* ---- One wait ---- */

static void block(const tp_wait *wait)
{
    tp_parker *parker = wait->parker;
    if (tp_parker_is_notified(parker)) {
        return;
    }
    void *token = tp_suspend(parker->runtime);
    if (wait->nap) {
        tp_nap(wait->nap);
    } else if (wait->may_spin && tp_backoff_allows(&spin_backoff)) {
        tp_spin(parker, &spin_backoff, TP_WAIT_SPIN);
    }
    tp_parker_sleep(parker, wait->deadline);
    tp_resume(parker->runtime, token);
}

static tp_status block_worker(tp_worker *worker, tp_wait *wait)
{
    make_way(worker);
    if (tp_worker_is_inherited(worker)) { /* users' code has just forked */
        return TP_OK;
    }
    enter_wait(worker, wait);
    block(wait);
    tp_remedy remedy = leave_wait(worker);
    if (remedy == TP_START_SPARE) {
        tp_start_spare(worker->pool);
    }
    return remedy == TP_GIVE_UP ? TP_DEADLOCK : TP_OK;
}

/* TP_OK means "look again": the parker has been reset, and was perhaps notified. */
tp_status tp_wait_once(tp_wait wait)
{
    tp_runtime *runtime = wait.parker->runtime;
    tp_worker *worker = tp_current_worker();
    if (worker && tp_worker_is_interrupted(worker)) {
        return TP_INTERRUPTED;
    }
    if (wait.deadline != TP_FOREVER && wait.deadline <= tp_now()) {
        return TP_TIMEOUT;
    }
    if ((wait.deadline = runtime->limit_wait(runtime, wait.deadline)) < 0) {
        return TP_HOST_ERROR;
    }
    tp_status status = TP_OK;
    if (worker) {
        status = block_worker(worker, &wait);
    } else {
        block(&wait);
    }
    tp_parker_reset(wait.parker);
    return runtime->check_signals() ? status : TP_HOST_ERROR;
}

/* ---- Waiting for results ---- */

/* With a backlog, a nap may pay, and spinning may only take a core from the workers. Not in a
 * queue that lets tasks overtake: there the awaited one may be urgent. */
static void plan_for_backlog(tp_wait *wait, tp_pool *pool)
{
    if (!pool || !atomic_load_explicit(&pool->has_long_backlog, memory_order_relaxed) ||
        (pool->config.queue != TP_LINKED && pool->config.queue != TP_RING)) {
        return;
    }
    tp_lock(pool);
    const struct tp_live *live = &pool->live;
    tp_progress progress = {pool, tp_now(), live->queue.claimed, live->queue.jobs, live->running};
    tp_unlock(pool);
    wait->may_spin = progress.waiting < TP_MAX_SPIN_BACKLOG;
    wait->nap = tp_reader_nap(&reader, &progress);
}

/* A worker is woken by every post, so that its pool always knows what it still waits for. */
static tp_wait wait_of_worker(const tp_worker *worker, tp_completions *queue, tp_until until,
                              tp_time deadline)
{
    size_t outside = tp_completions_outside(queue, worker->pool);
    bool needs_pool = until == TP_ALL ? outside < queue->count : outside == 0;
    return (tp_wait){
        .parker = &queue->parker,
        .deadline = deadline,
        .may_spin = true,
        .pool = worker->pool,
        .need = needs_pool && deadline == TP_FOREVER ? TP_NEEDS_JOBS : TP_NEEDS_NOTHING,
        .watches = queue->watches.first,
    };
}

tp_status tp_await_completions(tp_completions *queue, tp_until until, tp_time deadline)
{
    assert(queue->count > 0);
    const tp_worker *worker = tp_current_worker();
    if (!tp_completions_arm(queue, until == TP_NEXT || worker ? 1 : queue->count)) {
        return TP_OK;
    }
    if (worker) {
        return tp_wait_once(wait_of_worker(worker, queue, until, deadline));
    }
    tp_wait wait = {.parker = &queue->parker, .deadline = deadline, .may_spin = true};
    if (until == TP_NEXT) {
        plan_for_backlog(&wait, TP_CONTAINER(queue->watches.first, tp_watch, link)->pool);
    }
    return tp_wait_once(wait);
}

tp_status tp_await_item(tp_results *results, size_t item, tp_pool *pool, tp_time deadline)
{
    if (!tp_results_arm(results, item)) {
        return TP_OK;
    }
    if (tp_task_is_inherited(&results->batch.task)) {
        return TP_FORKED;
    }
    results->awaited = (tp_watch){.pool = pool, .job = {&results->batch.task, item}};
    tp_wait wait = {
        .parker = &results->parker,
        .deadline = deadline,
        .may_spin = true,
        .pool = pool,
        .need = deadline == TP_FOREVER ? TP_NEEDS_JOBS : TP_NEEDS_NOTHING,
        .watches = &results->awaited.link,
    };
    if (!tp_current_worker()) {
        plan_for_backlog(&wait, pool);
    }
    return tp_wait_once(wait);
}

bool tp_poll_job(bool (*has_ended)(const void *job), const void *job)
{
    for (tp_time deadline = tp_now() + TP_JOB_SPIN; tp_now() < deadline; tp_cpu_relax()) {
        if (has_ended(job)) {
            return true;
        }
    }
    return false;
}

void tp_poll_completions(tp_completions *queue)
{
    if (queue->count == 0 || queue->count >= TP_MAX_SPIN_BACKLOG) {
        return;
    }
    tp_runtime *runtime = queue->parker.runtime;
    tp_parker_reset(&queue->parker);
    queue->is_polled = true;
    if (!tp_completions_has_posted(queue) && tp_backoff_allows(&spin_backoff)) {
        void *token = tp_suspend(runtime);
        tp_spin(&queue->parker, &spin_backoff, TP_WAIT_SPIN);
        tp_resume(runtime, token);
    }
    queue->is_polled = false;
}

void tp_nap_for_completions(tp_completions *queue, tp_pool *pool)
{
    tp_wait wait = {0};
    if (queue->count >= TP_LONG_BACKLOG) {
        plan_for_backlog(&wait, pool);
    }
    if (wait.nap) {
        void *token = tp_suspend(queue->parker.runtime);
        tp_nap(wait.nap);
        tp_resume(queue->parker.runtime, token);
    }
}

/* ---- Other waits ---- */

tp_status tp_sleep(tp_runtime *runtime, tp_time deadline)
{
    tp_parker unshared;
    tp_parker_init(&unshared, runtime);
    tp_worker *worker = tp_current_worker();
    tp_wait wait = {.parker = worker ? &worker->sleep_parker : &unshared, .deadline = deadline};
    tp_status status;
    do {
        status = tp_wait_once(wait);
    } while (status == TP_OK);
    return status == TP_TIMEOUT ? TP_OK : status;
}

/* Waits once as one of `sleepers`. Called with the lock, which it releases meanwhile. */
tp_status tp_wait_among(tp_pool *pool, tp_list *sleepers, tp_time deadline, tp_need need)
{
    TP_ASSERT_LOCKED(pool);
    tp_sleeper *sleeper = malloc(sizeof *sleeper);
    if (!sleeper) {
        return TP_NO_MEMORY;
    }
    uint16_t generation = tp_generation;
    sleeper->deadline = deadline;
    tp_parker_init(&sleeper->parker, pool->config.runtime);
    tp_list_append(sleepers, &sleeper->link);
    tp_unlock(pool);

    tp_status status = tp_wait_once(
        (tp_wait){.parker = &sleeper->parker, .deadline = deadline, .pool = pool, .need = need});

    tp_lock(pool);
    if (generation == tp_generation) {
        tp_list_remove(sleepers, &sleeper->link);
    }
    free(sleeper);
    return status;
}

/* Wakes those that would otherwise sleep past `due`. */
void tp_wake_sleepers(tp_list *sleepers, tp_time due, tp_wakes *wakes)
{
    TP_EACH (link, sleepers) {
        tp_sleeper *sleeper = TP_CONTAINER(link, tp_sleeper, link);
        if (sleeper->deadline > due) {
            tp_parker_notify(&sleeper->parker, wakes);
        }
    }
}
