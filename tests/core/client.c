/* What the tests do with the host's pool. */
#include "host.h"

void open_fixed(size_t workers)
{
    open_pool((Options){.limits = {.core_workers = workers, .max_workers = workers}});
}

void resize(void)
{
    tp_deferred deferred = {0};
    tp_pool_resize(pool, &limits, &deferred);
    tp_pool_run_deferred(pool, &deferred);
}

/* An error comes with TP_NO_THREAD, and with nothing else. */
static tp_status take_error(tp_status status, const void *error)
{
    CHECK_EQ(error != NULL, status == TP_NO_THREAD);
    if (error) {
        tally.open_errors--;
    }
    return status;
}

tp_status prestart(void)
{
    void *error = NULL;
    tp_status status = tp_pool_prestart(pool, &error);
    return take_error(status, error);
}

tp_stats stats(void)
{
    tp_stats snapshot;
    tp_pool_stats(pool, &snapshot);
    return snapshot;
}

static void count_visit(void *count, void *host_data)
{
    (void)host_data;
    ++*(size_t *)count;
}

size_t abandoned_now(void)
{
    size_t count = 0;
    tp_pool_visit_abandoned(pool, count_visit, &count);
    return count;
}

/* ---- Constraints ---- */

Task *keyed(size_t key, Action *body)
{
    CHECK(key < KEYS);
    Task *task = new_task(body);
    task->key = &keys[key];
    return task;
}

Task *with_task_timeout(tp_time timeout, Task *task)
{
    task->constraints.task_timeout = timeout;
    return task;
}

Task *with_queue_timeout(tp_time timeout, Task *task)
{
    task->constraints.queue_timeout = timeout;
    return task;
}

Task *with_limit(size_t limit, Task *task)
{
    task->constraints.limit = limit;
    return task;
}

Task *with_interval(tp_time interval, Task *task)
{
    task->constraints.interval = interval;
    return task;
}

/* Returns NULL if memory ran out. */
static tp_key *pin_key(Key *value)
{
    tp_key *key = NULL;
    do {
        tp_key *unequal = key;
        bool is_new;
        key = tp_pool_pin_key(pool, (uint64_t)(value - keys) / 4, value, unequal, &is_new);
        atomic_fetch_add_explicit(&tally.open_keys, key && is_new, memory_order_relaxed);
        if (unequal) {
            tp_pool_unpin_key(pool, unequal);
        }
    } while (key && key->value != value);
    return key;
}

/* Returns false if memory ran out. */
static bool constrain(Task *task)
{
    tp_constraints *constraints = &task->constraints;
    if (task->key || constraints->task_timeout || constraints->queue_timeout) {
        constraints->limit += !constraints->limit;
        constraints->key = task->key ? pin_key(task->key) : NULL;
        tp_task_constrain(&task->core, constraints);
    }
    return !task->key || constraints->key;
}

/* ---- Submitting ---- */

static tp_status offer_for(const tp_request *request, Task *tasks, size_t count)
{
    tp_receipt receipt = {0};
    tp_status status = tp_pool_submit(pool, request, &receipt);
    if (status != TP_HOST_ERROR) {
        CHECK_EQ(receipt.is_accepted, status == TP_OK || status == TP_PENDING);
    }
    for (Task *task = tasks; task < tasks + count; task++) {
        task->status = status;
        task->receipt = receipt;
    }
    return take_error(status, receipt.error);
}

tp_status offer(Task *task)
{
    return constrain(task) ? offer_for(&task->request, task, 1) : TP_NO_MEMORY;
}

tp_status offer_batch(Batch *batch)
{
    return offer_for(&(tp_request){.task = &batch->results.batch.task}, batch->items,
                     batch_size(batch));
}

Batch *shortened(Batch *batch)
{
    tp_batch_set_size(&batch->results.batch, 1);
    return batch;
}

bool offer_next_item(Batch *batch)
{
    Task *item = &batch->items[batch_size(batch)];
    return item->receipt.is_accepted = tp_pool_extend(pool, &batch->results.batch);
}

Task *enqueue(Task *task)
{
    CHECK_EQ(offer(task), TP_OK);
    return task;
}

Task *submit_at(tp_time due, Action *body)
{
    Task *task = new_task(body);
    task->request.order.rank = due;
    return enqueue(task);
}

Task *submit(Action *body)
{
    return submit_at(0, body);
}

Batch *submit_batch(size_t size, Action *body)
{
    Batch *batch = new_batch(size, body);
    CHECK_EQ(offer_batch(batch), TP_OK);
    return batch;
}

Task *enqueue_pending(Task *task)
{
    task->request.is_async = true;
    CHECK_EQ(offer(task), TP_PENDING);
    return task;
}

Task *submit_pending(void)
{
    return enqueue_pending(new_task(nothing));
}

Task *occupy_with(Task *task)
{
    enqueue(task);
    AWAIT(task->runs);
    return task;
}

Task *occupy_worker(void)
{
    return occupy_with(new_task(hold));
}

static void await_turn(Task *task)
{
    AWAIT(tally.runs >= task->number);
}

void run_together(size_t count)
{
    size_t runs = tally.runs + count;
    size_t first = task_count();
    for (size_t i = 0; i < count; i++) {
        Task *task = new_task(await_turn);
        task->number = runs;
        CHECK_EQ(offer(task), TP_OK);
    }
    for (size_t i = first; i < first + count; i++) {
        await_end(task_at(i));
    }
}

/* The limit changes at a sample, which a loaded pool takes now and then as a job ends. */
void hold_back(size_t limit, size_t workers)
{
    run_together(workers);
    pin_limit(limit);
    do {
        Task *tasks[] = {occupy_worker(), submit(hold), submit(hold)};
        for (size_t i = 0; i < LENGTH(tasks); i++) {
            let_go(tasks[i]);
        }
        CHECK_EQ(wait_for(tasks, LENGTH(tasks), TP_ALL, TP_FOREVER), TP_OK);
    } while (stats().concurrency != limit);
}

static void offer_argument(void *task)
{
    offer(task);
}

Task *block_with(Thread *thread, Task *task)
{
    size_t blocked = stats().blocked_submitters;
    spawn(thread, offer_argument, task);
    AWAIT(stats().blocked_submitters > blocked);
    return task;
}

Task *offer_from(Thread *thread)
{
    return block_with(thread, new_task(nothing));
}

/* ---- Cancelling ---- */

static tp_place withdraw(tp_task *task)
{
    tp_deferred deferred = {0};
    tp_place place = tp_pool_withdraw(pool, task, &deferred);
    tp_pool_run_deferred(pool, &deferred);
    return place;
}

static bool was_waiting(tp_place place)
{
    return place != TP_OUTSIDE && place != TP_STARTED;
}

tp_place cancel(Task *task)
{
    tp_place place = withdraw(&task->core);
    if (was_waiting(place)) {
        end_unrun(task, TP_CANCELLED);
    }
    return place;
}

void cancel_batch(Batch *batch)
{
    if (was_waiting(withdraw(&batch->results.batch.task))) {
        tp_items rest = tp_batch_rest(&batch->results.batch, TP_CANCELLED);
        for (size_t i = 0; i < rest.count; i++) {
            end_unrun(&batch->items[rest.first + i], rest.fate);
        }
    }
}

/* ---- Waiting ---- */

enum { MAX_WATCHES = 8 };

static bool watch_unless_ended(Task *task, tp_completions *queue, tp_watch *watch)
{
    pthread_mutex_lock(&task->lock);
    bool has_ended = task->endings;
    if (!has_ended) {
        tp_completions_add(queue, watch, pool, task->job);
        tp_watch_link(&task->watches, watch);
    }
    pthread_mutex_unlock(&task->lock);
    return !has_ended;
}

tp_status wait_for(Task **tasks, size_t count, tp_until until, tp_time deadline)
{
    CHECK(count <= MAX_WATCHES);
    tp_watch watches[MAX_WATCHES];
    tp_completions queue = {0};
    tp_completions_init(&queue, &runtime);
    size_t ended = 0;
    for (size_t i = 0; i < count; i++) {
        ended += !watch_unless_ended(tasks[i], &queue, &watches[i]);
    }
    tp_status status = TP_OK;
    while (status == TP_OK && ended < (until == TP_NEXT ? 1 : count)) {
        status = tp_await_completions(&queue, until, deadline);
        while (tp_completions_pop(&queue)) {
            ended++;
        }
    }
    for (size_t i = 0; i < count; i++) {
        pthread_mutex_lock(&tasks[i]->lock);
        tp_watch_unlink(&tasks[i]->watches, &watches[i]);
        pthread_mutex_unlock(&tasks[i]->lock);
    }
    return status;
}

tp_status wait_until(Task *task, tp_time deadline)
{
    return wait_for(&task, 1, TP_NEXT, deadline);
}

tp_status await_end(Task *task)
{
    CHECK_EQ(wait_until(task, TP_FOREVER), TP_OK);
    return task->fate;
}

void await_all(void)
{
    for (size_t i = 0; i < task_count(); i++) {
        if (task_at(i)->receipt.is_accepted) {
            await_end(task_at(i));
        }
    }
}

/* ---- Bodies ---- */

void nothing(Task *task)
{
    (void)task;
}

void hold(Task *task)
{
    AWAIT(task->is_let_go);
}

void meet(Task *task)
{
    size_t party = limits.max_workers;
    size_t complete = ((task->turn / party) + 1) * party;
    AWAIT(tally.runs >= complete);
}

void sleep_for_ever(Task *task)
{
    task->result = tp_sleep(&runtime, TP_FOREVER);
}

void let_go(Task *task)
{
    task->is_let_go = true;
}

void await_other(Task *task)
{
    hold(task);
    task->result = wait_until(task->other, TP_FOREVER);
}

void check_keeps_waiting(Task *task)
{
    CHECK_EQ(wait_until(task, tp_from_now(5 * MOMENT)), TP_TIMEOUT);
}
