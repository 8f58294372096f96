#include "park.h"

#include "futex.h"

enum { AWAKE, ASLEEP, NOTIFIED };

/* So that a spin which never pays costs under a microsecond per wait. */
enum { MAX_PENALTY = 64 };
/* How much longer a spinner that has been notified waits for the global lock. */
#define BATON_BUDGET (30 * TP_MICROSECOND)
enum { POLLS_PER_CLOCK_READ = 16 };

static void set_baton(tp_runtime *runtime, bool is_free)
{
    atomic_store_explicit(&runtime->baton, is_free, memory_order_relaxed);
}

static bool grab_baton(tp_runtime *runtime)
{
    return atomic_load_explicit(&runtime->baton, memory_order_relaxed) &&
           atomic_exchange_explicit(&runtime->baton, false, memory_order_relaxed);
}

void tp_parker_init(tp_parker *parker, tp_runtime *runtime)
{
    atomic_init(&parker->word, AWAKE);
    atomic_init(&parker->notifier_cpu, -1);
    parker->runtime = runtime;
}

void tp_parker_reset(tp_parker *parker)
{
    /* An exchange, so that whoever erases a notification also sees what it was about. */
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
    set_baton(parker->runtime, false); /* the notifier holds the global lock */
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

void *tp_suspend(tp_runtime *runtime)
{
    void *token = runtime->suspend();
    set_baton(runtime, true);
    return token;
}

void tp_resume(tp_runtime *runtime, void *token)
{
    runtime->resume(token);
    set_baton(runtime, false);
}

void tp_demand(tp_runtime *runtime)
{
    set_baton(runtime, true);
}

void tp_await_demand(tp_runtime *runtime, tp_time budget)
{
    tp_time deadline = 0;
    while (!runtime->has_global_lock &&
           !atomic_load_explicit(&runtime->baton, memory_order_relaxed)) {
        tp_time now = tp_now();
        deadline = deadline ? deadline : now + budget;
        if (now >= deadline) {
            return;
        }
        tp_cpu_relax();
    }
}

/* Never yields: on a busy machine that gives away a whole time slice. */
static bool poll_for(tp_parker *parker, tp_time budget)
{
    tp_time deadline = tp_now() + budget;
    do {
        for (int i = 0; i < POLLS_PER_CLOCK_READ; i++) {
            if (tp_parker_is_notified(parker) &&
                (!parker->runtime->has_global_lock || grab_baton(parker->runtime))) {
                return true;
            }
            tp_cpu_relax();
        }
    } while (tp_now() < deadline);
    return false;
}

/* Then the notification came because the spinner was preempted, and not thanks to its spinning. */
static bool shares_cpu_with_notifier(const tp_parker *parker)
{
    int cpu = atomic_load_explicit(&parker->notifier_cpu, memory_order_relaxed);
    return cpu >= 0 && cpu == tp_current_cpu();
}

bool tp_spin(tp_parker *parker, tp_credit *spinner, tp_time budget)
{
    bool hit = poll_for(parker, budget) ||
               (tp_parker_is_notified(parker) && poll_for(parker, BATON_BUDGET));
    tp_settle(spinner, hit && !shares_cpu_with_notifier(parker), MAX_PENALTY);
    return hit;
}

void tp_sleep(tp_parker *parker, tp_time deadline)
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

void tp_nap(tp_time span)
{
    struct timespec length = tp_timespec(span);
    nanosleep(&length, NULL);
}
