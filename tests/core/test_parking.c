/* Sleeping, waking and spinning, with no pool. */
#include "core/policy/spin.h"
#include "host.h"

enum { SLEEPERS = 8, RALLIES = 2000 };

static tp_parker parkers[SLEEPERS];

static void init_parkers(void)
{
    for (size_t i = 0; i < SLEEPERS; i++) {
        tp_parker_init(&parkers[i], &runtime);
    }
}

static void notify(tp_parker *parker)
{
    tp_wakes wakes = {0};
    tp_parker_notify(parker, &wakes);
    tp_wakes_flush(&wakes);
}

static void sleep_until_notified(void *parker)
{
    void *token = tp_suspend(&runtime);
    while (!tp_parker_is_notified(parker)) {
        tp_parker_sleep(parker, TP_FOREVER);
    }
    tp_resume(&runtime, token);
    tp_parker_reset(parker);
}

TEST(notification_before_the_sleep_is_kept_and_costs_no_system_call)
{
    init_parkers();
    tp_wakes wakes = {0};
    tp_parker_notify(parkers, &wakes);
    CHECK_EQ(wakes.count, 0);
    tp_parker_sleep(parkers, TP_FOREVER);
    CHECK(tp_parker_is_notified(parkers));
    tp_parker_reset(parkers);
    CHECK(!tp_parker_is_notified(parkers));
}

TEST(more_sleepers_than_one_record_of_wakes_holds_all_wake)
{
    init_parkers();
    Thread threads[SLEEPERS];
    tp_wakes wakes = {0};
    for (size_t i = 0; i < SLEEPERS; i++) {
        spawn(&threads[i], sleep_until_notified, &parkers[i]);
        AWAIT(tp_parker_is_asleep(&parkers[i]));
        tp_parker_notify(&parkers[i], &wakes);
    }
    tp_wakes_flush(&wakes);
    for (size_t i = 0; i < SLEEPERS; i++) {
        join(threads[i].id);
    }
}

static void return_each_ball(void *ball)
{
    for (size_t i = 0; i < RALLIES; i++) {
        sleep_until_notified(&parkers[1]);
        ++*(size_t *)ball;
        notify(&parkers[0]);
    }
}

TEST(no_notification_is_lost_in_a_rally_and_each_carries_its_data)
{
    init_parkers();
    Thread partner;
    size_t ball = 0;
    spawn(&partner, return_each_ball, &ball);
    for (size_t i = 1; i <= RALLIES; i++) {
        notify(&parkers[1]);
        sleep_until_notified(&parkers[0]);
        CHECK_EQ(ball, i);
    }
    join(partner.id);
}

TEST(sleep_never_ends_before_its_deadline)
{
    tp_time deadline = tp_from_now(MOMENT);
    CHECK_EQ(tp_sleep(&runtime, deadline), TP_OK);
    CHECK(tp_now() >= deadline);
}

TEST(failing_signal_handler_ends_a_wait)
{
    signal_is_pending = true;
    CHECK_EQ(tp_sleep(&runtime, TP_FOREVER), TP_HOST_ERROR);
}

TEST(spin_that_keeps_missing_is_mostly_skipped)
{
    init_parkers();
    tp_backoff backoff = {0};
    size_t spins = 0;
    for (size_t wait = 0; wait < 1000; wait++) {
        if (tp_backoff_allows(&backoff)) {
            CHECK(!tp_spin(parkers, &backoff, TP_MICROSECOND));
            spins++;
        }
    }
    CHECK(spins > 1 && spins < 100);
}
