/* A batch together with the outcomes of its items, on their way from the workers to one reader.
 *
 * Each item has a row of slots for the host. The row belongs to the reader until the item is
 * submitted, then to whoever claims the item, and to the reader again once the item's mark has
 * been published. By then the first slot holds the outcome. */
#ifndef TP_RESULTS_H
#define TP_RESULTS_H

#include "core/queue/batch.h"
#include "core/sync/completions.h"

typedef enum {
    TP_UNFINISHED,
    TP_AWAITED, /* unfinished, and the reader sleeps until it is published */
    TP_HAS_RESULT,
    TP_HAS_ERROR,
    TP_HAS_TASK, /* it left the batch unrun, and has become a task of its own */
    TP_WAS_CANCELLED,
} tp_mark;

typedef struct {
    /* Constant, or nearly. */
    size_t width, room; /* slots in a row; rows */
    void **slots;
    _Atomic uint8_t *marks; /* tp_mark */
    tp_watch **watches;     /* one for each item, if they are read in order of completion */
    atomic_bool is_wanted;  /* the reader has not left */

    char before_reader[TP_CACHE_LINE];
    atomic_size_t unfinished; /* items that the pool holds */
    tp_parker parker;
    tp_watch awaited; /* names the item that the reader sleeps for */

    char before_batch[TP_CACHE_LINE];
    tp_batch batch;
} tp_results;

/* For results that are all zeroes. Returns false if memory ran out; free them in any case. */
bool tp_results_init(tp_results *results, tp_runtime *runtime, size_t width, size_t room,
                     bool is_ordered);
void tp_results_free(tp_results *results);

/* ---- The reader ---- */

/* Before an item is submitted: sets the watch to post when the item ends. */
void tp_results_watch(tp_results *results, size_t item, tp_watch *watch);
/* Counts items that are about to be submitted. Returns true if no other was unfinished. */
bool tp_results_expect(tp_results *results, size_t items);
/* Asks for `parker` to be notified when the item ends. Returns false if it has ended already. */
bool tp_results_arm(tp_results *results, size_t item);
/* Tells the workers that no more outcomes will be read. Returns true only the first time. */
bool tp_results_leave(tp_results *results);

/* ---- Whoever has claimed an item ---- */

void tp_results_publish(tp_results *results, size_t item, void *outcome, tp_mark mark,
                        tp_wakes *wakes);
/* Subtracts published or withdrawn items from `unfinished`. Returns true if that reaches 0. */
bool tp_results_release(tp_results *results, size_t items);

static inline void **tp_results_row(const tp_results *results, size_t item)
{
    assert(item < results->room);
    return &results->slots[item * results->width];
}

static inline size_t tp_results_size(const tp_results *results)
{
    return atomic_load_explicit(&results->batch.size, memory_order_relaxed);
}

static inline tp_mark tp_results_mark(const tp_results *results, size_t item)
{
    return atomic_load_explicit(&results->marks[item], memory_order_acquire);
}

static inline bool tp_results_are_wanted(const tp_results *results)
{
    return atomic_load_explicit(&results->is_wanted, memory_order_relaxed);
}

/* Hands the reader the outcome of an item that has ended. NULL if it has been taken before. */
static inline void *tp_results_take(tp_results *results, size_t item)
{
    assert(tp_results_mark(results, item) > TP_AWAITED);
    void **row = tp_results_row(results, item);
    void *outcome = row[0];
    row[0] = NULL;
    return outcome;
}

#endif
