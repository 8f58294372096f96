/* How many results a reader sleeps for. */
#include "gather.h"
#include "host.h"

enum { WAITS = 10000, SPARE = 100 };

TEST(reader_gathers_half_of_many_results_but_never_past_its_deadline)
{
    tp_gatherer gatherer = {0};
    CHECK_EQ(tp_gather(&gatherer, 4, SIZE_MAX, TP_FOREVER).count, 0);
    CHECK_EQ(tp_gather(&gatherer, SPARE, SIZE_MAX, TP_FOREVER).count, SPARE / 2);
    CHECK_EQ(tp_gather(&gatherer, SPARE, 3, TP_FOREVER).count, 3);
    CHECK_EQ(tp_gather(&gatherer, SPARE, SIZE_MAX, 1).deadline, 1);
    tp_gathering plan = tp_gather(&gatherer, SPARE, SIZE_MAX, TP_FOREVER);
    CHECK(plan.deadline <= tp_from_now(TP_MILLISECOND));
}

/* Returns how many of the waits asked for more than could come. */
static size_t count_timeouts(tp_gatherer *gatherer, size_t can_come)
{
    size_t timeouts = 0;
    for (size_t wait = 0; wait < WAITS; wait++) {
        tp_gathering plan = tp_gather(gatherer, SPARE, SIZE_MAX, TP_FOREVER);
        if (plan.count) {
            tp_gathered(gatherer, plan, can_come);
            timeouts += plan.count > can_come;
        }
    }
    return timeouts;
}

TEST(reader_seldom_waits_for_more_than_can_come_and_notices_when_more_can)
{
    for (size_t can_come = 0; can_come < SPARE / 2; can_come++) {
        tp_gatherer gatherer = TP_NEW_GATHERER;
        CHECK(count_timeouts(&gatherer, can_come) < WAITS / 500);
        count_timeouts(&gatherer, SPARE);
        CHECK_EQ(tp_gather(&gatherer, SPARE, SIZE_MAX, TP_FOREVER).count, SPARE / 2);
    }
}
