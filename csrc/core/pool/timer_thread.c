/* The thread that waits for a pool's timers, so that they fire although every worker is stuck.
 *
 * The first submission that needs one starts it, and fails if it cannot. It stays for as long as
 * the pool has a worker, a task or a timer. Users' callbacks may block, so before it runs one it
 * steps aside, and another thread takes over the watch: the leader/followers pattern. */
#include <stdlib.h>

#include "core/pool/internal.h"

typedef enum {
    RESERVED, /* its start may yet fail */
    STARTED,  /* on its way to claim the ticket */
    FREE,     /* these are first in the list, and the very first is the leader */
    ASIDE,    /* in users' code */
} timer_state;

/* The pool's lock guards it. Each is one of the pool's holds. */
typedef struct {
    tp_link link;
    tp_pool *pool;
    tp_ticket ticket;
    uint16_t generation;
    void *host_data;
    timer_state state; /* once the ticket is claimed, only its own thread writes this */
    tp_time free_since;
    tp_parker parker;
} timer_thread;

static _Thread_local timer_thread *current;

static timer_thread *thread_at(tp_link *link)
{
    return TP_CONTAINER(link, timer_thread, link);
}

static timer_thread *leader_of(const tp_pool *pool)
{
    tp_link *first = pool->live.timekeeping.threads.first;
    return first && thread_at(first)->state == FREE ? thread_at(first) : NULL;
}

size_t tp_list_timer_threads(const tp_pool *pool, tp_thread_view *views)
{
    size_t count = 0;
    TP_EACH (link, &pool->live.timekeeping.threads) {
        const timer_thread *thread = thread_at(link);
        if (thread->state >= FREE) {
            views[count++] = (tp_thread_view){.host_data = thread->host_data,
                                              .ticket = thread->ticket,
                                              .role = TP_ROLE_TIMER,
                                              .is_idle = thread->state == FREE};
        }
    }
    return count;
}

/* Could the pool arm a timer without another submission? */
static bool may_arm_timers(const tp_pool *pool)
{
    const struct tp_live *live = &pool->live;
    return live->all_workers.first || !tp_backlog_is_empty(pool) || live->blocked.first ||
           live->timekeeping.pins;
}

/* When the next timer is to fire. Those left in a finished pool are of idle keys, and go at once.
 */
static tp_time next_firing(const tp_pool *pool)
{
    const tp_timekeeping *keeping = &pool->live.timekeeping;
    const tp_timer *first = keeping->timers.first;
    if (keeping->expired.first ||
        (first && tp_run_state(pool) != TP_RUNNING && !may_arm_timers(pool))) {
        return 0;
    }
    return first ? first->when : TP_FOREVER;
}

static bool has_nothing_left(const tp_pool *pool)
{
    const tp_timekeeping *keeping = &pool->live.timekeeping;
    return !keeping->timers.first && !keeping->expired.first && !may_arm_timers(pool);
}

static tp_time next_alarm(const tp_pool *pool)
{
    tp_time firing = next_firing(pool), takeover = pool->live.timekeeping.takeover;
    return has_nothing_left(pool) ? 0 : firing > takeover ? firing : takeover;
}

/* Wakes the leader if it would oversleep. The alarm is put off only once it has passed, so a stream
 * of tasks that finish in time wakes the leader once for each timeout, and not for each task. */
void tp_set_alarm(tp_pool *pool, tp_wakes *wakes)
{
    tp_timekeeping *keeping = &pool->live.timekeeping;
    timer_thread *leader = leader_of(pool);
    if (leader && next_alarm(pool) < keeping->alarm) {
        keeping->alarm = next_alarm(pool);
        tp_parker_notify(&leader->parker, wakes);
    }
}

bool tp_is_alarm_late(const tp_pool *pool)
{
    return leader_of(pool) && next_alarm(pool) < pool->live.timekeeping.alarm;
}

/* ---- Changing places ---- */

/* The present leader is about to lose the lead, or has just got it. Either way it plans anew. */
static void alert_leader(tp_pool *pool, tp_wakes *wakes)
{
    timer_thread *leader = leader_of(pool);
    pool->live.timekeeping.alarm = 0;
    if (leader) {
        tp_parker_notify(&leader->parker, wakes);
    }
}

static void set_state(timer_thread *thread, timer_state state, tp_wakes *wakes)
{
    tp_timekeeping *keeping = &thread->pool->live.timekeeping;
    keeping->started += thread->state == RESERVED;
    tp_list_remove(&keeping->threads, &thread->link);
    alert_leader(thread->pool, wakes);
    thread->state = state;
    tp_list_insert(&keeping->threads, &thread->link, state == FREE ? keeping->threads.first : NULL);
    if (state == FREE) {
        thread->free_since = tp_now();
        keeping->takeover = 0;
    }
}

/* The caller releases its hold, and frees it. */
static void unlink_thread(timer_thread *thread, tp_wakes *wakes)
{
    tp_timekeeping *keeping = &thread->pool->live.timekeeping;
    keeping->count--;
    keeping->started -= thread->state != RESERVED;
    tp_list_remove(&keeping->threads, &thread->link);
    alert_leader(thread->pool, wakes);
}

/* ---- Starting, with a ticket as for a worker (spawn.c) ---- */

/* Any that has not claimed its ticket, if `ticket` is 0. */
static timer_thread *find_unclaimed(const tp_pool *pool, tp_ticket ticket)
{
    TP_EACH (link, &pool->live.timekeeping.threads) {
        timer_thread *thread = thread_at(link);
        if (thread->state <= STARTED && (!ticket || thread->ticket == ticket)) {
            return thread;
        }
    }
    return NULL;
}

/* Returns 0 if memory ran out. */
static tp_ticket reserve(tp_pool *pool)
{
    timer_thread *thread = malloc(sizeof *thread);
    if (!thread) {
        return 0;
    }
    *thread = (timer_thread){.pool = pool, .ticket = ++pool->last_ticket};
    thread->generation = tp_generation;
    tp_parker_init(&thread->parker, pool->config.runtime);
    tp_list_append(&pool->live.timekeeping.threads, &thread->link);
    pool->live.timekeeping.count++;
    pool->live.holds++;
    return thread->ticket;
}

void tp_revoke_timer_ticket(tp_pool *pool, tp_ticket ticket, tp_deferred *deferred)
{
    timer_thread *thread = find_unclaimed(pool, ticket);
    if (!thread) {
        return;
    }
    bool was_relied_on = thread->state == STARTED && pool->live.timekeeping.started == 1;
    unlink_thread(thread, &deferred->wakes);
    pool->live.holds--;
    free(thread);
    if (was_relied_on) {
        tp_give_up_timers(pool, deferred);
    }
}

/* Without the lock. */
static tp_start_failure start(tp_pool *pool, tp_ticket ticket)
{
    tp_hold hold;
    tp_hold_push(&hold, pool, 0);
    tp_start_failure failure =
        pool->config.host->start_timer_thread(pool->config.context, pool, ticket);
    tp_hold_pop(&hold);

    tp_deferred deferred = {0};
    tp_lock(pool);
    timer_thread *thread = find_unclaimed(pool, ticket);
    if (failure.error) {
        tp_revoke_timer_ticket(pool, ticket, &deferred);
    } else if (thread) {
        set_state(thread, STARTED, &deferred.wakes);
    }
    tp_commit_and_run(pool, &deferred);
    return failure;
}

/* With a thread that is not in a callback, or as many as are allowed. */
static bool is_staffed(const tp_pool *pool)
{
    return leader_of(pool) || find_unclaimed(pool, 0) ||
           pool->live.timekeeping.count >= TP_MAX_TIMER_THREADS;
}

/* Called with the lock, which it may release meanwhile. After TP_OK a timer thread has started, or
 * the pool is shut down. The pin keeps the new thread from leaving before the task has come. */
tp_status tp_require_timer_thread(tp_pool *pool, tp_receipt *receipt)
{
    if ((pool->live.timekeeping.started && is_staffed(pool)) || tp_run_state(pool) != TP_RUNNING) {
        return TP_OK;
    }
    tp_ticket ticket = reserve(pool);
    if (!ticket) {
        return TP_NO_MEMORY;
    }
    uint16_t generation = tp_generation;
    pool->live.timekeeping.pins++;
    tp_unlock(pool);
    tp_start_failure failure = start(pool, ticket);
    if (failure.is_transient) {
        tp_free_start_error(pool, failure.error, false);
    } else {
        receipt->error = failure.error;
    }
    tp_lock(pool);
    pool->live.timekeeping.pins -= generation == tp_generation;
    if (failure.error) {
        return failure.is_transient ? TP_HOST_ERROR : TP_NO_THREAD;
    }
    if (generation != tp_generation) {
        return TP_FORKED;
    }
    return pool->live.timekeeping.started ? TP_OK : TP_NO_THREAD; /* its ticket has been revoked */
}

void tp_before_callback(void)
{
    timer_thread *thread = current;
    if (!thread || thread->state == ASIDE || thread->generation != tp_generation) {
        return;
    }
    tp_pool *pool = thread->pool;
    tp_wakes wakes = {0};
    tp_lock(pool);
    pool->live.timekeeping.takeover = tp_from_now(TP_TAKEOVER_DELAY);
    set_state(thread, ASIDE, &wakes);
    tp_ticket ticket = is_staffed(pool) || has_nothing_left(pool) ? 0 : reserve(pool);
    tp_unlock(pool);
    tp_wakes_flush(&wakes);
    if (ticket) {
        tp_free_start_error(pool, start(pool, ticket).error, true);
    }
}

/* ---- Its life ---- */

/* Fires one timer, or gives back one expired task. Returns false if there is neither. A thread that
 * is aside goes on for as long as its callbacks return quickly, and keeps the leader waiting. */
static bool fire_next(timer_thread *thread)
{
    tp_pool *pool = thread->pool;
    tp_timekeeping *keeping = &pool->live.timekeeping;
    tp_deferred deferred = {0};
    tp_notice notice = {0};
    tp_time now = tp_now();
    tp_lock(pool);
    bool fires = next_firing(pool) <= now && (thread->state == ASIDE || keeping->takeover <= now);
    if (fires && thread->state == ASIDE) {
        keeping->takeover = now + TP_TAKEOVER_DELAY;
    }
    if (fires && !tp_drop_expired(pool, &deferred)) {
        notice = tp_fire(pool, keeping->timers.first, &deferred);
    }
    tp_commit_and_run(pool, &deferred);
    if (notice.tell) {
        notice.tell(pool->config.context, notice.task);
    }
    pool->config.host->after_timer(pool->config.context, thread->host_data);
    return fires;
}

/* The parker is reset in the locked step that decides when to wake, as an idle worker's is. */
static tp_time plan_sleep(timer_thread *thread, tp_time now)
{
    tp_timekeeping *keeping = &thread->pool->live.timekeeping;
    tp_parker_reset(&thread->parker);
    if (thread != leader_of(thread->pool)) {
        return thread->free_since + TP_SPARE_KEEP_ALIVE;
    }
    if (keeping->alarm <= now) {
        keeping->alarm = next_alarm(thread->pool);
    }
    return keeping->alarm;
}

/* Without the GIL: sleeps until a timer is due. Returns false if the thread has retired instead. */
static bool await_timer(timer_thread *thread)
{
    tp_pool *pool = thread->pool;
    tp_wakes wakes = {0};
    tp_lock(pool);
    if (thread->state != FREE) {
        set_state(thread, FREE, &wakes);
    }
    for (tp_time now, wake_at; now = tp_now(), (wake_at = plan_sleep(thread, now)) > now;) {
        tp_unlock(pool);
        tp_wakes_flush(&wakes);
        tp_parker_sleep(&thread->parker, wake_at);
        tp_lock(pool);
    }
    bool stays = thread == leader_of(pool) && !has_nothing_left(pool);
    if (!stays) {
        unlink_thread(thread, &wakes);
    }
    tp_unlock(pool);
    tp_wakes_flush(&wakes);
    return stays;
}

static void keep_time(timer_thread *thread)
{
    tp_runtime *runtime = thread->pool->config.runtime;
    for (bool stays = true; stays && thread->generation == tp_generation;) {
        void *token = tp_suspend(runtime);
        stays = await_timer(thread);
        tp_resume(runtime, token);
        for (int i = 0; stays && i < TP_FIRINGS_PER_TURN; i++) {
            if (!fire_next(thread) || thread->generation != tp_generation) {
                break;
            }
        }
    }
}

bool tp_timer_main(tp_pool *pool, tp_ticket ticket, void *host_data)
{
    tp_wakes wakes = {0};
    tp_lock(pool);
    timer_thread *thread = find_unclaimed(pool, ticket);
    if (thread) {
        thread->host_data = host_data;
        set_state(thread, FREE, &wakes);
    }
    tp_unlock(pool);
    tp_wakes_flush(&wakes);
    if (!thread) {
        return false;
    }
    tp_hold hold;
    tp_hold_push(&hold, pool, 0);
    current = thread;
    keep_time(thread);
    current = NULL;
    free(thread);
    tp_hold_release(&hold);
    return true;
}
