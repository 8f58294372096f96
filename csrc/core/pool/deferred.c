/* Carrying out, without the lock, what a change under it left to do. */
#include <stdlib.h>

#include "core/pool/internal.h"

/* The pool must not terminate before the dropped tasks have ended. */
static void hold_termination(tp_pool *pool, tp_deferred *deferred)
{
    TP_ASSERT_LOCKED(pool);
    pool->live.holds += !deferred->has_dropped;
    deferred->has_dropped = true;
}

/* Arranges to give a task back to the host after the unlock. It must be in no queue. */
void tp_defer_drop(tp_pool *pool, tp_task *task, tp_status fate, tp_deferred *deferred)
{
    assert(task->place == TP_OUTSIDE);
    task->fate = (uint8_t)fate;
    tp_list_append(&deferred->dropped, &task->link);
    hold_termination(pool, deferred);
}

void tp_defer_drop_item(tp_pool *pool, tp_items item, tp_deferred *deferred)
{
    assert(!deferred->dropped_item.batch);
    deferred->dropped_item = item;
    hold_termination(pool, deferred);
}

void tp_split_off(const tp_items *items, tp_task *task, tp_list *tasks)
{
    task->fate = (uint8_t)items->fate;
    tp_list_append(tasks, &task->link);
}

/* The dropped tasks in order, with each batch replaced by its items. */
static tp_list collect_dropped(const tp_config *config, tp_deferred *deferred)
{
    tp_list tasks = {0};
    if (deferred->dropped_item.batch) {
        config->host->split(config->context, deferred->dropped_item, deferred->detail, &tasks);
    }
    for (tp_task *task; (task = tp_task_of(tp_list_pop(&deferred->dropped)));) {
        if (task->kind == TP_BATCH) {
            tp_items rest = tp_batch_rest(tp_batch_of(task), task->fate);
            config->host->split(config->context, rest, deferred->detail, &tasks);
        } else {
            tp_list_append(&tasks, &task->link);
        }
    }
    return tasks;
}

static void grow_if_asked(tp_pool *pool, const tp_deferred *deferred)
{
    if (deferred->grows) {
        tp_grow(pool);
    }
}

/* All are ended before the first is released, so a callback of one can wait for another. */
static void return_dropped(tp_pool *pool, tp_deferred *deferred)
{
    const tp_config *config = &pool->config;
    tp_hold hold;
    tp_hold_push(&hold, pool, 0);
    grow_if_asked(pool, deferred);
    tp_list tasks = collect_dropped(config, deferred);
    TP_EACH (link, &tasks) {
        config->host->end_dropped(config->context, tp_task_of(link), deferred->detail);
    }
    tp_hold_release(&hold);
    for (tp_task *task; (task = tp_task_of(tp_list_pop(&tasks)));) {
        config->host->release(config->context, task, deferred->detail);
    }
}

static void free_keys(const tp_config *config, tp_key *key)
{
    for (tp_key *next; key; key = next) {
        next = key->next;
        config->host->free_key(config->context, key->value);
        free(key);
    }
}

static void call_host(tp_pool *pool, tp_deferred *deferred)
{
    /* A copy, because the host's code may come back to the worker that owns `deferred`. */
    tp_deferred work = *deferred;
    *deferred = (tp_deferred){0};
    if (work.has_dropped) {
        return_dropped(pool, &work);
    } else {
        grow_if_asked(pool, &work);
    }
    free_keys(&pool->config, work.idle_keys);
    if (work.tidies) {
        tp_tidy(pool);
    }
}

void tp_pool_run_deferred(tp_pool *pool, tp_deferred *deferred)
{
    TP_ASSERT_UNLOCKED(pool);
    if (deferred->wakes.count) {
        tp_wakes_flush(&deferred->wakes);
    }
    if (tp_deferred_calls_host(deferred)) {
        call_host(pool, deferred);
    }
}
