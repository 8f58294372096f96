/* The delay queue and periodic tasks. */
#include "host.h"

static void open_delayed(size_t workers, size_t capacity)
{
    open_pool((Options){TP_DELAY, .limits = {workers, workers, .capacity = capacity}});
}

static Task *repeat(Action *body, tp_time first_due, size_t last_run)
{
    Task *task = new_task(body);
    task->core.kind = TP_PERIODIC;
    task->request.order.rank = first_due;
    task->period = 10 * TP_MICROSECOND;
    task->last_run = last_run;
    CHECK_EQ(offer(task), TP_OK);
    return task;
}

TEST(delayed_tasks_run_earliest_first_never_early_and_despite_shutdown)
{
    open_delayed(1, TP_UNBOUNDED);
    occupy_worker();
    tp_time last = tp_from_now(5 * MOMENT);
    for (tp_time i = 0; i < 5; i++) {
        submit_at(last - (i * MOMENT), nothing);
    }
    close_pool();
    for (size_t i = 1; i <= 5; i++) {
        CHECK_EQ(task_at(i)->turn, 6 - i);
        CHECK(task_at(i)->started >= task_at(i)->request.order.rank);
    }
}

TEST(earlier_task_cuts_the_timed_wait_short)
{
    open_delayed(2, TP_UNBOUNDED);
    Task *distant = submit_at(tp_from_now(HOUR), nothing);
    for (size_t i = 0; i < 5; i++) {
        AWAIT(stats().idle_workers == stats().workers);
        CHECK_EQ(await_end(submit_at(tp_from_now(MOMENT), nothing)), TP_OK);
    }
    tp_pool_shutdown(pool, TP_SHUTDOWN, TP_FOREVER, NULL);
    cancel(distant);
    close_pool();
}

TEST(timed_wait_is_passed_on_by_a_worker_that_takes_a_task)
{
    open_delayed(3, TP_UNBOUNDED);
    while (prestart() == TP_OK) {
    }
    for (tp_time i = 1; i <= 3; i++) {
        submit_at(tp_from_now(i * MOMENT), meet);
    }
    await_all();
    close_pool();
}

static void open_with_brief_workers(void)
{
    open_pool((Options){TP_DELAY, .limits = {0, 2, .keep_alive = MOMENT / 10}});
}

TEST(last_worker_outstays_its_keep_alive_for_a_delayed_task)
{
    open_with_brief_workers();
    CHECK_EQ(await_end(submit_at(tp_from_now(3 * MOMENT), nothing)), TP_OK);
    CHECK_EQ(tally.initialized, 1);
    close_pool();
}

TEST(last_worker_retires_once_its_delayed_task_is_cancelled)
{
    open_with_brief_workers();
    Task *distant = submit_at(tp_from_now(HOUR), nothing);
    AWAIT(stats().idle_workers == 1);
    tp_sleep(&runtime, tp_from_now(MOMENT));
    cancel(distant);
    AWAIT(stats().workers == 0);
    close_pool();
}

TEST(taker_gets_a_delayed_task_only_when_it_is_due)
{
    open_delayed(1, TP_UNBOUNDED);
    occupy_worker();
    Task *distant = submit_at(tp_from_now(HOUR), nothing);
    Task *soon = submit_at(tp_from_now(MOMENT), nothing);
    CHECK_EQ(tp_pool_take(pool, TP_FOREVER, NULL), TP_OK);
    CHECK(soon->fate == TP_TAKEN && tp_now() >= soon->request.order.rank);
    CHECK_EQ(tp_pool_take(pool, tp_from_now(MOMENT), NULL), TP_TIMEOUT);
    cancel(distant);
    close_pool();
}

static void check_no_overlap(Task *task)
{
    size_t runs = task->runs;
    doze();
    CHECK_EQ(task->runs, runs);
}

TEST(periodic_task_never_overlaps_itself_and_counts_once)
{
    open_delayed(3, TP_UNBOUNDED);
    Task *periodic = repeat(check_no_overlap, 0, 20);
    await_end(periodic);
    CHECK_EQ(periodic->runs, 20);
    CHECK_EQ(close_pool().submitted, 1);
}

TEST(running_periodic_task_keeps_its_place_until_shutdown_ends_it)
{
    open_delayed(2, 1);
    Task *periodic = repeat(hold, 0, 0);
    AWAIT(periodic->runs);
    CHECK_EQ(offer(new_task(nothing)), TP_FULL);
    close_pool();
    CHECK_EQ(periodic->fate, TP_CANCELLED);
}

TEST(shutdown_cancels_every_periodic_task_and_no_other)
{
    open_delayed(1, TP_UNBOUNDED);
    uint64_t seed = 0;
    for (size_t i = 0; i < 500; i++) {
        tp_time due = tp_from_now(HOUR + ((tp_time)random_below(&seed, 1000) * TP_SECOND));
        random_below(&seed, 2) ? repeat(nothing, due, 0) : submit_at(due, nothing);
    }
    tp_pool_shutdown(pool, TP_SHUTDOWN, TP_FOREVER, NULL);
    for (size_t i = 0; i < task_count(); i++) {
        CHECK_EQ(task_at(i)->endings, task_at(i)->core.kind == TP_PERIODIC);
    }
    tp_pool_drain(pool, NULL);
    close_pool();
}

static void sleep_in_first_run(Task *task)
{
    if (task->runs == 1) {
        sleep_for_ever(task);
    }
    CHECK_EQ(tp_interrupted(), task->runs == 1);
}

TEST(interrupt_ends_with_the_run_of_a_periodic_task)
{
    open_delayed(1, TP_UNBOUNDED);
    Task *periodic = repeat(sleep_in_first_run, 0, 2);
    AWAIT(tp_pool_interrupt(pool, &periodic->core));
    CHECK_EQ(await_end(periodic), TP_OK);
    close_pool();
}

TEST(shutdown_cancels_exactly_the_tasks_that_come_due_after_its_cutoff)
{
    open_delayed(1, TP_UNBOUNDED);
    uint64_t seed = 0;
    tp_time first = tp_from_now(HOUR);
    for (size_t i = 0; i < 500; i++) {
        submit_at(first + (tp_time)random_below(&seed, 100), nothing);
    }
    for (tp_time cutoff = first + 90; cutoff >= first; cutoff -= 30) {
        tp_pool_shutdown(pool, TP_SHUTDOWN, cutoff, NULL);
        for (size_t i = 0; i < task_count(); i++) {
            CHECK_EQ(task_at(i)->endings, task_at(i)->request.order.rank > cutoff);
        }
    }
    Task *survivor = task_at(0);
    while (survivor->endings) {
        survivor++;
    }
    tp_pool_shutdown(pool, TP_SHUTDOWN, tp_now(), NULL);
    CHECK_EQ(survivor->fate, TP_CANCELLED);
    close_pool();
}

TEST(cutoff_leaves_the_backlog_of_other_queues_alone)
{
    open_pool((Options){TP_PRIORITY, .timings = true, .limits = {1, 1}});
    occupy_worker();
    submit_at(INT64_MAX, nothing);
    tp_pool_shutdown(pool, TP_SHUTDOWN, 0, NULL);
    CHECK_EQ(close_pool().outcomes[TP_SUCCEEDED], 2);
}
