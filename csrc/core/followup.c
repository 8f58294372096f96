/* Carrying out, without the lock, what a change under it left to do. */
#include "internal.h"

/* The dropped tasks in order, with each batch replaced by its items. */
static tp_list collect_dropped(const tp_config *config, tp_followup *followup)
{
    tp_list tasks = {0};
    if (followup->dropped_item.batch) {
        config->host->split(config->context, followup->dropped_item, followup->detail, &tasks);
    }
    for (tp_task *task; (task = tp_task_of(tp_list_pop(&followup->dropped)));) {
        if (task->kind == TP_BATCH) {
            tp_items rest = tp_batch_rest(tp_batch_of(task), task->fate);
            config->host->split(config->context, rest, followup->detail, &tasks);
        } else {
            tp_list_append(&tasks, &task->link);
        }
    }
    return tasks;
}

static void grow_if_asked(tp_pool *pool, const tp_followup *followup)
{
    if (followup->grow) {
        tp_grow(pool);
    }
}

/* All are ended before the first is released, so a callback of one can wait for another. */
static void return_dropped(tp_pool *pool, tp_followup *followup)
{
    const tp_config *config = &pool->config;
    tp_errand errand;
    tp_errand_begin(&errand, pool, 0);
    grow_if_asked(pool, followup);
    tp_list tasks = collect_dropped(config, followup);
    TP_EACH (link, &tasks) {
        config->host->abandon(config->context, tp_task_of(link), followup->detail);
    }
    tp_errand_discharge(&errand);
    config->host->release(config->context, &tasks, followup->detail);
}

static void call_host(tp_pool *pool, tp_followup *followup)
{
    /* A copy, because the host's code may come back to the worker that owns `followup`. */
    tp_followup todo = *followup;
    *followup = (tp_followup){0};
    if (todo.has_dropped) {
        return_dropped(pool, &todo);
    } else {
        grow_if_asked(pool, &todo);
    }
    if (todo.tidy) {
        tp_tidy(pool);
    }
}

void tp_pool_follow_up(tp_pool *pool, tp_followup *followup)
{
    if (followup->wakes.count) {
        tp_wakes_flush(&followup->wakes);
    }
    if (tp_followup_calls_host(followup)) {
        call_host(pool, followup);
    }
}
