/* Completion queues, and the results of a batch. */
#include "host.h"

enum { POSTERS = 3, EACH = 2000, WATCHES = POSTERS * EACH };

static tp_completions queue;
static tp_watch watches[WATCHES];
static size_t payloads[WATCHES]; /* plain, so ThreadSanitizer sees whether a post carries them */

static void open_queue(size_t count)
{
    queue = (tp_completions){0};
    tp_completions_init(&queue, &runtime);
    for (size_t i = 0; i < count; i++) {
        tp_completions_add(&queue, &watches[i], NULL, (tp_job){NULL, i});
        payloads[i] = 0;
    }
}

static bool post(size_t index, bool is_urgent)
{
    tp_wakes wakes = {0};
    payloads[index] = index + 1;
    bool wakes_owner = tp_completions_post(&watches[index], is_urgent, &wakes);
    tp_wakes_flush(&wakes);
    return wakes_owner;
}

/* ---- On one thread ---- */

TEST(completions_come_out_in_the_order_of_their_posts)
{
    open_queue(4);
    CHECK(!tp_completions_has_posted(&queue) && !tp_completions_pop(&queue));
    post(2, false);
    post(0, false);
    CHECK(tp_completions_pop(&queue) == &watches[2]);
    CHECK(tp_completions_has_posted(&queue));
    post(3, false);
    CHECK(tp_completions_pop(&queue) == &watches[0]);
    CHECK(tp_completions_pop(&queue) == &watches[3]);
    CHECK(!tp_completions_pop(&queue));
    CHECK_EQ(queue.count, 1);
    tp_completions_remove(&watches[1]);
    CHECK(queue.count == 0 && !queue.watches.first);
}

TEST(completions_wake_their_owner_once_and_at_its_count)
{
    open_queue(4);
    post(0, false);
    CHECK(!tp_completions_arm(&queue, 1));
    tp_completions_pop(&queue);
    CHECK(tp_completions_arm(&queue, 2));
    CHECK(!post(1, false) && !tp_parker_is_notified(&queue.parker));
    CHECK(post(2, false) && tp_parker_is_notified(&queue.parker));
    CHECK(!post(3, false) && !tp_completions_disarm(&queue));
}

TEST(urgent_completion_cuts_the_count_short_before_or_after_arming)
{
    open_queue(3);
    CHECK(tp_completions_arm(&queue, 3));
    CHECK(post(0, true));
    open_queue(3);
    CHECK(!post(0, true));
    CHECK_EQ(tp_await_completions(&queue, TP_ALL_OR_URGENT, TP_FOREVER), TP_OK);
}

TEST(wait_for_completions_ends_at_its_deadline_or_on_a_signal)
{
    open_queue(2);
    post(0, false);
    tp_time deadline = tp_from_now(MOMENT);
    tp_status status;
    while ((status = tp_await_completions(&queue, TP_ALL, deadline)) == TP_OK) {
    }
    CHECK(status == TP_TIMEOUT && tp_now() >= deadline);
    signal_is_pending = true;
    CHECK_EQ(tp_await_completions(&queue, TP_ALL, TP_FOREVER), TP_HOST_ERROR);
}

TEST(completions_count_the_jobs_outside_a_pool)
{
    open_fixed(1);
    open_queue(2);
    tp_completions_add(&queue, &watches[2], pool, (tp_job){0});
    CHECK_EQ(tp_completions_outside(&queue, pool), 2);
    tp_completions_add(&queue, &watches[3], pool, (tp_job){0});
    tp_completions_remove(&watches[0]);
    CHECK_EQ(tp_completions_outside(&queue, pool), 1);
    CHECK_EQ(tp_completions_outside(&queue, NULL), 2);
    close_pool();
}

TEST(watch_is_unlinked_from_anywhere_in_its_chain_but_only_once)
{
    tp_watch *chain = NULL;
    for (size_t i = 0; i < 3; i++) {
        tp_watch_link(&chain, &watches[i]);
    }
    CHECK(tp_watch_unlink(&chain, &watches[1]) && !tp_watch_unlink(&chain, &watches[1]));
    CHECK(tp_watch_unlink(&chain, &watches[2]) && tp_watch_unlink(&chain, &watches[0]));
    CHECK(!chain);
}

/* ---- Against several posters ---- */

static void post_share(void *first)
{
    uint64_t seed = *(size_t *)first;
    for (size_t i = 0; i < EACH; i++) {
        post(*(size_t *)first + i, false);
        if (!random_below(&seed, 8)) {
            switch_threads();
        }
    }
}

static void collect_from_posters(tp_until until, bool polls)
{
    open_queue(WATCHES);
    Thread threads[POSTERS];
    size_t firsts[POSTERS], next[POSTERS];
    for (size_t i = 0; i < POSTERS; i++) {
        firsts[i] = next[i] = i * EACH;
        spawn(&threads[i], post_share, &firsts[i]);
    }
    while (queue.count) {
        if (polls) {
            tp_poll_completions(&queue);
        }
        CHECK_EQ(tp_await_completions(&queue, until, TP_FOREVER), TP_OK);
        for (tp_watch *watch; (watch = tp_completions_pop(&queue));) {
            size_t index = watch->job.item;
            CHECK_EQ(index, next[index / EACH]++);
            CHECK_EQ(payloads[index], index + 1);
        }
    }
    for (size_t i = 0; i < POSTERS; i++) {
        join(threads[i].id);
    }
}

TEST(stress_loses_no_completion_and_keeps_each_posters_order)
{
    collect_from_posters(TP_NEXT, false);
    collect_from_posters(TP_NEXT, true);
    collect_from_posters(TP_ALL, false);
}

/* ---- Results ---- */

TEST(results_notify_their_reader_only_for_the_item_that_it_awaits)
{
    tp_results results = {0};
    tp_wakes wakes = {0};
    CHECK(tp_results_init(&results, &runtime, 2, 3, true));
    tp_results_row(&results, 1)[1] = &wakes;
    CHECK(tp_results_arm(&results, 1) && tp_results_arm(&results, 1));
    tp_results_publish(&results, 0, &payloads[0], TP_HAS_RESULT, &wakes);
    CHECK(!tp_parker_is_notified(&results.parker) && !tp_results_arm(&results, 0));
    tp_results_publish(&results, 1, &payloads[1], TP_HAS_ERROR, &wakes);
    CHECK(tp_parker_is_notified(&results.parker));
    CHECK_EQ(tp_results_mark(&results, 1), TP_HAS_ERROR);
    CHECK_EQ(tp_results_mark(&results, 2), TP_UNFINISHED);
    CHECK(tp_results_take(&results, 1) == &payloads[1] && !tp_results_take(&results, 1));
    CHECK(tp_results_row(&results, 1)[1] == &wakes);
    tp_results_free(&results);
}

TEST(results_report_their_first_item_their_last_and_the_readers_leaving_once)
{
    tp_results results = {0};
    CHECK(tp_results_init(&results, &runtime, 1, 3, true));
    CHECK(tp_results_expect(&results, 2) && !tp_results_expect(&results, 1));
    CHECK(!tp_results_release(&results, 1) && tp_results_release(&results, 2));
    CHECK(!tp_results_release(&results, 0));
    CHECK(tp_results_are_wanted(&results) && tp_results_leave(&results));
    CHECK(!tp_results_are_wanted(&results) && !tp_results_leave(&results));
    tp_results_free(&results);
}

TEST(results_survive_any_failed_allocation)
{
    bool has_struck = true;
    for (size_t spared = 0; has_struck; spared++) {
        tp_results results = {0};
        arm_fault(NO_MEMORY, spared, false);
        bool is_made = tp_results_init(&results, &runtime, 1, 3, false);
        has_struck = disarm_fault();
        CHECK_EQ(is_made, !has_struck);
        tp_results_free(&results);
        CHECK_EQ(live_allocations(), 0);
    }
}

static void compute(Task *task)
{
    task->number = task->job.item + 1;
    if (task->job.item % 16 == 0) {
        switch_threads();
    }
}

static void check_outcome(Batch *batch, size_t item)
{
    const Task *task = tp_results_take(&batch->results, item);
    CHECK(task == &batch->items[item]);
    CHECK_EQ(task->number, tp_results_mark(&batch->results, item) == TP_HAS_RESULT ? item + 1 : 0);
}

/* Cancels the rest of the batch once it has read `wanted` items. */
static void read_results(bool is_ordered, bool adaptive, size_t wanted)
{
    begin_case("ordered %d, adaptive %d, %zu wanted", is_ordered, adaptive, wanted);
    open_pool((Options){.adaptive = adaptive, .limits = {4, 4}});
    Batch *batch = with_results(new_batch(WATCHES, compute), is_ordered);
    open_queue(0);
    for (size_t item = 0; item < WATCHES && !is_ordered; item++) {
        tp_completions_add(&queue, &watches[item], pool, batch->items[item].job);
        tp_results_watch(&batch->results, item, &watches[item]);
    }
    CHECK_EQ(offer_batch(batch), TP_OK);
    for (size_t count = 0; count < WATCHES; count++) {
        const tp_watch *watch = NULL;
        while (is_ordered && tp_results_mark(&batch->results, count) <= TP_AWAITED) {
            CHECK_EQ(tp_await_item(&batch->results, count, pool, TP_FOREVER), TP_OK);
        }
        while (!is_ordered && !(watch = tp_completions_pop(&queue))) {
            CHECK_EQ(tp_await_completions(&queue, TP_NEXT, TP_FOREVER), TP_OK);
        }
        check_outcome(batch, watch ? watch->job.item : count);
        if (count == wanted) {
            cancel_batch(batch);
        }
    }
    close_pool();
}

TEST(stress_delivers_each_result_of_a_batch_once)
{
    for (int variant = 0; variant < 8; variant++) {
        read_results(variant & 1, variant & 2, variant & 4 ? WATCHES : WATCHES / 10);
    }
}
