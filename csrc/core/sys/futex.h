/* Sleeping on a word of memory: futex_linux.c, or futex_portable.c everywhere else. */
#ifndef TP_FUTEX_H
#define TP_FUTEX_H

#include <stdatomic.h>

#include "core/sys/clock.h"

/* On 32-bit systems the call may not take the C library's timespec. */
#if defined(__linux__) && defined(__LP64__) && !defined(TP_PORTABLE_PARKING)
#define TP_LINUX_FUTEX
#endif

/* Sleeps if `*word` is `expected`, until a wake or the deadline. May return for no reason. */
void tp_futex_wait(atomic_uint *word, unsigned expected, tp_time deadline);

/* Wakes the thread that sleeps on `word`. Only the address is used, so the word may have been
 * freed: that is what lets a waker unlock first. */
void tp_futex_wake(const void *word);

void tp_futex_after_fork(void);

#endif
