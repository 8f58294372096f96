/* The table of keys and a key's line, each against an array. */
#include <stdlib.h>

#include "host.h"

enum { MOST = 400, HASHES = 150, STEPS = 20000, STEPS_PER_TIDE = 2500 };

static uint64_t seed;

/* ---- The table ---- */

static tp_key_table table;
static tp_key *added[MOST]; /* oldest first */

static uint64_t any_hash(void)
{
    size_t number = random_below(&seed, HASHES);
    return number % 2 ? number : (uint64_t)number << 48;
}

static void check_keys_with(uint64_t hash)
{
    const tp_key *key = NULL;
    for (size_t i = 0; i < table.count; i++) {
        if (added[i]->hash == hash) {
            key = tp_key_find(&table, hash, key);
            CHECK(key == added[i]);
        }
    }
    CHECK(!tp_key_find(&table, hash, key));
}

static void add_key(void)
{
    size_t count = table.count;
    added[count] = tp_key_add(&table, any_hash(), &table);
    CHECK_EQ(table.count, count + (added[count] != NULL));
}

static void remove_key(size_t index)
{
    tp_key_remove(&table, added[index]);
    free(added[index]);
    for (; index < table.count; index++) {
        added[index] = added[index + 1];
    }
}

static void compare_table_with_reference(bool is_memory_short)
{
    for (size_t step = 0; step < STEPS; step++) {
        bool is_rising = (step / STEPS_PER_TIDE) % 2 == 0;
        if (is_memory_short) {
            arm_fault(NO_MEMORY, random_below(&seed, 2), false);
        }
        if (table.count < MOST && random_below(&seed, 4) < (is_rising ? 3U : 1U)) {
            add_key();
        } else if (table.count) {
            remove_key(random_below(&seed, table.count));
        }
        check_keys_with(any_hash());
        size_t buckets = (size_t)1 << table.bits;
        CHECK(is_memory_short || (table.count <= buckets && buckets <= 16 * (table.count + 1)));
    }
    while (table.count) {
        remove_key(0);
    }
    free(table.buckets);
    CHECK_EQ(live_allocations(), 0);
}

PURE_TEST(key_table_finds_equal_hashes_oldest_first_and_keeps_its_size_in_proportion)
{
    compare_table_with_reference(false);
}

PURE_TEST(key_table_stays_right_when_it_cannot_resize)
{
    compare_table_with_reference(true);
}

/* ---- A key's line ---- */

enum { LONGEST_LINE = 8 };

typedef struct {
    tp_task task;
    tp_constraints constraints;
} Entry;

static tp_key key;
static Entry entries[LONGEST_LINE];
static Entry *line[LONGEST_LINE];
static size_t length;

static bool starts_before(const tp_order *later, const tp_order *earlier)
{
    return later->front ||
           (double)later->rank + later->fraction < (double)earlier->rank + earlier->fraction;
}

/* Could the task be in the queue beside all those ahead, whenever workers come for them? */
static bool may_be_queued(size_t index)
{
    const tp_constraints *own = &line[index]->constraints;
    for (size_t i = 0; i < index; i++) {
        const tp_constraints *ahead = &line[i]->constraints;
        if (ahead->task->place == TP_GATED || ahead->interval || own->interval ||
            starts_before(&own->order, &ahead->order)) {
            return false;
        }
    }
    return key.running + index < own->limit && !key.timer.is_armed;
}

static void join_line(void)
{
    Entry *entry = entries;
    while (entry->task.place != TP_OUTSIDE) {
        entry++;
    }
    entry->constraints = (tp_constraints){
        .task = &entry->task,
        .key = &key,
        .limit = 1 + random_below(&seed, 6),
        .interval = !random_below(&seed, 6),
        .order = {(int64_t)random_below(&seed, 2), (double)random_below(&seed, 2) / 2,
                  !random_below(&seed, 8)},
    };
    line[length] = entry;
    bool is_gated = !may_be_queued(length++);
    CHECK_EQ(tp_key_would_gate(&key, &entry->constraints), is_gated);
    CHECK_EQ(tp_key_join(&entry->constraints), is_gated);
    entry->task.place = is_gated ? TP_GATED : TP_STORED;
}

static void leave_line(size_t index)
{
    tp_key_leave(&line[index]->constraints);
    line[index]->task.place = TP_OUTSIDE;
    for (length--; index < length; index++) {
        line[index] = line[index + 1];
    }
}

static void release_allowed(void)
{
    size_t queued = 0;
    for (size_t i = 0; i < length; i++) {
        if (line[i]->task.place == TP_GATED && may_be_queued(i)) {
            CHECK(tp_key_release_next(&key) == &line[i]->constraints);
            line[i]->task.place = TP_STORED;
        }
        queued += line[i]->task.place == TP_STORED;
    }
    CHECK(!tp_key_release_next(&key));
    CHECK_EQ(key.queued, queued);
}

PURE_TEST(key_queues_exactly_the_tasks_that_cannot_start_out_of_turn)
{
    for (size_t step = 0; step < STEPS; step++) {
        size_t move = random_below(&seed, 8);
        if (move < 3 && length < LONGEST_LINE) {
            join_line();
        } else if (move == 3 && length) {
            leave_line(random_below(&seed, length));
        } else if (move < 6 && key.queued) {
            key.timer.is_armed = line[0]->constraints.interval;
            key.running++;
            leave_line(0);
        } else if (move == 6 && key.running) {
            key.running--;
        } else {
            key.timer.is_armed = false;
        }
        release_allowed();
        CHECK_EQ(tp_key_is_idle(&key), !length && !key.running && !key.timer.is_armed);
    }
}
