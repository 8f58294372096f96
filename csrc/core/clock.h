/* Monotonic time. Every deadline in tpool is absolute. */
#ifndef TP_CLOCK_H
#define TP_CLOCK_H

#include <stdint.h>
#include <time.h>

typedef int64_t tp_time; /* nanoseconds */

#define TP_MICROSECOND INT64_C(1000)
#define TP_MILLISECOND INT64_C(1000000)
#define TP_SECOND INT64_C(1000000000)
#define TP_FOREVER INT64_MAX

/* The clock behind Python's time.monotonic(). */
#ifdef __APPLE__
#define TP_CLOCK CLOCK_UPTIME_RAW
#else
#define TP_CLOCK CLOCK_MONOTONIC
#endif

static inline tp_time tp_now(void)
{
    struct timespec now;
    clock_gettime(TP_CLOCK, &now);
    return (now.tv_sec * TP_SECOND) + now.tv_nsec;
}

/* `span` must not be negative. Saturates at TP_FOREVER. */
static inline tp_time tp_after(tp_time start, tp_time span)
{
    return span >= TP_FOREVER - start ? TP_FOREVER : start + span;
}

static inline tp_time tp_from_now(tp_time span)
{
    return span == TP_FOREVER ? TP_FOREVER : tp_after(tp_now(), span);
}

static inline tp_time tp_earlier(tp_time a, tp_time b)
{
    return a < b ? a : b;
}

static inline struct timespec tp_timespec(tp_time time)
{
    return (struct timespec){.tv_sec = time / TP_SECOND, .tv_nsec = time % TP_SECOND};
}

#endif
