/* Submissions that wait for room, first come first served. */
#include <stdlib.h>

#include "internal.h"

tp_status tp_block(tp_pool *pool, const tp_request *request)
{
    if (request->is_recalled && *request->is_recalled) {
        return TP_CANCELLED;
    }
    tp_blocked *blocked = malloc(sizeof *blocked);
    if (!blocked) {
        return TP_NO_MEMORY;
    }
    *blocked = (tp_blocked){.request = *request, .verdict = TP_DEFERRED};
    tp_parker_init(&blocked->parker, pool->config.runtime);
    tp_list_append(&pool->live.blocked, &blocked->link);
    pool->live.blocked_count++;
    request->task->place = TP_BLOCKED;
    request->task->blocked = blocked;
    return TP_DEFERRED;
}

static void unlink_blocked(tp_pool *pool, tp_blocked *blocked)
{
    tp_list_remove(&pool->live.blocked, &blocked->link);
    pool->live.blocked_count--;
    blocked->request.task->place = TP_OUTSIDE;
}

bool tp_unblock(tp_pool *pool, tp_task *task)
{
    if (tp_task_is_inherited(task) || task->place != TP_BLOCKED || !task->blocked->request.defer) {
        return false;
    }
    tp_blocked *blocked = task->blocked;
    unlink_blocked(pool, blocked);
    free(blocked);
    return true;
}

/* With TP_OK there is room, and the task is queued. */
static void pass_verdict(tp_pool *pool, tp_blocked *blocked, tp_status verdict,
                         tp_followup *followup)
{
    unlink_blocked(pool, blocked);
    if (verdict == TP_OK) {
        verdict = tp_enqueue(pool, &blocked->request);
    }
    pool->live.rejected += verdict != TP_OK;
    if (!blocked->request.defer) {
        blocked->verdict = verdict;
        tp_parker_notify(&blocked->parker, &followup->wakes);
        return;
    }
    if (verdict != TP_OK) {
        tp_give_up(pool, blocked->request.task, verdict, followup);
    }
    free(blocked);
}

/* Room goes to the longest waiter under the same lock that made it, so nobody can overtake. */
void tp_admit_blocked(tp_pool *pool, tp_followup *followup)
{
    while (pool->live.blocked.first && (tp_run_state(pool) != TP_RUNNING || tp_has_room(pool))) {
        tp_blocked *first = TP_CONTAINER(pool->live.blocked.first, tp_blocked, link);
        pass_verdict(pool, first, tp_run_state(pool) == TP_RUNNING ? TP_OK : tp_refusal(pool),
                     followup);
    }
}

/* Refuses the requests with that flag, or else the deferred ones. */
void tp_refuse_blocked(tp_pool *pool, const bool *is_recalled, tp_status verdict,
                       tp_followup *followup)
{
    for (tp_link *link = pool->live.blocked.first; link;) {
        tp_blocked *blocked = TP_CONTAINER(link, tp_blocked, link);
        link = link->next;
        if (is_recalled ? blocked->request.is_recalled == is_recalled : blocked->request.defer) {
            pass_verdict(pool, blocked, verdict, followup);
        }
    }
}

void tp_pool_recall(tp_pool *pool, bool *is_recalled)
{
    tp_followup followup = {0};
    tp_lock(pool);
    *is_recalled = true;
    tp_refuse_blocked(pool, is_recalled, TP_CANCELLED, &followup);
    tp_commit_now(pool, &followup);
}

/* Returns TP_DEFERRED to wait on. A verdict that came just in time beats a wait that failed. */
static tp_status read_verdict(tp_pool *pool, tp_blocked *blocked, tp_status waited,
                              tp_receipt *receipt)
{
    tp_lock(pool);
    tp_status status = blocked->verdict;
    if (status == TP_DEFERRED && waited != TP_OK) {
        unlink_blocked(pool, blocked);
        tp_note_rejection(pool, receipt);
        status = waited;
    }
    tp_unlock(pool);
    receipt->accepted = status == TP_OK;
    return waited == TP_HOST_ERROR ? waited : status;
}

tp_status tp_await_verdict(tp_pool *pool, tp_blocked *blocked, tp_receipt *receipt)
{
    uint32_t generation = tp_generation;
    tp_waiting waiting = {
        .parker = &blocked->parker,
        .deadline = tp_from_now(blocked->request.patience),
        .spins = true,
        .pool = pool,
        .need = TP_NEEDS_ROOM,
    };
    tp_status status = TP_DEFERRED;
    while (status == TP_DEFERRED) {
        tp_status waited = tp_wait_as(waiting);
        if (generation == tp_generation) {
            status = read_verdict(pool, blocked, waited, receipt);
        } else { /* a signal handler has forked */
            status = waited == TP_HOST_ERROR ? waited : TP_FORKED;
        }
    }
    free(blocked);
    return status;
}

bool tp_pool_expire(tp_pool *pool, tp_task *task, tp_receipt *receipt)
{
    tp_lock(pool);
    bool expired = tp_unblock(pool, task);
    if (expired) {
        tp_note_rejection(pool, receipt);
    }
    tp_unlock(pool);
    return expired;
}
