/* The controller against arbitrary samples, which need not come from any possible machine. The asan
 * variant also catches overflow and division by zero here. SEED picks other samples. */
#include "check.h"
#include "core/policy/controller.h"

#define US TP_MICROSECOND
#define MS TP_MILLISECOND
#define YEAR (TP_SECOND * 3600 * 24 * 365)

enum { RUNS = 300, MOST_THREADS = 5000 };

static const size_t maxima[] = {2, 3, 7, 32, 256, 5000, SIZE_MAX / 2, SIZE_MAX - 1, SIZE_MAX};

/* What the samples are like. It lasts for a while, or the controller would seldom act on them. */
typedef struct {
    size_t cpu_percent, own_percent; /* of one CPU; of the process's time */
    size_t sleeps, jobs;             /* in each sample */
} Weather;

static const Weather crowd = {.cpu_percent = 100, .own_percent = 100, .sleeps = 100};

static uint64_t seed;

static size_t up_to(size_t most)
{
    return random_below(&seed, most + 1);
}

static bool one_in(size_t count)
{
    return random_below(&seed, count) == 0;
}

static size_t at_most(size_t count, size_t most)
{
    return count < most ? count : most;
}

static Weather any_weather(void)
{
    return (Weather){
        .cpu_percent = one_in(8) ? 0 : up_to(one_in(3) ? 1600 : 130),
        .own_percent = one_in(8) ? 0 : up_to(100),
        .sleeps = one_in(2) ? 0 : up_to(100),
        .jobs = one_in(4) ? 0 : (size_t)1 << up_to(10),
    };
}

/* Of a pool that was loaded throughout, and in which no job started or finished. */
static tp_sample sample_of(Weather weather, tp_time elapsed)
{
    tp_time cpu = elapsed / 100 * (tp_time)weather.cpu_percent;
    return (tp_sample){.elapsed = elapsed,
                       .loaded = elapsed,
                       .cpu = cpu,
                       .own_cpu = cpu / 100 * (tp_time)weather.own_percent,
                       .sleeps = weather.sleeps};
}

static void update(tp_controller *controller, const tp_sample *sample)
{
    tp_controller_update(controller, sample);
    CHECK(controller->limit >= 1 && controller->limit <= controller->max_workers);
    CHECK(controller->interval >= US && controller->interval <= TP_MAX_SAMPLE_INTERVAL);
    CHECK(controller->overdue >= 0);
    CHECK(controller->up_pause.left <= TP_MAX_UP_PAUSE);
    CHECK(controller->down_pause.left <= TP_MAX_DOWN_PAUSE);
    if (controller->is_on_trial) {
        CHECK(controller->limit == controller->trial.new_limit);
        CHECK(controller->recent.loaded < TP_LONGEST_TRIAL + TP_WINDOW_TIME);
    }
}

/* The clock may stand still or leap, and a sample may come just as a job begins to count as long.
 */
static tp_time any_span(void)
{
    if (one_in(20)) {
        const tp_time spans[] = {0, 1, TP_LONG_JOB - 1, 10 * MS, 100 * TP_SECOND};
        return spans[up_to(LENGTH(spans) - 1)];
    }
    return (tp_time)up_to(400 * US);
}

static tp_sample any_sample(const tp_controller *controller, Weather weather)
{
    tp_sample sample = sample_of(weather, any_span());
    if (one_in(20)) {
        sample.loaded = sample.loaded / 4 * (tp_time)up_to(3);
    }
    sample.finished = up_to(weather.jobs);
    sample.started = one_in(4) ? up_to(weather.jobs + 1) : sample.finished;
    sample.late = one_in(5) ? up_to(sample.finished) : 0;
    sample.active = one_in(4) ? up_to(MOST_THREADS) : MOST_THREADS;
    sample.active = at_most(sample.active, one_in(4) ? controller->max_workers : controller->limit);
    sample.was_held = controller->limit < controller->max_workers && !one_in(8);
    return sample;
}

/* A pool's first sample covers all the time since the machine started. */
static tp_controller after_any_samples(size_t max_workers)
{
    tp_controller controller;
    tp_controller_init(&controller, max_workers);
    Weather weather = any_weather();
    tp_sample sample = sample_of(weather, (tp_time)up_to(10) * YEAR);
    sample.loaded = 0;
    update(&controller, &sample);
    for (size_t left = up_to(2000); left > 0; left--) {
        weather = one_in(20) ? any_weather() : weather;
        if (one_in(200)) {
            tp_controller_cap(&controller, 1 + up_to(at_most(max_workers, MOST_THREADS)));
        }
        sample = any_sample(&controller, weather);
        update(&controller, &sample);
    }
    return controller;
}

static void from_many_states(void (*check)(tp_controller *))
{
    seed = setting("SEED", 0);
    for (size_t i = 0; i < LENGTH(maxima); i++) {
        for (int run = 0; run < RUNS; run++) {
            begin_case("max_workers %zu, run %d", maxima[i], run);
            tp_controller controller = after_any_samples(maxima[i]);
            check(&controller);
        }
    }
}

/* From now on no job finishes in time. Jobs start as the limit allows, and become overdue as they
 * do in pool/throttle.c, but never by their age alone. Returns how long the limit stays down. */
static tp_time time_to_lift(tp_controller *controller, Weather weather, bool is_changeable)
{
    size_t active = at_most(up_to(MOST_THREADS), controller->max_workers - 1);
    size_t seen = 0; /* of the active jobs, those that the sample before saw too */
    tp_time time = 0;
    while (controller->limit < controller->max_workers && time < 10 * TP_SECOND) {
        weather = is_changeable && one_in(5) ? any_weather() : weather;
        tp_sample sample = sample_of(weather, controller->interval);
        size_t places = at_most(controller->limit, MOST_THREADS);
        sample.started = places > active ? places - active : 0;
        sample.active = active += sample.started;
        sample.finished = sample.late = is_changeable ? up_to(2) : 0;
        sample.was_held = true;
        update(controller, &sample);
        seen = active -= controller->overdue == 0 ? seen : 0;
        time += sample.elapsed;
    }
    return time;
}

/* The stuck jobs are seen, then overdue, then replaced, and then the limit is lifted. */
#define TIME_TO_REACT (5 * TP_MAX_SAMPLE_INTERVAL)

static void check_any_standstill(tp_controller *controller)
{
    tp_time for_each_worker = TP_OVERDUE_JOB * (tp_time)at_most(controller->max_workers, 1000);
    tp_time bound = tp_earlier(for_each_worker, TP_LONGEST_CROWDED_STANDSTILL) + TIME_TO_REACT;
    tp_controller copy = *controller;
    CHECK(time_to_lift(&copy, crowd, false) <= bound);
    CHECK(time_to_lift(controller, any_weather(), one_in(2)) <= bound);
}

PURE_TEST(controller_lifts_the_limit_in_any_standstill)
{
    from_many_states(check_any_standstill);
}

static void check_idle_standstill(tp_controller *controller)
{
    CHECK(time_to_lift(controller, (Weather){0}, false) <= MS);
}

PURE_TEST(controller_lifts_the_limit_in_a_millisecond_once_the_process_is_idle)
{
    from_many_states(check_idle_standstill);
}

/* The throughput is the same under any limit, and half of this one is more jobs than ever start. */
PURE_TEST(controller_ends_a_trial_that_can_neither_pass_nor_fall_behind)
{
    tp_controller controller;
    tp_controller_init(&controller, SIZE_MAX);
    controller.avoids_jumps = true;
    tp_sample sample = sample_of(crowd, TP_MAX_SAMPLE_INTERVAL);
    sample.started = sample.finished = 10;
    for (tp_time time = 0; controller.limit > 1; time += sample.elapsed) {
        CHECK(time < 2 * TP_LONGEST_TRIAL);
        sample.active = at_most(controller.limit, 32);
        update(&controller, &sample);
    }
}
