#include "core/sync/results.h"

#include <stdlib.h>

bool tp_results_init(tp_results *results, tp_runtime *runtime, size_t width, size_t room,
                     bool is_ordered)
{
    assert(width > 0 && room > 0);
    results->width = width;
    results->room = room;
    results->slots = (void **)calloc(room, width * sizeof(void *));
    results->marks = calloc(room, 1);
    results->watches = is_ordered ? NULL : (tp_watch **)calloc(room, sizeof(tp_watch *));
    atomic_init(&results->is_wanted, true);
    tp_parker_init(&results->parker, runtime);
    tp_task_init(&results->batch.task, TP_BATCH);
    return results->slots && results->marks && (is_ordered || results->watches);
}

void tp_results_free(tp_results *results)
{
    free((void *)results->slots);
    free((void *)results->marks);
    free((void *)results->watches);
}

void tp_results_watch(tp_results *results, size_t item, tp_watch *watch)
{
    assert(results->watches && item < results->room);
    results->watches[item] = watch;
}

bool tp_results_expect(tp_results *results, size_t items)
{
    return atomic_fetch_add(&results->unfinished, items) == 0;
}

bool tp_results_release(tp_results *results, size_t items)
{
    return items && atomic_fetch_sub(&results->unfinished, items) == items;
}

bool tp_results_arm(tp_results *results, size_t item)
{
    uint8_t found = TP_UNFINISHED;
    return atomic_compare_exchange_strong(&results->marks[item], &found, TP_AWAITED) ||
           found == TP_AWAITED;
}

bool tp_results_leave(tp_results *results)
{
    return atomic_exchange(&results->is_wanted, false);
}

/* Under a GIL the reader cannot arm the mark meanwhile, which saves a locked instruction. */
static tp_mark exchange_mark(tp_results *results, size_t item, tp_mark mark)
{
    _Atomic uint8_t *place = &results->marks[item];
    if (!results->parker.runtime->has_gil) {
        return atomic_exchange(place, (uint8_t)mark);
    }
    tp_mark old = atomic_load_explicit(place, memory_order_relaxed);
    atomic_store_explicit(place, (uint8_t)mark, memory_order_release);
    return old;
}

void tp_results_publish(tp_results *results, size_t item, void *outcome, tp_mark mark,
                        tp_wakes *wakes)
{
    assert(mark > TP_AWAITED);
    tp_results_row(results, item)[0] = outcome;
    tp_mark old = exchange_mark(results, item, mark);
    assert(old <= TP_AWAITED);
    if (results->watches) {
        tp_completions_post(results->watches[item], false, wakes);
    } else if (old == TP_AWAITED) {
        tp_parker_notify(&results->parker, wakes);
    }
}
