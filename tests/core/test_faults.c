/* Running out of memory and of threads. */
#include "host.h"

/* ---- Each chance of failure in turn ---- */

static void check_status(Fault fault, tp_status status)
{
    bool is_signal = fault == SIGNAL_BEFORE_START || fault == SIGNAL_AFTER_START;
    bool is_fault = status == TP_NO_THREAD || (status == TP_NO_MEMORY && fault == NO_MEMORY) ||
                    (status == TP_HOST_ERROR && is_signal);
    CHECK(is_fault || status == TP_OK || status == TP_PENDING || status == TP_FULL ||
          status == TP_TIMEOUT);
}

/* With every worker in here, the pool needs spares. */
static void await_child(Task *task)
{
    Task *child = new_task(nothing);
    child->request.timeout = TP_MICROSECOND;
    if (offer(child) == TP_OK) {
        task->result = wait_until(child, TP_FOREVER);
        CHECK(task->result == TP_OK || task->result == TP_DEADLOCK);
    }
}

static void offer_constrained(Fault fault, size_t index)
{
    Task *task = keyed(index % KEYS, hold);
    task->request.is_async = true;
    task->callback = nothing; /* for which a timer thread starts another */
    with_queue_timeout(index % 5 == 4, with_task_timeout(index % 2 == 1, with_interval(1, task)));
    check_status(fault, offer(task));
}

/* Makes the table of keys grow and shrink, and has a worker abandoned and replaced. */
static void exercise_constraints(Fault fault, size_t tasks)
{
    for (size_t i = 0; i < tasks; i++) {
        offer_constrained(fault, i);
    }
    size_t first = task_count();
    Task *stuck = with_task_timeout(1, new_task(hold));
    stuck->request.is_async = true;
    check_status(fault, offer(stuck));
    for (size_t i = 0; i < first; i++) {
        let_go(task_at(i));
    }
    await_all();
    AWAIT(stuck->abandonments || !stuck->receipt.is_accepted || stuck->fate != TP_TIMED_OUT);
    let_go(stuck);
}

/* Passes every other place where the core allocates or starts a thread. Tasks stay held meanwhile.
 */
static void exercise(Fault fault, size_t tasks)
{
    check_status(fault, prestart());
    for (size_t i = 0; i < tasks; i++) {
        Task *task = new_task(hold);
        task->request.is_async = i % 2;
        task->request.timeout = TP_MICROSECOND;
        check_status(fault, offer(task));
    }
    check_status(fault, offer_batch(new_batch(3, hold)));
    limits.core_workers = limits.max_workers += 2;
    resize();
    check_status(fault, tp_pool_take(pool, 0, NULL));
    check_status(fault, tp_pool_await_termination(pool, 0));
    for (size_t i = 0; i < task_count(); i++) {
        let_go(task_at(i));
    }
    await_all();
    limits.core_workers = limits.max_workers = 1;
    resize();
    Task *parent = new_task(await_child);
    check_status(fault, offer(parent));
    if (parent->receipt.is_accepted) {
        await_end(parent);
    }
}

/* Returns whether the fault struck. */
static bool survives(Options options, size_t tasks, Fault fault)
{
    if (!try_open_pool(options)) {
        CHECK_EQ(live_allocations(), 0);
        return disarm_fault();
    }
    steer_at_random(tasks);
    (options.abandon_after ? exercise_constraints : exercise)(fault, tasks);
    await_all();
    bool struck = disarm_fault();
    AWAIT(!abandoned_now());
    CHECK_EQ(await_end(submit(nothing)), TP_OK);
    close_pool();
    return struck;
}

static void inject_in_turn(Fault fault, bool lasting)
{
    static const struct {
        Options options;
        size_t tasks;
    } cases[] = {
        {{TP_LINKED, .limits = {2, 2}}, 0},
        {{TP_LINKED, .limits = {2, 2}}, 4},
        {{TP_LINKED, .adaptive = true, .limits = {2, 2}}, 40},
        {{TP_RING, true, .limits = {1, 3, 2, .policy = TP_DISCARD_OLDEST}}, 7},
        {{TP_HANDOFF, true, .limits = {0, 2, .policy = TP_BLOCK}}, 6},
        {{TP_PRIORITY, .limits = {1, 2, 65, .policy = TP_BLOCK}}, 72},
        {{TP_DELAY, true, .adaptive = true, .limits = {2, 2}}, 70},
        {{TP_PRIORITY, .limits = {2, 2}, .abandon_after = 1}, 70},
        {{TP_HANDOFF, true, .limits = {0, 2, .policy = TP_BLOCK}, .abandon_after = 1}, 6},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        size_t spared = 0;
        do {
            begin_case("case %zu, after %zu chances", i, spared);
            arm_fault(fault, spared++, lasting);
        } while (survives(cases[i].options, cases[i].tasks, fault));
        CHECK(spared > 2);
    }
}

TEST(any_one_allocation_may_fail)
{
    inject_in_turn(NO_MEMORY, false);
}

TEST(memory_may_run_out_for_good_at_any_point)
{
    inject_in_turn(NO_MEMORY, true);
}

TEST(any_one_thread_start_may_fail)
{
    inject_in_turn(NO_THREAD, false);
}

TEST(threads_may_run_out_for_good_at_any_point)
{
    inject_in_turn(NO_THREAD, true);
}

TEST(signal_may_break_off_any_start_before_the_thread_exists)
{
    inject_in_turn(SIGNAL_BEFORE_START, false);
    inject_in_turn(SIGNAL_BEFORE_START, true);
}

TEST(signal_may_break_off_any_start_after_the_thread_exists)
{
    inject_in_turn(SIGNAL_AFTER_START, false);
    inject_in_turn(SIGNAL_AFTER_START, true);
}

/* ---- Particular cases ---- */

TEST(pending_task_fails_if_the_store_cannot_grow_for_it)
{
    open_pool((Options){TP_PRIORITY, .limits = {1, 1, 1, .policy = TP_BLOCK}});
    occupy_worker();
    submit(nothing);
    for (size_t i = 0; i < 200; i++) {
        submit_pending();
    }
    arm_fault(NO_MEMORY, 0, true);
    limits.capacity = TP_UNBOUNDED;
    resize();
    CHECK(disarm_fault());
    CHECK_EQ(task_at(task_count() - 1)->fate, TP_NO_MEMORY);
    tp_stats counts = close_pool();
    CHECK_EQ(counts.rejected, task_count() - tally.runs);
}

TEST(failed_start_queues_the_task_only_with_a_worker_and_room)
{
    open_pool((Options){.limits = {3, 3, .capacity = 1}});
    arm_fault(NO_THREAD, 0, false);
    CHECK_EQ(offer(new_task(nothing)), TP_NO_THREAD);
    occupy_worker();
    arm_fault(NO_THREAD, 0, true);
    Task *queued = submit(nothing);
    CHECK_EQ(offer(new_task(nothing)), TP_NO_THREAD);
    close_pool();
    CHECK_EQ(queued->runs, 1);
}

/* ---- Races, forced by acting from inside a start ---- */

static bool first_start_is_transient;

/* A second task is accepted on the strength of the first worker, which then does not come. */
static tp_start_failure fail_around_a_submission(tp_ticket ticket)
{
    if (ticket == 1) {
        submit(nothing);
    }
    return ticket > 2 ? start_worker(ticket)
                      : start_failure(ticket == 1 && first_start_is_transient);
}

TEST(backlog_fails_when_its_last_hope_of_a_worker_does)
{
    open_pool((Options){.limits = {2, 2}, .start = fail_around_a_submission});
    CHECK_EQ(offer(new_task(nothing)), TP_NO_THREAD);
    CHECK_EQ(await_end(task_at(1)), TP_NO_THREAD);
    close_pool();
}

TEST(backlog_gets_a_new_worker_when_a_signal_breaks_off_the_last_start)
{
    first_start_is_transient = true;
    open_pool((Options){.limits = {2, 2}, .start = fail_around_a_submission});
    CHECK_EQ(offer(new_task(nothing)), TP_HOST_ERROR);
    CHECK_EQ(await_end(task_at(1)), TP_OK);
    close_pool();
}

static tp_start_failure fail_after_the_claim(tp_ticket ticket)
{
    CHECK(!start_worker(ticket).error);
    AWAIT(tally.initialized);
    CHECK(!tp_worker_main(pool, ticket, NULL));
    return start_failure(true);
}

TEST(claimed_ticket_can_be_neither_claimed_again_nor_revoked)
{
    open_pool((Options){.limits = {1, 1}, .start = fail_after_the_claim});
    Task *task = new_task(nothing);
    CHECK_EQ(offer(task), TP_HOST_ERROR);
    CHECK_EQ(await_end(task), TP_OK);
    close_pool();
}

static tp_start_failure fail_after_shutdown(tp_ticket ticket)
{
    (void)ticket;
    tp_pool_shutdown(pool, TP_SHUTDOWN, TP_FOREVER, NULL);
    return start_failure(true);
}

TEST(revoked_ticket_is_void_and_does_not_hold_up_termination)
{
    open_pool((Options){.limits = {1, 1}, .start = fail_after_shutdown});
    CHECK_EQ(offer(new_task(nothing)), TP_HOST_ERROR);
    CHECK_EQ(tp_pool_state(pool), TP_TERMINATED);
    CHECK(!tp_worker_main(pool, 1, NULL));
    close_pool();
}

static tp_start_failure fail_after_a_run_elsewhere(tp_ticket ticket)
{
    if (ticket == 1) {
        return start_worker(ticket);
    }
    AWAIT(tally.runs && stats().running == 0);
    return start_failure(true);
}

TEST(periodic_task_that_has_run_is_not_taken_back)
{
    open_pool((Options){TP_DELAY, true, .limits = {2, 2}, .start = fail_after_a_run_elsewhere});
    CHECK_EQ(prestart(), TP_OK);
    Task *periodic = new_task(nothing);
    periodic->core.kind = TP_PERIODIC;
    periodic->period = HOUR;
    CHECK_EQ(offer(periodic), TP_HOST_ERROR);
    CHECK(periodic->receipt.is_accepted);
    close_pool();
}

static tp_start_failure submit_pending_and_fail(tp_ticket ticket)
{
    CHECK_EQ(ticket, 1); /* one attempt, however many tasks there are */
    for (size_t i = 0; i < 3; i++) {
        submit_pending();
    }
    return start_failure(false);
}

TEST(pending_tasks_fail_together_when_no_worker_can_start)
{
    open_pool((Options){TP_HANDOFF, .limits = {1, 1, .policy = TP_BLOCK},
                        .start = submit_pending_and_fail});
    CHECK_EQ(offer(new_task(nothing)), TP_NO_THREAD);
    for (size_t i = 1; i <= 3; i++) {
        CHECK_EQ(await_end(task_at(i)), TP_NO_THREAD);
    }
    close_pool();
}

/* ---- Tasks whose acceptance may still be undone ---- */

static tp_start_failure look_and_fail(tp_ticket ticket)
{
    (void)ticket;
    tp_stats seen = stats();
    CHECK(seen.submitted == 0 && seen.queued == 0);
    return start_failure(false);
}

TEST(provisional_task_or_batch_is_never_seen_as_submitted)
{
    for (int queue_first = 0; queue_first < 2; queue_first++) {
        open_pool((Options){.queue_first = queue_first, .limits = {1, 1}, .start = look_and_fail});
        CHECK_EQ(offer(new_task(nothing)), TP_NO_THREAD);
        CHECK_EQ(offer_batch(new_batch(3, nothing)), TP_NO_THREAD);
        tp_stats counts = close_pool();
        CHECK(counts.submitted == 0 && counts.rejected == 4);
    }
}

static tp_start_failure take_one_and_fail(tp_ticket ticket)
{
    if (ticket == 1) {
        CHECK_EQ(tp_pool_take(pool, 0, NULL), TP_OK);
        CHECK_EQ(stats().submitted, task_count());
    }
    return start_failure(false);
}

TEST(provisional_batch_stays_accepted_once_an_item_has_left)
{
    open_pool((Options){.limits = {1, 1}, .start = take_one_and_fail});
    Batch *batch = submit_batch(3, nothing);
    CHECK_EQ(batch->items[0].fate, TP_TAKEN);
    CHECK_EQ(await_end(&batch->items[2]), TP_NO_THREAD);
    CHECK_EQ(close_pool().rejected, 0);
}
