/* Workers that wait for tasks with keys or deadlines: when a spare helps, and when a wait fails. */
#include "host.h"

/* The only worker runs the returned task, which holds key 0 and is about to wait for `other`. */
static Task *open_with_waiter(Options options)
{
    options.limits.core_workers = options.limits.max_workers = 1;
    open_pool(options);
    return occupy_with(keyed(0, await_other));
}

static void begin_wait(Task *waiter, Task *awaited)
{
    waiter->other = awaited;
    let_go(waiter);
}

static tp_status result_of(Task *task)
{
    await_end(task);
    return task->result;
}

TEST(spare_runs_the_tasks_of_a_key_in_order_up_to_the_awaited_one)
{
    Task *waiter = open_with_waiter((Options){0});
    Task *unrelated = submit(hold);
    for (size_t n = 0; n < 3; n++) {
        enqueue(keyed(1, nothing));
    }
    begin_wait(waiter, task_at(4));
    CHECK_EQ(result_of(waiter), TP_OK);
    CHECK(task_at(2)->turn == 1 && task_at(3)->turn == 2 && task_at(4)->turn == 3);
    let_go(unrelated);
    close_pool();
}

TEST(wait_for_the_rate_of_a_key_is_no_deadlock)
{
    Task *waiter = open_with_waiter((Options){0});
    enqueue(with_interval(MOMENT, keyed(1, nothing)));
    begin_wait(waiter, enqueue(keyed(1, nothing)));
    CHECK_EQ(result_of(waiter), TP_OK);
    close_pool();
}

TEST(wait_for_a_task_behind_the_waiters_own_key_fails_beside_an_idle_worker)
{
    open_fixed(2);
    run_together(2);
    Task *waiter = occupy_with(keyed(0, await_other));
    begin_wait(waiter, enqueue(keyed(0, nothing)));
    CHECK_EQ(result_of(waiter), TP_DEADLOCK);
    CHECK_EQ(await_end(waiter->other), TP_OK);
    close_pool();
}

TEST(exactly_one_wait_of_a_cycle_through_keys_fails)
{
    open_fixed(2);
    Task *first = occupy_with(keyed(0, await_other));
    Task *second = occupy_with(keyed(1, await_other));
    begin_wait(first, enqueue(keyed(1, nothing)));
    begin_wait(second, enqueue(keyed(0, nothing)));
    CHECK_EQ(result_of(first) + result_of(second), TP_DEADLOCK);
    close_pool();
}

/* ---- Waiting for room ---- */

static void offer_other(Task *task)
{
    hold(task);
    task->result = offer(task->other);
}

static Task *open_with_submitter(void)
{
    open_pool((Options){TP_HANDOFF, .limits = {1, 1, .policy = TP_BLOCK}});
    return occupy_with(keyed(0, offer_other));
}

TEST(wait_for_room_behind_the_submitters_own_key_fails)
{
    Task *submitter = open_with_submitter();
    begin_wait(submitter, keyed(0, nothing));
    CHECK_EQ(result_of(submitter), TP_DEADLOCK);
    close_pool();
}

TEST(wait_for_room_and_for_the_rate_of_a_key_gets_a_spare_in_time)
{
    open_pool((Options){TP_HANDOFF, .limits = {1, 1, .policy = TP_BLOCK}});
    await_end(enqueue(with_interval(5 * MOMENT, keyed(1, nothing))));
    Task *submitter = occupy_with(new_task(offer_other));
    begin_wait(submitter, keyed(1, nothing));
    CHECK_EQ(result_of(submitter), TP_OK);
    close_pool();
}

TEST(wait_for_room_behind_others_of_the_key_gets_a_spare_for_each)
{
    Task *submitter = open_with_submitter();
    Task *ahead = enqueue_pending(keyed(1, nothing));
    begin_wait(submitter, keyed(1, nothing));
    CHECK_EQ(result_of(submitter), TP_OK);
    close_pool();
    CHECK(ahead->turn == 1 && submitter->other->turn == 2);
}

TEST(spare_does_not_run_a_blocked_task_that_is_past_its_queue_timeout)
{
    are_timers_late = true;
    Task *submitter = open_with_submitter();
    begin_wait(submitter, with_queue_timeout(1, new_task(nothing)));
    CHECK_EQ(result_of(submitter), TP_OK);
    CHECK_EQ(close_pool().expired, 1);
}

/* ---- A timer thread is about to end the awaited task ---- */

static atomic_bool may_end;

static void await_leave_to_end(Task *task)
{
    (void)task;
    AWAIT(may_end);
}

static void await_other_shielded(Task *task)
{
    tp_shield(true);
    await_other(task);
}

TEST(wait_for_a_task_that_has_timed_out_closes_no_cycle)
{
    open_fixed(2);
    Task *punctual = occupy_with(new_task(await_other));
    Task *late = with_task_timeout(1, new_task(await_other_shielded));
    late->overture = await_leave_to_end;
    enqueue(late);
    AWAIT(stats().timed_out);
    begin_wait(punctual, late);
    begin_wait(late, punctual);
    check_keeps_waiting(punctual);
    may_end = true;
    close_pool();
    CHECK(punctual->result == TP_OK && late->result == TP_OK);
}

TEST(wait_for_room_goes_on_while_the_holder_of_the_key_awaits_an_expired_task)
{
    open_pool((Options){TP_HANDOFF, .limits = {2, 2, .policy = TP_BLOCK}});
    Task *holder = occupy_with(keyed(0, await_other));
    Task *submitter = occupy_with(new_task(offer_other));
    Task *stale = with_queue_timeout(1, new_task(nothing));
    stale->overture = await_leave_to_end;
    begin_wait(holder, enqueue(stale));
    begin_wait(submitter, keyed(0, nothing));
    check_keeps_waiting(submitter);
    may_end = true;
    CHECK_EQ(result_of(submitter), TP_OK);
    close_pool();
}

/* ---- An abandoned task holds the key ---- */

static void abandon_one_of_key_0(void)
{
    Task *stuck = enqueue(with_limit(2, with_task_timeout(1, keyed(0, hold))));
    AWAIT(stuck->abandonments);
}

TEST(wait_for_a_key_that_an_abandoned_task_shares_fails_only_after_shutdown)
{
    open_pool((Options){.limits = {1, 1}, .abandon_after = 1});
    abandon_one_of_key_0();
    Task *waiter = occupy_with(with_limit(2, keyed(0, await_other)));
    begin_wait(waiter, enqueue(with_limit(2, keyed(0, nothing))));
    check_keeps_waiting(waiter);
    tp_pool_shutdown(pool, TP_SHUTDOWN, TP_FOREVER, NULL);
    CHECK_EQ(result_of(waiter), TP_DEADLOCK);
    CHECK_EQ(tp_pool_await_termination(pool, TP_FOREVER), TP_OK);
    close_pool();
}
