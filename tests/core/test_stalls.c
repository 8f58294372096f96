/* Workers that wait for their own pool. */
#include "host.h"

enum { FOREST = 300 };

static void branch(Task *task)
{
    (void)task;
    if (task_count() < FOREST) {
        Task *left = submit(branch);
        Task *right = submit(branch);
        CHECK_EQ(await_end(right), TP_OK);
        CHECK_EQ(await_end(left), TP_OK);
    }
}

TEST(stalled_tree_of_tasks_finishes_on_any_number_of_workers)
{
    for (size_t workers = 1; workers <= 4; workers++) {
        begin_case("%zu workers", workers);
        open_fixed(workers);
        await_end(submit(branch));
        CHECK(close_pool().outcomes[TP_SUCCEEDED] >= FOREST);
    }
}

static void await_child(Task *task)
{
    task->other = submit(nothing);
    await_end(task->other);
}

TEST(stall_is_ended_by_growing_before_a_spare_is_started)
{
    for (size_t workers = 1; workers <= 2; workers++) {
        open_fixed(workers);
        Task *parent = submit(await_child);
        await_end(parent);
        CHECK(parent->other->worker != parent->worker);
        CHECK_EQ(close_pool().largest_workers, 2);
    }
}

TEST(stall_needs_every_worker_to_wait)
{
    open_fixed(2);
    Task *busy = occupy_worker();
    Task *parent = submit(await_child);
    AWAIT(tally.runs == 2 && tp_pool_queued(pool) == 1);
    CHECK_EQ(wait_until(parent, tp_from_now(MOMENT)), TP_TIMEOUT);
    let_go(busy);
    await_end(parent);
    CHECK_EQ(close_pool().largest_workers, 2);
}

TEST(stall_begins_when_the_last_other_worker_retires)
{
    open_fixed(2);
    Task *busy = occupy_worker();
    Task *parent = submit(await_child);
    AWAIT(tally.runs == 2 && tp_pool_queued(pool) == 1);
    limits.core_workers = limits.max_workers = 1;
    resize();
    let_go(busy);
    await_end(parent);
    CHECK_EQ(tally.initialized, 3);
    close_pool();
}

/* Runs `body` on the only worker of a new pool. */
static tp_status result_alone(Options options, Action *body)
{
    options.limits.core_workers = options.limits.max_workers = 1;
    open_pool(options);
    Task *task = submit(body);
    await_end(task);
    close_pool();
    return task->result;
}

static void await_child_briefly(Task *task)
{
    task->result = wait_until(submit(nothing), tp_from_now(MOMENT));
}

TEST(wait_with_a_deadline_is_no_stall)
{
    CHECK_EQ(result_alone((Options){0}, await_child_briefly), TP_TIMEOUT);
}

static void await_delayed_child(Task *task)
{
    tp_time due = tp_from_now(MOMENT);
    Task *child = submit_at(due, nothing);
    task->result = await_end(child);
    CHECK(child->started >= due);
}

TEST(spare_runs_a_delayed_task_when_it_is_due)
{
    CHECK_EQ(result_alone((Options){.queue = TP_DELAY}, await_delayed_child), TP_OK);
}

static void await_middle_item(Task *task)
{
    Batch *batch = submit_batch(5, nothing);
    task->result = await_end(&batch->items[2]);
    CHECK_EQ(batch->items[3].runs, 0);
}

TEST(spare_runs_a_batch_only_as_far_as_its_item)
{
    CHECK_EQ(result_alone((Options){0}, await_middle_item), TP_OK);
}

static void offer_child(Task *task)
{
    task->result = offer(new_task(nothing));
}

TEST(spare_runs_the_task_that_a_stalled_submitter_has_no_room_for)
{
    Options options = {TP_HANDOFF, .limits.policy = TP_BLOCK};
    CHECK_EQ(result_alone(options, offer_child), TP_OK);
}

static void await_child_then_let_go(Task *task)
{
    await_child(task);
    let_go(task);
}

static void check_spare_between_jobs(Action *callback, Action *destructor)
{
    open_fixed(1);
    Task *parent = new_task(nothing);
    parent->callback = callback;
    parent->destructor = destructor;
    CHECK_EQ(offer(parent), TP_OK);
    AWAIT(parent->is_let_go);
    CHECK_EQ(tally.initialized, 2);
    close_pool();
}

TEST(stalled_callback_gets_a_spare)
{
    check_spare_between_jobs(await_child_then_let_go, NULL);
}

TEST(stalled_destructor_gets_a_spare)
{
    check_spare_between_jobs(NULL, await_child_then_let_go);
}

static void meet_and_await_termination(Task *task)
{
    meet(task);
    tp_pool_shutdown(pool, TP_SHUTDOWN, TP_FOREVER, NULL);
    CHECK_EQ(tp_pool_await_termination(pool, TP_FOREVER), TP_DEADLOCK);
}

TEST(stalled_waits_for_termination_are_refused_one_by_one)
{
    open_fixed(3);
    submit_batch(3, meet_and_await_termination);
    CHECK_EQ(close_pool().outcomes[TP_SUCCEEDED], 3);
}
