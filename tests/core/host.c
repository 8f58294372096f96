#include "host.h"

enum { MAX_TASKS = 1 << 15, MAX_BATCHES = 1 << 10, MAX_THREADS = 1 << 13 };

tp_pool *pool;
tp_limits limits;
Tally tally;
Key keys[KEYS];
atomic_bool are_timers_late;

static Options options;
static Task tasks[MAX_TASKS];
static Batch batches[MAX_BATCHES];
static struct {
    pthread_t id;
    tp_ticket ticket;
    bool started;
} threads[MAX_THREADS];
static atomic_size_t tasks_used, batches_used, threads_used;
static _Thread_local bool has_been_overruled;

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

static void enter_key(Key *key)
{
    size_t count = add(&key->running, 1) + 1;
    size_t most = atomic_load_explicit(&key->most_running, memory_order_relaxed);
    while (most < count &&
           !atomic_compare_exchange_weak_explicit(&key->most_running, &most, count,
                                                  memory_order_relaxed, memory_order_relaxed)) {
    }
}

static void call(Task *task, const tp_worker *worker)
{
    if (task->key) {
        enter_key(task->key);
    }
    task->turn = add(&tally.runs, 1);
    task->started = tp_now();
    task->worker = worker;
    atomic_fetch_add(&task->runs, 1);
    task->body(task);
    if (task->key) {
        atomic_fetch_sub_explicit(&task->key->running, 1, memory_order_relaxed);
    }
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
    bool stands =
        tp_worker_finish(worker, fate == TP_OK ? TP_SUCCEEDED : TP_SKIPPED, epilogue_of(task));
    has_been_overruled = !stands;
    task->returns++;
    if (stands) {
        publish(task, fate, &deferred->wakes);
    }
    if (stands && task->callback) {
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

static void end_as_fated(Task *task)
{
    CHECK(tp_pool_state(pool) < TP_TIDYING);
    if (task->overture) {
        task->overture(task);
    }
    end_unrun(task, task->core.fate);
}

static void call_back(Task *task)
{
    if (task->callback) {
        tp_before_callback();
        task->callback(task);
    }
}

static void end_dropped(void *context, tp_task *task, void *detail)
{
    (void)context, (void)detail;
    end_as_fated(task_of((tp_job){task, 0}));
}

static void release(void *context, tp_task *dropped, void *detail)
{
    (void)context, (void)detail;
    Task *task = task_of((tp_job){dropped, 0});
    CHECK_EQ(task->endings, 1);
    call_back(task);
}

static void retain(void *context, tp_task *task)
{
    (void)context, (void)task;
    add(&tally.open_references, 1);
}

/* A task may both time out and be abandoned, and two threads may tell of that in either order. */
static void end_overruled(Task *task)
{
    if (!atomic_exchange(&task->is_overruled, true)) {
        end_as_fated(task);
        call_back(task);
    }
}

static void timed_out(void *context, tp_task *core)
{
    (void)context;
    Task *task = task_of((tp_job){core, 0});
    task->timeouts++;
    if (!task->constraints.repeats_after_timeout) {
        end_overruled(task);
    }
    tally.open_references--;
}

static void abandoned(void *context, tp_task *core)
{
    (void)context;
    Task *task = task_of((tp_job){core, 0});
    CHECK_EQ(task->abandonments++, 0);
    end_overruled(task);
    tally.open_references--;
}

static void after_timer(void *context, void *host_data)
{
    (void)context;
    CHECK(host_data == &tally);
}

static void free_key(void *context, void *value)
{
    (void)context;
    CHECK((Key *)value >= keys && (Key *)value < &keys[KEYS]);
    atomic_fetch_sub_explicit(&tally.open_keys, 1, memory_order_relaxed);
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

static void *timer_thread(void *ticket)
{
    enter_runtime();
    AWAIT(!are_timers_late);
    add(&tally.timer_threads, 1);
    add(&tally.live_timer_threads, 1);
    tp_timer_main(pool, *(tp_ticket *)ticket, &tally);
    tally.live_timer_threads--;
    return NULL;
}

static tp_start_failure launch(void *(*body)(void *), tp_ticket ticket)
{
    if (strikes(SIGNAL_BEFORE_START)) {
        return start_failure(true);
    }
    size_t index = add(&threads_used, 1);
    CHECK(index < MAX_THREADS);
    drop_gil(); /* as Thread.start() does */
    threads[index].ticket = ticket;
    threads[index].started =
        pthread_create(&threads[index].id, NULL, body, &threads[index].ticket) == 0;
    take_gil();
    if (!threads[index].started) {
        return start_failure(false);
    }
    return strikes(SIGNAL_AFTER_START) ? start_failure(true) : (tp_start_failure){0};
}

tp_start_failure start_worker(tp_ticket ticket)
{
    return launch(worker_thread, ticket);
}

tp_start_failure start_timer_thread(tp_ticket ticket)
{
    return launch(timer_thread, ticket);
}

static tp_start_failure start_timer(void *context, tp_pool *asker, tp_ticket ticket)
{
    (void)context, (void)asker;
    return options.start_timer ? options.start_timer(ticket) : start_timer_thread(ticket);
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
    CHECK(tp_pool_state(pool) < TP_TIDYING || (has_been_overruled && options.abandon_after));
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
    .start_timer_thread = start_timer,
    .free_start_error = free_start_error,
    .initialize = initialize,
    .finalize = finalize,
    .run = run,
    .split = split,
    .end_dropped = end_dropped,
    .release = release,
    .retain = retain,
    .timed_out = timed_out,
    .abandoned = abandoned,
    .after_timer = after_timer,
    .free_key = free_key,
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
    for (Key *key = keys; key < &keys[KEYS]; key++) {
        *key = (Key){0};
    }
    tasks_used = batches_used = threads_used = 0;
    tp_config config = {
        .host = &host,
        .runtime = &runtime,
        .queue = options.queue,
        .queue_first = options.queue_first,
        .timings = options.timings,
        .adaptive = options.adaptive,
        .abandon_after = options.abandon_after,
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
    bool is_overruled = task->fate == TP_TIMED_OUT || task->fate == TP_ABANDONED;
    CHECK_EQ(task->endings, task->receipt.is_accepted);
    if (task->core.kind != TP_PERIODIC) {
        CHECK_EQ(task->runs, task->receipt.is_accepted && (task->fate == TP_OK || is_overruled));
        CHECK_EQ(task->timeouts, task->fate == TP_TIMED_OUT);
    }
    CHECK_EQ(task->is_overruled, is_overruled);
}

static void audit_deadlines(const tp_stats *counts)
{
    size_t timeouts = 0;
    size_t expiries = 0;
    size_t abandonments = 0;
    size_t failures = 0;
    for (const Task *task = tasks; task < &tasks[tasks_used]; task++) {
        timeouts += task->fate == TP_TIMED_OUT;
        expiries += task->fate == TP_EXPIRED;
        abandonments += task->abandonments;
        failures += task->is_overruled || task->fate == TP_EXPIRED || task->fate == TP_STRANDED;
    }
    CHECK_EQ(counts->timed_out, timeouts);
    CHECK_EQ(counts->expired, expiries);
    CHECK_EQ(counts->abandoned, abandonments);
    CHECK(counts->outcomes[TP_FAILED] >= failures);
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
    CHECK_EQ(tally.open_keys, 0);
    CHECK_EQ(tally.open_references, 0);
}

tp_stats close_pool(void)
{
    for (size_t i = 0; i < tasks_used; i++) {
        if (tasks[i].body == hold) {
            let_go(&tasks[i]);
        }
    }
    are_timers_late = false;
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
    audit_deadlines(&counts);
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
