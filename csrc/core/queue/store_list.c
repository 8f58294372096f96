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

const tp_store_ops tp_list_store = {NULL, list_push, list_head, list_remove};
