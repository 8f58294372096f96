/* Putting one thread to sleep, and waking it. */
#ifndef TP_PARKER_H
#define TP_PARKER_H

#include "core/sys/runtime.h"

/* A flag that one thread waits for. It stays set until that thread resets it, so a notification
 * may come before, during or after the attempt to sleep. */
typedef struct {
    atomic_uint word;
    atomic_int notifier_cpu;
    tp_runtime *runtime;
} tp_parker;

/* Futex wakes for notified sleepers, put off until locks are released or `words` is full. */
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

/* Without the GIL. Returns when notified, at the deadline, on a signal or for no reason. */
void tp_parker_sleep(tp_parker *parker, tp_time deadline);

#endif
