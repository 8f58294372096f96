/* The pool's side of keys (queue/keys.h): it keeps gated tasks, and queues each when its key
 * allows. Whatever touches a key only marks it as changed. The commit then reviews it, so the queue
 * never grows under a caller that is going through it. */
#include "core/pool/internal.h"

void tp_note_key_changed(tp_pool *pool, tp_key *key)
{
    TP_ASSERT_LOCKED(pool);
    if (!key->is_changed) {
        key->is_changed = true;
        key->next = pool->live.gate.changed;
        pool->live.gate.changed = key;
    }
}

/* ---- Pins ---- */

void tp_unpin_key(tp_pool *pool, tp_key *key)
{
    if (key && key->generation == tp_generation) {
        key->pins--;
        tp_note_key_changed(pool, key);
    }
}

tp_key *tp_pool_pin_key(tp_pool *pool, uint64_t hash, void *value, const tp_key *unequal,
                        bool *is_new)
{
    tp_lock(pool);
    tp_key_table *table = &pool->live.gate.keys;
    bool is_in_table = unequal && unequal->generation == tp_generation;
    tp_key *key = tp_key_find(table, hash, is_in_table ? unequal : NULL);
    *is_new = !key;
    key = key ? key : tp_key_add(table, hash, value);
    if (key) {
        key->pins++;
    }
    tp_unlock(pool);
    return key;
}

void tp_pool_unpin_key(tp_pool *pool, tp_key *key)
{
    tp_lock(pool);
    tp_unpin_key(pool, key);
    tp_commit_and_run(pool, &(tp_deferred){0});
}

/* ---- A task's way through its key ---- */

bool tp_would_gate(const tp_task *task)
{
    const tp_key *key = tp_key_of(task);
    return key && tp_key_would_gate(key, task->constraints);
}

/* For a task that has just been accepted. Unless it is gated, the caller queues it. */
bool tp_gate_enter(tp_pool *pool, tp_task *task)
{
    if (!tp_key_of(task) || !tp_key_join(task->constraints)) {
        return false;
    }
    task->place = TP_GATED;
    tp_list_append(&pool->live.gate.tasks, &task->link);
    pool->live.gate.count++;
    return true;
}

static void ungate(tp_pool *pool, tp_task *task)
{
    assert(task->place == TP_GATED);
    tp_list_remove(&pool->live.gate.tasks, &task->link);
    pool->live.gate.count--;
    task->place = TP_OUTSIDE;
}

/* For a task with a key that leaves the backlog. If it is in the queue, the caller takes it out. */
void tp_gate_leave(tp_pool *pool, tp_task *task)
{
    tp_key_leave(task->constraints);
    tp_note_key_changed(pool, task->constraints->key);
    if (task->place == TP_GATED) {
        ungate(pool, task);
    }
}

void tp_gate_start(tp_pool *pool, const tp_constraints *constraints)
{
    tp_key *key = constraints->key;
    assert(key->is_changed && !key->timer.is_armed);
    key->running++;
    if (key->first_gated) { /* tp_gate_finish will queue it, and after a long wait it is cold */
        __builtin_prefetch(&tp_constraints_at(key->first_gated)->limit);
        __builtin_prefetch(key->first_gated);
    }
    if (constraints->interval) {
        tp_arm(pool, &key->timer, TP_RATE, tp_from_now(constraints->interval));
    }
}

/* The timer thread may be late, which would lower a high rate. */
static void queue_allowed_tasks(tp_pool *pool, tp_key *key)
{
    if (tp_timer_is_due(&key->timer)) {
        tp_disarm(pool, &key->timer);
    }
    for (tp_constraints *next; (next = tp_key_release_next(key));) {
        ungate(pool, next->task);
        tp_backlog_add(pool, next->task, &next->order);
    }
}

/* A task of the key has returned. The next is queued at once, so that the same worker finds it. */
void tp_gate_finish(tp_pool *pool, tp_key *key)
{
    assert(key->running > 0);
    key->running--;
    queue_allowed_tasks(pool, key);
    tp_note_key_changed(pool, key);
}

/* ---- At each commit ---- */

static void review(tp_pool *pool, tp_key *key, tp_deferred *deferred)
{
    tp_gate *gate = &pool->live.gate;
    queue_allowed_tasks(pool, key);
    tp_review_blocked(pool, key);
    gate->delaying -= key->is_delaying;
    key->is_delaying = key->timer.is_armed && (key->first_gated || key->blocked.first);
    gate->delaying += key->is_delaying;
    if (tp_key_is_idle(key)) {
        tp_key_remove(&gate->keys, key);
        key->next = deferred->idle_keys;
        deferred->idle_keys = key;
    }
}

void tp_review_keys(tp_pool *pool, tp_deferred *deferred)
{
    for (tp_key *key; (key = pool->live.gate.changed);) {
        pool->live.gate.changed = key->next;
        key->is_changed = false;
        review(pool, key, deferred);
    }
}
