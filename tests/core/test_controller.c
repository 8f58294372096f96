/* The controller against simulated workloads. For tuning, REPORT=1 prints each measurement
 * instead of checking it. */
#include <stdio.h>

#include "check.h"
#include "simulation.h"

#define US TP_MICROSECOND
#define MS TP_MILLISECOND
#define RUN (100 * MS)

static const Workload small_calls = {20 * US, .needs_gil = true, .gil_releases = 4};
static const Workload tiny_calls = {2 * US, .needs_gil = true, .gil_releases = 1};
static const Workload many_calls = {200 * US, .needs_gil = true, .gil_releases = 300};
static const Workload pure_python = {100 * US, .needs_gil = true};
static const Workload parallel = {50 * US};
static const Workload tiny_parallel = {4 * US};
static const Workload long_parallel = {3 * MS};
static const Workload sleeping = {10 * US, 5 * MS, 100, true, 1};
static const Workload round_trips = {20 * US, 200 * US, 100, true, 2};
static const Workload mixed = {20 * US, 2 * MS, 10, true, 4};
static const Workload rarely_blocking = {20 * US, 10 * MS, 1, true, 4};

static const struct {
    size_t cores, max_workers;
} machines[] = {{1, 6}, {2, 32}, {16, 32}, {64, 128}};

static Simulation on_machine(size_t index, Workload workload, bool is_noisy)
{
    return (Simulation){workload, machines[index].cores, machines[index].max_workers,
                        .is_noisy = is_noisy, .seed = setting("SEED", 0) + index};
}

static void judge(const char *measurement, bool is_good_enough)
{
    begin_case("%s", measurement);
    if (setting("REPORT", 0)) {
        puts(measurement);
    } else {
        CHECK(is_good_enough);
    }
}

/* Among the powers of two and the maximum. */
static size_t best_fixed(Simulation start, tp_time span)
{
    size_t best = 1;
    for (size_t limit = 1; limit < 2 * start.max_workers; limit *= 2) {
        Simulation fixed = start;
        fixed.fixed_limit = limit < start.max_workers ? limit : start.max_workers;
        size_t finished = simulate(&fixed, span);
        best = finished > best ? finished : best;
    }
    return best;
}

static void check_share(const char *name, Simulation *simulation, tp_time span, size_t floor)
{
    Simulation fresh = {simulation->workload, simulation->cores, simulation->max_workers,
                        simulation->rivals, .is_noisy = simulation->is_noisy};
    size_t percent = 100 * simulate(simulation, span) / best_fixed(fresh, span);
    char text[100];
    snprintf(text, sizeof text, "%s%s, %zu cores: %zu%% of the best fixed limit", name,
             simulation->is_noisy ? " with noise" : "", simulation->cores, percent);
    judge(text, percent >= floor);
}

/* Long jobs get a longer run, or too few would end in it to compare the counts. */
static void check_everywhere(const char *name, Workload workload, size_t floor, size_t noisy_floor)
{
    tp_time span = workload.cpu > MS ? 5 * RUN : RUN;
    for (size_t machine = 0; machine < LENGTH(machines); machine++) {
        Simulation quiet = on_machine(machine, workload, false);
        Simulation noisy = on_machine(machine, workload, true);
        check_share(name, &quiet, span, floor);
        check_share(name, &noisy, span, noisy_floor);
    }
}

PURE_TEST(controller_nears_the_best_limit_for_jobs_that_need_the_gil)
{
    check_everywhere("small calls", small_calls, 85, 75);
    check_everywhere("tiny calls", tiny_calls, 85, 75);
    check_everywhere("pure Python", pure_python, 90, 90);
}

/* Two workers make each job thirteen times as long, so they all look like long ones. */
PURE_TEST(controller_gets_out_of_thrashing_and_stays_out)
{
    for (size_t machine = 0; machine < LENGTH(machines); machine++) {
        Simulation simulation = on_machine(machine, many_calls, false);
        simulate(&simulation, (tp_time)simulation.max_workers * 10 * MS);
        check_share("many calls", &simulation, 3 * RUN, 80);
    }
}

PURE_TEST(controller_nears_the_best_limit_for_parallel_jobs)
{
    check_everywhere("parallel", parallel, 90, 85);
    check_everywhere("tiny parallel", tiny_parallel, 85, 75);
    check_everywhere("long parallel", long_parallel, 90, 85);
}

PURE_TEST(controller_nears_the_best_limit_for_jobs_that_block)
{
    check_everywhere("sleeping", sleeping, 95, 90);
    check_everywhere("round trips", round_trips, 80, 75);
}

PURE_TEST(controller_nears_the_best_limit_for_a_mix_of_jobs)
{
    check_everywhere("mixed", mixed, 80, 75);
    check_everywhere("rarely blocking", rarely_blocking, 80, 75);
}

PURE_TEST(controller_pays_within_a_short_run)
{
    for (size_t machine = 0; machine < LENGTH(machines); machine++) {
        Simulation simulation = on_machine(machine, small_calls, false);
        check_share("20 ms of small calls", &simulation, 20 * MS, 60);
    }
}

PURE_TEST(controller_climbs_from_a_cap_that_was_too_low)
{
    for (size_t machine = 0; machine < LENGTH(machines); machine++) {
        Simulation simulation = on_machine(machine, parallel, false);
        simulate(&simulation, MS);
        tp_controller_cap(&simulation.controller, 1);
        CHECK(simulation.controller.limit == 1);
        check_share("capped", &simulation, RUN, 85);
    }
}

PURE_TEST(controller_follows_a_changing_workload)
{
    const struct {
        const char *name;
        Workload workload;
    } phases[] = {
        {"first small calls", small_calls}, {"then parallel", parallel},
        {"then small calls", small_calls},  {"then sleeping", sleeping},
        {"then tiny calls", tiny_calls},    {"then mixed", mixed},
        {"last small calls", small_calls},
    };
    for (size_t machine = 0; machine < LENGTH(machines); machine++) {
        Simulation simulation = on_machine(machine, small_calls, false);
        for (size_t i = 0; i < LENGTH(phases); i++) {
            simulation.workload = phases[i].workload;
            check_share(phases[i].name, &simulation, RUN, 70);
        }
    }
}

/* Two workers would finish a third more jobs than one, all at the rival's cost. */
PURE_TEST(controller_does_not_bid_for_a_larger_share_of_the_gil)
{
    for (size_t machine = 0; machine < LENGTH(machines); machine++) {
        Simulation simulation = on_machine(machine, small_calls, false);
        simulation.rivals = 1;
        simulate(&simulation, RUN / 2);
        size_t moments_alone = 0;
        for (int moment = 0; moment < 100; moment++) {
            simulate(&simulation, MS);
            moments_alone += simulation.busy == 1;
        }
        char text[100];
        snprintf(text, sizeof text, "beside a rival, %zu cores: %zu%% of the time on one worker",
                 simulation.cores, moments_alone);
        judge(text, moments_alone >= 75);
    }
}

PURE_TEST(controller_gives_jobs_that_block_their_workers_although_the_process_is_contended)
{
    for (size_t machine = 0; machine < LENGTH(machines); machine++) {
        Simulation simulation = on_machine(machine, small_calls, false);
        simulation.rivals = 2;
        simulate(&simulation, RUN / 2);
        simulation.workload = (Workload){10 * US, 5 * MS, 100, true, 2};
        check_share("sleeping beside rivals", &simulation, RUN, 80);
    }
}

/* Returns how long it takes from now until this many workers are busy. */
static tp_time time_until_busy(Simulation *simulation, size_t workers)
{
    tp_time start = simulation->now;
    while (simulation->busy < workers && simulation->now < start + RUN) {
        simulate(simulation, 1);
    }
    return simulation->now - start;
}

/* Returns how long it takes until the jobs that are running now have ended, if they are quick. */
static tp_time finish_quick_jobs(Simulation *simulation)
{
    tp_time start = simulation->now;
    for (size_t done = simulation->finished + simulation->busy; simulation->finished < done;) {
        simulate(simulation, 1);
    }
    return simulation->now - start;
}

/* From many moments of a run of quick jobs, so that some fall in a trial. The millisecond counts
 * from the end of the last quick job, since until then holding back is right. */
static void check_time_to_all_workers(const char *name, Workload next)
{
    tp_time worst_more = 0, worst_all = 0;
    for (size_t machine = 0; machine < LENGTH(machines); machine++) {
        Simulation quick = on_machine(machine, small_calls, false);
        simulate(&quick, 20 * MS);
        for (int moment = 0; moment < 100; moment++) {
            simulate(&quick, 170 * US);
            Simulation changed = quick;
            changed.workload = next;
            tp_time to_change = finish_quick_jobs(&changed);
            tp_time to_more =
                time_until_busy(&changed, changed.busy + (changed.busy < quick.max_workers));
            tp_time to_all = to_change + to_more + time_until_busy(&changed, quick.max_workers);
            worst_more = to_more > worst_more ? to_more : worst_more;
            worst_all = to_all > worst_all ? to_all : worst_all;
        }
    }
    char text[100];
    snprintf(text, sizeof text, "%s: more workers after %d us, and all after %d us", name,
             (int)(worst_more / US), (int)(worst_all / US));
    judge(text, worst_more <= MS && worst_all <= 5 * MS);
}

PURE_TEST(controller_gives_jobs_that_block_more_workers_in_one_millisecond_and_all_in_five)
{
    check_time_to_all_workers("stuck", (Workload){10 * US, TP_SECOND, 100, true});
    check_time_to_all_workers("sleeping", sleeping);
}

PURE_TEST(controller_gives_jobs_that_block_briefly_all_workers_as_fast)
{
    check_time_to_all_workers("napping", (Workload){2 * US, MS, 100, true});
}

PURE_TEST(controller_gives_long_jobs_more_workers_in_one_millisecond_and_all_in_five)
{
    check_time_to_all_workers("long", (Workload){50 * MS});
}

PURE_TEST(controller_holds_back_no_blocking_job_from_a_cold_start)
{
    for (size_t machine = 0; machine < LENGTH(machines); machine++) {
        Simulation simulation = on_machine(machine, sleeping, false);
        CHECK(time_until_busy(&simulation, simulation.max_workers) < 100 * US);
    }
}
