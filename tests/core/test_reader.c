/* When a reader of many results naps, against a simulated pool. */
#include "check.h"
#include "core/policy/reader.h"

enum { WAITS = 10000 };

typedef struct {
    tp_time interval; /* between two jobs' starts */
    size_t waiting, running;
    bool needs_reader; /* no job starts while the reader naps */
} Stream;

static tp_reader reader;
static tp_progress progress = {.time = TP_SECOND};

/* Returns how many of the waits began with a nap. */
static size_t count_naps(Stream stream)
{
    size_t naps = 0;
    progress.waiting = stream.waiting;
    progress.running = stream.running;
    for (size_t wait = 0; wait < WAITS; wait++) {
        tp_time nap = tp_reader_nap(&reader, &progress);
        CHECK(nap >= 0 && nap < TP_MILLISECOND);
        naps += nap > 0;
        progress.time += nap + stream.interval;
        progress.started += 1 + (uint64_t)(stream.needs_reader ? 0 : nap / stream.interval);
    }
    return naps;
}

PURE_TEST(reader_naps_while_short_jobs_stream_through)
{
    CHECK(count_naps((Stream){2 * TP_MICROSECOND, 1000, 1}) > WAITS * 9 / 10);
}

PURE_TEST(reader_does_not_nap_for_long_jobs_however_many_run_at_once)
{
    CHECK_EQ(count_naps((Stream){TP_MILLISECOND, 1000, 1}), 0);
    CHECK_EQ(count_naps((Stream){10 * TP_MICROSECOND, 1000, 100}), 0);
}

PURE_TEST(reader_never_naps_until_the_backlog_has_run_out)
{
    for (size_t waiting = 0; waiting < 1000; waiting++) {
        progress.waiting = waiting;
        progress.time += TP_MICROSECOND;
        progress.started++;
        reader = (tp_reader){.last = reader.last};
        CHECK(tp_reader_nap(&reader, &progress) <= (tp_time)waiting * TP_MICROSECOND);
    }
}

PURE_TEST(reader_does_not_nap_on_what_it_saw_long_ago_or_of_another_pool)
{
    Stream stream = {2 * TP_MICROSECOND, 1000, 1};
    count_naps(stream);
    progress.time += TP_SECOND;
    progress.started += 1000000;
    CHECK_EQ(tp_reader_nap(&reader, &progress), 0);
    count_naps(stream);
    progress.pool = (const tp_pool *)&stream;
    CHECK_EQ(tp_reader_nap(&reader, &progress), 0);
}

PURE_TEST(reader_seldom_naps_if_the_jobs_wait_for_it_and_notices_when_they_do_not)
{
    Stream stream = {2 * TP_MICROSECOND, 1000, 1, .needs_reader = true};
    CHECK(count_naps(stream) < WAITS / 100);
    stream.needs_reader = false;
    count_naps(stream);
    CHECK(count_naps(stream) > WAITS * 9 / 10);
}
