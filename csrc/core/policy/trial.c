#include "core/policy/trial.h"

/* A trial has too few sizeable jobs for their differences in size to even out. The CPU time that
 * they get is the steadier measure of them. */
static bool is_judged_by_cpu(const tp_trial *trial, const tp_sample *measured)
{
    return tp_jobs_are_sizeable(&trial->baseline) && !tp_process_is_contended(measured);
}

/* The workers' CPU time as a percentage of what they had, if they are credited with just what the
 * whole process has gained or lost. They must have had some. */
static double cpu_percent(const tp_sample *before, const tp_sample *after)
{
    double own_cpus = tp_sample_own_cpus(before);
    return 100 * (own_cpus + tp_sample_cpus(after) - tp_sample_cpus(before)) / own_cpus;
}

/* The new limit's throughput, as a percentage of the old one's. */
static double throughput_percent(const tp_trial *trial, const tp_sample *measured)
{
    const tp_sample *baseline = &trial->baseline;
    if (is_judged_by_cpu(trial, measured)) {
        return cpu_percent(baseline, measured);
    }
    double by_jobs = 100 * tp_sample_job_rate(measured) / tp_sample_job_rate(baseline);
    /* More workers win a larger share of the GIL from the process's other threads. That is no gain
     * if each computes, and two pools that counted it would outbid each other. */
    if (tp_trial_is_up(trial) && tp_workers_all_compute(baseline, trial->old_limit)) {
        double by_cpu = cpu_percent(baseline, measured);
        return by_cpu < by_jobs ? by_cpu : by_jobs;
    }
    return by_jobs;
}

/* A jump fails only if the jobs block. If they compute, climbing back takes no time. */
static int percent_needed(const tp_trial *trial, const tp_sample *measured)
{
    if (tp_trial_is_jump(trial)) {
        return tp_workers_compute(measured) ? 0 : TP_JUMP_PERCENT;
    }
    return tp_trial_is_up(trial) ? TP_RAISE_PERCENT : TP_LOWER_PERCENT;
}

/* How much time a trial must have gained or lost for that to be more than chance. */
static double decisive_lead(const tp_trial *trial, const tp_sample *measured)
{
    if (tp_sample_is_ample(measured)) {
        return 0;
    }
    if (is_judged_by_cpu(trial, measured)) {
        return TP_DECISIVE_TIME;
    }
    double time_for_jobs = TP_DECISIVE_JOBS / tp_sample_job_rate(&trial->baseline);
    return time_for_jobs > TP_DECISIVE_TIME ? time_for_jobs : TP_DECISIVE_TIME;
}

/* A trial goes on until it is clearly ahead of what it needs, or behind. So a bad one is short, and
 * a close one, which costs little, gives new workers time to warm up. To pass, it must have started
 * as many jobs as its limit: until then the old limit's jobs may be carrying it. */
tp_verdict tp_trial_judge(const tp_trial *trial, const tp_sample *measured)
{
    double surplus = throughput_percent(trial, measured) - percent_needed(trial, measured);
    double lead = surplus / 100 * (double)measured->loaded;
    double decisive = decisive_lead(trial, measured);
    if (lead >= decisive && measured->started >= trial->new_limit) {
        return TP_TRIAL_PASSED;
    }
    bool has_failed = lead < -decisive || measured->loaded >= TP_LONGEST_TRIAL;
    return has_failed ? TP_TRIAL_FAILED : TP_TRIAL_UNDECIDED;
}

/* A step is followed by another in its direction. A jump may have gone too far if it gained little,
 * or if the jobs are large enough to run in parallel. */
bool tp_trial_points_up(const tp_trial *trial, const tp_sample *measured)
{
    if (!tp_trial_is_jump(trial)) {
        return tp_trial_is_up(trial);
    }
    return throughput_percent(trial, measured) < TP_RAISE_PERCENT || tp_jobs_are_sizeable(measured);
}
