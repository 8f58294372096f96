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
#define TP_COARSE_CLOCK CLOCK_UPTIME_RAW_APPROX
#else
#define TP_CLOCK CLOCK_MONOTONIC
#define TP_COARSE_CLOCK CLOCK_MONOTONIC_COARSE
#endif

/* Returns 0 if the clock does not exist, as that of a thread which has ended. */
static inline tp_time tp_read_clock(clockid_t clock)
{
    struct timespec now;
    return clock_gettime(clock, &now) == 0 ? (now.tv_sec * TP_SECOND) + now.tv_nsec : 0;
}

static inline tp_time tp_now(void)
{
    return tp_read_clock(TP_CLOCK);
}

/* Several times cheaper than tp_now, but it advances only every few milliseconds. */
static inline tp_time tp_coarse_now(void)
{
    return tp_read_clock(TP_COARSE_CLOCK);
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

/* Saturates where time_t has 32 bits, which is still 68 years after the machine started. */
static inline struct timespec tp_timespec(tp_time time)
{
    tp_time most = sizeof(time_t) < sizeof(tp_time) ? INT32_MAX : TP_FOREVER;
    /* NOLINTNEXTLINE(readability-redundant-casting): it is needed where time_t has 32 bits */
    return (struct timespec){.tv_sec = (time_t)tp_earlier(time / TP_SECOND, most),
                             .tv_nsec = (int32_t)(time % TP_SECOND)};
}

/* Sleeps for `span`, or until a signal arrives. */
static inline void tp_nap(tp_time span)
{
    struct timespec length = tp_timespec(span);
    nanosleep(&length, NULL);
}

#endif
