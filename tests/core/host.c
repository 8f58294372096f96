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
            .request = {.task = &task->core, .patience = TP_FOREVER},
            .job = {&task->core, 0},
        };
        tp_parker_init(&task->parker, &runtime);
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
    *batch = (Batch){{.task.kind = TP_BATCH, .size = size}, new_tasks(size, body)};
    for (size_t item = 0; item < size; item++) {
        batch->items[item].job = (tp_job){&batch->core.task, item};
    }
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

static Task *task_of(tp_job job)
{
    return job.task->kind == TP_BATCH ? &TP_CONTAINER(job.task, Batch, core.task)->items[job.item]
                                      : TP_CONTAINER(job.task, Task, core);
}

static void publish(Task *task, tp_status fate, tp_wakes *wakes)
{
    task->fate = fate;
    CHECK_EQ(atomic_fetch_add(&task->endings, 1), 0);
    tp_parker_notify(&task->parker, wakes);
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
    task->was_nested = tp_worker_is_nested(worker);
    atomic_fetch_add(&task->runs, 1);
    task->body(task);
}

static void finish(Task *task, tp_worker *worker, tp_status fate)
{
    tp_followup *followup = tp_worker_followup(worker);
    add(&tally.open_destructors, task->destructor != NULL);
    tp_worker_finish(worker, fate == TP_OK ? TP_SUCCEEDED : TP_SKIPPED, task->callback != NULL);
    publish(task, fate, &followup->wakes);
    if (task->callback) {
        tp_pool_follow_up(pool, followup);
        task->callback(task);
    }
    if (task->destructor) {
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
        tp_followup *followup = tp_worker_followup(worker);
        publish(task, TP_OK, &followup->wakes);
        tp_pool_follow_up(pool, followup);
        task = task_of(job);
        call(task, worker);
    }
    if (job.task->kind != TP_PERIODIC || task->runs == task->last_run) {
        finish(task, worker, TP_OK);
    } else if (!tp_worker_repeat(worker, tp_from_now(task->period))) {
        finish(task, worker, TP_CANCELLED);
    }
}

static void split(void *context, tp_items items, void *detail, tp_list *list)
{
    (void)context, (void)detail;
    for (size_t item = items.first; item < items.first + items.count; item++) {
        Task *task = task_of((tp_job){&items.batch->task, item});
        task->core.fate = (uint8_t)items.fate;
        tp_list_append(list, &task->core.link);
    }
}

static void abandon(void *context, tp_task *task, void *detail)
{
    (void)context, (void)detail;
    CHECK(tp_pool_state(pool) < TP_TIDYING);
    end_unrun(task_of((tp_job){task, 0}), task->fate);
}

static void release(void *context, tp_list *list, void *detail)
{
    (void)context, (void)detail;
    for (tp_link *link; (link = tp_list_pop(list));) {
        Task *task = TP_CONTAINER(link, Task, core.link);
        CHECK_EQ(task->endings, 1);
        if (task->callback) {
            task->callback(task);
        }
    }
}

tp_start_failure start_failure(bool transient)
{
    add(&tally.open_errors, 1);
    return (tp_start_failure){&tally, transient};
}

tp_start_failure start_worker(tp_ticket ticket)
{
    if (strikes(SIGNAL_BEFORE_START)) {
        return start_failure(true);
    }
    size_t index = add(&threads_used, 1);
    CHECK(index < MAX_THREADS);
    drop_global_lock(); /* as Thread.start() does */
    threads[index].started = !tp_start_pthread(pool, ticket, &threads[index].id).error;
    take_global_lock();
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

static void dismiss(void *context, void *error, bool absorbed)
{
    (void)context, (void)absorbed;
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
    .dismiss = dismiss,
    .initialize = initialize,
    .finalize = finalize,
    .run = run,
    .split = split,
    .abandon = abandon,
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
    CHECK_EQ(task->endings, task->receipt.accepted);
    if (task->core.kind != TP_PERIODIC) {
        CHECK_EQ(task->runs, task->receipt.accepted && task->fate == TP_OK);
    }
}

static void audit_tasks(const tp_stats *counts)
{
    size_t accepted = 0;
    size_t deferred = 0; /* which the pool may or may not have accepted later */
    size_t succeeded = 0;
    for (const Task *task = tasks; task < &tasks[tasks_used]; task++) {
        audit_task(task);
        *(task->status == TP_DEFERRED ? &deferred : &accepted) += task->receipt.accepted;
        succeeded += task->receipt.accepted && task->fate == TP_OK;
    }
    CHECK(accepted <= counts->submitted && counts->submitted <= accepted + deferred);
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
    tp_pool_shutdown(pool, TP_SHUTDOWN, false, NULL);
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
    tp_pool_free(pool);
    CHECK_EQ(live_allocations(), 0);
    return counts;
}
