/* Submissions that wait for room, first come first served. */
#include <stdlib.h>

#include "core/pool/internal.h"

/* Periodic tasks never give up their places, so their own pool's worker would wait for ever. */
static bool can_never_get_room(const tp_pool *pool, const tp_request *request)
{
    const tp_worker *worker = tp_current_worker();
    return worker && worker->pool == pool && !request->is_async && request->timeout == TP_FOREVER &&
           tp_is_delayed(pool) &&
           pool->live.queue.periodic + pool->live.periodic_running >= pool->limits.capacity;
}

static void set_eligible(tp_pool *pool, tp_blocked *blocked, bool is_eligible)
{
    if (blocked->is_eligible != is_eligible) {
        blocked->is_eligible = is_eligible;
        (is_eligible ? tp_list_append : tp_list_remove)(&pool->live.eligible,
                                                        &blocked->eligible_link);
    }
}

/* For a key that has changed. */
void tp_review_blocked(tp_pool *pool, const tp_key *key)
{
    const tp_task *first = tp_key_first_blocked(key);
    if (first) {
        set_eligible(pool, first->blocked, !tp_would_gate(first));
    }
}

tp_status tp_block(tp_pool *pool, const tp_request *request)
{
    TP_ASSERT_LOCKED(pool);
    if (request->is_revoked && *request->is_revoked) {
        return TP_CANCELLED;
    }
    if (can_never_get_room(pool, request)) {
        return TP_DEADLOCK;
    }
    tp_blocked *blocked = malloc(sizeof *blocked);
    if (!blocked) {
        return TP_NO_MEMORY;
    }
    *blocked = (tp_blocked){.request = *request, .verdict = TP_PENDING};
    tp_parker_init(&blocked->parker, pool->config.runtime);
    tp_list_append(&pool->live.blocked, &blocked->link);
    pool->live.blocked_count++;
    request->task->place = TP_BLOCKED;
    request->task->blocked = blocked;
    tp_arm_queue_timeout(pool, request->task);
    tp_key *key = tp_key_of(request->task);
    if (key) {
        tp_list_append(&key->blocked, &tp_constraints_of(request->task)->key_link);
        tp_note_key_changed(pool, key);
    } else {
        set_eligible(pool, blocked, true);
    }
    return TP_PENDING;
}

static tp_blocked *blocked_of(tp_link *link)
{
    return TP_CONTAINER(link, tp_blocked, link);
}

static void unlink_blocked(tp_pool *pool, tp_blocked *blocked)
{
    TP_ASSERT_LOCKED(pool);
    assert(blocked->verdict == TP_PENDING);
    tp_list_remove(&pool->live.blocked, &blocked->link);
    set_eligible(pool, blocked, false);
    pool->live.blocked_count--;
    blocked->request.task->place = TP_OUTSIDE;
    tp_constraints *constraints = tp_constraints_of(blocked->request.task);
    if (constraints) {
        tp_disarm(pool, &constraints->timer);
    }
    if (constraints && constraints->key) {
        tp_list_remove(&constraints->key->blocked, &constraints->key_link);
        tp_note_key_changed(pool, constraints->key);
    }
}

/* Removes the task's asynchronous request if it still waits for room, and says whether it did. */
bool tp_withdraw_pending(tp_pool *pool, tp_task *task)
{
    if (tp_task_is_inherited(task) || task->place != TP_BLOCKED ||
        !task->blocked->request.is_async) {
        return false;
    }
    tp_blocked *blocked = task->blocked;
    unlink_blocked(pool, blocked);
    free(blocked);
    return true;
}

/* The submitter of an asynchronous request has gone on, and hears nothing. */
static void tell_submitter(tp_blocked *blocked, tp_status verdict, tp_wakes *wakes)
{
    if (blocked->request.is_async) {
        free(blocked);
    } else {
        blocked->verdict = verdict;
        tp_parker_notify(&blocked->parker, wakes);
    }
}

/* With TP_OK there is room, and the task is queued. */
static void pass_verdict(tp_pool *pool, tp_blocked *blocked, tp_status verdict,
                         tp_deferred *deferred)
{
    unlink_blocked(pool, blocked);
    if (verdict == TP_OK) {
        verdict = tp_enqueue(pool, &blocked->request);
    }
    pool->live.rejected += verdict != TP_OK;
    if (verdict != TP_OK && blocked->request.is_async) {
        tp_defer_drop(pool, blocked->request.task, verdict, deferred);
    }
    tell_submitter(blocked, verdict, &deferred->wakes);
}

/* Room goes to the longest waiter. It is passed only for a free worker that its key keeps it from
 * using, and then by the one that has been eligible longest. */
static tp_blocked *next_with_room(const tp_pool *pool)
{
    tp_blocked *first = blocked_of(pool->live.blocked.first);
    if (tp_has_room(pool, first->request.task)) {
        return first;
    }
    tp_link *link = pool->live.eligible.first;
    tp_blocked *other = link ? TP_CONTAINER(link, tp_blocked, eligible_link) : NULL;
    return other && tp_has_room(pool, other->request.task) ? other : NULL;
}

/* Room is given under the same lock that made it, so no newcomer can take it first. */
void tp_admit_blocked(tp_pool *pool, tp_deferred *deferred)
{
    if (tp_run_state(pool) != TP_RUNNING) {
        tp_fail_blocked(pool, tp_refusal(pool), deferred);
    }
    for (tp_blocked *next; pool->live.blocked.first && (next = next_with_room(pool));) {
        pass_verdict(pool, next, TP_OK, deferred);
    }
}

/* Accepts the task although there is no room. The caller starts or ends it before it unlocks. */
void tp_accept_blocked(tp_pool *pool, tp_blocked *blocked, tp_deferred *deferred)
{
    assert(tp_run_state(pool) == TP_RUNNING);
    unlink_blocked(pool, blocked);
    pool->live.submitted++;
    tell_submitter(blocked, TP_OK, &deferred->wakes);
}

void tp_admit_for_spare(tp_pool *pool, tp_blocked *blocked, tp_deferred *deferred)
{
    tp_task *task = blocked->request.task;
    assert(!tp_would_gate(task));
    tp_accept_blocked(pool, blocked, deferred);
    tp_gate_enter(pool, task);
    tp_queue_hand_over(&pool->live.queue, task);
    tp_arm_queue_timeout(pool, task);
}

void tp_fail_blocked(tp_pool *pool, tp_status verdict, tp_deferred *deferred)
{
    while (pool->live.blocked.first) {
        pass_verdict(pool, blocked_of(pool->live.blocked.first), verdict, deferred);
    }
}

/* Fails every asynchronous request. */
void tp_fail_pending(tp_pool *pool, tp_status verdict, tp_deferred *deferred)
{
    for (tp_link *link = pool->live.blocked.first, *next; link; link = next) {
        next = link->next;
        if (blocked_of(link)->request.is_async) {
            pass_verdict(pool, blocked_of(link), verdict, deferred);
        }
    }
}

void tp_pool_revoke_requests(tp_pool *pool, bool *is_revoked)
{
    tp_deferred deferred = {0};
    tp_lock(pool);
    *is_revoked = true;
    for (tp_link *link = pool->live.blocked.first, *next; link; link = next) {
        next = link->next;
        if (blocked_of(link)->request.is_revoked == is_revoked) {
            pass_verdict(pool, blocked_of(link), TP_CANCELLED, &deferred);
        }
    }
    tp_commit_and_run(pool, &deferred);
}

/* TP_PENDING means "keep waiting". A verdict that came just in time beats a wait that failed. */
static tp_status read_verdict(tp_pool *pool, tp_blocked *blocked, tp_status waited,
                              tp_receipt *receipt)
{
    tp_lock(pool);
    tp_status status = blocked->verdict;
    if (status == TP_PENDING && waited != TP_OK) {
        unlink_blocked(pool, blocked);
        tp_note_rejection(pool, receipt);
        status = waited;
    }
    tp_commit_and_run(pool, &(tp_deferred){0});
    receipt->is_accepted = status == TP_OK;
    return waited == TP_HOST_ERROR ? waited : status;
}

tp_status tp_await_verdict(tp_pool *pool, tp_blocked *blocked, tp_receipt *receipt)
{
    uint16_t generation = tp_generation;
    tp_wait wait = {
        .parker = &blocked->parker,
        .deadline = tp_from_now(blocked->request.timeout),
        .may_spin = true,
        .pool = pool,
        .need = blocked->request.timeout == TP_FOREVER ? TP_NEEDS_ROOM : TP_NEEDS_NOTHING,
        .blocked = blocked,
    };
    tp_status status = TP_PENDING;
    while (status == TP_PENDING) {
        tp_status waited = tp_wait_once(wait);
        if (generation == tp_generation) {
            status = read_verdict(pool, blocked, waited, receipt);
        } else { /* a signal handler has forked */
            status = waited == TP_HOST_ERROR ? waited : TP_FORKED;
        }
    }
    free(blocked);
    return status;
}

bool tp_pool_reject_pending(tp_pool *pool, tp_task *task, tp_receipt *receipt)
{
    tp_lock(pool);
    bool was_pending = tp_withdraw_pending(pool, task);
    if (was_pending) {
        tp_note_rejection(pool, receipt);
    }
    tp_commit_and_run(pool, &(tp_deferred){0});
    return was_pending;
}
