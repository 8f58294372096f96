#include "host.h"

enum { MAX_TASKS = 1 << 15, MAX_BATCHES = 1 << 10, MAX_THREADS = 1 << 13 };

tp_pool *pool;
tp_limits limits;
Tally tally;

static Options options;
static Task tasks[MAX_TASKS];
static Batch batches[MAX_BATCHES];
static struct {
    pthread_t id;
    tp_ticket ticket;
    bool started;
} threads[MAX_THREADS];
static atomic_size_t tasks_used, batches_used, threads_used;

/* Relaxed: ordering between threads here would hide the core's races from ThreadSanitizer. */
static size_t add(atomic_size_t *counter, size_t amount)
{
    return atomic_fetch_add_explicit(counter, amount, memory_order_relaxed);
}

/* ---- Tasks ---- */

static Task *new_tasks(size_t count, Action *body)
{
    size_t first = add(&tasks_used, count);
    CHECK(first + count <= MAX_TASKS);
    for (Task *task = &tasks[first]; task < &tasks[first + count]; task++) {
        *task = (Task){
            .body = body,
            .request = {.task = &task->core, .timeout = TP_FOREVER},
            .job = {&task->core, 0},
        };
        CHECK_EQ(pthread_mutex_init(&task->lock, NULL), 0);
    }
    return &tasks[first];
}

Task *new_task(Action *body)
{
    return new_tasks(1, body);
}

Batch *new_batch(size_t size, Action *body)
{
    size_t index = add(&batches_used, 1);
    CHECK(index < MAX_BATCHES);
    Batch *batch = &batches[index];
    *batch = (Batch){.items = new_tasks(size, body)};
    tp_task_init(&batch->results.batch.task, TP_BATCH);
    tp_batch_set_size(&batch->results.batch, size);
    for (size_t item = 0; item < size; item++) {
        batch->items[item].job = (tp_job){&batch->results.batch.task, item};
    }
    return batch;
}

size_t batch_size(const Batch *batch)
{
    return tp_results_size(&batch->results);
}

Batch *with_results(Batch *batch, bool is_ordered)
{
    CHECK(tp_results_init(&batch->results, &runtime, 1, batch_size(batch), is_ordered));
    CHECK(tp_results_expect(&batch->results, batch_size(batch)));
    return batch;
}

size_t task_count(void)
{
    return tasks_used;
}

Task *task_at(size_t index)
{
    return &tasks[index];
}

static Batch *batch_of(tp_job job)
{
    return job.task->kind == TP_BATCH ? TP_CONTAINER(job.task, Batch, results.batch.task) : NULL;
}

static Task *task_of(tp_job job)
{
    Batch *batch = batch_of(job);
    return batch ? &batch->items[job.item] : TP_CONTAINER(job.task, Task, core);
}

/* It posts under the task's lock, which a waiter takes before its completion queue goes away. */
static void publish(Task *task, tp_status fate, tp_wakes *wakes)
{
    task->fate = fate;
    pthread_mutex_lock(&task->lock);
    CHECK_EQ(atomic_fetch_add(&task->endings, 1), 0);
    for (tp_watch *watch; (watch = task->watches);) {
        task->watches = watch->next;
        tp_completions_post(watch, false, wakes);
    }
    pthread_mutex_unlock(&task->lock);

    Batch *batch = batch_of(task->job);
    if (batch && batch->results.marks) {
        tp_mark mark = fate == TP_OK ? TP_HAS_RESULT : TP_WAS_CANCELLED;
        tp_results_publish(&batch->results, task->job.item, task, mark, wakes);
        tp_results_release(&batch->results, 1);
    }
}

void end_unrun(Task *task, tp_status fate)
{
    tp_wakes wakes = {0};
    publish(task, fate, &wakes);
    tp_wakes_flush(&wakes);
}

/* ---- The core's callbacks ---- */

static void call(Task *task, const tp_worker *worker)
{
    task->turn = add(&tally.runs, 1);
    task->started = tp_now();
    task->worker = worker;
    atomic_fetch_add(&task->runs, 1);
    task->body(task);
}

static tp_epilogue epilogue_of(const Task *task)
{
    if (task->callback) {
        return TP_USER_CODE;
    }
    return task->destructor ? TP_MAYBE_USER_CODE : TP_NO_USER_CODE;
}

static void finish(Task *task, tp_worker *worker, tp_status fate)
{
    tp_deferred *deferred = tp_worker_deferred(worker);
    add(&tally.open_destructors, task->destructor != NULL);
    tp_worker_finish(worker, fate == TP_OK ? TP_SUCCEEDED : TP_SKIPPED, epilogue_of(task));
    publish(task, fate, &deferred->wakes);
    if (task->callback) {
        tp_pool_run_deferred(pool, deferred);
        task->callback(task);
    }
    if (task->destructor) {
        tp_before_user_code();
        tp_pool_run_deferred(pool, deferred);
        task->destructor(task);
        tally.open_destructors--;
    }
}

static void run(void *context, tp_worker *worker, tp_job job)
{
    (void)context;
    Task *task = task_of(job);
    call(task, worker);
    while (job.task->kind == TP_BATCH && tp_worker_next_item(worker, TP_SUCCEEDED, &job.item)) {
        tp_deferred *deferred = tp_worker_deferred(worker);
        publish(task, TP_OK, &deferred->wakes);
        tp_pool_run_deferred(pool, deferred);
        task = task_of(job);
        call(task, worker);
    }
    if (job.task->kind != TP_PERIODIC || task->runs == task->last_run) {
        finish(task, worker, TP_OK);
    } else if (!tp_worker_repeat(worker, task->period, false)) {
        finish(task, worker, TP_CANCELLED);
    }
}

static void split(void *context, tp_items items, void *detail, tp_list *list)
{
    (void)context, (void)detail;
    for (size_t item = items.first; item < items.first + items.count; item++) {
        Task *task = task_of((tp_job){&items.batch->task, item});
        tp_split_off(&items, &task->core, list);
    }
}

static void end_dropped(void *context, tp_task *task, void *detail)
{
    (void)context, (void)detail;
    CHECK(tp_pool_state(pool) < TP_TIDYING);
    end_unrun(task_of((tp_job){task, 0}), task->fate);
}

static void release(void *context, tp_task *dropped, void *detail)
{
    (void)context, (void)detail;
    Task *task = task_of((tp_job){dropped, 0});
    CHECK_EQ(task->endings, 1);
    if (task->callback) {
        task->callback(task);
    }
}

tp_start_failure start_failure(bool transient)
{
    add(&tally.open_errors, 1);
    return (tp_start_failure){&tally, transient};
}

static void *worker_thread(void *ticket)
{
    tp_worker_main(pool, *(tp_ticket *)ticket, NULL);
    return NULL;
}

tp_start_failure start_worker(tp_ticket ticket)
{
    if (strikes(SIGNAL_BEFORE_START)) {
        return start_failure(true);
    }
    size_t index = add(&threads_used, 1);
    CHECK(index < MAX_THREADS);
    drop_gil(); /* as Thread.start() does */
    threads[index].ticket = ticket;
    threads[index].started =
        pthread_create(&threads[index].id, NULL, worker_thread, &threads[index].ticket) == 0;
    take_gil();
    if (!threads[index].started) {
        return start_failure(false);
    }
    return strikes(SIGNAL_AFTER_START) ? start_failure(true) : (tp_start_failure){0};
}

static tp_start_failure start_thread(void *context, tp_pool *asker, tp_ticket ticket)
{
    (void)context, (void)asker;
    return options.start ? options.start(ticket) : start_worker(ticket);
}

static void free_start_error(void *context, void *error, bool is_unreported)
{
    (void)context, (void)is_unreported;
    CHECK(error == &tally);
    tally.open_errors--;
}

static bool initialize(void *context, tp_worker *worker)
{
    (void)context, (void)worker;
    enter_runtime();
    add(&tally.initialized, 1);
    return !options.initializer || options.initializer();
}

static void finalize(void *context, tp_worker *worker, bool initialized)
{
    (void)context, (void)worker;
    if (initialized && options.finalizer) {
        options.finalizer();
    }
    CHECK(tp_pool_state(pool) < TP_TIDYING);
    add(&tally.finalized, 1);
}

static void terminated(void *context)
{
    (void)context;
    CHECK_EQ(tp_pool_state(pool), TP_TIDYING);
    add(&tally.terminated, 1);
    if (options.terminated) {
        options.terminated();
    }
}

static const tp_host host = {
    .start_thread = start_thread,
    .free_start_error = free_start_error,
    .initialize = initialize,
    .finalize = finalize,
    .run = run,
    .split = split,
    .end_dropped = end_dropped,
    .release = release,
    .terminated = terminated,
};

/* ---- Opening and closing ---- */

bool try_open_pool(Options chosen)
{
    options = chosen;
    limits = options.limits;
    if (!limits.capacity && options.queue != TP_HANDOFF) {
        limits.capacity = TP_UNBOUNDED;
    }
    if (!limits.keep_alive) {
        limits.keep_alive = HOUR;
    }
    tally = (Tally){0};
    tasks_used = batches_used = threads_used = 0;
    tp_config config = {
        .host = &host,
        .runtime = &runtime,
        .queue = options.queue,
        .queue_first = options.queue_first,
        .timings = options.timings,
        .adaptive = options.adaptive,
    };
    pool = tp_pool_new(&config, &limits);
    return pool != NULL;
}

void open_pool(Options chosen)
{
    CHECK(try_open_pool(chosen));
}

static void audit_task(const Task *task)
{
    CHECK_EQ(task->endings, task->receipt.is_accepted);
    if (task->core.kind != TP_PERIODIC) {
        CHECK_EQ(task->runs, task->receipt.is_accepted && task->fate == TP_OK);
    }
}

static void audit_tasks(const tp_stats *counts)
{
    size_t accepted = 0;
    size_t pending = 0; /* which the pool may or may not have accepted later */
    size_t succeeded = 0;
    for (const Task *task = tasks; task < &tasks[tasks_used]; task++) {
        audit_task(task);
        *(task->status == TP_PENDING ? &pending : &accepted) += task->receipt.is_accepted;
        succeeded += task->receipt.is_accepted && task->fate == TP_OK;
    }
    CHECK(accepted <= counts->submitted && counts->submitted <= accepted + pending);
    CHECK_EQ(counts->outcomes[TP_SUCCEEDED], succeeded);
    CHECK_EQ(counts->outcomes[TP_FAILED] + counts->outcomes[TP_SKIPPED],
             counts->submitted - succeeded);
}

static void audit_pool(const tp_stats *counts)
{
    CHECK_EQ(counts->workers + counts->idle_workers, 0);
    CHECK_EQ(counts->queued + counts->running + counts->blocked_submitters, 0);
    CHECK_EQ(tally.finalized, tally.initialized);
    CHECK_EQ(tally.terminated, 1);
    CHECK_EQ(tally.open_errors, 0);
}

tp_stats close_pool(void)
{
    for (size_t i = 0; i < tasks_used; i++) {
        if (tasks[i].body == hold) {
            let_go(&tasks[i]);
        }
    }
    tp_pool_shutdown(pool, TP_SHUTDOWN, TP_FOREVER, NULL);
    CHECK_EQ(tp_pool_await_termination(pool, TP_FOREVER), TP_OK);
    /* In order, so a worker is joined before the record of one that it started is read. */
    for (size_t i = 0; i < threads_used; i++) {
        if (threads[i].started) {
            join(threads[i].id);
        }
    }
    tp_stats counts = stats();
    audit_tasks(&counts);
    audit_pool(&counts);
    for (Batch *batch = batches; batch < &batches[batches_used]; batch++) {
        CHECK_EQ(batch->results.unfinished, 0);
        tp_results_free(&batch->results);
    }
    tp_pool_free(pool);
    steer_freely();
    CHECK_EQ(live_allocations(), 0);
    return counts;
}
