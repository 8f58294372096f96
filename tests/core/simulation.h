/* A pool that always has work, on a simulated machine, with no thread or clock. It takes samples
 * and follows the controller as pool/throttle.c does. */
#ifndef SIMULATION_H
#define SIMULATION_H

#include "core/policy/controller.h"

enum { MAX_SIMULATED_WORKERS = 256 };

/* A job computes and then blocks. Each time is a mean, and varies by half either way. */
typedef struct {
    tp_time cpu, blocked;
    unsigned percent_blocking; /* of the jobs; the others only compute */
    bool needs_gil;
    unsigned gil_releases; /* in each job; each costs a thread switch if another wants the GIL */
} Workload;

typedef struct {
    bool is_busy, is_overdue;
    double cpu_left;
    tp_time blocked_left, seen_at;
} SimulatedWorker;

typedef struct {
    /* The test's. It may change the workload between two runs. */
    Workload workload;
    size_t cores, max_workers;
    size_t rivals;      /* other threads that always want the GIL, and release it as the jobs do */
    size_t fixed_limit; /* 0 to let the controller choose */
    bool is_noisy;      /* the machine's speed varies, it pauses, and CPU times are inexact */
    uint64_t seed;

    tp_time now, next_sample, paused_until;
    double speed;
    size_t busy, active, finished;
    tp_controller controller;
    tp_sample sample;
    double cpu, rival_cpu, sleeps; /* for the sample */
    SimulatedWorker workers[MAX_SIMULATED_WORKERS];
} Simulation;

/* Returns how many jobs were done meanwhile. One that is under way counts as half. */
size_t simulate(Simulation *self, tp_time span);

#endif
