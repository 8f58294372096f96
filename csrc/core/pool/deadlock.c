/* Choosing the wait to fail in a stall that no spare can end (stall.c). A deadline that has yet to
 * come does not put that off: it would only give a later error, and one that hides the cause. */
#include "core/pool/stall.h"

/* One of the workers that keep the key taken, unless time or an abandoned task may yet free it.
 * After shutdown nothing waits for the latter. */
static tp_worker *worker_holding(const tp_pool *pool, const tp_key *key)
{
    if (key->queued || key->timer.is_armed ||
        (key->abandoned && tp_run_state(pool) == TP_RUNNING)) {
        return NULL;
    }
    TP_EACH (link, &pool->live.all_workers) {
        tp_worker *worker = tp_worker_of(link);
        if (worker->job.task && tp_key_of(worker->job.task) == key) {
            return worker;
        }
    }
    return NULL;
}

/* The worker that has to go on for the job to end, or NULL. */
static tp_worker *worker_awaited(const tp_pool *pool, tp_job job)
{
    return job.task->place == TP_GATED ? worker_holding(pool, tp_key_of(job.task))
                                       : tp_worker_running(pool, job);
}

/* Does every awaited job depend on a worker of this pool? One taken from the queue may yet end. */
static bool awaits_only_stalled_jobs(const tp_worker *waiter)
{
    for (tp_link *link = waiter->wait.watches; link; link = link->next) {
        const tp_watch *watch = tp_watch_at(link);
        if (!tp_is_own(waiter->pool, watch) || !worker_awaited(waiter->pool, watch->job)) {
            return false;
        }
    }
    return true;
}

/* Every waiter waits for another. One that only leads into a cycle can still succeed, so this
 * follows the waits for as many steps as there are waiters. */
static tp_worker *find_cycle(tp_worker *waiter)
{
    for (size_t step = 0; step < waiter->pool->live.stalled; step++) {
        waiter = worker_awaited(waiter->pool, tp_watch_at(waiter->wait.watches)->job);
    }
    return waiter;
}

/* Will a task start in time, although no waiter goes on? */
static bool will_move(const tp_pool *pool)
{
    return pool->live.gate.delaying || tp_has_worker_for_queue(pool);
}

/* A wait for termination lasts while another worker is left. Idle ones retire after shutdown, but
 * not while a task is gated. */
static bool is_hopeless(const tp_pool *pool, tp_need need)
{
    if (need == TP_NEEDS_ROOM) {
        return !will_move(pool);
    }
    bool are_idle_kept =
        tp_run_state(pool) != TP_RUNNING && pool->live.gate.count && !will_move(pool);
    return !pool->live.in_state[TP_IDLE] || are_idle_kept;
}

/* Is a timer thread about to end a task that some worker waits for, and so to wake that worker? */
static bool is_relief_coming(const tp_pool *pool)
{
    TP_EACH (link, &pool->live.all_workers) {
        const tp_wait *wait = &tp_worker_of(link)->wait;
        for (tp_link *next = wait->need == TP_NEEDS_JOBS ? wait->watches : NULL; next;
             next = next->next) {
            const tp_watch *watch = tp_watch_at(next);
            tp_status fate = tp_is_own(pool, watch) ? watch->job.task->fate : TP_OK;
            if (fate == TP_EXPIRED || fate == TP_TIMED_OUT || fate == TP_ABANDONED) {
                return true;
            }
        }
    }
    return false;
}

/* A waiter for room or termination, or else one of a cycle, or NULL. */
static tp_worker *find_hopeless(const tp_pool *pool)
{
    tp_worker *victim = NULL;
    bool is_cycle = true;
    TP_EACH (link, &pool->live.all_workers) {
        tp_worker *worker = tp_worker_of(link);
        if (worker->wait.need == TP_NEEDS_ROOM || worker->wait.need == TP_NEEDS_TERMINATION) {
            if (is_hopeless(pool, worker->wait.need)) {
                return worker;
            }
            is_cycle = false;
        } else if (worker->wait.need == TP_NEEDS_JOBS) {
            is_cycle = is_cycle && awaits_only_stalled_jobs(worker);
            victim = worker;
        }
    }
    return is_cycle && victim ? find_cycle(victim) : NULL;
}

tp_worker *tp_choose_victim(const tp_pool *pool)
{
    tp_worker *victim = find_hopeless(pool);
    return victim && !is_relief_coming(pool) ? victim : NULL;
}
