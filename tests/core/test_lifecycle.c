/* Shutdown, termination, interruption, and what can be seen of a pool. */
#include "host.h"

TEST(unused_pool_terminates_at_once_and_stays_terminated)
{
    open_fixed(2);
    CHECK_EQ(tp_pool_state(pool), TP_RUNNING);
    tp_pool_shutdown(pool, TP_SHUTDOWN, TP_FOREVER, NULL);
    CHECK_EQ(tp_pool_state(pool), TP_TERMINATED);
    tp_pool_shutdown(pool, TP_STOP, TP_CANCEL_ALL, NULL);
    CHECK_EQ(tp_pool_state(pool), TP_TERMINATED);
    CHECK_EQ(prestart(), TP_FULL);
    close_pool();
}

TEST(shutdown_refuses_new_tasks_and_runs_the_backlog)
{
    open_fixed(1);
    occupy_worker();
    Task *queued = submit(nothing);
    tp_pool_shutdown(pool, TP_SHUTDOWN, TP_FOREVER, NULL);
    CHECK_EQ(offer(new_task(nothing)), TP_CLOSED);
    CHECK_EQ(tp_pool_await_termination(pool, tp_from_now(MOMENT)), TP_TIMEOUT);
    CHECK_EQ(tp_pool_state(pool), TP_SHUTDOWN);
    close_pool();
    CHECK_EQ(queued->runs, 1);
}

TEST(stop_cancels_the_backlog_and_interrupts_running_tasks)
{
    open_fixed(1);
    Task *running = submit(sleep_for_ever);
    AWAIT(running->runs);
    Task *queued = submit(nothing);
    tp_pool_shutdown(pool, TP_STOP, TP_CANCEL_ALL, NULL);
    CHECK_EQ(queued->fate, TP_CANCELLED);
    close_pool();
    CHECK_EQ(running->result, TP_INTERRUPTED);
}

static void check_not_interrupted(Task *task)
{
    (void)task;
    CHECK(!tp_interrupted());
}

TEST(interrupt_reaches_a_running_task_and_never_the_next)
{
    open_fixed(1);
    Task *running = submit(sleep_for_ever);
    Task *next = submit(check_not_interrupted);
    CHECK(!tp_pool_interrupt(pool, &next->core));
    AWAIT(tp_pool_interrupt(pool, &running->core));
    close_pool();
    CHECK_EQ(running->result, TP_INTERRUPTED);
}

static atomic_bool gate_is_open;

static void wait_at_gate(void)
{
    AWAIT(gate_is_open);
}

TEST(termination_waits_for_finalizers)
{
    open_pool((Options){.limits = {1, 1}, .finalizer = wait_at_gate});
    submit(nothing);
    tp_pool_shutdown(pool, TP_SHUTDOWN, TP_FOREVER, NULL);
    AWAIT(stats().workers == 0);
    CHECK_EQ(tp_pool_await_termination(pool, tp_from_now(MOMENT)), TP_TIMEOUT);
    gate_is_open = true;
    close_pool();
}

static bool fail_at_gate(void)
{
    wait_at_gate();
    return false;
}

TEST(failed_initializer_fails_every_waiting_task)
{
    open_pool((Options){.queue_first = true, .limits = {2, 2}, .initializer = fail_at_gate});
    for (size_t i = 0; i < 4; i++) {
        submit(nothing);
    }
    gate_is_open = true;
    for (size_t i = 0; i < 4; i++) {
        CHECK_EQ(await_end(task_at(i)), TP_BROKEN);
    }
    CHECK(tp_pool_is_broken(pool));
    CHECK_EQ(offer(new_task(nothing)), TP_BROKEN);
    CHECK_EQ(close_pool().outcomes[TP_FAILED], 4);
}

static atomic_size_t refusals;

static void shut_down_from_inside(void)
{
    tp_pool_shutdown(pool, TP_SHUTDOWN, TP_FOREVER, NULL);
    refusals += tp_pool_await_termination(pool, TP_FOREVER) == TP_DEADLOCK;
}

static bool shut_down_from_initializer(void)
{
    shut_down_from_inside();
    return true;
}

static tp_start_failure shut_down_from_start(tp_ticket ticket)
{
    shut_down_from_inside();
    return start_worker(ticket);
}

static void shut_down_from_task(Task *task)
{
    (void)task;
    shut_down_from_inside();
}

TEST(shutdown_never_waits_for_the_thread_that_calls_it)
{
    open_pool((Options){
        .limits = {1, 1},
        .start = shut_down_from_start,
        .initializer = shut_down_from_initializer,
        .finalizer = shut_down_from_inside,
        .terminated = shut_down_from_inside,
    });
    Task *task = new_task(shut_down_from_task);
    task->callback = shut_down_from_task;
    CHECK_EQ(offer(task), TP_OK);
    close_pool();
    CHECK_EQ(refusals, 6);
}

static void check_other_has_ended(Task *task)
{
    CHECK_EQ(task->other->endings, 1);
}

TEST(cancelled_tasks_all_end_before_the_first_callback)
{
    open_fixed(1);
    occupy_worker();
    Task *first = submit(nothing);
    first->callback = check_other_has_ended;
    first->other = submit(nothing);
    tp_pool_shutdown(pool, TP_SHUTDOWN, TP_CANCEL_ALL, NULL);
    CHECK_EQ(close_pool().outcomes[TP_SKIPPED], 2);
}

static uint64_t count_in(const tp_histogram *histogram)
{
    uint64_t count = 0;
    for (size_t bucket = 0; bucket < TP_BUCKETS; bucket++) {
        count += histogram->counts[bucket];
    }
    return count;
}

TEST(timings_cover_every_task_that_ran)
{
    open_pool((Options){.timings = true, .limits = {1, 1}});
    occupy_worker();
    submit(nothing);
    cancel(submit(nothing));
    tp_sleep(&runtime, tp_from_now(MOMENT));
    tp_stats counts = close_pool();
    CHECK_EQ(count_in(&counts.queue_wait), 2);
    CHECK_EQ(count_in(&counts.run_time), 2);
    CHECK(counts.queue_wait.total >= MOMENT && counts.run_time.total >= MOMENT);
}

static void sleep_behind_shields(Task *task)
{
    tp_shield(true);
    tp_shield(true);
    hold(task);
    tp_shield(false);
    CHECK_EQ(tp_sleep(&runtime, tp_from_now(MOMENT)), TP_OK);
    tp_shield(false);
    sleep_for_ever(task);
}

TEST(interrupt_waits_until_the_last_shield_is_lowered)
{
    open_fixed(1);
    Task *task = submit(sleep_behind_shields);
    AWAIT(tp_pool_interrupt(pool, &task->core));
    let_go(task);
    close_pool();
    CHECK_EQ(task->result, TP_INTERRUPTED);
}
