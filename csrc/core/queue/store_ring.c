/* An array ring, allocated once. Removal leaves a hole, and holes are closed when the ring fills.
 * It has a quarter more slots than tasks, which makes that O(1) per push. */
#include <stdlib.h>

#include "core/queue/store.h"

static size_t slot_at(const tp_store *store, size_t offset)
{
    size_t slot = store->ring.start + offset;
    return slot < store->slots ? slot : slot - store->slots;
}

static void put(tp_store *store, tp_task *task, size_t offset)
{
    tp_task **tasks = (tp_task **)store->array;
    task->slot = slot_at(store, offset);
    tasks[task->slot] = task;
}

static void close_holes(tp_store *store)
{
    tp_task **tasks = (tp_task **)store->array;
    size_t kept = 0;
    for (size_t offset = 0; offset < store->ring.span; offset++) {
        tp_task *task = tasks[slot_at(store, offset)];
        if (task) {
            put(store, task, kept++);
        }
    }
    store->ring.span = kept;
}

/* The first call fixes the size. */
static bool ring_reserve(tp_store *store, size_t total)
{
    if (!store->array) {
        store->slots = total + (total / 4) + 1;
        store->array = malloc(store->slots * sizeof(tp_task *));
    }
    return store->array != NULL;
}

static void ring_push(tp_store *store, tp_task *task, const tp_order *order)
{
    (void)order;
    if (store->ring.span == store->slots) {
        close_holes(store);
    }
    put(store, task, store->ring.span++);
}

static tp_task *ring_head(const tp_store *store)
{
    return ((tp_task **)store->array)[store->ring.start];
}

static void ring_remove(tp_store *store, tp_task *task)
{
    tp_task **tasks = (tp_task **)store->array;
    tasks[task->slot] = NULL;
    while (store->ring.span && !tasks[store->ring.start]) {
        store->ring.start = slot_at(store, 1);
        store->ring.span--;
    }
    if (!store->ring.span) {
        store->ring.start = 0; /* a large ring that keeps up touches few pages */
    }
}

static bool ring_list(const tp_store *store, tp_task **tasks, size_t count)
{
    for (size_t offset = 0, listed = 0; listed < count; offset++) {
        tp_task *task = ((tp_task **)store->array)[slot_at(store, offset)];
        if (task) {
            tasks[listed++] = task;
        }
    }
    return true;
}

const tp_store_ops tp_ring_store = {ring_reserve, ring_push, ring_head, ring_remove, ring_list};
