/* What the controller measures, and what it reads from that. Samples add up, and every function
 * here takes a sum of samples as well as a single one. */
#ifndef TP_SAMPLE_H
#define TP_SAMPLE_H

#include <stdbool.h>
#include <stddef.h>

#include "core/policy/constants.h"

/* What happened since the sample before. No time is negative. */
typedef struct {
    tp_time elapsed;
    tp_time loaded;  /* the part of `elapsed` in which the pool had work for more than one worker */
    tp_time cpu;     /* used by the whole process, since any of its threads may hold the GIL */
    tp_time own_cpu; /* the part of `cpu` that the pool's active workers used */
    size_t sleeps;   /* how often the process's threads went to sleep */
    size_t started, finished; /* jobs */
    bool was_held;            /* at some time the limit kept a job from an idle worker */

    /* A sum leaves these out. */
    size_t late;   /* of the jobs that finished, those that were overdue */
    size_t active; /* workers that count against the limit, at the end */
} tp_sample;

void tp_sample_add(tp_sample *sum, const tp_sample *sample);
/* Gives a sum half the weight against the samples that are added later. Its rates stay the same. */
void tp_sample_halve(tp_sample *sum);

/* ---- Rates. The sample must have some loaded time. ---- */

/* Jobs started for each nanosecond in which the pool was loaded. */
double tp_sample_job_rate(const tp_sample *sample);
/* How many CPUs the process kept busy, and how many the pool's active workers did. */
double tp_sample_cpus(const tp_sample *sample);
double tp_sample_own_cpus(const tp_sample *sample);

/* ---- The process ---- */

/* It used little of one CPU, or most of one. In between it is neither idle nor busy. */
bool tp_process_is_idle(const tp_sample *sample);
bool tp_process_is_busy(const tp_sample *sample);
/* It is busy, and its threads get in each other's way. */
bool tp_process_is_contended(const tp_sample *sample);

/* ---- The pool's workers ---- */

/* Together they use as much CPU time as one worker that does not mostly block, or as `count`. */
bool tp_workers_compute(const tp_sample *sample);
bool tp_workers_all_compute(const tp_sample *sample, size_t count);
/* They compute in a contended process, so fewer of them might finish more. */
bool tp_workers_are_crowded(const tp_sample *sample);
/* They hardly run while another thread runs undisturbed, as one that keeps the GIL would. */
bool tp_workers_are_shut_out(const tp_sample *sample);
/* Their jobs each need more than a short time on a CPU, and lose little of it to contention. */
bool tp_jobs_are_sizeable(const tp_sample *sample);

/* ---- What a sample is worth ---- */

/* It has enough time and jobs that chance has mostly evened out. */
bool tp_sample_is_ample(const tp_sample *sample);
/* The pool had no work for most of it, so its CPU time went to something else. */
bool tp_sample_spans_gap(const tp_sample *sample);

#endif
