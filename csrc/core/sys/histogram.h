/* Durations counted in fixed buckets. */
#ifndef TP_HISTOGRAM_H
#define TP_HISTOGRAM_H

#include "core/sys/clock.h"

enum { TP_BUCKETS = 28 };

/* Inclusive upper bounds: 1, 2.5 and 5 times each power of ten from 1 µs to 500 s, and no bound. */
extern const tp_time tp_bucket_bounds[TP_BUCKETS];

typedef struct {
    double total; /* nanoseconds; a busy pool's sum of waits would overflow an integer */
    uint64_t counts[TP_BUCKETS];
} tp_histogram;

void tp_histogram_add(tp_histogram *histogram, tp_time duration);

#endif
