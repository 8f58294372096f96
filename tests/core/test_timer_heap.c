/* The heap of timers, against a search of them all. */
#include "host.h"

enum { TIMERS = 300, STEPS = 40000, STEPS_PER_TIDE = 4000, MANY = 1 << 20 };

static tp_timers heap;
static tp_timer timers[MANY];
static tp_time expected[TIMERS]; /* 0 if it is not armed */

static void check_first(void)
{
    tp_time earliest = TP_FOREVER;
    for (size_t i = 0; i < TIMERS; i++) {
        CHECK_EQ(timers[i].is_armed, expected[i] != 0);
        earliest = expected[i] ? tp_earlier(earliest, expected[i]) : earliest;
    }
    CHECK_EQ(heap.first ? expected[heap.first - timers] : TP_FOREVER, earliest);
    CHECK(!heap.first || (heap.first->when == earliest && heap.first->kind == earliest % 4));
}

static void disarm(tp_timer *timer)
{
    tp_timer_disarm(&heap, timer);
    expected[timer - timers] = 0;
}

/* The heap fills and empties in tides, and loses timers from its front and from anywhere. */
static void compare_with_reference(size_t distinct_times)
{
    uint64_t seed = distinct_times;
    for (size_t step = 0; step < STEPS; step++) {
        size_t index = random_below(&seed, TIMERS);
        bool is_rising = (step / STEPS_PER_TIDE) % 2 == 0;
        if (!expected[index] && random_below(&seed, 8) < (is_rising ? 7U : 1U)) {
            expected[index] = 1 + (tp_time)random_below(&seed, distinct_times);
            tp_timer_arm(&heap, &timers[index], expected[index] % 4, expected[index]);
        } else {
            disarm(heap.first && !random_below(&seed, 4) ? heap.first : &timers[index]);
        }
        check_first();
    }
    while (heap.first) {
        disarm(heap.first);
        check_first();
    }
}

PURE_TEST(timer_heap_agrees_with_a_search)
{
    compare_with_reference(1000000);
    compare_with_reference(5);
}

/* Recursion would overflow the stack here, and quadratic work would run into the time limit. */
PURE_TEST(timer_heap_takes_a_million_in_rising_or_falling_order)
{
    for (int is_rising = 0; is_rising < 2; is_rising++) {
        for (tp_time i = 0; i < MANY; i++) {
            tp_timer_arm(&heap, &timers[i], 0, is_rising ? i : MANY - 1 - i);
        }
        for (tp_time i = 0; i < MANY; i++) {
            CHECK_EQ(heap.first->when, i);
            tp_timer_disarm(&heap, heap.first);
        }
        CHECK(!heap.first);
    }
}
