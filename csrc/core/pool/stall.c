/* A pool is stalled when every worker that is not idle waits, without a deadline, for something
 * that only its own workers can bring about, and it will not grow.
 *
 * A spare worker then runs one task that is waited for. It serves the deepest waiter, the one at
 * the end of the longest chain of spares, so a tree of tasks needs only as many spares as it is
 * deep. Where no spare can help, one of the waits fails (deadlock.c). */
#include "core/pool/stall.h"

/* A task that a spare could run, and for whom. */
typedef struct {
    tp_worker *waiter;
    tp_task *task;
    tp_time due; /* 0 if it can start now */
} candidate;

/* A waiter resets its parker only after it has left its wait, so one that is about to go on is
 * seen here. `seekers` is 1 when a spare asks. */
static bool is_stalled(const tp_pool *pool, size_t seekers)
{
    const struct tp_live *live = &pool->live;
    size_t idle = live->in_state[TP_IDLE] + live->idle_spare_count;
    if (!live->stalled || live->stalled + idle + seekers < live->workers + live->spares ||
        tp_needs_worker(pool)) {
        return false;
    }
    TP_EACH (link, &live->all_workers) {
        const tp_parker *parker = tp_worker_of(link)->wait.parker;
        if (parker && tp_parker_is_notified(parker)) {
            return false;
        }
    }
    return true;
}

/* ---- Choosing a task ---- */

static bool is_queued(tp_job job)
{
    return tp_place_is_waiting(job.task->place) &&
           (job.task->kind != TP_BATCH || tp_batch_of(job.task)->next <= job.item);
}

static candidate offer(tp_worker *waiter, tp_task *task, tp_time now)
{
    bool is_early = tp_is_delayed(waiter->pool) && tp_task_due(task) > now;
    return (candidate){waiter, task, is_early ? tp_task_due(task) : 0};
}

static candidate better(candidate best, candidate other)
{
    if (!best.task || !other.task) {
        return best.task ? best : other;
    }
    bool wins =
        other.due != best.due ? other.due < best.due : other.waiter->depth > best.waiter->depth;
    return wins ? other : best;
}

/* Which task has to run next for a waiting one to end, or NULL if its key allows none. A periodic
 * task ends when it is cancelled, which any task may do, so they all get their turns. */
static tp_task *next_step(const tp_pool *pool, tp_task *awaited)
{
    const tp_key *key = tp_key_of(awaited);
    if (key) {
        return key->queued ? tp_constraints_at(key->line.first)->task : NULL;
    }
    return awaited->kind == TP_PERIODIC ? tp_queue_head(&pool->live.queue) : awaited;
}

static candidate for_awaited_jobs(tp_worker *waiter, tp_time now)
{
    const tp_pool *pool = waiter->pool;
    candidate best = {0};
    for (tp_link *link = waiter->wait.watches;
         link && pool->live.queue.jobs && (!best.task || best.due); link = link->next) {
        const tp_watch *watch = tp_watch_at(link);
        tp_task *task = tp_is_own(pool, watch) && is_queued(watch->job)
                            ? next_step(pool, watch->job.task)
                            : NULL;
        best = task ? better(best, offer(waiter, task, now)) : best;
    }
    return best;
}

static bool may_skip_queue(const tp_task *blocked)
{
    const tp_key *key = tp_key_of(blocked);
    return blocked->kind == TP_ONCE && (!key || (!key->line.first && !tp_would_gate(blocked)));
}

/* The spare runs the very task that has no room, as a larger pool's worker would, or first those of
 * its key that have waited longer. If that task has to wait its turn, in a delay queue or for its
 * key, the spare makes room by running the head. */
static candidate for_room(tp_worker *waiter, tp_time now)
{
    tp_task *own = waiter->wait.blocked->request.task;
    own = tp_key_of(own) ? tp_key_first_blocked(tp_key_of(own)) : own;
    tp_task *head = tp_queue_head(&waiter->pool->live.queue);
    candidate best = may_skip_queue(own) ? offer(waiter, own, now) : (candidate){0};
    return head && head->kind == TP_ONCE ? better(best, offer(waiter, head, now)) : best;
}

static candidate choose_task(const tp_pool *pool, tp_time now)
{
    candidate best = {0};
    if (tp_has_worker_for_queue(pool)) {
        return best;
    }
    TP_EACH (link, &pool->live.all_workers) {
        tp_worker *worker = tp_worker_of(link);
        if (worker->wait.need == TP_NEEDS_JOBS) {
            best = better(best, for_awaited_jobs(worker, now));
        } else if (worker->wait.need == TP_NEEDS_ROOM) {
            best = better(best, for_room(worker, now));
        }
    }
    return best;
}

/* A spare takes no other job, so the pool runs more than max_workers only to end a stall. */
bool tp_take_awaited_job(tp_worker *spare, tp_time now)
{
    tp_pool *pool = spare->pool;
    bool is_counted_idle = spare->state == TP_IDLE;
    candidate chosen = is_stalled(pool, !is_counted_idle) ? choose_task(pool, now) : (candidate){0};
    if (!chosen.task || chosen.due) {
        return false;
    }
    if (chosen.task->place == TP_BLOCKED) {
        tp_admit_for_spare(pool, chosen.task->blocked, &spare->deferred);
    }
    spare->depth = chosen.waiter->depth + 1;
    return tp_start_job(spare, chosen.task, now);
}

/* ---- Acting ---- */

static void wake_for(tp_worker *waiter, tp_remedy remedy, tp_wakes *wakes)
{
    waiter->remedy = remedy;
    tp_parker_notify(waiter->wait.parker, wakes);
}

/* The waiter starts a new spare itself, after it has left its wait, since that runs users' code. */
static void summon_spare(tp_worker *waiter, tp_wakes *wakes)
{
    struct tp_live *live = &waiter->pool->live;
    if (live->idle_spares.first) {
        tp_wake_top(&live->idle_spares, wakes);
    } else {
        wake_for(waiter, live->has_spare_failed ? TP_GIVE_UP : TP_START_SPARE, wakes);
        live->has_spare_failed = false;
    }
}

void tp_end_stall(tp_pool *pool, tp_wakes *wakes)
{
    TP_ASSERT_LOCKED(pool);
    if (!is_stalled(pool, 0)) {
        return;
    }
    candidate chosen = choose_task(pool, tp_pool_now(pool));
    tp_worker *victim = chosen.task ? NULL : tp_choose_victim(pool);
    if (victim) {
        wake_for(victim, TP_GIVE_UP, wakes);
    } else if (chosen.task && !chosen.due) {
        summon_spare(chosen.waiter, wakes);
    } else if (chosen.task && chosen.waiter->wait.deadline > chosen.due) {
        chosen.waiter->retry_at = chosen.due; /* it waits again then, and so comes back here */
        wake_for(chosen.waiter, TP_KEEP_WAITING, wakes);
    }
}

/* For invariants.c. It asks as of time 0, when no delayed task is due, so it races no clock. */
bool tp_is_stall_neglected(const tp_pool *pool)
{
    if (!is_stalled(pool, 0)) {
        return false;
    }
    candidate chosen = choose_task(pool, 0);
    if (!chosen.task) {
        return tp_choose_victim(pool) != NULL;
    }
    return !chosen.due || chosen.waiter->wait.deadline > chosen.due;
}
