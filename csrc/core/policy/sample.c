/* Products are doubles. A pool's first sample may span years, and a limit may be SIZE_MAX. */
#include "core/policy/sample.h"

void tp_sample_add(tp_sample *sum, const tp_sample *sample)
{
    sum->elapsed += sample->elapsed;
    sum->loaded += sample->loaded;
    sum->cpu += sample->cpu;
    sum->own_cpu += sample->own_cpu;
    sum->sleeps += sample->sleeps;
    sum->started += sample->started;
    sum->finished += sample->finished;
    sum->was_held |= sample->was_held;
}

void tp_sample_halve(tp_sample *sum)
{
    sum->elapsed /= 2;
    sum->loaded /= 2;
    sum->cpu /= 2;
    sum->own_cpu /= 2;
    sum->sleeps /= 2;
    sum->started /= 2;
    sum->finished /= 2;
}

/* ---- Rates ---- */

double tp_sample_job_rate(const tp_sample *sample)
{
    return (double)sample->started / (double)sample->loaded;
}

double tp_sample_cpus(const tp_sample *sample)
{
    return (double)sample->cpu / (double)sample->elapsed;
}

double tp_sample_own_cpus(const tp_sample *sample)
{
    return (double)sample->own_cpu / (double)sample->elapsed;
}

/* ---- The process ---- */

bool tp_process_is_idle(const tp_sample *sample)
{
    return (double)sample->cpu * 100 < (double)sample->loaded * TP_IDLE_PERCENT;
}

bool tp_process_is_busy(const tp_sample *sample)
{
    return (double)sample->cpu * 100 >= (double)sample->elapsed * TP_BUSY_PERCENT;
}

/* Passing the GIL round shows as threads that go to sleep very often. Tiny jobs are assumed to
 * contend, for cache lines. */
bool tp_process_is_contended(const tp_sample *sample)
{
    bool sleeps_often = (double)sample->cpu < TP_CPU_PER_SLEEP * (double)sample->sleeps;
    bool has_tiny_jobs = (double)sample->cpu < TP_TINY_JOB * (double)sample->finished;
    return tp_process_is_busy(sample) && (sleeps_often || has_tiny_jobs);
}

/* ---- The pool's workers ---- */

bool tp_workers_compute(const tp_sample *sample)
{
    return tp_workers_all_compute(sample, 1);
}

bool tp_workers_all_compute(const tp_sample *sample, size_t count)
{
    double available = (double)sample->loaded * (double)count;
    return (double)sample->own_cpu * 100 > available * TP_COMPUTING_PERCENT;
}

bool tp_workers_are_crowded(const tp_sample *sample)
{
    return tp_process_is_contended(sample) && tp_workers_compute(sample);
}

bool tp_workers_are_shut_out(const tp_sample *sample)
{
    return tp_process_is_busy(sample) && !tp_workers_compute(sample) &&
           !tp_process_is_contended(sample);
}

bool tp_jobs_are_sizeable(const tp_sample *sample)
{
    return tp_workers_compute(sample) && !tp_process_is_contended(sample) &&
           (double)sample->own_cpu >= TP_SHORT_JOB * (double)sample->finished;
}

/* ---- What a sample is worth ---- */

bool tp_sample_is_ample(const tp_sample *sample)
{
    return sample->loaded >= TP_AMPLE_TIME && sample->started >= TP_AMPLE_JOBS;
}

bool tp_sample_spans_gap(const tp_sample *sample)
{
    return (double)sample->elapsed >
           (TP_GAP_FACTOR * (double)sample->loaded) + TP_MAX_SAMPLE_INTERVAL;
}
