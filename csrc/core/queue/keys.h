/* Keys, which make tasks start in order, a few at a time and at a rate. The caller does the
 * locking.
 *
 * A key's waiting tasks are in one line. Those at its front are in the pool's queue, as many as the
 * key allows to start. The rest are "gated": they are kept out of the queue, so that other keys
 * pass them at no cost. */
#ifndef TP_KEYS_H
#define TP_KEYS_H

#include "core/task.h"

struct tp_key {
    void *value;         /* constant: the host's, which alone can tell whether two are equal */
    uint64_t hash;       /* constant */
    uint16_t generation; /* constant */
    bool is_changed;     /* it is in the pool's list of keys to review */
    bool is_delaying;    /* as of its last review: a task waits for `timer` */
    tp_link link;        /* in its bucket */
    struct tp_key *next; /* in the list to review, and later among the keys to free */

    tp_list line;         /* the constraints of its waiting tasks, in order of submission */
    tp_link *first_gated; /* in `line`, or NULL */
    size_t queued;        /* the tasks ahead of `first_gated` */
    size_t running;       /* abandoned tasks included */
    size_t abandoned;
    tp_list blocked; /* the constraints of the tasks that wait for room, oldest first */
    size_t pins;     /* submissions on their way */
    tp_timer timer;  /* armed until the rate allows the next start */
};

/* A hash table of the keys that are in use. All zeroes is an empty one. */
typedef struct {
    tp_list *buckets;
    size_t count;
    unsigned bits; /* it has 2 ** bits buckets */
} tp_key_table;

/* The keys with this hash, oldest first: the next one, or the first if `previous` is NULL. */
tp_key *tp_key_find(const tp_key_table *table, uint64_t hash, const tp_key *previous);
/* Returns NULL if memory ran out. */
tp_key *tp_key_add(tp_key_table *table, uint64_t hash, void *value);
/* The caller frees the key. */
void tp_key_remove(tp_key_table *table, tp_key *key);

/* Would a task that joined the line now be gated? */
bool tp_key_would_gate(const tp_key *key, const tp_constraints *newcomer);
/* Adds a task to the end of its key's line. Returns whether it is gated. */
bool tp_key_join(tp_constraints *constraints);
void tp_key_leave(tp_constraints *constraints);
/* If the key allows its first gated task into the queue, counts it as queued and returns it. */
tp_constraints *tp_key_release_next(tp_key *key);

static inline tp_constraints *tp_constraints_at(tp_link *key_link)
{
    return key_link ? TP_CONTAINER(key_link, tp_constraints, key_link) : NULL;
}

/* The only one of its tasks that wait for room that may be admitted next, or NULL. */
static inline tp_task *tp_key_first_blocked(const tp_key *key)
{
    return key->blocked.first ? tp_constraints_at(key->blocked.first)->task : NULL;
}

static inline bool tp_key_is_idle(const tp_key *key)
{
    return !key->line.first && !key->running && !key->blocked.first && !key->pins &&
           !key->timer.is_armed;
}

#endif
