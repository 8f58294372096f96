/* The structures that hold waiting tasks in order. They know nothing of threads or capacity. */
#ifndef TP_STORE_H
#define TP_STORE_H

#include "core/task.h"

typedef struct tp_store tp_store;

typedef struct {
    /* Makes sure that `total` tasks fit, so that no push can fail. NULL if they always do. */
    bool (*reserve)(tp_store *store, size_t total);
    void (*push)(tp_store *store, tp_task *task, const tp_order *order);
    tp_task *(*head)(const tp_store *store); /* of a store that is not empty */
    void (*remove)(tp_store *store, tp_task *task);
    /* Copies out the first `count` tasks, in order. Returns false if memory ran out. */
    bool (*list)(const tp_store *store, tp_task **tasks, size_t count);
} tp_store_ops;

struct tp_store {
    const tp_store_ops *ops;
    size_t count; /* before the push or removal that is under way */
    void *array;  /* ring and heap */
    size_t slots;
    union {
        tp_list list;
        struct {
            size_t start, span; /* the slots in use, holes included */
        } ring;
        uint64_t pushes; /* heap: breaks ties */
    };
};

extern const tp_store_ops tp_list_store, tp_ring_store, tp_heap_store;

/* Any index below `count`, in no order. */
tp_task *tp_heap_at(const tp_store *store, size_t index);

static inline bool tp_store_reserve(tp_store *store, size_t total)
{
    return !store->ops->reserve || store->ops->reserve(store, total);
}

static inline void tp_store_push(tp_store *store, tp_task *task, const tp_order *order)
{
    store->ops->push(store, task, order);
    store->count++;
}

static inline tp_task *tp_store_head(const tp_store *store)
{
    return store->count ? store->ops->head(store) : NULL;
}

static inline void tp_store_remove(tp_store *store, tp_task *task)
{
    store->ops->remove(store, task);
    store->count--;
}

static inline bool tp_store_list(const tp_store *store, tp_task **tasks, size_t count)
{
    assert(count > 0 && count <= store->count);
    return store->ops->list(store, tasks, count);
}

#endif
