/* Tasks that do not return after they have been interrupted. */
#include "host.h"

static void open_abandoning(size_t workers)
{
    open_pool((Options){.adaptive = true, .limits = {workers, workers}, .abandon_after = MOMENT});
}

static Task *abandon(Task *task)
{
    CHECK(tp_pool_interrupt(pool, &occupy_with(task)->core));
    CHECK_EQ(await_end(task), TP_ABANDONED);
    return task;
}

static void await_termination(tp_state state)
{
    tp_pool_shutdown(pool, state, state == TP_STOP ? TP_CANCEL_ALL : TP_FOREVER, NULL);
    CHECK_EQ(tp_pool_await_termination(pool, TP_FOREVER), TP_OK);
}

TEST(abandoned_worker_is_replaced_and_ends_when_its_task_returns)
{
    open_abandoning(1);
    CHECK(!tp_pool_takes_batches(pool));
    Task *stuck = occupy_worker();
    Task *next = submit(nothing);
    check_keeps_waiting(stuck);
    tp_time interrupted = tp_now();
    tp_pool_interrupt(pool, &stuck->core);
    CHECK_EQ(await_end(next), TP_OK);
    CHECK(next->started >= interrupted + MOMENT);
    tp_stats seen = stats();
    CHECK(seen.workers == 1 && seen.running == 0 && seen.queued == 0 && abandoned_now() == 1);
    let_go(stuck);
    AWAIT(tally.finalized == 1);
    CHECK(stats().workers == 1 && abandoned_now() == 0);
    CHECK_EQ(close_pool().outcomes[TP_FAILED], 1);
}

TEST(abandonment_spares_the_next_task_of_a_worker_that_returned_in_time)
{
    are_timers_late = true;
    open_abandoning(1);
    tp_pool_interrupt(pool, &occupy_with(new_task(sleep_for_ever))->core);
    Task *next = occupy_worker();
    are_timers_late = false;
    check_keeps_waiting(next);
    CHECK_EQ(close_pool().abandoned, 0);
}

TEST(abandoned_task_that_had_timed_out_fails_once)
{
    open_abandoning(1);
    Task *stuck = enqueue(with_task_timeout(1, new_task(hold)));
    AWAIT(stuck->abandonments);
    CHECK_EQ(close_pool().outcomes[TP_FAILED], 1);
    CHECK_EQ(stuck->fate, TP_TIMED_OUT);
}

static void hold_and_use_the_pool(Task *task)
{
    hold(task);
    tp_shield(true);
    CHECK_EQ(tp_sleep(&runtime, tp_from_now(MOMENT)), TP_OK);
    CHECK_EQ(offer(keyed(0, nothing)), TP_CLOSED);
    CHECK_EQ(tp_pool_await_termination(pool, TP_FOREVER), TP_OK);
}

TEST(abandoned_task_may_return_after_termination)
{
    open_abandoning(2);
    Task *stuck = occupy_with(keyed(0, hold_and_use_the_pool));
    await_termination(TP_STOP);
    CHECK(stuck->fate == TP_ABANDONED && tally.finalized == 0 && tally.open_keys == 1);
    let_go(stuck);
    close_pool();
}

TEST(abandoned_periodic_task_frees_its_place_and_does_not_repeat)
{
    open_pool((Options){TP_DELAY, .limits = {1, 1, 1}, .abandon_after = 1});
    Task *periodic = new_task(hold);
    periodic->core.kind = TP_PERIODIC;
    periodic->period = 1;
    abandon(periodic);
    CHECK_EQ(await_end(submit(nothing)), TP_OK);
    let_go(periodic);
    AWAIT(tally.finalized);
    close_pool();
    CHECK_EQ(periodic->runs, 1);
}

/* ---- How many are replaced ---- */

TEST(abandoned_workers_beyond_the_maximum_take_up_places)
{
    open_abandoning(2);
    for (size_t i = 0; i < 3; i++) {
        abandon(new_task(hold));
    }
    Task *last = occupy_worker();
    Task *queued = submit(nothing);
    check_keeps_waiting(queued);
    tp_pool_interrupt(pool, &last->core);
    await_end(last);
    check_keeps_waiting(queued);
    CHECK_EQ(stats().workers, 0);
    let_go(task_at(0));
    CHECK_EQ(await_end(queued), TP_OK);
    close_pool();
}

TEST(abandoned_workers_may_take_up_every_place_at_once_in_a_resize)
{
    open_abandoning(3);
    abandon(new_task(hold));
    abandon(new_task(hold));
    Task *busy[] = {occupy_worker(), occupy_worker()};
    Task *queued = submit(hold);
    limits.core_workers = limits.max_workers = 1;
    resize();
    let_go(busy[0]);
    let_go(busy[1]);
    let_go(queued);
    AWAIT(stats().workers == 0);
    close_pool();
}

/* ---- What only their return could let start ---- */

TEST(abandoned_task_keeps_its_key_until_it_returns)
{
    open_abandoning(1);
    Task *stuck = abandon(keyed(0, hold));
    Task *next = enqueue(keyed(0, nothing));
    check_keeps_waiting(next);
    let_go(stuck);
    CHECK_EQ(await_end(next), TP_OK);
    close_pool();
}

TEST(abandoned_task_strands_those_that_need_its_key_at_shutdown)
{
    open_abandoning(1);
    abandon(keyed(0, hold));
    for (size_t n = 1; n <= 4; n++) {
        enqueue(with_limit(n % 2 ? 1 : 2, keyed(0, nothing)));
    }
    await_termination(TP_SHUTDOWN);
    for (size_t n = 1; n <= 4; n++) {
        CHECK_EQ(task_at(n)->fate, n % 2 ? TP_STRANDED : TP_OK);
    }
    close_pool();
}

TEST(abandoned_tasks_in_every_place_strand_the_backlog_after_shutdown)
{
    open_abandoning(1);
    abandon(new_task(hold));
    Task *last = occupy_worker();
    Task *queued = submit(nothing);
    tp_pool_shutdown(pool, TP_SHUTDOWN, TP_FOREVER, NULL);
    tp_pool_interrupt(pool, &last->core);
    await_termination(TP_SHUTDOWN);
    CHECK_EQ(queued->fate, TP_STRANDED);
    close_pool();
}

/* ---- Stalls ---- */

static void await_child_shielded(Task *task)
{
    tp_shield(true);
    task->result = wait_until(enqueue(task->other), TP_FOREVER);
}

TEST(abandoned_worker_and_abandoned_spare_leave_the_stall)
{
    open_abandoning(1);
    Task *parent = new_task(await_child_shielded);
    Task *child = parent->other = new_task(await_child_shielded);
    Task *grandchild = child->other = new_task(hold);
    enqueue(parent);
    AWAIT(grandchild->runs);
    tp_pool_interrupt(pool, &parent->core);
    tp_pool_interrupt(pool, &child->core);
    AWAIT(parent->returns && child->abandonments);
    CHECK_EQ(stats().workers, 1);
    CHECK_EQ(await_end(submit(nothing)), TP_OK);
    CHECK_EQ(close_pool().abandoned, 2);
}
