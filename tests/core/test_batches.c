/* A batch must behave as its items would one by one. */
#include "host.h"

enum { ITEMS = 10 };

/* The only worker is held in the first item. */
static Batch *open_with_batch_under_way(void)
{
    open_fixed(1);
    Batch *batch = submit_batch(ITEMS, hold);
    AWAIT(batch->items[0].runs);
    return batch;
}

static void check_fates(const Batch *batch, size_t first, size_t end, tp_status fate)
{
    for (size_t item = first; item < end; item++) {
        CHECK_EQ(batch->items[item].endings, 1);
        CHECK_EQ(batch->items[item].fate, fate);
    }
}

TEST(batch_is_fully_counted_once_its_last_result_shows)
{
    open_fixed(4);
    submit_batch(20000, nothing);
    await_all();
    CHECK_EQ(stats().outcomes[TP_SUCCEEDED], 20000);
    close_pool();
}

TEST(batch_items_that_need_each_other_each_get_a_worker)
{
    open_fixed(4);
    for (size_t round = 0; round < 10; round++) {
        submit_batch(8, meet);
        await_all();
    }
    CHECK_EQ(close_pool().largest_workers, 4);
}

TEST(batch_keeps_its_turn_and_counts_as_its_waiting_items)
{
    Batch *batch = open_with_batch_under_way();
    submit(nothing);
    let_go(&batch->items[0]);
    AWAIT(batch->items[1].runs);
    CHECK_EQ(tp_pool_queued(pool), ITEMS - 1);
    close_pool();
    for (size_t i = 0; i < task_count(); i++) {
        CHECK_EQ(task_at(i)->turn, i);
    }
}

TEST(cancelling_a_batch_spares_only_claimed_items)
{
    Batch *batch = open_with_batch_under_way();
    cancel_batch(batch);
    check_fates(batch, 1, ITEMS, TP_CANCELLED);
    CHECK_EQ(close_pool().outcomes[TP_SUCCEEDED], 1);
}

TEST(batch_is_taken_and_discarded_one_item_at_a_time)
{
    Batch *batch = open_with_batch_under_way();
    CHECK_EQ(tp_pool_take(pool, 0, NULL), TP_OK);
    check_fates(batch, 1, 2, TP_TAKEN);
    limits.capacity = 2;
    limits.policy = TP_DISCARD_OLDEST;
    resize();
    submit(nothing);
    check_fates(batch, 2, 3, TP_CANCELLED);
    tp_pool_drain(pool, NULL);
    check_fates(batch, 3, ITEMS, TP_TAKEN);
    close_pool();
}

static bool takes_batches(Options options)
{
    options.limits.core_workers = options.limits.max_workers = 1;
    open_pool(options);
    bool takes = tp_pool_takes_batches(pool);
    close_pool();
    return takes;
}

TEST(batches_are_declined_where_items_need_treating_one_by_one)
{
    CHECK(takes_batches((Options){0}));
    CHECK(!takes_batches((Options){.limits.capacity = 100}));
    CHECK(!takes_batches((Options){.queue = TP_PRIORITY}));
    CHECK(!takes_batches((Options){.timings = true}));
    CHECK(!takes_batches((Options){.queue_first = true}));
}

TEST(room_made_by_a_batch_goes_to_a_blocked_submitter)
{
    Batch *batch = open_with_batch_under_way();
    limits.capacity = ITEMS - 1;
    limits.policy = TP_BLOCK;
    resize();
    Thread thread;
    Task *blocked = offer_from(&thread);
    let_go(&batch->items[0]);
    join(thread.id);
    CHECK_EQ(blocked->status, TP_OK);
    close_pool();
}

TEST(surplus_worker_leaves_in_mid_batch)
{
    open_fixed(2);
    Batch *batch = submit_batch(ITEMS, hold);
    AWAIT(tally.runs == 2);
    limits.core_workers = limits.max_workers = 1;
    resize();
    let_go(&batch->items[0]);
    AWAIT(tally.finalized == 1);
    CHECK_EQ(tally.runs, 2);
    close_pool();
}

/* The only worker is held in the first item, and the others have yet to be offered. */
static Batch *open_with_batch_run_out(void)
{
    open_fixed(1);
    Batch *batch = shortened(new_batch(ITEMS, hold));
    CHECK_EQ(offer_batch(batch), TP_OK);
    AWAIT(batch->items[0].runs);
    return batch;
}

TEST(extended_batch_counts_and_runs_each_new_item)
{
    Batch *batch = open_with_batch_run_out();
    for (size_t added = 1; added < ITEMS; added++) {
        CHECK(offer_next_item(batch));
        CHECK_EQ(tp_pool_queued(pool), added);
    }
    CHECK_EQ(close_pool().outcomes[TP_SUCCEEDED], ITEMS);
}

TEST(extension_wakes_a_worker_that_has_left_the_batch)
{
    open_fixed(2);
    Batch *batch = shortened(new_batch(ITEMS, nothing));
    CHECK_EQ(offer_batch(batch), TP_OK);
    for (size_t item = 1; item < ITEMS; item++) {
        AWAIT(stats().idle_workers == stats().workers);
        CHECK(offer_next_item(batch));
        await_end(&batch->items[item]);
    }
    close_pool();
}

TEST(extension_never_overtakes_another_task)
{
    for (size_t waiting_items = 0; waiting_items < 2; waiting_items++) {
        Batch *batch = open_with_batch_run_out();
        CHECK(!waiting_items || offer_next_item(batch));
        submit(nothing);
        CHECK(!offer_next_item(batch));
        close_pool();
    }
}

TEST(extension_is_declined_once_the_batch_is_cancelled_or_the_pool_closed_or_bounded)
{
    for (int change = 0; change < 3; change++) {
        begin_case("change %d", change);
        Batch *batch = open_with_batch_run_out();
        CHECK(offer_next_item(batch));
        if (change == 0) {
            cancel_batch(batch);
        } else if (change == 1) {
            tp_pool_shutdown(pool, TP_SHUTDOWN, TP_FOREVER, NULL);
        } else {
            limits.capacity = ITEMS;
            resize();
        }
        CHECK(!offer_next_item(batch));
        close_pool();
    }
}
