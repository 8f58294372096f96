#include "simulation.h"

#include "check.h"

#define TICK (10 * TP_MICROSECOND)
#define THREAD_SWITCH (8 * TP_MICROSECOND)

static tp_time around(Simulation *self, tp_time mean)
{
    return mean * (tp_time)(50 + random_below(&self->seed, 101)) / 100;
}

static size_t limit_of(const Simulation *self)
{
    return self->fixed_limit ? self->fixed_limit : self->controller.limit;
}

/* ---- Jobs ---- */

static void start_job(Simulation *self, SimulatedWorker *worker)
{
    const Workload *workload = &self->workload;
    if (self->active < limit_of(self)) {
        bool blocks = random_below(&self->seed, 100) < workload->percent_blocking;
        *worker = (SimulatedWorker){.is_busy = true};
        worker->cpu_left = (double)around(self, workload->cpu);
        worker->blocked_left = blocks ? around(self, workload->blocked) : 0;
        self->busy++;
        self->active++;
        self->sample.started++;
    }
}

static void finish_job(Simulation *self, SimulatedWorker *worker)
{
    self->busy--;
    self->active -= !worker->is_overdue;
    self->finished++;
    self->sample.finished++;
    self->sample.late += worker->is_overdue;
    *worker = (SimulatedWorker){0};
    start_job(self, worker);
}

/* Does this much of a job's own work, at `overhead` times its cost. The rest goes to switches. */
static void spend(Simulation *self, SimulatedWorker *worker, double work, double overhead)
{
    worker->cpu_left -= work;
    self->cpu += work * overhead;
    self->sleeps += work * (overhead - 1) / (double)THREAD_SWITCH;
}

/* Gives the worker `budget` of CPU time. */
static void compute(Simulation *self, SimulatedWorker *worker, double budget, double overhead)
{
    while (worker->is_busy && worker->cpu_left * overhead <= budget) {
        budget -= worker->cpu_left * overhead;
        spend(self, worker, worker->cpu_left, overhead);
        if (worker->blocked_left) {
            self->sleeps++;
            return;
        }
        finish_job(self, worker);
    }
    if (worker->is_busy) {
        spend(self, worker, budget / overhead, overhead);
    }
}

/* The threads that compute share the cores, or the GIL, evenly. */
static void run_workers(Simulation *self)
{
    const Workload *workload = &self->workload;
    size_t computing = self->rivals;
    for (size_t i = 0; i < self->max_workers; i++) {
        computing += self->workers[i].cpu_left > 0;
    }
    size_t cores = workload->needs_gil ? 1 : self->cores;
    double share = computing > cores ? (double)cores / (double)computing : 1;
    double switches = computing > 1 ? (double)(workload->gil_releases * THREAD_SWITCH) : 0;
    double overhead = 1 + (switches / (double)workload->cpu);
    double budget = self->now < self->paused_until ? 0 : share * self->speed * (double)TICK;
    self->rival_cpu += (double)self->rivals * budget;
    self->sleeps += (double)self->rivals * budget * (1 - (1 / overhead)) / (double)THREAD_SWITCH;
    for (SimulatedWorker *worker = self->workers; worker < self->workers + self->max_workers;
         worker++) {
        if (!worker->is_busy) {
            start_job(self, worker);
        } else if (worker->cpu_left > 0) {
            compute(self, worker, budget, overhead);
        } else if ((worker->blocked_left -= TICK) <= 0) {
            finish_job(self, worker);
        }
    }
}

/* ---- Samples ---- */

static void mark_overdue_jobs(Simulation *self)
{
    for (SimulatedWorker *worker = self->workers; worker < self->workers + self->max_workers;
         worker++) {
        if (!worker->is_busy || worker->is_overdue) {
            continue;
        }
        if (!worker->seen_at) {
            worker->seen_at = self->now;
        } else if (self->now - worker->seen_at >= self->controller.overdue) {
            worker->is_overdue = true;
            self->active--;
        }
    }
}

static void take_sample(Simulation *self)
{
    tp_sample *sample = &self->sample;
    double error = self->is_noisy ? (double)(90 + random_below(&self->seed, 21)) / 100 : 1;
    sample->loaded = sample->elapsed;
    sample->cpu = (tp_time)((self->cpu + self->rival_cpu) * error / self->speed);
    sample->own_cpu = (tp_time)(self->cpu * error / self->speed);
    sample->sleeps = (size_t)self->sleeps;
    sample->active = self->active;
    tp_controller_update(&self->controller, sample);
    CHECK(self->controller.limit >= 1 && self->controller.limit <= self->max_workers);
    CHECK(self->controller.interval > 0);
    if (self->controller.limit < self->max_workers) {
        mark_overdue_jobs(self);
    }
    self->next_sample = self->now + self->controller.interval;
    *sample = (tp_sample){0};
    self->cpu = self->rival_cpu = self->sleeps = 0;
}

/* About every millisecond the speed changes, and one time in ten another process gets the CPUs. */
static void add_noise(Simulation *self)
{
    if (random_below(&self->seed, TP_MILLISECOND / TICK) == 0) {
        self->speed = (double)(80 + random_below(&self->seed, 41)) / 100;
        if (random_below(&self->seed, 10) == 0) {
            self->paused_until = self->now + around(self, 300 * TP_MICROSECOND);
        }
    }
}

size_t simulate(Simulation *self, tp_time span)
{
    if (self->now == 0) {
        tp_controller_init(&self->controller, self->max_workers);
        self->speed = 1;
    }
    size_t before = self->finished + (self->busy / 2);
    for (tp_time end = self->now + span; self->now < end;) {
        size_t finished = self->finished;
        if (self->is_noisy) {
            add_noise(self);
        }
        run_workers(self);
        self->now += TICK;
        self->sample.elapsed += TICK;
        bool is_held = self->busy < self->max_workers && limit_of(self) < self->max_workers;
        self->sample.was_held |= is_held;
        bool has_sampler = is_held || self->finished > finished;
        if (!self->fixed_limit && has_sampler && self->now >= self->next_sample) {
            take_sample(self);
        }
    }
    return self->finished + (self->busy / 2) - before;
}
