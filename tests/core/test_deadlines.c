/* queue_timeout and task_timeout, and their races with a task's start and end. */
#include "host.h"

/* ---- Waiting too long ---- */

TEST(queue_timeout_frees_the_place_although_every_worker_is_stuck)
{
    static const tp_queue_kind queues[] = {TP_LINKED, TP_RING, TP_DEQUE, TP_PRIORITY, TP_DELAY};
    for (size_t i = 0; i < LENGTH(queues); i++) {
        open_pool((Options){queues[i], .limits = {1, 1, 2}});
        occupy_with(keyed(0, hold));
        for (int has_key = 0; has_key < 2; has_key++) {
            Task *stale = with_queue_timeout(MOMENT, has_key ? keyed(0, hold) : new_task(hold));
            stale->request.order.rank = tp_now();
            CHECK_EQ(await_end(enqueue(stale)), TP_EXPIRED);
            CHECK(tp_now() >= stale->request.order.rank + MOMENT);
            CHECK_EQ(cancel(stale), TP_OUTSIDE);
        }
        CHECK_EQ(stats().queued, 0);
        CHECK_EQ(close_pool().outcomes[TP_FAILED], 2);
    }
}

TEST(queue_timeout_counts_from_the_end_of_a_delay)
{
    open_pool((Options){TP_DELAY, .limits = {1, 1}});
    occupy_worker();
    Task *task = with_queue_timeout(1, new_task(nothing));
    task->request.order.rank = tp_from_now(5 * MOMENT);
    CHECK_EQ(await_end(enqueue(task)), TP_EXPIRED);
    CHECK(tp_now() >= task->request.order.rank);
    close_pool();
}

TEST(queue_timeout_ends_a_wait_for_room)
{
    open_pool((Options){TP_HANDOFF, .limits = {1, 1, .policy = TP_BLOCK}});
    occupy_worker();
    CHECK_EQ(await_end(enqueue(with_queue_timeout(MOMENT, keyed(0, nothing)))), TP_EXPIRED);
    CHECK_EQ(await_end(enqueue_pending(with_queue_timeout(MOMENT, new_task(nothing)))), TP_EXPIRED);
    tp_stats counts = close_pool();
    CHECK(counts.submitted == 3 && counts.rejected == 0);
}

TEST(queue_timeout_goes_on_counting_once_there_is_room)
{
    open_pool((Options){.limits = {1, 1, 1, .policy = TP_BLOCK}});
    occupy_worker();
    Task *ahead = submit(nothing);
    Task *stale = enqueue_pending(with_queue_timeout(5 * MOMENT, new_task(nothing)));
    cancel(ahead);
    CHECK_EQ(await_end(stale), TP_EXPIRED);
    close_pool();
}

TEST(queue_timeout_holds_for_a_worker_that_comes_before_the_timer_thread)
{
    for (int queue_first = 0; queue_first < 2; queue_first++) {
        are_timers_late = true;
        open_pool((Options){.queue_first = queue_first, .limits = {1, 1}});
        Task *stale[] = {enqueue(with_queue_timeout(1, new_task(nothing))),
                         enqueue(with_queue_timeout(1, keyed(0, nothing)))};
        CHECK_EQ(await_end(enqueue(keyed(0, nothing))), TP_OK);
        CHECK_EQ(stats().expired, 2);
        tp_pool_shutdown(pool, TP_SHUTDOWN, TP_FOREVER, NULL);
        CHECK_EQ(tp_pool_await_termination(pool, tp_from_now(MOMENT)), TP_TIMEOUT);
        close_pool();
        CHECK(stale[0]->fate == TP_EXPIRED && stale[1]->fate == TP_EXPIRED);
    }
}

/* ---- Running too long ---- */

TEST(task_timeout_ends_the_task_and_interrupts_it)
{
    open_fixed(1);
    tp_time begun = tp_now();
    Task *task = enqueue(with_task_timeout(MOMENT, new_task(sleep_for_ever)));
    CHECK_EQ(await_end(task), TP_TIMED_OUT);
    CHECK(tp_now() >= begun + MOMENT);
    CHECK_EQ(await_end(submit(nothing)), TP_OK);
    CHECK_EQ(close_pool().outcomes[TP_FAILED], 1);
    CHECK_EQ(task->result, TP_INTERRUPTED);
}

TEST(task_timeout_leaves_the_worker_and_the_key_taken_until_the_task_returns)
{
    open_fixed(2);
    Task *stuck = enqueue(with_task_timeout(1, keyed(0, hold)));
    Task *next = enqueue(keyed(0, nothing));
    CHECK_EQ(await_end(stuck), TP_TIMED_OUT);
    check_keeps_waiting(next);
    tp_stats seen = stats();
    CHECK(seen.running == 1 && seen.queued == 1 && seen.outcomes[TP_FAILED] == 1);
    close_pool();
}

TEST(task_timeout_counts_from_the_start)
{
    open_fixed(1);
    Task *busy = occupy_worker();
    Task *task = enqueue(with_task_timeout(MOMENT, new_task(hold)));
    check_keeps_waiting(task);
    tp_time freed = tp_now();
    let_go(busy);
    CHECK_EQ(await_end(task), TP_TIMED_OUT);
    CHECK(tp_now() >= freed + MOMENT);
    close_pool();
}

TEST(task_timeout_or_queue_timeout_that_has_passed_spares_a_task_that_was_in_time)
{
    open_fixed(1);
    are_timers_late = true;
    await_end(enqueue(with_task_timeout(1, new_task(nothing))));
    Task *next = enqueue(with_queue_timeout(50 * MOMENT, new_task(hold)));
    AWAIT(next->runs || stats().expired);
    are_timers_late = false;
    await_end(enqueue(with_queue_timeout(50 * MOMENT, new_task(nothing))));
    CHECK_EQ(next->endings, !next->runs);
    CHECK_EQ(close_pool().timed_out, 0);
}

static Task *submit_periodic(bool repeats_after_timeout)
{
    Task *task = with_task_timeout(MOMENT, new_task(sleep_for_ever));
    task->constraints.repeats_after_timeout = repeats_after_timeout;
    task->core.kind = TP_PERIODIC;
    task->period = 1;
    task->last_run = 3;
    return enqueue(task);
}

TEST(task_timeout_ends_a_periodic_task_or_only_its_run)
{
    open_pool((Options){TP_DELAY, .limits = {1, 1}});
    Task *stopping = submit_periodic(false);
    Task *repeating = submit_periodic(true);
    CHECK_EQ(await_end(stopping), TP_TIMED_OUT);
    CHECK_EQ(await_end(repeating), TP_OK);
    CHECK_EQ(close_pool().timed_out, 1);
    CHECK(stopping->runs == 1 && repeating->runs == 3 && repeating->timeouts == 3);
}

/* ---- Races ---- */

static void beat_timeout_and_hold(Task *task)
{
    task->number = tp_worker_beat_timeout(tp_current_worker());
    task->other->is_let_go = true;
    hold(task);
}

TEST(task_timeout_that_has_been_beaten_never_fires)
{
    open_fixed(2);
    are_timers_late = true;
    Task *task = with_task_timeout(1, new_task(beat_timeout_and_hold));
    task->other = new_task(nothing);
    enqueue(task);
    AWAIT(task->other->is_let_go);
    are_timers_late = false;
    await_end(enqueue(with_task_timeout(1, new_task(sleep_for_ever))));
    let_go(task);
    CHECK_EQ(await_end(task), TP_OK);
    CHECK(task->number);
    close_pool();
}

static void sleep_and_beat_timeout(Task *task)
{
    sleep_for_ever(task);
    CHECK(!tp_worker_beat_timeout(tp_current_worker()));
}

static void await_return(Task *task)
{
    AWAIT(task->returns && stats().workers == 0);
}

TEST(task_timeout_stands_if_the_worker_is_gone_before_the_host_hears_of_it)
{
    open_fixed(1);
    Task *task = with_task_timeout(1, new_task(sleep_and_beat_timeout));
    task->overture = await_return;
    enqueue(task);
    close_pool();
    CHECK_EQ(task->fate, TP_TIMED_OUT);
}

static void run_for_number(Task *task)
{
    while (tp_now() < task->started + (tp_time)task->number) {
        switch_threads();
    }
}

/* Each loss makes the next task's chance better, and each win worse, so they stay neck and neck. */
static void race(Task *(*contender)(tp_time lead), tp_status loss)
{
    open_fixed(1);
    size_t wins = 0;
    size_t losses = 0;
    for (tp_time lead = 100 * TP_MICROSECOND; wins < 100 || losses < 100;) {
        Task *task = contender(lead);
        tp_status fate = await_end(task);
        CHECK(fate == TP_OK || fate == loss);
        ++*(fate == TP_OK ? &wins : &losses);
        lead += fate == TP_OK ? -(lead / 8) : 1 + (lead / 8);
    }
    close_pool();
}

static Task *racing_its_start(tp_time lead)
{
    return enqueue(with_queue_timeout(lead, new_task(nothing)));
}

static Task *racing_its_end(tp_time lead)
{
    Task *task = with_task_timeout(lead, keyed(0, run_for_number));
    task->number = (size_t)(TP_SECOND / (1 + (lead / 16))); /* so even a late timer can win */
    return enqueue(task);
}

TEST(queue_timeout_races_the_start_and_exactly_one_wins)
{
    race(racing_its_start, TP_EXPIRED);
}

TEST(task_timeout_races_the_end_and_exactly_one_wins)
{
    race(racing_its_end, TP_TIMED_OUT);
}
