/* The concurrency limit: that it binds, and that nothing waits for ever because of it. */
#include <sched.h>

#include "host.h"

enum { WORKERS = 4, JOBS = 200 };

static void open_adaptive(tp_queue_kind queue)
{
    size_t capacity = queue == TP_RING ? JOBS : 0;
    open_pool((Options){queue, .adaptive = true, .limits = {WORKERS, WORKERS, capacity}});
}

static void open_held_back(tp_queue_kind queue)
{
    open_adaptive(queue);
    hold_back(1, WORKERS);
}

/* Returns a task that holds the one place under a pinned limit, with `count` queued behind it. */
static Task *open_with_jobs_held_back(size_t count, Action *body)
{
    open_held_back(TP_LINKED);
    Task *running = occupy_worker();
    for (size_t i = 0; i < count; i++) {
        submit(body);
    }
    CHECK_EQ(wait_until(task_at(task_count() - 1), tp_from_now(MOMENT)), TP_TIMEOUT);
    CHECK_EQ(stats().running, 1);
    return running;
}

/* ---- The limit binds ---- */

static void check_within_limit(Task *task)
{
    (void)task;
    switch_threads();
    tp_stats seen = stats();
    CHECK(seen.running <= seen.concurrency);
}

TEST(no_more_jobs_or_items_run_at_once_than_the_limit)
{
    for (size_t limit = 1; limit < WORKERS; limit++) {
        open_adaptive(TP_LINKED);
        hold_back(limit, WORKERS);
        for (size_t i = 0; i < JOBS; i++) {
            submit(check_within_limit);
        }
        submit_batch(JOBS, check_within_limit);
        await_all();
        close_pool();
    }
}

TEST(pool_that_is_not_adaptive_takes_no_samples)
{
    open_fixed(WORKERS);
    submit_batch(10 * (size_t)JOBS, nothing);
    await_all();
    CHECK_EQ(close_pool().concurrency, WORKERS);
    CHECK_EQ(samples_taken(), 0);
}

static bool takes_no_sample_for_a_while(void)
{
    size_t before = samples_taken();
    tp_sleep(&runtime, tp_from_now(5 * MOMENT));
    return samples_taken() == before;
}

TEST(samples_go_on_while_jobs_are_held_back_and_stop_in_an_idle_pool)
{
    Task *running = open_with_jobs_held_back(1, nothing);
    size_t before = samples_taken();
    AWAIT(samples_taken() > before + 10);
    let_go(running);
    await_all();
    AWAIT(takes_no_sample_for_a_while());
    close_pool();
}

TEST(holding_back_changes_neither_admission_nor_the_order_of_starts)
{
    open_pool((Options){.adaptive = true, .limits = {WORKERS, WORKERS, .capacity = 2}});
    hold_back(1, WORKERS);
    size_t first = task_count();
    for (size_t i = 0; i < WORKERS + 2; i++) {
        submit(hold);
    }
    CHECK_EQ(tp_pool_queued(pool), 2);
    CHECK_EQ(offer(new_task(nothing)), TP_FULL);
    close_pool();
    for (size_t i = first; i < first + WORKERS + 2; i++) {
        CHECK_EQ(task_at(i)->turn, i);
    }
}

/* ---- Threads that would only be held back ---- */

/* The start of the last of WORKERS returns only once the held tasks and a batch have all ended. */
static tp_start_failure start_slowly(tp_ticket ticket)
{
    tp_start_failure failure = start_worker(ticket);
    if (ticket == WORKERS) {
        for (size_t i = 0; i < WORKERS - 1; i++) {
            let_go(task_at(i));
        }
        AWAIT(tally.runs == WORKERS - 1 + JOBS && !stats().running);
    }
    return failure;
}

/* Follows WORKERS - 1 other runs, and makes sure that the new worker takes part. */
static void await_every_worker(Task *task)
{
    (void)task;
    AWAIT(tally.runs >= WORKERS - 1 + WORKERS);
}

TEST(burst_that_drains_during_a_thread_start_gets_no_more_threads_until_it_blocks)
{
    enum { MAXIMUM = 4 * WORKERS };
    open_pool((Options){.adaptive = true, .limits = {MAXIMUM, MAXIMUM}, .start = start_slowly});
    pin_limit(MAXIMUM);
    for (size_t i = 0; i < WORKERS - 1; i++) {
        occupy_worker();
    }
    submit_batch(JOBS, await_every_worker);
    CHECK_EQ(stats().concurrency, WORKERS - 1);
    pin_limit(WORKERS - 1);
    tp_sleep(&runtime, tp_from_now(MOMENT));

    /* Two running tasks keep the pool loaded, so no pause can end the next burst. */
    occupy_worker();
    occupy_worker();
    for (size_t i = 0; i < JOBS; i++) {
        await_end(submit(nothing));
    }
    for (size_t i = 0; i < MAXIMUM; i++) {
        submit(hold);
    }
    CHECK_EQ(stats().workers, WORKERS);
    steer_freely();
    AWAIT(stats().running == MAXIMUM);
    close_pool();
}

/* ---- The limit gives way ---- */

TEST(jobs_held_back_still_meet_in_every_queue)
{
    for (tp_queue_kind queue = TP_LINKED; queue <= TP_DELAY; queue++) {
        begin_case("queue %d", queue);
        open_adaptive(queue);
        for (size_t round = 0; round < 5; round++) {
            hold_back(1, WORKERS);
            steer_freely();
            run_together(WORKERS);
        }
        close_pool();
    }
}

TEST(jobs_held_back_get_threads_that_have_not_been_started)
{
    for (size_t quick_jobs = 0; quick_jobs <= JOBS; quick_jobs += JOBS) {
        open_pool((Options){.adaptive = true, .limits = {16, 16}});
        hold_back(1, 2);
        for (size_t i = 0; i < quick_jobs; i++) {
            submit(nothing);
        }
        size_t runs = task_count() + 16;
        for (size_t i = 0; i < 16; i++) {
            submit(hold);
        }
        steer_freely();
        AWAIT(tally.runs == runs);
        close_pool();
    }
}

TEST(items_held_back_still_meet)
{
    open_held_back(TP_LINKED);
    Batch *batch = new_batch(JOBS + WORKERS, nothing);
    for (size_t item = JOBS; item < JOBS + WORKERS; item++) {
        batch->items[item].body = hold;
    }
    CHECK_EQ(offer_batch(batch), TP_OK);
    AWAIT(batch->items[JOBS].runs);
    steer_freely();
    AWAIT(stats().running == WORKERS);
    close_pool();
}

/* As small calls do for the GIL, so that the workers keep putting each other to sleep. */
static void contend(Task *task)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    (void)task;
    drop_gil();
    pthread_mutex_lock(&mutex);
    sched_yield();
    pthread_mutex_unlock(&mutex);
    take_gil();
}

/* The controller does everything here. Sooner or later it at least tries a lower limit. */
TEST(contending_jobs_lower_the_limit_and_jobs_held_back_then_meet)
{
    for (bool has_lowered = false; !has_lowered;) {
        open_pool((Options){.adaptive = true, .limits = {16, 16}});
        Batch *batch = submit_batch(20000, contend);
        while (!has_lowered && !batch->items[19999].runs) {
            doze();
            has_lowered = stats().concurrency < 16;
        }
        cancel_batch(batch);
        await_all();
        run_together(16);
        close_pool();
    }
}

static void hold_in_epilogue(bool is_callback)
{
    open_held_back(TP_LINKED);
    Task *task = new_task(nothing);
    *(is_callback ? &task->callback : &task->destructor) = hold;
    CHECK_EQ(offer(task), TP_OK);
    await_end(task);
    steer_freely();
    run_together(WORKERS - 1);
    let_go(task);
    close_pool();
}

TEST(blocked_callback_or_destructor_keeps_no_job_held_back)
{
    hold_in_epilogue(true);
    hold_in_epilogue(false);
}

TEST(worker_that_waits_through_the_core_keeps_no_job_held_back)
{
    open_held_back(TP_LINKED);
    for (size_t i = 1; i < WORKERS; i++) {
        submit(sleep_for_ever);
    }
    CHECK_EQ(await_end(submit(nothing)), TP_OK);
    CHECK_EQ(stats().concurrency, 1);
    tp_pool_shutdown(pool, TP_STOP, TP_CANCEL_ALL, NULL);
    close_pool();
}

static void descend(Task *task)
{
    if (task->number > 0) {
        Task *child = new_task(descend);
        child->number = task->number - 1;
        CHECK_EQ(offer(child), TP_OK);
        await_end(child);
    }
}

TEST(workers_held_back_are_all_used_before_the_first_spare)
{
    open_held_back(TP_LINKED);
    Task *root = new_task(descend);
    root->number = WORKERS;
    CHECK_EQ(offer(root), TP_OK);
    await_end(root);
    CHECK_EQ(close_pool().largest_workers, WORKERS + 1);
}

TEST(delayed_task_that_comes_due_while_held_back_starts)
{
    open_held_back(TP_DELAY);
    occupy_worker();
    Task *distant = submit_at(tp_from_now(HOUR), nothing);
    Task *near = submit_at(tp_from_now(MOMENT), nothing);
    CHECK_EQ(wait_until(near, tp_from_now(2 * MOMENT)), TP_TIMEOUT);
    steer_freely();
    CHECK_EQ(await_end(near), TP_OK);
    AWAIT(takes_no_sample_for_a_while());
    cancel(distant);
    close_pool();
}

/* ---- Resizing, retiring and shutting down ---- */

TEST(new_maximum_releases_the_jobs_held_back)
{
    for (size_t maximum = WORKERS - 1; maximum <= WORKERS + 1; maximum += 2) {
        open_with_jobs_held_back(WORKERS, hold);
        pin_limit(maximum); /* no higher, since a sample may come before the resize */
        limits.core_workers = limits.max_workers = maximum;
        resize();
        CHECK_EQ(stats().concurrency, maximum);
        AWAIT(stats().running == maximum && stats().workers == maximum);
        close_pool();
    }
}

TEST(shrinking_to_one_worker_strands_no_job_held_back)
{
    Task *running = open_with_jobs_held_back(WORKERS, nothing);
    limits.core_workers = limits.max_workers = 1;
    resize();
    AWAIT(stats().workers == 1);
    let_go(running);
    await_all();
    close_pool();
}

TEST(idle_workers_outstay_their_keep_alive_for_jobs_held_back)
{
    Task *running = open_with_jobs_held_back(1, nothing);
    limits.core_workers = 0;
    limits.keep_alive = TP_MICROSECOND;
    resize();
    tp_sleep(&runtime, tp_from_now(MOMENT));
    CHECK_EQ(stats().workers, WORKERS);
    let_go(running);
    AWAIT(stats().workers == 0);
    close_pool();
}

TEST(jobs_held_back_still_meet_after_shutdown)
{
    open_with_jobs_held_back(WORKERS - 1, hold);
    tp_pool_shutdown(pool, TP_SHUTDOWN, TP_FOREVER, NULL);
    steer_freely();
    AWAIT(stats().running == WORKERS);
    close_pool();
}

TEST(stop_cancels_the_jobs_held_back_and_retires_their_workers)
{
    open_with_jobs_held_back(2, nothing);
    tp_pool_shutdown(pool, TP_STOP, TP_CANCEL_ALL, NULL);
    AWAIT(tally.finalized == WORKERS - 1);
    CHECK_EQ(close_pool().outcomes[TP_SKIPPED], 2);
}
