/* Putting one thread to sleep and waking it, with the host's global lock (the GIL) released. */
#ifndef TP_PARK_H
#define TP_PARK_H

#include <stdatomic.h>
#include <stdbool.h>

#include "clock.h"
#include "credit.h"

enum { TP_CACHE_LINE = 64 };

/* What the core needs to know of the language that it runs under. */
typedef struct tp_runtime {
    /* About to block; returns a token for `resume`. */
    void *(*suspend)(void);
    /* Back from blocking. May never return while the process exits, so no lock is held. */
    void (*resume)(void *token);
    /* When a wait should next come back to look for signals; at most `deadline`. Returns a negative
     * time, having recorded an error, if the wait could never end. */
    tp_time (*limit_wait)(struct tp_runtime *runtime, tp_time deadline);
    /* Runs signal handlers. Returns false, having recorded an error, if one of them failed. */
    bool (*check_signals)(void);
    bool has_global_lock;

    /* A hint that the global lock is free. A spinner waits for it before it asks for the lock,
     * because asking too early would put it to sleep after all. Padded: spinners poll it. */
    char before[TP_CACHE_LINE];
    atomic_bool baton;
    char after[TP_CACHE_LINE];
} tp_runtime;

/* A flag that one thread waits for. It stays set until that thread resets it. */
typedef struct {
    atomic_uint word;
    atomic_int notifier_cpu;
    tp_runtime *runtime;
} tp_parker;

/* System calls owed to notified sleepers, put off until locks have been released. */
typedef struct {
    unsigned count;
    const void *words[3];
} tp_wakes;

void tp_parker_init(tp_parker *parker, tp_runtime *runtime);
void tp_parker_reset(tp_parker *parker);
bool tp_parker_is_notified(const tp_parker *parker);
bool tp_parker_is_asleep(const tp_parker *parker);

/* The parker must outlive this call, but not the flush of `wakes`. */
void tp_parker_notify(tp_parker *parker, tp_wakes *wakes);
void tp_wakes_flush(tp_wakes *wakes);

/* A blocking call is tp_suspend, any of tp_spin, tp_sleep and tp_nap, and then tp_resume. */
void *tp_suspend(tp_runtime *runtime);
void tp_resume(tp_runtime *runtime, void *token);

/* Without a global lock, the baton says that some thread has begun to wait for a result. A worker
 * that has just been given a task holds back for that, briefly: taking each task from a submitter
 * that goes on submitting would drag the pool's cache lines to and fro every time. */
void tp_demand(tp_runtime *runtime);
void tp_await_demand(tp_runtime *runtime, tp_time budget);

/* Polls for `budget`, until notified and the global lock looks free. */
bool tp_spin(tp_parker *parker, tp_credit *spinner, tp_time budget);
/* Returns when notified, at the deadline, on a signal or for no reason. */
void tp_sleep(tp_parker *parker, tp_time deadline);
void tp_nap(tp_time span);

static inline void tp_cpu_relax(void)
{
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

#endif
