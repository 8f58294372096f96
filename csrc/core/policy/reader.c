#include "core/policy/reader.h"

/* The mean time between two jobs' starts since the reader last looked. */
static tp_time start_interval(const tp_progress *last, const tp_progress *now)
{
    bool is_streaming = last->pool == now->pool && now->started > last->started &&
                        now->time - last->time < 4 * TP_LONGEST_NAP;
    return is_streaming ? (now->time - last->time) / (tp_time)(now->started - last->started)
                        : TP_SHORT_JOB;
}

/* Jobs may be waiting for the reader in turn. Then they slow down while it naps. */
static void learn(tp_reader *reader, tp_time interval)
{
    if (!reader->has_napped) {
        reader->awake_interval = interval;
    } else if (interval < 2 * reader->awake_interval) {
        tp_backoff_hit(&reader->backoff);
    } else {
        tp_backoff_miss(&reader->backoff, 8, TP_MAX_NAP_PENALTY);
    }
}

tp_time tp_reader_nap(tp_reader *reader, const tp_progress *now)
{
    tp_time interval = start_interval(&reader->last, now);
    learn(reader, interval);
    reader->last = *now;

    /* For half of the backlog, so that the workers have the rest to go on with. */
    tp_time nap = tp_earlier(interval * (tp_time)now->waiting / 2, TP_LONGEST_NAP) - TP_TIMER_SLACK;
    tp_time job_time = interval * (tp_time)(now->running ? now->running : 1);
    reader->has_napped = nap > 0 && job_time < TP_SHORT_JOB && tp_backoff_allows(&reader->backoff);
    return reader->has_napped ? nap : 0;
}
