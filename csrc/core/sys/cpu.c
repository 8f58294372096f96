#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* NOLINT: for sched_getcpu */
#endif

#include "core/sys/cpu.h"

#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>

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

static tp_time as_time(struct timeval time)
{
    return (time.tv_sec * TP_SECOND) + (time.tv_usec * TP_MICROSECOND);
}

tp_usage tp_process_usage(void)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    return (tp_usage){as_time(usage.ru_utime) + as_time(usage.ru_stime), (uint64_t)usage.ru_nvcsw};
}
