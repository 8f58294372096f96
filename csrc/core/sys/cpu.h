/* What the core asks of the processors: where a thread runs, and how much time has been used. */
#ifndef TP_CPU_H
#define TP_CPU_H

#include "core/sys/clock.h"

enum { TP_CACHE_LINE = 64 };

/* The processor that the calling thread is on, or -1 where that is not cheap to learn. */
int tp_current_cpu(void);

/* Names the calling thread's CPU clock. The name is safe to use after the thread has ended. */
clockid_t tp_thread_clock(void);

typedef struct {
    tp_time cpu;
    uint64_t sleeps; /* voluntary context switches */
} tp_usage;

/* What the whole process has used. Linux adds a thread's time to that only when the thread stops,
 * at a scheduler tick, or when the thread's own clock is read. */
tp_usage tp_process_usage(void);

/* One turn of a busy-wait loop. */
static inline void tp_cpu_relax(void)
{
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

#endif
