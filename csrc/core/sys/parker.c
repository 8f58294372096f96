#include "core/sys/parker.h"

#include "core/sys/futex.h"

enum { AWAKE, ASLEEP, NOTIFIED };

void tp_parker_init(tp_parker *parker, tp_runtime *runtime)
{
    atomic_init(&parker->word, AWAKE);
    atomic_init(&parker->notifier_cpu, -1);
    parker->runtime = runtime;
}

void tp_parker_reset(tp_parker *parker)
{
    /* An exchange, so that whoever erases a notification also sees the change that it announced. */
    atomic_exchange(&parker->word, AWAKE);
}

bool tp_parker_is_notified(const tp_parker *parker)
{
    return atomic_load_explicit(&parker->word, memory_order_acquire) == NOTIFIED;
}

bool tp_parker_is_asleep(const tp_parker *parker)
{
    return atomic_load_explicit(&parker->word, memory_order_relaxed) == ASLEEP;
}

void tp_parker_notify(tp_parker *parker, tp_wakes *wakes)
{
    tp_hint_gil_free(parker->runtime, false); /* the notifier nearly always holds it */
    atomic_store_explicit(&parker->notifier_cpu, tp_current_cpu(), memory_order_relaxed);
    if (atomic_exchange(&parker->word, NOTIFIED) != ASLEEP) {
        return;
    }
    if (wakes->count == sizeof wakes->words / sizeof *wakes->words) {
        tp_wakes_flush(wakes);
    }
    wakes->words[wakes->count++] = &parker->word;
}

void tp_wakes_flush(tp_wakes *wakes)
{
    for (unsigned i = 0; i < wakes->count; i++) {
        tp_futex_wake(wakes->words[i]);
    }
    wakes->count = 0;
}

void tp_parker_sleep(tp_parker *parker, tp_time deadline)
{
    unsigned expected = AWAKE;
    if (tp_parker_is_notified(parker) ||
        !atomic_compare_exchange_strong(&parker->word, &expected, ASLEEP)) {
        return;
    }
    tp_futex_wait(&parker->word, ASLEEP, deadline);
    expected = ASLEEP;
    atomic_compare_exchange_strong(&parker->word, &expected, AWAKE);
}
