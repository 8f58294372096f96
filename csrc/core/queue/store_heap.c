/* A binary heap, lowest rank first and ties in order of arrival. Each task knows its slot, so
 * removal is O(log n). */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "core/queue/store.h"

enum { MIN_SLOTS = 64 };

typedef struct {
    int64_t rank;
    double fraction;
    uint64_t arrival;
    tp_task *task;
} entry;

static bool precedes(const entry *a, const entry *b)
{
    if (a->rank != b->rank) {
        return a->rank < b->rank;
    }
    return a->fraction != b->fraction ? a->fraction < b->fraction : a->arrival < b->arrival;
}

static void put(entry *heap, size_t slot, const entry *value)
{
    heap[slot] = *value;
    value->task->slot = slot;
}

static void sift_up(entry *heap, size_t hole, const entry *value)
{
    while (hole > 0 && precedes(value, &heap[(hole - 1) / 2])) {
        put(heap, hole, &heap[(hole - 1) / 2]);
        hole = (hole - 1) / 2;
    }
    put(heap, hole, value);
}

/* Moves a hole down to a leaf, which it returns. */
static size_t sink_hole(entry *heap, size_t hole, size_t count)
{
    for (size_t child = (2 * hole) + 1; child < count; child = (2 * hole) + 1) {
        child += child + 1 < count && precedes(&heap[child + 1], &heap[child]);
        put(heap, hole, &heap[child]);
        hole = child;
    }
    return hole;
}

/* Also gives back the memory of a burst that has passed. */
static bool heap_reserve(tp_store *store, size_t total)
{
    bool fits = total <= store->slots;
    if (fits && (store->slots <= MIN_SLOTS || total > store->slots / 8)) {
        return true;
    }
    size_t slots = 2 * total > MIN_SLOTS ? 2 * total : MIN_SLOTS;
    void *array = realloc(store->array, slots * sizeof(entry));
    if (!array) {
        return fits;
    }
    store->array = array;
    store->slots = slots;
    return true;
}

static void heap_push(tp_store *store, tp_task *task, const tp_order *order)
{
    entry value = {order->rank, order->fraction, store->pushes++, task};
    sift_up(store->array, store->count, &value);
}

tp_task *tp_heap_at(const tp_store *store, size_t index)
{
    return ((entry *)store->array)[index].task;
}

static tp_task *heap_head(const tp_store *store)
{
    return tp_heap_at(store, 0);
}

static void heap_remove(tp_store *store, tp_task *task)
{
    entry *heap = store->array;
    size_t left = store->count - 1;
    if (task->slot != left) {
        entry last = heap[left];
        sift_up(heap, sink_hole(heap, task->slot, left), &last);
    }
}

static int compare(const void *a, const void *b)
{
    return (int)precedes(b, a) - (int)precedes(a, b);
}

/* An entry comes after all its ancestors, so the first `count` are in the top `count` levels. */
static bool heap_list(const tp_store *store, tp_task **tasks, size_t count)
{
    size_t top = count < sizeof(size_t) * CHAR_BIT ? ((size_t)1 << count) - 1 : SIZE_MAX;
    top = top < store->count ? top : store->count;
    entry *sorted = malloc(top * sizeof(entry));
    if (!sorted) {
        return false;
    }
    memcpy(sorted, store->array, top * sizeof(entry));
    qsort(sorted, top, sizeof(entry), compare);
    for (size_t i = 0; i < count; i++) {
        tasks[i] = sorted[i].task;
    }
    free(sorted);
    return true;
}

const tp_store_ops tp_heap_store = {heap_reserve, heap_push, heap_head, heap_remove, heap_list};
