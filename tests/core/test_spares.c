/* Spare workers: what they run, how many there are, and what happens when none can help. */
#include "host.h"

static void await_child(Task *task)
{
    task->other = submit(nothing);
    task->result = wait_until(task->other, TP_FOREVER);
}

static Task *submit_numbered(Action *body, size_t number)
{
    Task *task = new_task(body);
    task->number = number;
    CHECK_EQ(offer(task), TP_OK);
    return task;
}

/* ---- What a spare runs ---- */

static void await_second_child(Task *task)
{
    Task *first = submit(nothing);
    await_child(task);
    AWAIT(stats().idle_workers == 1);
    CHECK_EQ(first->runs, 0);
}

TEST(spare_runs_only_what_is_waited_for_in_every_queue)
{
    for (tp_queue_kind queue = TP_LINKED; queue <= TP_DELAY; queue++) {
        if (queue != TP_HANDOFF) {
            begin_case("queue %d", queue);
            open_pool((Options){queue, .limits = {1, 1, .capacity = 4}});
            Task *parent = submit(await_second_child);
            await_end(parent);
            CHECK_EQ(parent->result, TP_OK);
            CHECK_EQ(close_pool().largest_workers, 2);
        }
    }
}

static void await_three_children(Task *task)
{
    Task *children[] = {submit(nothing), submit(nothing), submit(nothing)};
    CHECK_EQ(wait_for(children, 3, (tp_until)task->number, TP_FOREVER), TP_OK);
    AWAIT(stats().idle_workers == 1);
    CHECK_EQ(tally.runs, task->number == TP_NEXT ? 2 : 4);
}

TEST(one_spare_serves_a_wait_for_any_or_all_of_several_tasks)
{
    for (tp_until until = TP_NEXT; until <= TP_ALL_OR_URGENT; until++) {
        open_fixed(1);
        await_end(submit_numbered(await_three_children, until));
        CHECK_EQ(close_pool().largest_workers, 2);
    }
}

static void read_own_batch(Task *task)
{
    Batch *batch = with_results(new_batch(5, nothing), true);
    CHECK_EQ(offer_batch(batch), TP_OK);
    for (size_t item = 0; item < 5; item++) {
        while (tp_results_mark(&batch->results, item) <= TP_AWAITED) {
            CHECK_EQ(tp_await_item(&batch->results, item, pool, TP_FOREVER), TP_OK);
        }
        CHECK(batch->items[item].worker != task->worker);
    }
}

TEST(spare_serves_a_reader_of_results)
{
    open_fixed(1);
    await_end(submit(read_own_batch));
    CHECK_EQ(close_pool().largest_workers, 2);
}

static void shut_down_and_await_child(Task *task)
{
    Task *child = submit(nothing);
    tp_pool_shutdown(pool, TP_SHUTDOWN, TP_FOREVER, NULL);
    task->result = await_end(child);
}

TEST(spare_starts_after_shutdown_too)
{
    open_fixed(1);
    await_end(submit(shut_down_and_await_child));
    CHECK_EQ(close_pool().outcomes[TP_SUCCEEDED], 2);
}

/* ---- Room ---- */

static void overfill(Task *task)
{
    for (size_t i = 0; i < 20; i++) {
        submit(nothing);
    }
    task->result = TP_OK;
}

TEST(spare_gets_a_stalled_submitter_past_every_full_queue)
{
    for (tp_queue_kind queue = TP_LINKED; queue <= TP_DELAY; queue++) {
        begin_case("queue %d", queue);
        size_t capacity = queue == TP_HANDOFF ? 0 : 2;
        open_pool((Options){queue, .limits = {1, 1, capacity, .policy = TP_BLOCK}});
        await_end(submit(overfill));
        CHECK_EQ(close_pool().outcomes[TP_SUCCEEDED], 21);
    }
}

static void offer_distant_task(Task *task)
{
    Task *head = submit_at(tp_from_now(MOMENT), nothing);
    task->other = submit_at(tp_from_now(HOUR), nothing);
    CHECK_EQ(await_end(head), TP_OK);
    CHECK(head->started >= head->request.order.rank);
    CHECK_EQ(cancel(task->other), TP_STORED);
}

TEST(spare_makes_room_in_a_delay_queue_by_running_its_head_when_due)
{
    open_pool((Options){TP_DELAY, .limits = {1, 1, 1, .policy = TP_BLOCK}});
    await_end(submit(offer_distant_task));
    close_pool();
}

static void offer_behind_periodic_task(Task *task)
{
    Task *periodic = new_task(nothing);
    periodic->core.kind = TP_PERIODIC;
    periodic->period = HOUR;
    CHECK_EQ(offer(periodic), TP_OK);
    CHECK_EQ(offer(new_task(nothing)), TP_DEADLOCK);
    task->result = TP_OK;
}

TEST(no_spare_can_make_room_among_periodic_tasks)
{
    open_pool((Options){TP_DELAY, .limits = {1, 1, 1, .policy = TP_BLOCK}});
    await_end(submit(offer_behind_periodic_task));
    CHECK_EQ(close_pool().largest_workers, 1);
}

static void hold_then_submit(Task *task)
{
    hold(task);
    submit(nothing);
}

static void await_held_child(Task *task)
{
    await_end(task->other = submit(hold_then_submit));
}

/* The second worker is idle, so there is no stall either: the spare would wait for ever. */
TEST(job_on_a_spare_does_not_take_the_place_of_a_free_worker)
{
    open_pool((Options){TP_HANDOFF, .limits = {1, 1, .policy = TP_BLOCK}});
    Task *parent = submit(await_held_child);
    AWAIT(tally.runs == 2);
    limits.core_workers = limits.max_workers = 2;
    resize();
    CHECK_EQ(prestart(), TP_OK);
    let_go(task_at(1));
    await_end(parent);
    close_pool();
}

/* ---- How many ---- */

static void descend(Task *task)
{
    if (task->number > 0) {
        task->result = wait_until(submit_numbered(descend, task->number - 1), TP_FOREVER);
    }
}

TEST(chain_of_waits_takes_one_spare_for_each_link)
{
    open_fixed(1);
    await_end(submit_numbered(descend, 30));
    CHECK_EQ(close_pool().largest_workers, 31);
}

static void branch(Task *task)
{
    if (task->number > 0) {
        Task *children[] = {submit_numbered(branch, task->number - 1),
                            submit_numbered(branch, task->number - 1)};
        CHECK_EQ(wait_for(children, 2, TP_ALL, TP_FOREVER), TP_OK);
    }
}

TEST(tree_of_waits_takes_no_more_spares_than_it_is_deep)
{
    enum { DEPTH = 7 };
    for (size_t workers = 1; workers <= 3; workers++) {
        begin_case("%zu workers", workers);
        open_fixed(workers);
        await_end(submit_numbered(branch, DEPTH));
        CHECK(close_pool().largest_workers <= workers + DEPTH);
    }
}

#ifndef __SANITIZE_THREAD__ /* under which a thousand threads take half a minute */
TEST(wait_fails_past_the_last_spare)
{
    open_fixed(1);
    await_end(submit_numbered(descend, TP_MAX_SPARES + 1));
    for (size_t i = 0; i <= TP_MAX_SPARES; i++) {
        CHECK_EQ(task_at(i)->result, i == TP_MAX_SPARES ? TP_DEADLOCK : TP_OK);
    }
    CHECK_EQ(close_pool().largest_workers, 1 + TP_MAX_SPARES);
}
#endif

TEST(spares_are_used_again_and_then_retire_although_workers_stay)
{
    open_fixed(1);
    for (size_t i = 0; i < 5; i++) {
        await_end(submit_numbered(descend, 3));
    }
    CHECK_EQ(stats().largest_workers, 4);
    AWAIT(stats().workers == 1 && tally.finalized == tally.initialized - 1);
    close_pool();
}

/* ---- Failing to start ---- */

static void open_with_started_worker(Options options)
{
    options.limits.core_workers = options.limits.max_workers = 1;
    open_pool(options);
    await_end(submit(nothing));
}

static tp_status result_of(Action *body)
{
    Task *task = submit(body);
    await_end(task);
    return task->result;
}

TEST(wait_fails_if_its_spare_cannot_start_and_the_next_tries_again)
{
    for (Fault fault = NO_MEMORY; fault <= SIGNAL_BEFORE_START; fault++) {
        begin_case("fault %d", fault);
        open_with_started_worker((Options){0});
        arm_fault(fault, 0, false);
        CHECK_EQ(result_of(await_child), TP_DEADLOCK);
        CHECK(disarm_fault());
        CHECK_EQ(result_of(await_child), TP_OK);
        CHECK_EQ(close_pool().outcomes[TP_SUCCEEDED], 5);
    }
}

static void offer_child(Task *task)
{
    task->result = offer(new_task(nothing));
}

TEST(stalled_submitter_is_rejected_if_its_spare_cannot_start)
{
    open_with_started_worker((Options){TP_HANDOFF, .limits.policy = TP_BLOCK});
    arm_fault(NO_THREAD, 0, true);
    CHECK_EQ(result_of(offer_child), TP_DEADLOCK);
    CHECK_EQ(close_pool().rejected, 1);
}

static tp_start_failure cancel_child_and_fail_once(tp_ticket ticket)
{
    if (ticket != 2) {
        return start_worker(ticket);
    }
    cancel(task_at(task_count() - 1));
    return start_failure(false);
}

TEST(failed_spare_that_nobody_missed_does_not_fail_a_later_wait)
{
    open_with_started_worker((Options){.start = cancel_child_and_fail_once});
    CHECK_EQ(result_of(await_child), TP_OK);
    CHECK_EQ(result_of(await_child), TP_OK);
    close_pool();
}

static bool fail_on_second_thread(void)
{
    return tally.initialized < 2;
}

TEST(failed_initializer_of_a_spare_breaks_the_pool_and_ends_the_wait)
{
    open_with_started_worker((Options){.initializer = fail_on_second_thread});
    CHECK_EQ(result_of(await_child), TP_OK);
    CHECK_EQ(task_at(2)->fate, TP_BROKEN);
    close_pool();
}

/* ---- Delays ---- */

static void await_distant_or_near(Task *task)
{
    Task *children[] = {submit_at(tp_from_now(HOUR), nothing),
                        submit_at(tp_from_now(MOMENT), nothing)};
    task->result = wait_for(children, 2, TP_NEXT, TP_FOREVER);
    CHECK(children[1]->started >= children[1]->request.order.rank);
    cancel(children[0]);
}

TEST(spare_runs_the_awaited_task_that_is_due_first)
{
    open_with_started_worker((Options){.queue = TP_DELAY});
    CHECK_EQ(result_of(await_distant_or_near), TP_OK);
    close_pool();
}

TEST(no_spare_starts_before_the_awaited_task_is_due)
{
    open_with_started_worker((Options){.queue = TP_DELAY});
    Task *waiter = submit(await_other);
    waiter->other = submit_at(tp_from_now(HOUR), nothing);
    let_go(waiter);
    CHECK_EQ(wait_until(waiter, tp_from_now(MOMENT)), TP_TIMEOUT);
    cancel(waiter->other);
    await_end(waiter);
    CHECK_EQ(close_pool().largest_workers, 1);
}

/* ---- Cycles ---- */

/* The first `length` tasks wait for each other in a ring, and the rest for the first. */
static void check_cycle(size_t workers, size_t length, size_t bystanders)
{
    begin_case("%zu workers, a ring of %zu and %zu more", workers, length, bystanders);
    open_fixed(workers);
    size_t count = length + bystanders;
    for (size_t i = 0; i < count; i++) {
        submit(await_other);
        AWAIT(tally.runs > i || i >= workers);
    }
    for (size_t i = 0; i < count; i++) {
        task_at(i)->other = task_at(i + 1 < length ? i + 1 : 0);
        let_go(task_at(i));
    }
    close_pool();
    size_t failures = 0;
    for (size_t i = 0; i < count; i++) {
        failures += task_at(i)->result == TP_DEADLOCK;
        CHECK(i < length || task_at(i)->result == TP_OK);
    }
    CHECK_EQ(failures, 1);
}

TEST(exactly_one_wait_of_a_cycle_fails)
{
    check_cycle(1, 1, 0);
    check_cycle(3, 3, 0);
    check_cycle(1, 4, 0);
}

TEST(wait_that_only_leads_into_a_cycle_does_not_fail)
{
    check_cycle(2, 1, 1);
    check_cycle(5, 2, 3);
}

TEST(wait_for_a_task_that_someone_has_taken_out_is_no_cycle)
{
    open_fixed(1);
    Task *waiter = submit(await_other);
    Task *taken = waiter->other = submit(nothing);
    tp_deferred deferred = {0};
    CHECK(tp_place_is_waiting(tp_pool_withdraw(pool, &taken->core, &deferred)));
    tp_pool_run_deferred(pool, &deferred);
    let_go(waiter);
    CHECK_EQ(wait_until(waiter, tp_from_now(MOMENT)), TP_TIMEOUT);
    end_unrun(taken, TP_TAKEN);
    close_pool();
    CHECK_EQ(waiter->result, TP_OK);
}
