/* A worker with nothing to do: whether it stays, how long it sleeps, and how it comes back. */
#include "internal.h"

/* Long enough for a submitter that has just been given a result to submit again. */
#define SPIN_BUDGET (20 * TP_MICROSECOND)
/* Jobs shorter than this are not worth sharing: handing one over costs more than running it. */
#define BRISK_JOB (1 * TP_MICROSECOND)
/* With jobs shorter than this, waking a helper for each burst costs more than having one nap. */
#define SHORT_JOB (10 * TP_MICROSECOND)
#define NAP (100 * TP_MICROSECOND)
/* See tp_await_demand. A fraction of what it takes to wake a sleeping worker. */
#define DEMAND_BUDGET (5 * TP_MICROSECOND)
/* A wait for the global lock this long, with jobs this rare, was for a thread outside the pool. */
#define STARVED_AFTER (1 * TP_MILLISECOND)
#define STARVED_JOB (100 * TP_MICROSECOND)
enum { PROMPT_HANDOVERS_TO_FORGET = 16 };

/* Java's take() against poll(keepAlive), decided anew each time. */
static tp_time retirement_time(tp_worker *worker)
{
    const tp_pool *pool = worker->pool;
    const tp_limits *limits = &pool->limits;
    bool may_retire = limits->core_may_time_out || tp_worker_count(pool) > limits->core_workers;
    if (!may_retire) {
        return TP_FOREVER;
    }
    if (!worker->idle_since) {
        worker->idle_since = tp_now();
    }
    return tp_after(worker->idle_since, limits->keep_alive);
}

/* Only the top of the stack spins, so a newcomer goes under one that does. One that was woken in
 * vain has no reason to expect work, and would take a core from those that have some. */
static void push_idle(tp_worker *worker, bool has_worked)
{
    tp_list *idle = &worker->pool->live.idle;
    tp_link *top = idle->first;
    bool top_is_awake =
        top && !tp_parker_is_asleep(&TP_CONTAINER(top, tp_worker, idle_link)->parker);
    worker->spins = has_worked && !(top_is_awake && TP_CONTAINER(top, tp_worker, idle_link)->spins);
    tp_list_insert(idle, &worker->idle_link, top_is_awake && !worker->spins ? top->next : top);
    tp_parker_reset(&worker->parker);
    atomic_store_explicit(&worker->woken_at, 0, memory_order_relaxed);
    worker->parks = true;
}

static void keep_time(tp_worker *worker, tp_time due)
{
    tp_worker **keeper = &worker->pool->live.timekeeper;
    if (!*keeper || (*keeper)->idle_deadline > due) {
        *keeper = worker;
        worker->idle_deadline = tp_earlier(worker->idle_deadline, due);
    }
}

/* The worker has found no job. Returns false if it should retire instead. */
bool tp_go_idle(tp_worker *worker)
{
    tp_pool *pool = worker->pool;
    const tp_task *not_due = tp_queue_head(pool);
    bool has_worked = worker->state == TP_BUSY || worker->state == TP_FINISHING;
    tp_set_worker_state(worker, TP_WOKEN); /* ready, and off the stack if it timed out */
    if (tp_worker_count(pool) > pool->limits.max_workers ||
        (!not_due && tp_run_state(pool) != TP_RUNNING)) {
        return false;
    }
    worker->idle_deadline = retirement_time(worker);
    if (worker->idle_deadline != TP_FOREVER && worker->idle_deadline <= tp_now()) {
        if (!not_due || tp_ready_workers(pool) > 1) {
            return false;
        }
        worker->idle_deadline = TP_FOREVER; /* the last one never leaves a task behind */
    }
    tp_set_worker_state(worker, TP_IDLE);
    push_idle(worker, has_worked);
    if (not_due) {
        keep_time(worker, tp_task_due(not_due));
    }
    return true;
}

static bool has_backlog(tp_pool *pool)
{
    tp_lock(pool);
    bool has = pool->live.waiting > 0;
    tp_unlock(pool);
    return has;
}

/* A helper stays away for as long as the running workers race through their jobs. It is still "on
 * its way", so nobody else is woken, and it comes within two naps of a job that takes longer. */
static void hang_back(tp_worker *worker)
{
    tp_time since = atomic_load_explicit(&worker->woken_at, memory_order_relaxed);
    uint64_t done = atomic_load_explicit(&worker->woken_at_progress, memory_order_relaxed);
    size_t runners = atomic_load_explicit(&worker->woken_beside, memory_order_relaxed);
    while (since) {
        tp_time now = tp_now();
        uint64_t progress = tp_progress(worker->pool);
        tp_time jobs = (tp_time)(progress - done), spent = (now - since) * (tp_time)runners;
        if (jobs * BRISK_JOB <= spent && (jobs * SHORT_JOB <= spent || has_backlog(worker->pool))) {
            return;
        }
        since = now;
        done = progress;
        tp_nap(NAP);
    }
}

static tp_handover resume_from_sleep(tp_pool *pool, void *token)
{
    tp_time asked = tp_now();
    uint64_t done = tp_progress(pool);
    tp_resume(pool->config.runtime, token);
    tp_time waited = tp_now() - asked;
    bool starved =
        waited > STARVED_AFTER && (tp_time)(tp_progress(pool) - done) * STARVED_JOB < waited;
    return starved ? TP_STARVED : TP_PROMPTLY;
}

/* Beside a thread that hogs the global lock, some workers are lucky all the same. */
void tp_note_handover(tp_pool *pool, tp_handover handover)
{
    if (handover == TP_STARVED) {
        pool->live.starvation = PROMPT_HANDOVERS_TO_FORGET;
    } else if (handover == TP_PROMPTLY && pool->live.starvation) {
        pool->live.starvation--;
    }
}

/* Without the lock. Returns when it is worth looking again. */
tp_handover tp_idle(tp_worker *worker)
{
    tp_runtime *runtime = worker->pool->config.runtime;
    void *token = tp_suspend(runtime);
    tp_wakes_flush(&worker->followup.wakes);
    if (worker->spins && tp_is_earned(&worker->spinner) &&
        tp_spin(&worker->parker, &worker->spinner, SPIN_BUDGET)) {
        tp_await_demand(runtime, DEMAND_BUDGET);
        tp_resume(runtime, token);
        return TP_NOT_TIMED;
    }
    tp_sleep(&worker->parker, worker->idle_deadline);
    hang_back(worker);
    return resume_from_sleep(worker->pool, token);
}
