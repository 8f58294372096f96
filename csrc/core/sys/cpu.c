#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* NOLINT: for sched_getcpu */
#endif

#include "core/sys/cpu.h"

#include <pthread.h>
#include <sched.h>

#ifdef __linux__

int tp_current_cpu(void)
{
    return sched_getcpu();
}

clockid_t tp_thread_clock(void)
{
    clockid_t clock = CLOCK_THREAD_CPUTIME_ID;
    pthread_getcpuclockid(pthread_self(), &clock);
    return clock;
}

#else

int tp_current_cpu(void)
{
    return -1;
}

/* macOS has no clock for another thread, so there the process's time may lag. */
clockid_t tp_thread_clock(void)
{
    return CLOCK_THREAD_CPUTIME_ID;
}

#endif

tp_time tp_process_cpu_time(const clockid_t *running, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        tp_read_clock(running[i]);
    }
    return tp_read_clock(CLOCK_PROCESS_CPUTIME_ID);
}
