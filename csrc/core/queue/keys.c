#include "core/queue/keys.h"

#include <stdlib.h>

/* ---- The table ---- */

enum { MIN_BITS = 4 };

static tp_key *key_at(tp_link *link)
{
    return TP_CONTAINER(link, tp_key, link);
}

/* Fibonacci hashing, since a host's hashes may differ only in a few bits. */
static tp_list *bucket_for(const tp_key_table *table, uint64_t hash)
{
    return &table->buckets[(hash * UINT64_C(0x9E3779B97F4A7C15)) >> (64 - table->bits)];
}

static size_t bucket_count(const tp_key_table *table)
{
    return table->buckets ? (size_t)1 << table->bits : 0;
}

/* Keys with one hash keep their order. Without memory the table stays as it is. */
static void rehash(tp_key_table *table, unsigned bits)
{
    tp_key_table resized = {calloc((size_t)1 << bits, sizeof(tp_list)), table->count, bits};
    if (!resized.buckets) {
        return;
    }
    for (size_t i = 0; i < bucket_count(table); i++) {
        for (tp_link *link; (link = tp_list_pop(&table->buckets[i]));) {
            tp_list_append(bucket_for(&resized, key_at(link)->hash), link);
        }
    }
    free(table->buckets);
    *table = resized;
}

tp_key *tp_key_find(const tp_key_table *table, uint64_t hash, const tp_key *previous)
{
    if (!table->count) {
        return NULL;
    }
    tp_link *link = previous ? previous->link.next : bucket_for(table, hash)->first;
    while (link && key_at(link)->hash != hash) {
        link = link->next;
    }
    return link ? key_at(link) : NULL;
}

tp_key *tp_key_add(tp_key_table *table, uint64_t hash, void *value)
{
    if (table->count >= bucket_count(table)) {
        rehash(table, table->buckets ? table->bits + 1 : MIN_BITS);
    }
    tp_key *key = table->buckets ? malloc(sizeof *key) : NULL;
    if (key) {
        *key = (tp_key){.value = value, .hash = hash, .generation = tp_generation};
        tp_list_append(bucket_for(table, hash), &key->link);
        table->count++;
    }
    return key;
}

void tp_key_remove(tp_key_table *table, tp_key *key)
{
    assert(tp_key_is_idle(key));
    tp_list_remove(bucket_for(table, key->hash), &key->link);
    if (--table->count < bucket_count(table) / 8 && table->bits > MIN_BITS) {
        rehash(table, table->bits - 1);
    }
}

/* ---- A key's line ---- */

static bool would_overtake(const tp_order *later, const tp_order *earlier)
{
    return later->front || later->rank < earlier->rank ||
           (later->rank == earlier->rank && later->fraction < earlier->fraction);
}

/* `ahead` is the last of the key's queued tasks, or NULL. A rate counts from the time at which a
 * task really starts, so one that has a rate is the only one of its key in the queue. */
static bool allows(const tp_key *key, const tp_constraints *task, const tp_constraints *ahead)
{
    if (key->running + key->queued >= task->limit || key->timer.is_armed) {
        return false;
    }
    return !ahead ||
           (!task->interval && !ahead->interval && !would_overtake(&task->order, &ahead->order));
}

bool tp_key_would_gate(const tp_key *key, const tp_constraints *newcomer)
{
    return key->first_gated || !allows(key, newcomer, tp_constraints_at(key->line.last));
}

bool tp_key_join(tp_constraints *constraints)
{
    tp_key *key = constraints->key;
    bool is_gated = tp_key_would_gate(key, constraints);
    tp_list_append(&key->line, &constraints->key_link);
    if (!is_gated) {
        key->queued++;
    } else if (!key->first_gated) {
        key->first_gated = &constraints->key_link;
    }
    return is_gated;
}

void tp_key_leave(tp_constraints *constraints)
{
    tp_key *key = constraints->key;
    if (constraints->task->place != TP_GATED) {
        assert(key->queued > 0);
        key->queued--;
    } else if (key->first_gated == &constraints->key_link) {
        key->first_gated = key->first_gated->next;
    }
    tp_list_remove(&key->line, &constraints->key_link);
}

tp_constraints *tp_key_release_next(tp_key *key)
{
    tp_constraints *next = tp_constraints_at(key->first_gated);
    if (!next || !allows(key, next, tp_constraints_at(next->key_link.prev))) {
        return NULL;
    }
    key->first_gated = key->first_gated->next;
    key->queued++;
    return next;
}
