/* A linked list, open at both ends. */
#include "core/queue/store.h"

static void list_push(tp_store *store, tp_task *task, const tp_order *order)
{
    tp_list_insert(&store->list, &task->link, order->front ? store->list.first : NULL);
}

static tp_task *list_head(const tp_store *store)
{
    return tp_task_of(store->list.first);
}

static void list_remove(tp_store *store, tp_task *task)
{
    tp_list_remove(&store->list, &task->link);
}

static bool list_list(const tp_store *store, tp_task **tasks, size_t count)
{
    tp_link *link = store->list.first;
    for (size_t i = 0; i < count; i++, link = link->next) {
        tasks[i] = tp_task_of(link);
    }
    return true;
}

const tp_store_ops tp_list_store = {NULL, list_push, list_head, list_remove, list_list};
