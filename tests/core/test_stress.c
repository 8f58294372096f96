/* Many threads do everything at once, over every queue, policy and order of growth. close_pool
 * then accounts for each task. The seed fixes each thread's choices, though not their timing. */
#include "host.h"

enum { CLIENTS = 4, STEPS = 100, MAX_WORKERS = 4, MAX_CAPACITY = 6, MAX_BATCH = 40 };
enum { USED_KEYS = 6, SLOW_KEY = 3 };
#define BRIEF (100 * TP_MICROSECOND)

typedef struct {
    Thread thread;
    uint64_t seed;
    Task *task; /* the latest that the pool accepted from it */
    Task *of_key[USED_KEYS];
    Batch *batch;
    uint64_t submitted; /* when it last looked */
} Client;

static Options options;
static bool shuts_down_early;
static bool has_nested_waits; /* and so may start spares */
static bool has_constraints, has_failing_starts;
static atomic_size_t owed_callbacks;

static tp_time soon(Client *client)
{
    return tp_from_now((tp_time)random_below(&client->seed, BRIEF));
}

/* ---- Constraints ---- */

static size_t limit_of(size_t key)
{
    return 1 + (key % 3);
}

static tp_time any_timeout(uint64_t *seed)
{
    return random_below(seed, 3) ? 0 : 1 + (tp_time)random_below(seed, 8 * BRIEF);
}

static Task *constrained(uint64_t *seed, Task *task)
{
    if (!has_constraints) {
        return task;
    }
    with_task_timeout(any_timeout(seed), task);
    if (task->core.kind == TP_PERIODIC) {
        task->constraints.repeats_after_timeout = random_below(seed, 2);
        return task;
    }
    size_t key = random_below(seed, USED_KEYS + 3);
    if (key < USED_KEYS) {
        task->key = &keys[key];
        with_limit(limit_of(key), with_interval(key >= SLOW_KEY && key % 2 ? BRIEF : 0, task));
    }
    return with_queue_timeout(any_timeout(seed), task);
}

/* That key runs one task at a time, so this needs no lock. A start is seen only after the core has
 * made it, but before the next, so the rate shows between every other one. */
static tp_time slow_starts[2];

static void check_rate(const Task *task)
{
    if (task->key == &keys[SLOW_KEY]) {
        CHECK(task->started >= slow_starts[0] + BRIEF);
        slow_starts[0] = slow_starts[1];
        slow_starts[1] = task->started;
    }
}

/* ---- What tasks do ---- */

static void give_way(Task *task)
{
    (void)task;
    switch_threads();
}

static void nap(Task *task)
{
    task->result = tp_sleep(&runtime, tp_from_now(BRIEF));
}

/* Deaf to interruption, and so at times abandoned. */
static void linger(Task *task)
{
    tp_shield(true);
    tp_sleep(&runtime, tp_from_now((tp_time)(task->turn % 8) * BRIEF));
    tp_shield(false);
}

static void await_child(Task *task)
{
    uint64_t seed = task->turn;
    Task *child = constrained(&seed, new_task(give_way));
    if (offer(child) == TP_OK) {
        task->result = wait_until(child, TP_FOREVER);
    }
}

static void await_subtree(Task *task)
{
    Task *children[] = {new_task(await_child), new_task(nap)};
    if (offer(children[0]) == TP_OK && offer(children[1]) == TP_OK) {
        task->result = wait_for(children, 2, task->turn % 2 ? TP_ALL : TP_NEXT, TP_FOREVER);
    }
}

static Action *const bodies[] = {nothing, nothing, nothing,     give_way,
                                 nap,     linger,  await_child, await_subtree};

static size_t any_body_number(uint64_t *seed, bool may_wait)
{
    return random_below(seed, LENGTH(bodies) - (may_wait ? 0 : 2));
}

static Action *any_body(Client *client)
{
    return bodies[any_body_number(&client->seed, has_nested_waits)];
}

/* `other` came before it, with the same key and from the same client. */
static void check_key_and_go_on(Task *task)
{
    tp_place place = task->other ? cancel(task->other) : TP_OUTSIDE;
    CHECK(place == TP_OUTSIDE || place == TP_STARTED);
    check_rate(task);
    bodies[task->number](task);
}

/* If no other timer thread can start, one that waited here could be waiting for its own timers. */
static void call_back(Task *task)
{
    uint64_t seed = task->number;
    bool may_wait = has_nested_waits && !(has_constraints && has_failing_starts);
    bodies[any_body_number(&seed, may_wait)](&(Task){.turn = task->number});
    owed_callbacks--;
}

static void forgo_callback(const Task *task)
{
    owed_callbacks -= task->callback != NULL;
}

/* ---- What clients do ---- */

static void submit_task(Client *client)
{
    uint64_t *seed = &client->seed;
    Task *task = new_task(check_key_and_go_on);
    task->number = any_body_number(seed, has_nested_waits);
    task->callback = random_below(seed, 4) ? NULL : call_back;
    owed_callbacks += task->callback != NULL;
    task->request.is_async = !random_below(seed, 4);
    task->request.timeout = random_below(seed, 2) ? BRIEF : TP_FOREVER;
    task->request.order.front = options.queue == TP_DEQUE && random_below(seed, 2);
    task->request.order.rank = soon(client);
    if (options.queue == TP_DELAY && !random_below(seed, 4)) {
        task->core.kind = TP_PERIODIC;
        task->period = TP_MICROSECOND;
        task->last_run = 3;
        task->body = nap; /* it keeps its place, so waiting for room could be waiting for itself */
    }
    if (!random_below(seed, 8)) {
        task->destructor = any_body(client);
    }
    Task **latest = constrained(seed, task)->key ? &client->of_key[task->key - keys] : NULL;
    task->other = latest ? *latest : NULL;
    offer(task);
    if (!task->receipt.is_accepted) {
        forgo_callback(task);
        return;
    }
    client->task = task;
    if (latest) {
        *latest = task;
    }
}

static void submit_items(Client *client)
{
    if (!tp_pool_takes_batches(pool)) {
        return;
    }
    Batch *batch = new_batch(1 + random_below(&client->seed, MAX_BATCH), nothing);
    size_t size = batch_size(batch);
    batch->items[size / 2].body = any_body(client);
    if (offer_batch(random_below(&client->seed, 2) ? shortened(batch) : batch) != TP_OK) {
        return;
    }
    client->batch = batch;
    while (batch_size(batch) < size && offer_next_item(batch)) {
        if (!random_below(&client->seed, 4)) {
            switch_threads();
        }
    }
}

static void cancel_latest(Client *client)
{
    if (client->batch && random_below(&client->seed, 2)) {
        cancel_batch(client->batch);
    } else if (client->task) {
        tp_place place = cancel(client->task);
        if (place != TP_OUTSIDE && place != TP_STARTED) {
            forgo_callback(client->task);
        }
    }
}

static void disturb_latest(Client *client)
{
    Task *task = client->task;
    if (task && !tp_pool_interrupt(pool, &task->core) &&
        tp_pool_reject_pending(pool, &task->core, &(tp_receipt){0})) {
        end_unrun(task, TP_TIMEOUT);
        forgo_callback(task);
    }
}

static void await_latest(Client *client)
{
    if (client->task) {
        wait_until(client->task, random_below(&client->seed, 2) ? TP_FOREVER : soon(client));
    }
}

static tp_limits any_limits(uint64_t *seed)
{
    tp_limits chosen = options.limits;
    chosen.max_workers = 1 + random_below(seed, MAX_WORKERS);
    chosen.core_workers = random_below(seed, chosen.max_workers + 1);
    chosen.core_may_time_out = random_below(seed, 2);
    chosen.keep_alive = random_below(seed, 2) ? HOUR : BRIEF;
    if (options.queue != TP_RING && options.queue != TP_HANDOFF) {
        chosen.capacity = random_below(seed, 2) ? 1 + random_below(seed, 4) : TP_UNBOUNDED;
    }
    return chosen;
}

static void resize_at_random(Client *client)
{
    tp_limits chosen = any_limits(&client->seed);
    tp_deferred deferred = {0};
    tp_pool_resize(pool, &chosen, &deferred);
    tp_pool_run_deferred(pool, &deferred);
}

static uint64_t count_ended(const tp_stats *seen)
{
    return seen->outcomes[TP_SUCCEEDED] + seen->outcomes[TP_FAILED] + seen->outcomes[TP_SKIPPED];
}

static void look(Client *client)
{
    tp_stats seen = stats();
    CHECK(seen.idle_workers <= seen.workers);
    CHECK(has_nested_waits || seen.workers <= MAX_WORKERS);
    CHECK((seen.concurrency >= 1 || seen.abandoned) && seen.concurrency <= MAX_WORKERS);
    CHECK(seen.submitted >= client->submitted);
    client->submitted = seen.submitted;
    CHECK(count_ended(&seen) <= seen.submitted);
}

static void meddle(Client *client)
{
    static const Fault faults[] = {NO_THREAD, SIGNAL_BEFORE_START, SIGNAL_AFTER_START};
    size_t choice = random_below(&client->seed, 32);
    if (choice < 8) {
        tp_pool_take(pool, soon(client), NULL);
    } else if (choice < 16) {
        arm_fault(has_failing_starts ? faults[choice % LENGTH(faults)] : NO_FAULT, 0, false);
    } else if (choice < 24) {
        prestart();
    } else if (choice < 31) {
        tp_pool_drain(pool, NULL);
    } else if (shuts_down_early) {
        bool stops = random_below(&client->seed, 2);
        tp_pool_shutdown(pool, stops ? TP_STOP : TP_SHUTDOWN, stops ? TP_CANCEL_ALL : soon(client),
                         NULL);
    }
}

static atomic_bool has_begun;

static void act(void *argument)
{
    static void (*const moves[])(Client *) = {
        submit_task,    submit_task, submit_task,      submit_task,  submit_task,  submit_task,
        submit_task,    submit_task, await_latest,     await_latest, submit_items, cancel_latest,
        disturb_latest, look,        resize_at_random, meddle,
    };
    Client *client = argument;
    AWAIT(has_begun);
    for (size_t step = 0; step < STEPS; step++) {
        moves[random_below(&client->seed, LENGTH(moves))](client);
        if (!random_below(&client->seed, 8)) {
            switch_threads();
        }
    }
}

static bool has_not_changed(const tp_stats *seen)
{
    tp_stats now = stats();
    return now.submitted == seen->submitted && !now.blocked_submitters;
}

/* Every task has to end before the final shutdown, whose wake-ups would rescue a stranded one.
 * This looks in the order in which a task moves on, and then checks that none has come since. */
static bool is_at_rest(void)
{
    tp_stats seen = stats();
    return count_ended(&seen) == seen.submitted && seen.idle_workers == seen.workers &&
           !seen.blocked_submitters && !abandoned_now() && !tally.open_destructors &&
           !owed_callbacks && has_not_changed(&seen);
}

static void play_round(uint64_t seed, tp_queue_kind queue, tp_policy policy)
{
    options = (Options){queue, .limits = {.policy = policy}};
    options.limits.capacity = queue == TP_RING ? MAX_CAPACITY : 0;
    options.queue_first = random_below(&seed, 2);
    options.timings = !random_below(&seed, 4);
    options.limits = any_limits(&seed);
    shuts_down_early = !random_below(&seed, 3);
    has_nested_waits = random_below(&seed, 4);
    options.adaptive = random_below(&seed, 3);
    has_failing_starts = !has_constraints || random_below(&seed, 2);
    options.abandon_after = has_constraints && random_below(&seed, 2) ? BRIEF : 0;
    slow_starts[0] = slow_starts[1] = 0;
    open_pool(options);
    if (random_below(&seed, 3)) {
        steer_at_random(seed);
    }

    Client clients[CLIENTS];
    has_begun = false;
    for (size_t i = 0; i < CLIENTS; i++) {
        clients[i] = (Client){.seed = random_below(&seed, INT32_MAX)};
        spawn(&clients[i].thread, act, &clients[i]);
    }
    has_begun = true;
    for (size_t i = 0; i < CLIENTS; i++) {
        join(clients[i].thread.id);
    }
    AWAIT(is_at_rest());
    await_all();
    AWAIT(!tally.open_keys);
    disarm_fault();
    close_pool();
    for (size_t key = 0; key < USED_KEYS; key++) {
        CHECK(keys[key].most_running <= limit_of(key));
    }
}

static void stress(tp_policy policy, tp_queue_kind last_queue)
{
    uint64_t first = setting("SEED", 0);
    for (uint64_t seed = first; seed < first + setting("ROUNDS", 4); seed++) {
        for (tp_queue_kind queue = TP_LINKED; queue <= last_queue; queue++) {
            for (int i = 0; i < 2; i++) {
                has_constraints = i;
                begin_case("SEED=%llu, queue %d, constraints %d", (unsigned long long)seed, queue,
                           i);
                play_round((seed << 8) | (policy << 4) | queue, queue, policy);
            }
        }
    }
}

/* To the core, TP_DISCARD and TP_HANDLER are the same as TP_ABORT. */
TEST(stress_accounts_for_every_task_when_rejecting)
{
    stress(TP_ABORT, TP_DELAY);
}

TEST(stress_accounts_for_every_task_when_the_caller_runs)
{
    stress(TP_CALLER_RUNS, TP_PRIORITY);
}

TEST(stress_accounts_for_every_task_when_discarding_the_oldest)
{
    stress(TP_DISCARD_OLDEST, TP_DEQUE);
}

TEST(stress_accounts_for_every_task_when_blocking)
{
    stress(TP_BLOCK, TP_DELAY);
}
