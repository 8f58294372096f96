/* How workers are added, woken and retired. */
#include "host.h"

static void check_growth(bool queue_first, const size_t workers[6], const size_t queued[6])
{
    open_pool((Options){.queue_first = queue_first, .limits = {2, 4, .capacity = 2}});
    for (size_t i = 0; i < 6; i++) {
        submit(hold);
        CHECK_EQ(stats().workers, workers[i]);
        CHECK_EQ(tp_pool_queued(pool), queued[i]);
    }
    AWAIT(tally.runs == 4);
}

TEST(threads_first_fills_the_workers_and_then_the_queue)
{
    check_growth(false, (size_t[]){1, 2, 3, 4, 4, 4}, (size_t[]){0, 0, 0, 0, 1, 2});
    CHECK_EQ(task_at(4)->runs + task_at(5)->runs, 0);
    close_pool();
}

TEST(queue_first_fills_the_core_then_the_queue_and_then_overtakes_it)
{
    check_growth(true, (size_t[]){1, 2, 2, 2, 3, 4}, (size_t[]){0, 0, 1, 2, 2, 2});
    CHECK_EQ(task_at(2)->runs + task_at(3)->runs, 0);
    close_pool();
}

static size_t workers_for_tasks_in_turn(bool queue_first, size_t core)
{
    open_pool((Options){.queue_first = queue_first, .limits = {core, 4, .capacity = 1}});
    for (size_t i = 0; i < 50; i++) {
        await_end(submit(nothing));
    }
    return close_pool().largest_workers;
}

TEST(idle_worker_is_reused_except_below_the_core_of_queue_first)
{
    CHECK_EQ(workers_for_tasks_in_turn(false, 3), 1);
    CHECK_EQ(workers_for_tasks_in_turn(true, 3), 3);
    CHECK_EQ(workers_for_tasks_in_turn(true, 0), 1);
}

TEST(tasks_that_need_each_other_wake_every_sleeping_worker)
{
    for (tp_queue_kind queue = TP_LINKED; queue <= TP_DELAY; queue++) {
        begin_case("queue %d", queue);
        open_pool((Options){queue, .limits = {5, 5, .capacity = queue == TP_HANDOFF ? 0 : 5}});
        for (size_t round = 0; round < 10; round++) {
            for (size_t i = 0; i < limits.max_workers; i++) {
                submit(meet);
            }
            await_all();
            doze();
        }
        CHECK_EQ(close_pool().largest_workers, 5);
    }
}

/* The nap keeps the GIL, which starves the workers. This shows that none is left asleep
 * then; how soon they start is for the benchmarks. */
TEST(tasks_that_need_each_other_start_beside_a_thread_that_hogs_the_gil)
{
    open_fixed(8);
    for (size_t round = 0; round < 5; round++) {
        for (size_t i = 0; i < limits.max_workers; i++) {
            submit(meet);
        }
        tp_nap(MOMENT);
        await_all();
        doze();
    }
    close_pool();
}

TEST(task_does_not_wait_behind_a_callback_while_the_pool_can_grow)
{
    open_fixed(2);
    Task *finishing = new_task(nothing);
    finishing->callback = hold;
    CHECK_EQ(offer(finishing), TP_OK);
    await_end(finishing);
    CHECK_EQ(await_end(submit(nothing)), TP_OK);
    let_go(finishing);
    close_pool();
}

TEST(idle_workers_retire_down_to_the_core_and_then_to_none_if_allowed)
{
    open_pool((Options){.limits = {2, 4, .keep_alive = MOMENT}});
    for (size_t i = 0; i < 4; i++) {
        submit(meet);
    }
    AWAIT(tally.finalized == 2);
    tp_sleep(&runtime, tp_from_now(3 * MOMENT));
    CHECK_EQ(stats().workers, 2);
    limits.core_may_time_out = true;
    resize();
    AWAIT(tally.finalized == 4);
    CHECK_EQ(await_end(submit(nothing)), TP_OK);
    close_pool();
}

TEST(task_that_races_with_the_last_retirement_still_runs)
{
    open_pool((Options){.limits = {0, 1, .keep_alive = 20 * TP_MICROSECOND}});
    for (tp_time gap = 0; gap < 100 * TP_MICROSECOND; gap += TP_MICROSECOND) {
        CHECK_EQ(await_end(submit(nothing)), TP_OK);
        for (tp_time until = tp_from_now(gap); tp_now() < until;) {
            switch_threads();
        }
    }
    close_pool();
}

TEST(growing_starts_workers_for_the_backlog)
{
    open_fixed(1);
    for (size_t i = 0; i < 4; i++) {
        submit(hold);
    }
    limits.core_workers = limits.max_workers = 3;
    resize();
    AWAIT(tally.runs == 3);
    CHECK_EQ(close_pool().largest_workers, 3);
}

static void check_runs_alone(Task *task)
{
    (void)task;
    CHECK_EQ(stats().running, 1);
}

TEST(shrinking_drops_no_task_and_holds_from_the_next_one)
{
    open_fixed(3);
    for (size_t i = 0; i < 3; i++) {
        occupy_worker();
    }
    for (size_t i = 0; i < 5; i++) {
        submit(check_runs_alone);
    }
    limits.core_workers = limits.max_workers = 1;
    resize();
    CHECK_EQ(close_pool().outcomes[TP_SUCCEEDED], 8);
}

TEST(prestart_adds_only_missing_core_workers)
{
    open_pool((Options){.limits = {.core_workers = 2, .max_workers = 4}});
    CHECK_EQ(prestart(), TP_OK);
    CHECK_EQ(prestart(), TP_OK);
    CHECK_EQ(prestart(), TP_FULL);
    AWAIT(stats().idle_workers == 2);
    close_pool();
}

/* Only the bottom idle worker has a timer, so each has to wake the next as it leaves. */
TEST(many_idle_workers_retire_in_a_chain_whatever_the_reason)
{
    enum { MANY = 64, FEW = 3 };
    open_fixed(MANY);
    run_together(MANY);
    AWAIT(stats().idle_workers == MANY);
    limits.core_workers = limits.max_workers = MANY - 20;
    resize();
    AWAIT(tally.finalized == 20);
    limits.core_workers = 20;
    limits.keep_alive = MOMENT;
    resize();
    AWAIT(tally.finalized == MANY - 20);
    for (size_t i = 0; i < FEW; i++) {
        occupy_worker();
    }
    tp_pool_shutdown(pool, TP_SHUTDOWN, TP_FOREVER, NULL);
    AWAIT(tally.finalized == MANY - FEW);
    close_pool();
}

TEST(trickle_of_tasks_does_not_keep_surplus_workers_from_retiring)
{
    open_pool((Options){.limits = {0, 8, .keep_alive = 5 * MOMENT}});
    run_together(8);
    while (stats().workers > 2) {
        await_end(submit(nothing));
        doze();
    }
    close_pool();
}
