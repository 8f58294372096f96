/* Keys in a pool: order, limits and rates, and the room that gated tasks take. */
#include "host.h"

static void give_way(Task *task)
{
    (void)task;
    switch_threads();
}

/* ---- Order and limits ---- */

TEST(key_order_beats_priority_delay_and_front)
{
    static const tp_queue_kind queues[] = {TP_LINKED, TP_RING, TP_DEQUE, TP_PRIORITY, TP_DELAY};
    for (size_t i = 0; i < 2 * LENGTH(queues); i++) {
        begin_case("case %zu", i);
        open_pool((Options){queues[i / 2], .limits = {1, 1, 20}});
        Task *busy = occupy_worker();
        uint64_t seed = i;
        for (size_t n = 0; n < 20; n++) {
            Task *task = with_limit(i % 2 ? 1 : 5, keyed(0, nothing));
            task->request.order.rank = (int64_t)random_below(&seed, 3);
            task->request.order.front = queues[i / 2] == TP_DEQUE && random_below(&seed, 2);
            enqueue(task);
        }
        let_go(busy);
        close_pool();
        for (size_t n = 0; n <= 20; n++) {
            CHECK_EQ(task_at(n)->turn, n);
        }
    }
}

TEST(key_runs_as_many_as_its_limit_and_no_more)
{
    for (size_t i = 0; i < 6; i++) {
        size_t limit = 1 + (i / 2);
        open_pool((Options){.queue_first = i % 2, .limits = {4, 4}});
        for (size_t n = 0; n < 40; n++) {
            enqueue(with_limit(limit, keyed(0, n < limit ? hold : give_way)));
        }
        AWAIT(tally.runs >= limit);
        CHECK_EQ(tp_pool_queued(pool), 40 - limit);
        CHECK_EQ(stats().queued, 40 - limit);
        CHECK_EQ(stats().workers, limit);
        close_pool();
        CHECK_EQ(keys[0].most_running, limit);
    }
}

TEST(key_judges_each_task_by_its_own_limit)
{
    open_fixed(4);
    Task *first = occupy_with(keyed(0, hold));
    Task *second = occupy_with(with_limit(2, keyed(0, hold)));
    Task *strict = enqueue(keyed(0, nothing));
    Task *lax = enqueue(with_limit(9, keyed(0, nothing)));
    let_go(first);
    await_end(first);
    CHECK_EQ(tp_pool_queued(pool), 2);
    CHECK_EQ(cancel(strict), TP_GATED);
    CHECK_EQ(await_end(lax), TP_OK);
    CHECK_EQ(second->endings, 0);
    close_pool();
}

TEST(key_is_passed_by_others_and_goes_when_it_is_idle)
{
    open_fixed(2);
    Task *holder = occupy_with(keyed(0, hold));
    Task *gated = enqueue(keyed(0, nothing));
    for (size_t key = 1; key < KEYS; key++) {
        enqueue(keyed(key, nothing));
    }
    await_end(submit_batch(3, nothing)->items + 2);
    AWAIT(tally.open_keys == 1);
    CHECK_EQ(gated->runs, 0);
    let_go(holder);
    AWAIT(tally.open_keys == 0);
    CHECK_EQ(tally.timer_threads, 0);
    close_pool();
}

/* ---- Rates ---- */

TEST(key_rate_spaces_starts_also_after_shutdown_and_with_no_worker_left)
{
    open_pool((Options){.limits = {0, 3, .keep_alive = 1}});
    tp_time begun = tp_now();
    for (size_t n = 0; n < 6; n++) {
        enqueue(with_limit(3, with_interval(MOMENT, keyed(0, nothing))));
    }
    CHECK_EQ(close_pool().outcomes[TP_SUCCEEDED], 6);
    for (size_t n = 0; n < 6; n++) {
        CHECK(task_at(n)->started >= begun + ((tp_time)n * MOMENT));
    }
}

TEST(key_rate_outlasts_its_task_but_does_not_hold_up_termination)
{
    open_fixed(1);
    await_end(enqueue(with_interval(HOUR, keyed(0, nothing))));
    Task *next = enqueue(keyed(0, nothing));
    await_end(enqueue(with_interval(MOMENT, keyed(1, nothing))));
    AWAIT(tally.open_keys == 1);
    CHECK_EQ(cancel(next), TP_GATED);
    close_pool();
}

/* ---- Room ---- */

/* Returns the task that holds key 0. Others of that key fill the capacity. */
static Task *open_full_of_gated(tp_queue_kind queue, size_t capacity, tp_policy policy)
{
    open_pool((Options){queue, .limits = {2, 2, capacity, .policy = policy}});
    Task *holder = occupy_with(keyed(0, hold));
    for (size_t i = 0; i < capacity; i++) {
        enqueue(keyed(0, nothing));
    }
    return holder;
}

TEST(gated_task_needs_capacity_and_cannot_use_a_free_worker)
{
    for (size_t capacity = 0; capacity < 3; capacity++) {
        open_full_of_gated(capacity ? TP_RING : TP_HANDOFF, capacity, TP_ABORT);
        Task *refused = keyed(0, nothing);
        CHECK_EQ(offer(refused), TP_FULL);
        CHECK_EQ(refused->receipt.queued, capacity);
        occupy_with(keyed(1, hold));
        CHECK_EQ(offer(keyed(2, nothing)), TP_FULL);
        CHECK_EQ(offer(new_task(nothing)), TP_FULL);
        CHECK_EQ(tally.open_keys, 2);
        close_pool();
    }
}

TEST(gated_or_queued_the_oldest_is_discarded)
{
    open_pool((Options){.limits = {1, 1, 3, .policy = TP_DISCARD_OLDEST}});
    occupy_with(keyed(0, hold));
    for (size_t n = 1; n <= 9; n++) {
        enqueue(n % 2 ? new_task(nothing) : keyed(0, nothing));
        CHECK(n <= 3 || task_at(n - 3)->fate == TP_CANCELLED);
    }
    CHECK_EQ(close_pool().outcomes[TP_SKIPPED], 6);
}

TEST(gated_tasks_that_fill_the_queue_make_a_queue_first_pool_grow)
{
    open_pool((Options){.queue_first = true, .limits = {1, 2, 2}});
    occupy_with(keyed(0, hold));
    Task *queued = submit(nothing);
    enqueue(keyed(0, nothing));
    CHECK_EQ(stats().workers, 1);
    enqueue(keyed(0, nothing));
    CHECK_EQ(await_end(queued), TP_OK);
    close_pool();
}

TEST(key_or_task_timeout_waits_for_room_where_the_caller_would_run_it)
{
    open_full_of_gated(TP_LINKED, 1, TP_CALLER_RUNS);
    occupy_worker();
    Task *tasks[] = {keyed(1, nothing), with_task_timeout(HOUR, new_task(nothing))};
    for (size_t i = 0; i < LENGTH(tasks); i++) {
        tasks[i]->request.timeout = MOMENT;
        CHECK_EQ(offer(tasks[i]), TP_TIMEOUT);
    }
    CHECK_EQ(offer(with_queue_timeout(HOUR, new_task(nothing))), TP_FULL);
    close_pool();
}

TEST(key_keeps_its_order_among_blocked_submitters)
{
    Task *holder = open_full_of_gated(TP_HANDOFF, 0, TP_BLOCK);
    Task *first = enqueue_pending(keyed(0, nothing));
    Task *lax = enqueue_pending(with_limit(2, keyed(0, nothing)));
    CHECK_EQ(await_end(enqueue(keyed(1, nothing))), TP_OK);
    CHECK_EQ(first->runs + lax->runs, 0);
    CHECK_EQ(cancel(first), TP_BLOCKED);
    CHECK_EQ(await_end(lax), TP_OK);
    CHECK_EQ(holder->endings, 0);
    close_pool();
}

TEST(key_of_the_first_blocked_submitter_keeps_no_other_from_a_free_worker)
{
    for (size_t capacity = 0; capacity < 2; capacity++) {
        open_full_of_gated(capacity ? TP_LINKED : TP_HANDOFF, capacity, TP_BLOCK);
        Task *busy = occupy_with(keyed(1, hold));
        Task *stuck = enqueue_pending(keyed(0, nothing));
        Task *others[] = {submit_pending(), enqueue_pending(keyed(1, nothing)),
                          enqueue_pending(keyed(2, nothing)), enqueue_pending(keyed(1, nothing))};
        let_go(busy);
        CHECK_EQ(wait_for(others, LENGTH(others), TP_ALL, TP_FOREVER), TP_OK);
        CHECK(others[0]->turn < others[2]->turn && others[1]->turn < others[3]->turn);
        CHECK_EQ(stuck->runs, 0);
        close_pool();
    }
}

TEST(revoked_requests_stop_waiting_for_room_and_free_their_keys)
{
    open_full_of_gated(TP_HANDOFF, 0, TP_BLOCK);
    occupy_worker();
    bool is_revoked = false;
    Task *tasks[] = {keyed(1, nothing), keyed(2, nothing), keyed(3, nothing)};
    for (size_t i = 0; i < LENGTH(tasks); i++) {
        tasks[i]->request.is_revoked = &is_revoked;
    }
    Thread thread;
    block_with(&thread, tasks[0]);
    enqueue_pending(tasks[1]);
    submit_pending();
    tp_pool_revoke_requests(pool, &is_revoked);
    join(thread.id);
    CHECK(tasks[0]->status == TP_CANCELLED && tasks[1]->fate == TP_CANCELLED);
    CHECK_EQ(offer(tasks[2]), TP_CANCELLED);
    CHECK_EQ(stats().blocked_submitters, 1);
    CHECK_EQ(tally.open_keys, 1);
    close_pool();
}

/* ---- Leaving unrun ---- */

TEST(gated_tasks_are_drained_and_cancelled_but_not_taken)
{
    open_full_of_gated(TP_LINKED, 2, TP_ABORT);
    CHECK_EQ(tp_pool_take(pool, 0, NULL), TP_TIMEOUT);
    tp_pool_drain(pool, NULL);
    CHECK(task_at(1)->fate == TP_TAKEN && task_at(2)->fate == TP_TAKEN);
    Task *gated = enqueue(keyed(0, nothing));
    tp_pool_shutdown(pool, TP_SHUTDOWN, TP_CANCEL_ALL, NULL);
    CHECK_EQ(gated->fate, TP_CANCELLED);
    close_pool();
}

TEST(gated_task_that_is_due_runs_once_shutdown_cancels_a_later_one_ahead)
{
    open_pool((Options){TP_DELAY, .limits = {1, 1}});
    for (size_t n = 0; n < 3; n++) {
        Task *task = keyed(0, nothing);
        task->request.order.rank = tp_from_now(n < 2 ? HOUR : 0);
        enqueue(task);
    }
    tp_pool_shutdown(pool, TP_SHUTDOWN, tp_now(), NULL);
    CHECK_EQ(await_end(task_at(2)), TP_OK);
    CHECK_EQ(close_pool().outcomes[TP_SKIPPED], 2);
}
