/* Releasing the GIL, spinning before a sleep, and how many sleepers to wake at once. */
#ifndef TP_SPIN_H
#define TP_SPIN_H

#include "core/policy/backoff.h"
#include "core/policy/constants.h"
#include "core/sys/parker.h"

/* A blocking call is tp_suspend, then any of tp_spin, tp_parker_sleep and tp_nap, then tp_resume.
 */
void *tp_suspend(tp_runtime *runtime);
void tp_resume(tp_runtime *runtime, void *token);

/* Polls for `budget`, until the parker is notified and the GIL looks free. Says whether they were.
 * `backoff` is the calling thread's, and has allowed this spin. */
bool tp_spin(tp_parker *parker, tp_backoff *backoff, tp_time budget);

/* The wake width is how many idle workers may be on their way at once. It halves when one arrives
 * to find no job left, and doubles when one arrives to find the others still in theirs. */
size_t tp_next_wake_width(size_t width, bool has_found_job, bool are_others_running);

#endif
