#include "core/policy/spin.h"

#include <sched.h>

enum { POLLS_PER_CLOCK_READ = 16 };

/* A spinner that asks for the GIL while another thread holds it is put to sleep after all. So it
 * waits for the hint. The hint is withheld if a third thread was waiting for the GIL: two spinners
 * would otherwise pass it between them faster than that thread can wake. */
void *tp_suspend(tp_runtime *runtime)
{
    if (!runtime->has_gil) {
        return runtime->suspend();
    }
    tp_time start = tp_now();
    void *token = runtime->suspend();
    tp_hint_gil_free(runtime, tp_now() - start < TP_CONTENDED_RELEASE);
    return token;
}

void tp_resume(tp_runtime *runtime, void *token)
{
    runtime->resume(token);
    tp_hint_gil_free(runtime, false);
}

/* Of several spinners, only one gets the hint. */
static bool take_gil_hint(tp_runtime *runtime)
{
    return !runtime->has_gil ||
           (atomic_load_explicit(&runtime->is_gil_free, memory_order_relaxed) &&
            atomic_exchange_explicit(&runtime->is_gil_free, false, memory_order_relaxed));
}

/* Two spinners that serve each other never sleep, so on two cores a third thread that wakes would
 * wait out a time slice. They yield now and then, but seldom on a busy machine, where each yield
 * gives a whole slice away. Returns the time. */
static tp_time take_turns(void)
{
    static _Thread_local tp_time next_turn;
    tp_time start = tp_now();
    if (start < next_turn) {
        return start;
    }
    sched_yield();
    tp_time end = tp_now();
    tp_time taken = end - start;
    next_turn = end + (taken < TP_LOST_SLICE ? TP_YIELD_INTERVAL : TP_LOST_SLICE_FACTOR * taken);
    return end;
}

static bool poll_for(tp_parker *parker, tp_time budget)
{
    tp_time deadline = take_turns() + budget;
    do {
        for (int i = 0; i < POLLS_PER_CLOCK_READ; i++) {
            if (tp_parker_is_notified(parker) && take_gil_hint(parker->runtime)) {
                return true;
            }
            tp_cpu_relax();
        }
    } while (tp_now() < deadline);
    return false;
}

/* If so, the notifier could run only because the spinner was preempted, and the spin was a loss. */
static bool shares_cpu_with_notifier(const tp_parker *parker)
{
    int cpu = atomic_load_explicit(&parker->notifier_cpu, memory_order_relaxed);
    return cpu >= 0 && cpu == tp_current_cpu();
}

bool tp_spin(tp_parker *parker, tp_backoff *backoff, tp_time budget)
{
    bool has_hit = poll_for(parker, budget) ||
                   (tp_parker_is_notified(parker) && poll_for(parker, TP_GIL_SPIN));
    if (has_hit && !shares_cpu_with_notifier(parker)) {
        tp_backoff_hit(backoff);
    } else {
        tp_backoff_miss(backoff, 2, TP_MAX_SPIN_PENALTY);
    }
    return has_hit;
}

size_t tp_next_wake_width(size_t width, bool has_found_job, bool are_others_running)
{
    if (!has_found_job) {
        return (width + 1) / 2;
    }
    return are_others_running && 2 * width <= TP_MAX_WAKE_WIDTH ? 2 * width : width;
}
