/* The threads that wait for timers: when they start and end, and how they stand in for another. */
#include "core/policy/constants.h"
#include "host.h"

static Task *submit_timing_out(Action *callback)
{
    Task *task = with_task_timeout(1, new_task(sleep_for_ever));
    task->callback = callback;
    return enqueue(task);
}

TEST(timer_thread_starts_with_the_first_deadline_and_ends_with_the_last_worker)
{
    open_fixed(1);
    await_end(enqueue(keyed(0, nothing)));
    CHECK_EQ(tally.timer_threads, 0);
    for (size_t round = 1; round <= 2; round++) {
        for (size_t i = 0; i < 5; i++) {
            CHECK_EQ(await_end(submit_timing_out(NULL)), TP_TIMED_OUT);
        }
        CHECK_EQ(tally.timer_threads, round);
        tp_limits staying = limits;
        limits = (tp_limits){0, 1, TP_UNBOUNDED, .keep_alive = 1};
        resize();
        AWAIT(tally.live_timer_threads == 0);
        limits = staying;
        resize();
    }
    close_pool();
}

TEST(timer_thread_wakes_for_a_deadline_before_the_one_that_it_sleeps_for)
{
    open_fixed(2);
    Task *patient = occupy_with(with_task_timeout(HOUR, new_task(hold)));
    check_keeps_waiting(patient);
    CHECK_EQ(await_end(submit_timing_out(NULL)), TP_TIMED_OUT);
    close_pool();
}

/* ---- Callbacks that block ---- */

static void let_all_go(void)
{
    for (size_t i = 0; i < task_count(); i++) {
        let_go(task_at(i));
    }
}

TEST(timer_threads_stand_in_for_those_in_callbacks_and_then_all_but_one_retire)
{
    open_fixed(1);
    for (size_t i = 0; i < 4; i++) {
        submit_timing_out(hold);
    }
    await_all();
    let_all_go();
    AWAIT(tally.timer_threads >= 4 && tally.live_timer_threads == 1);
    CHECK_EQ(await_end(submit_timing_out(NULL)), TP_TIMED_OUT);
    close_pool();
}

TEST(timer_threads_are_limited_in_number)
{
    open_fixed(1);
    occupy_worker();
    Task *last = NULL;
    for (size_t i = 0; i <= TP_MAX_TIMER_THREADS; i++) {
        last = with_queue_timeout(1, new_task(nothing));
        last->callback = hold;
        enqueue(last);
        AWAIT(last->endings || i == TP_MAX_TIMER_THREADS);
    }
    check_keeps_waiting(last);
    CHECK_EQ(tally.timer_threads, TP_MAX_TIMER_THREADS);
    let_all_go();
    CHECK_EQ(await_end(last), TP_EXPIRED);
    close_pool();
}

static atomic_bool is_in_callback;

static void announce_and_hold(Task *task)
{
    is_in_callback = true;
    hold(task);
}

/* With the worker gone the pool has nothing left, so no thread is started to stand in. */
TEST(timer_thread_is_started_for_a_deadline_that_comes_while_the_only_one_is_in_a_callback)
{
    open_pool((Options){.limits = {1, 1}, .abandon_after = 1});
    Task *stuck = new_task(hold);
    stuck->callback = announce_and_hold;
    tp_pool_interrupt(pool, &occupy_with(stuck)->core);
    AWAIT(is_in_callback);
    CHECK_EQ(await_end(submit_timing_out(NULL)), TP_TIMED_OUT);
    close_pool();
}

TEST(timer_thread_that_could_not_start_to_stand_in_is_started_by_the_next_deadline)
{
    open_fixed(1);
    await_end(submit_timing_out(NULL));
    arm_fault(NO_THREAD, 0, false);
    submit_timing_out(announce_and_hold);
    AWAIT(is_in_callback);
    CHECK(disarm_fault());
    CHECK_EQ(await_end(submit_timing_out(NULL)), TP_TIMED_OUT);
    let_all_go();
    close_pool();
}

static void shut_down_and_wait(Task *task)
{
    tp_pool_shutdown(pool, TP_SHUTDOWN, TP_FOREVER, NULL);
    CHECK_EQ(tp_pool_await_termination(pool, TP_FOREVER), TP_DEADLOCK);
    announce_and_hold(task);
}

TEST(timer_thread_in_a_callback_holds_up_termination_and_cannot_wait_for_it)
{
    open_fixed(1);
    Task *task = submit_timing_out(shut_down_and_wait);
    AWAIT(is_in_callback);
    CHECK_EQ(tp_pool_await_termination(pool, tp_from_now(MOMENT)), TP_TIMEOUT);
    let_go(task);
    close_pool();
}

/* ---- Starts that fail ---- */

TEST(timer_thread_that_cannot_start_fails_only_a_submission_that_needs_it)
{
    open_fixed(1);
    CHECK_EQ(prestart(), TP_OK);
    arm_fault(NO_THREAD, 0, true);
    CHECK_EQ(offer(with_interval(1, keyed(0, nothing))), TP_NO_THREAD);
    CHECK_EQ(tally.open_keys, 0);
    CHECK_EQ(await_end(enqueue(keyed(0, nothing))), TP_OK);
    CHECK_EQ(close_pool().rejected, 1);
}

static tp_start_failure shut_down_and_start(tp_ticket ticket)
{
    tp_pool_shutdown(pool, TP_SHUTDOWN, TP_FOREVER, NULL);
    CHECK_EQ(tp_pool_await_termination(pool, TP_FOREVER), TP_DEADLOCK);
    return start_timer_thread(ticket);
}

TEST(timer_thread_that_starts_during_shutdown_ends_again)
{
    open_pool((Options){.limits = {1, 1}, .start_timer = shut_down_and_start});
    CHECK_EQ(offer(with_task_timeout(HOUR, new_task(nothing))), TP_CLOSED);
    close_pool();
}

static tp_ticket lost_ticket;

static tp_start_failure lose_the_first(tp_ticket ticket)
{
    if (lost_ticket) {
        return start_timer_thread(ticket);
    }
    lost_ticket = ticket;
    return (tp_start_failure){0};
}

TEST(timer_thread_that_never_begins_leaves_no_task_waiting_for_it)
{
    open_pool((Options){.limits = {1, 1, 1, .policy = TP_BLOCK}, .start_timer = lose_the_first});
    Task *stale = enqueue(with_queue_timeout(1, new_task(nothing)));
    await_end(enqueue(with_interval(HOUR, keyed(0, nothing))));
    Task *gated = enqueue(keyed(0, nothing));
    Task *blocked = enqueue_pending(with_interval(HOUR, keyed(0, nothing)));
    tp_pool_revoke_ticket(pool, lost_ticket, start_failure(false).error);
    CHECK(stale->fate == TP_EXPIRED && gated->fate == TP_NO_THREAD);
    CHECK(blocked->fate == TP_NO_THREAD && tally.open_keys == 0);
    CHECK_EQ(await_end(submit_timing_out(NULL)), TP_TIMED_OUT);
    close_pool();
}
