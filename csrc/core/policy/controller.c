#include "core/policy/controller.h"

#include <assert.h>

void tp_controller_init(tp_controller *controller, size_t max_workers)
{
    *controller = (tp_controller){
        .limit = max_workers,
        .interval = TP_MIN_SAMPLE_INTERVAL,
        .overdue = TP_OVERDUE_JOB,
        .max_workers = max_workers,
    };
}

static void set_limit(tp_controller *self, size_t limit)
{
    if (limit != self->limit) {
        self->is_settling = true;
        self->interval = TP_MIN_SAMPLE_INTERVAL;
        self->recent = (tp_sample){0};
    }
    self->limit = limit;
    self->window = (tp_sample){0};
}

/* Stops at `max_workers`. */
static size_t limit_times(const tp_controller *self, size_t factor)
{
    return self->limit <= self->max_workers / factor ? factor * self->limit : self->max_workers;
}

/* ---- Starting and ending trials ---- */

static void start_trial(tp_controller *self, size_t limit)
{
    assert(!self->is_on_trial && limit != self->limit);
    assert(self->recent.started > 0 && self->recent.loaded > 0);
    self->trial = (tp_trial){self->limit, limit, self->recent};
    self->is_on_trial = true;
    set_limit(self, limit);
}

static void try_up(tp_controller *self)
{
    if (self->recent.was_held && self->limit < self->max_workers) {
        start_trial(self, limit_times(self, 2));
    }
}

/* Too many workers are all about equally slow, so small steps down would learn nothing. The limit
 * jumps to the number of CPUs that the process keeps busy, and climbs from there. */
static void try_down(tp_controller *self)
{
    if (self->limit > 1 && tp_workers_are_crowded(&self->recent)) {
        size_t half = self->limit / 2;
        size_t busy_cpus = (size_t)(tp_sample_cpus(&self->recent) + 1 - (TP_BUSY_PERCENT / 100.0));
        size_t jump = busy_cpus > 1 ? busy_cpus : 1;
        start_trial(self, self->avoids_jumps || jump > half ? half : jump);
    }
}

static void start_longer_pause(tp_pause *pause, tp_time longest)
{
    tp_time longer = pause->length ? TP_PAUSE_FACTOR * pause->length : TP_MIN_PAUSE;
    pause->length = pause->left = tp_earlier(longer, longest);
}

static void undo_trial(tp_controller *self)
{
    if (tp_trial_is_up(&self->trial)) {
        start_longer_pause(&self->up_pause, TP_MAX_UP_PAUSE);
    } else {
        start_longer_pause(&self->down_pause, TP_MAX_DOWN_PAUSE);
    }
    set_limit(self, self->trial.old_limit);
    self->is_on_trial = false;
}

/* A jump that fails is held against jumps only after an earlier failure down. The first may be
 * chance, or the last of some jobs that blocked. */
static void fail_trial(tp_controller *self)
{
    if (!tp_trial_is_up(&self->trial)) {
        self->avoids_jumps = tp_trial_is_jump(&self->trial) && self->down_pause.length > 0;
    }
    undo_trial(self);
}

/* The next trial follows at once. One the other way comes soon, in case chance has favoured this
 * one. */
static void pass_trial(tp_controller *self)
{
    if (tp_trial_is_jump(&self->trial)) {
        self->up_pause.length = self->down_pause.length = 0;
    }
    self->up_pause.left = self->down_pause.left = TP_MIN_PAUSE;
    self->is_on_trial = false;
    self->window = (tp_sample){0};
    if (tp_trial_points_up(&self->trial, &self->recent)) {
        try_up(self);
    } else {
        try_down(self);
    }
}

static void end_trial_if_decided(tp_controller *self)
{
    tp_verdict verdict = tp_trial_judge(&self->trial, &self->recent);
    if (verdict == TP_TRIAL_PASSED) {
        pass_trial(self);
    } else if (verdict == TP_TRIAL_FAILED) {
        fail_trial(self);
    }
}

/* ---- Between trials ---- */

/* Takes `time` off the pause, and in a hurry half of the rest too. Returns true if it is over. */
static bool count_down(tp_pause *pause, tp_time time, bool hurries)
{
    if (pause->left > 0) {
        pause->left = (hurries ? pause->left / 2 : pause->left) - time;
    }
    return pause->left <= 0;
}

/* Is the throughput far from what it was before the latest trial? */
static bool has_work_changed(const tp_controller *self)
{
    const tp_sample *before = &self->trial.baseline;
    if (!before->started) { /* there has been no trial */
        return false;
    }
    double factor = tp_sample_job_rate(&self->recent) / tp_sample_job_rate(before);
    return factor > TP_CHANGE_FACTOR || factor * TP_CHANGE_FACTOR < 1;
}

/* Ends the window, and starts a trial if one is due. */
static void end_window(tp_controller *self)
{
    tp_time time = self->window.loaded;
    self->window = (tp_sample){0};
    bool has_changed = has_work_changed(self);
    bool has_cpu_to_spare = !tp_process_is_busy(&self->recent);
    if (count_down(&self->down_pause, time, has_changed)) {
        try_down(self);
    }
    if (!self->is_on_trial && count_down(&self->up_pause, time, has_changed || has_cpu_to_spare)) {
        try_up(self);
    }
    if (tp_sample_is_ample(&self->recent)) {
        tp_sample_halve(&self->recent);
    }
}

/* ---- Jobs that block or run long: raising the limit without a trial ---- */

/* If a trial down is the cause, that is undone and the next put off. Otherwise the work has
 * changed, and what earlier trials showed is forgotten. */
static void raise_limit(tp_controller *self, size_t at_least)
{
    if (self->is_on_trial && !tp_trial_is_up(&self->trial)) {
        undo_trial(self);
    } else if (self->limit < self->max_workers) {
        self->is_on_trial = self->avoids_jumps = false;
        self->up_pause = self->down_pause = (tp_pause){0};
    }
    set_limit(self, at_least > self->limit ? at_least : self->limit);
}

/* The running jobs are stuck, and give up their places. If those that take the places block too, or
 * the standstill lasts, the limit is lifted. If none has even been able to start, some thread is
 * keeping the GIL, and more workers would only queue for it. */
static void replace_stuck_jobs(tp_controller *self, const tp_sample *sample, bool were_stuck)
{
    if (self->has_replacement &&
        (tp_process_is_idle(sample) || self->standstill.loaded >= TP_LONGEST_STANDSTILL)) {
        raise_limit(self, self->max_workers);
    }
    self->has_replacement |= were_stuck && sample->started > 0;
    self->overdue = 0;
}

/* Jobs that poll for one which is held back look just like a crowd, so this has a bound. */
static tp_time patience_with_crowd(size_t workers)
{
    return tp_earlier(TP_OVERDUE_JOB * (tp_time)workers, TP_LONGEST_CROWDED_STANDSTILL);
}

/* Decides which jobs are overdue. In a standstill all are, once the process is idle or it has
 * lasted too long. Crowded jobs take turns and lose most of their time to switches, so their age
 * says little, and to replace them would keep the crowd up. */
static void watch_for_standstill(tp_controller *self, const tp_sample *sample)
{
    tp_sample_add(&self->standstill, sample);
    bool were_stuck = self->overdue == 0;
    bool is_crowd = tp_workers_are_crowded(&self->standstill) && sample->active > 0;
    tp_time patience = is_crowd ? patience_with_crowd(sample->active) : TP_LONG_JOB;
    tp_time patience_left = patience - self->standstill.loaded;
    self->overdue = is_crowd ? TP_FOREVER : TP_OVERDUE_JOB;
    if (sample->finished > sample->late || (sample->active == 0 && !were_stuck)) {
        self->standstill = (tp_sample){0};
        self->has_replacement = false;
    } else if (tp_process_is_idle(sample) || patience_left <= 0) {
        replace_stuck_jobs(self, sample, were_stuck);
    } else if (patience_left < self->interval) {
        /* An interval of a few nanoseconds would never grow again, since growth rounds down. */
        self->interval = patience_left > TP_MICROSECOND ? patience_left : TP_MICROSECOND;
    }
}

/* Jobs may be held back only while the running ones keep a CPU busy and finish quickly, or would
 * but for their own crowd. Where they may be waiting for a CPU, only their CPU time counts. */
static bool is_holding_back_wrong(const tp_controller *self)
{
    const tp_sample *window = &self->window;
    bool may_lack_cpu = tp_process_is_busy(window) && tp_workers_compute(window);
    double time_in_jobs =
        may_lack_cpu ? (double)window->own_cpu : (double)window->loaded * (double)self->limit;
    bool are_jobs_long = time_in_jobs >= TP_LONG_JOB * (double)window->finished;
    return window->was_held &&
           (tp_process_is_idle(window) || (are_jobs_long && !tp_workers_are_crowded(window)));
}

/* Has the window seen enough to act on that? It takes longer in a process that is not idle, where
 * the jobs may only be waiting for the GIL. */
static bool is_window_conclusive(const tp_controller *self)
{
    const tp_sample *window = &self->window;
    return window->started >= self->limit &&
           window->loaded >= (tp_process_is_idle(window) ? TP_LONG_JOB : TP_LONGEST_STANDSTILL);
}

/* Jobs that block while other threads are busy take so long to notice that no time is left for
 * raising the limit by degrees. */
static size_t limit_for_slow_jobs(const tp_controller *self)
{
    bool has_time = tp_process_is_idle(&self->window) || tp_workers_compute(&self->window);
    return has_time ? limit_times(self, TP_RAISE_FACTOR) : self->max_workers;
}

/* ---- Taking in a sample ---- */

/* A window in which holding back looks wrong stays open until it is conclusive. */
static void judge_window(tp_controller *self)
{
    bool has_jobs = self->window.started > 0 && self->window.finished >= TP_WINDOW_JOBS;
    bool looks_wrong = is_holding_back_wrong(self);
    if (has_jobs && looks_wrong && is_window_conclusive(self)) {
        raise_limit(self, limit_for_slow_jobs(self));
    } else if (self->is_on_trial) {
        end_trial_if_decided(self);
    } else if (has_jobs && !looks_wrong) {
        end_window(self);
    }
}

/* A lower limit takes effect only as jobs end, and is not measured until then. If they do not
 * compute meanwhile, they block, and its trial has failed already. */
static void settle(tp_controller *self, const tp_sample *sample)
{
    const tp_sample *window = &self->window;
    if (sample->active <= self->limit) {
        self->is_settling = false;
        self->window = (tp_sample){0};
    } else if (self->is_on_trial && window->loaded >= TP_WINDOW_TIME &&
               !tp_workers_compute(window) && !tp_workers_are_shut_out(window)) {
        fail_trial(self);
    }
}

static void measure_limit(tp_controller *self, const tp_sample *sample)
{
    tp_sample_add(&self->window, sample);
    if (self->is_settling) {
        settle(self, sample);
        return;
    }
    tp_sample_add(&self->recent, sample);
    if (self->window.loaded >= TP_WINDOW_TIME) {
        judge_window(self);
    }
}

/* Samples come most often while the running jobs may have blocked, and then ever more rarely. */
static tp_time next_interval(const tp_controller *self, const tp_sample *sample)
{
    if (sample->was_held && tp_process_is_idle(sample)) {
        return TP_MIN_SAMPLE_INTERVAL;
    }
    return tp_earlier(self->interval * TP_INTERVAL_GROWTH_PERCENT / 100, TP_MAX_SAMPLE_INTERVAL);
}

void tp_controller_update(tp_controller *self, const tp_sample *sample)
{
    assert(sample->loaded <= sample->elapsed);
    self->interval = next_interval(self, sample);
    watch_for_standstill(self, sample);
    /* While another thread keeps the GIL, the jobs would stand still under any limit. */
    bool says_nothing = sample->finished == 0 && tp_workers_are_shut_out(sample);
    if (tp_sample_spans_gap(sample)) {
        self->window = self->recent = (tp_sample){0};
        self->interval = TP_MIN_SAMPLE_INTERVAL;
    } else if (!says_nothing) {
        measure_limit(self, sample);
    }
    assert(self->limit >= 1 && self->limit <= self->max_workers);
}

void tp_controller_cap(tp_controller *self, size_t limit)
{
    assert(limit >= 1);
    if (!self->is_on_trial && limit < self->limit) {
        set_limit(self, limit);
    }
}
