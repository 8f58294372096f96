#include "core/sys/histogram.h"

#define DECADE(unit) (unit), (unit) * 5 / 2, (unit) * 5
#define THREE_DECADES(unit) DECADE(unit), DECADE((unit) * 10), DECADE((unit) * 100)

const tp_time tp_bucket_bounds[TP_BUCKETS] = {
    THREE_DECADES(TP_MICROSECOND),
    THREE_DECADES(TP_MILLISECOND),
    THREE_DECADES(TP_SECOND),
    TP_FOREVER,
};

void tp_histogram_add(tp_histogram *histogram, tp_time duration)
{
    int bucket = 0;
    while (duration > tp_bucket_bounds[bucket]) {
        bucket++;
    }
    histogram->counts[bucket]++;
    histogram->total += duration > 0 ? (double)duration : 0;
}
