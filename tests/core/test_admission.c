/* Who gets in, in what order they run, and what becomes of the rest. */
#include "host.h"

static void open_single(tp_queue_kind queue, size_t capacity, tp_policy policy)
{
    open_pool((Options){queue, .limits = {1, 1, capacity, .policy = policy}});
}

/* Returns the task that holds the only worker. */
static Task *open_full(tp_policy policy)
{
    open_single(TP_LINKED, 1, policy);
    Task *running = occupy_worker();
    submit(nothing);
    return running;
}

static void fill_to_the_brim(Options options)
{
    open_pool(options);
    for (size_t i = 0; i < limits.max_workers + limits.capacity; i++) {
        submit(hold);
    }
    Task *extra = new_task(nothing);
    CHECK_EQ(offer(extra), TP_FULL);
    CHECK_EQ(extra->receipt.workers, limits.max_workers);
    CHECK_EQ(extra->receipt.queued, limits.capacity);
    CHECK_EQ(close_pool().rejected, 1);
}

TEST(pool_holds_exactly_its_workers_and_capacity)
{
    for (tp_queue_kind queue = TP_LINKED; queue < TP_DELAY; queue++) {
        for (size_t core = 0; core <= 3; core++) {
            tp_limits shape = {core, 3, .capacity = queue == TP_HANDOFF ? 0 : 2};
            begin_case("queue %d, core %zu", queue, core);
            fill_to_the_brim((Options){queue, .queue_first = false, .limits = shape});
            fill_to_the_brim((Options){queue, .queue_first = true, .limits = shape});
        }
    }
}

TEST(visible_result_means_room_for_the_next_task)
{
    open_single(TP_HANDOFF, 0, TP_ABORT);
    for (size_t i = 0; i < 500; i++) {
        await_end(submit(nothing));
    }
    CHECK_EQ(close_pool().rejected, 0);
}

static void check_turns(tp_queue_kind queue, const tp_order orders[4], const size_t turns[4])
{
    open_single(queue, 4, TP_ABORT);
    occupy_worker();
    for (size_t i = 0; i < 4; i++) {
        Task *task = new_task(nothing);
        task->request.order = orders[i];
        CHECK_EQ(offer(task), TP_OK);
    }
    close_pool();
    for (size_t i = 0; i < 4; i++) {
        CHECK_EQ(task_at(i + 1)->turn, turns[i]);
    }
}

TEST(each_queue_runs_its_backlog_in_its_own_order)
{
    const tp_order plain[4] = {{0}};
    const tp_order ends[] = {{.front = false}, {.front = true}, {.front = false}, {.front = true}};
    const tp_order ranks[] = {{.rank = 2}, {.rank = 1, .fraction = 0.5}, {.rank = 2}, {.rank = 1}};
    check_turns(TP_LINKED, plain, (size_t[]){1, 2, 3, 4});
    check_turns(TP_RING, plain, (size_t[]){1, 2, 3, 4});
    check_turns(TP_DEQUE, ends, (size_t[]){3, 2, 4, 1});
    check_turns(TP_PRIORITY, ranks, (size_t[]){3, 2, 4, 1});
}

TEST(cancelling_frees_a_queued_place_but_not_a_running_one)
{
    CHECK_EQ(cancel(open_full(TP_ABORT)), TP_STARTED);
    CHECK_EQ(offer(new_task(nothing)), TP_FULL);
    CHECK_EQ(cancel(task_at(1)), TP_STORED);
    CHECK_EQ(cancel(task_at(1)), TP_OUTSIDE);
    submit(nothing);
    close_pool();
}

TEST(discard_oldest_swaps_the_head_for_the_new_task)
{
    open_full(TP_DISCARD_OLDEST);
    Task *newest = submit(nothing);
    CHECK_EQ(task_at(1)->fate, TP_CANCELLED);
    close_pool();
    CHECK_EQ(newest->runs, 1);
}

TEST(blocked_submitters_are_served_in_order_of_arrival)
{
    Task *running = open_full(TP_BLOCK);
    Thread threads[4];
    for (size_t i = 0; i < LENGTH(threads); i++) {
        offer_from(&threads[i]);
    }
    let_go(running);
    for (size_t i = 0; i < LENGTH(threads); i++) {
        join(threads[i].id);
    }
    close_pool();
    for (size_t i = 0; i < task_count(); i++) {
        CHECK_EQ(task_at(i)->turn, i);
    }
}

static void raise_capacity(void)
{
    limits.capacity++;
    resize();
}

static void cancel_queued(void)
{
    cancel(task_at(1));
}

static void drain(void)
{
    tp_pool_drain(pool, NULL);
}

static void shut_down(void)
{
    tp_pool_shutdown(pool, TP_SHUTDOWN, TP_FOREVER, NULL);
}

static tp_status verdict_after(void (*change)(void))
{
    open_full(TP_BLOCK);
    Thread thread;
    Task *blocked = offer_from(&thread);
    change();
    join(thread.id);
    close_pool();
    return blocked->status;
}

TEST(any_room_that_is_made_admits_a_blocked_submitter)
{
    CHECK_EQ(verdict_after(raise_capacity), TP_OK);
    CHECK_EQ(verdict_after(cancel_queued), TP_OK);
    CHECK_EQ(verdict_after(drain), TP_OK);
}

TEST(shutdown_refuses_a_blocked_submitter)
{
    CHECK_EQ(verdict_after(shut_down), TP_CLOSED);
}

TEST(blocked_submitter_gives_up_at_its_deadline_or_on_a_signal)
{
    open_full(TP_BLOCK);
    Task *impatient = new_task(nothing);
    impatient->request.timeout = MOMENT;
    CHECK_EQ(offer(impatient), TP_TIMEOUT);
    signal_is_pending = true;
    CHECK_EQ(offer(new_task(nothing)), TP_HOST_ERROR);
    CHECK_EQ(close_pool().rejected, 2);
}

TEST(pending_task_runs_once_there_is_room)
{
    Task *running = open_full(TP_CALLER_RUNS);
    Task *pending = submit_pending();
    let_go(running);
    CHECK_EQ(await_end(pending), TP_OK);
    CHECK(!tp_pool_reject_pending(pool, &pending->core, &(tp_receipt){0}));
    close_pool();
}

TEST(pending_task_can_be_cancelled_expired_or_refused)
{
    open_full(TP_BLOCK);
    CHECK_EQ(cancel(submit_pending()), TP_BLOCKED);
    Task *late = submit_pending();
    CHECK(tp_pool_reject_pending(pool, &late->core, &(tp_receipt){0}));
    end_unrun(late, TP_TIMEOUT);
    Task *refused = submit_pending();
    shut_down();
    CHECK_EQ(refused->fate, TP_CLOSED);
    CHECK_EQ(close_pool().rejected, 3);
}

TEST(task_is_its_submitters_while_that_is_blocked)
{
    Task *running = open_full(TP_BLOCK);
    Thread thread;
    Task *blocked = offer_from(&thread);
    CHECK_EQ(cancel(blocked), TP_OUTSIDE);
    CHECK(!tp_pool_reject_pending(pool, &blocked->core, &(tp_receipt){0}));
    let_go(running);
    join(thread.id);
    close_pool();
}

static void take_until_closed(void *taken)
{
    tp_status status;
    while ((status = tp_pool_take(pool, TP_FOREVER, NULL)) == TP_OK) {
        ++*(size_t *)taken;
    }
    CHECK_EQ(status, TP_CLOSED);
}

TEST(taker_waits_for_each_task_and_then_for_shutdown)
{
    open_fixed(1);
    occupy_worker();
    CHECK_EQ(tp_pool_take(pool, tp_from_now(MOMENT), NULL), TP_TIMEOUT);
    Thread taker;
    size_t taken = 0;
    spawn(&taker, take_until_closed, &taken);
    for (size_t i = 0; i < 20; i++) {
        CHECK_EQ(await_end(submit(nothing)), TP_TAKEN);
    }
    shut_down();
    join(taker.id);
    CHECK_EQ(taken, 20);
    close_pool();
}
