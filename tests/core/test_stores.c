/* The list, the ring and the heap, each against a sorted array. */
#include <stdlib.h>

#include "host.h"

enum { CAPACITY = 300, STEPS = 20000, STEPS_PER_TIDE = 2500 };

typedef struct {
    tp_task task;
    tp_order order;
    bool is_stored;
} Entry;

static Entry entries[CAPACITY];
static Entry *expected[CAPACITY];
static tp_store store;
static uint64_t seed;

static bool overtakes(const tp_order *a, const tp_order *b)
{
    return a->front || a->rank < b->rank || (a->rank == b->rank && a->fraction < b->fraction);
}

static void push(tp_order order)
{
    Entry *entry = entries;
    while (entry->is_stored) {
        entry++;
    }
    *entry = (Entry){.order = order, .is_stored = true};
    size_t index = store.count;
    for (; index > 0 && overtakes(&order, &expected[index - 1]->order); index--) {
        expected[index] = expected[index - 1];
    }
    expected[index] = entry;
    CHECK(tp_store_reserve(&store, store.ops == &tp_ring_store ? CAPACITY : store.count + 1));
    tp_store_push(&store, &entry->task, &order);
}

static void remove_at(size_t index)
{
    expected[index]->is_stored = false;
    tp_store_remove(&store, &expected[index]->task);
    for (; index < store.count; index++) {
        expected[index] = expected[index + 1];
    }
}

static void check_listing(size_t count)
{
    tp_task *listed[CAPACITY];
    CHECK(tp_store_list(&store, listed, count));
    for (size_t i = 0; i < count; i++) {
        CHECK(listed[i] == &expected[i]->task);
    }
}

/* The store fills and empties in tides, and loses tasks from its head and from anywhere. */
static void compare_with_reference(const tp_store_ops *ops, tp_order (*next_order)(void))
{
    store.ops = ops;
    for (size_t step = 0; step < STEPS; step++) {
        bool is_rising = step / STEPS_PER_TIDE % 2 == 0;
        if (store.count < CAPACITY && random_below(&seed, 4) < (is_rising ? 3 : 1)) {
            push(next_order());
        } else if (store.count) {
            remove_at(is_rising ? random_below(&seed, store.count) : 0);
        }
        CHECK(tp_store_head(&store) == (store.count ? &expected[0]->task : NULL));
        if (store.count) {
            check_listing(1 + (step % store.count));
        }
    }
    free(store.array);
}

static tp_order at_the_back(void)
{
    return (tp_order){0};
}

static tp_order at_either_end(void)
{
    return (tp_order){.front = random_below(&seed, 2)};
}

static tp_order with_many_ties(void)
{
    static const int64_t ranks[] = {INT64_MIN, -1, 0, 1, 2, INT64_MAX};
    int64_t rank = ranks[random_below(&seed, LENGTH(ranks))];
    return (tp_order){.rank = rank, .fraction = (double)random_below(&seed, 4) / 4};
}

PURE_TEST(list_store_keeps_order_at_both_ends)
{
    compare_with_reference(&tp_list_store, at_either_end);
}

PURE_TEST(ring_store_keeps_order_across_holes_and_wraps)
{
    compare_with_reference(&tp_ring_store, at_the_back);
}

PURE_TEST(heap_store_orders_by_rank_then_fraction_then_arrival)
{
    compare_with_reference(&tp_heap_store, with_many_ties);
}

PURE_TEST(heap_store_gives_memory_back_and_survives_failing_to)
{
    store.ops = &tp_heap_store;
    CHECK(tp_store_reserve(&store, 10000));
    arm_fault(NO_MEMORY, 0, true);
    CHECK(tp_store_reserve(&store, 1));
    CHECK(!tp_store_reserve(&store, 100000));
    CHECK(disarm_fault());
    CHECK(tp_store_reserve(&store, 1));
    CHECK(store.slots < 1000);
    free(store.array);
}
