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

static bool keeps_cpu_busy(tp_time cpu, tp_time span)
{
    return cpu * 100 >= span * TP_BUSY_PERCENT;
}

static void set_limit(tp_controller *self, size_t limit)
{
    limit = limit < self->max_workers ? limit : self->max_workers;
    self->is_settling = limit != self->limit;
    self->limit = limit;
    self->window = (tp_sample){0};
}

/* ---- Trials: measuring a neighbouring limit for one window ---- */

static void reset_trials(tp_controller *self)
{
    self->fallback = 0;
    self->tries_up = self->steps_down = false;
    self->pause = self->pause_left = 0;
}

static void fail_trial(tp_controller *self, bool is_clear)
{
    bool was_down = self->limit < self->fallback;
    self->steps_down = was_down && self->limit < self->fallback / 2;
    self->tries_up = was_down;
    unsigned pause = is_clear ? 4 * (self->pause + 1) : 2 * self->pause + 1;
    self->pause = self->pause_left = pause < TP_MAX_TRIAL_PAUSE ? pause : TP_MAX_TRIAL_PAUSE;
    set_limit(self, self->fallback);
    self->fallback = 0;
}

/* Too many workers are all about equally slow, so small steps down would learn nothing. It goes
 * straight to the number of CPUs that they keep busy. */
static size_t lower_limit(const tp_controller *self, const tp_sample *window)
{
    size_t half = self->limit / 2;
    size_t cpus = (size_t)((window->cpu + window->elapsed / 4) / window->elapsed);
    return self->steps_down || cpus > half ? half : cpus ? cpus : 1;
}

static void start_trial(tp_controller *self, const tp_sample *window, double rate)
{
    bool may_raise = window->was_held && self->limit < self->max_workers;
    bool may_lower = self->limit > 1 && keeps_cpu_busy(window->cpu, window->elapsed);
    if (may_raise || may_lower) {
        bool raises = may_raise && (self->tries_up || !may_lower);
        self->fallback = self->limit;
        self->rate = rate;
        set_limit(self, raises ? 2 * self->limit : lower_limit(self, window));
    }
}

/* After a success the next trial follows at once, in the same direction. */
static void end_trial(tp_controller *self, const tp_sample *window, double rate)
{
    bool was_up = self->limit > self->fallback;
    double percent = 100 * rate / self->rate;
    if (percent < (was_up ? TP_RAISE_PERCENT : TP_LOWER_PERCENT)) {
        fail_trial(self, percent < TP_CLEAR_LOSS_PERCENT);
        return;
    }
    self->fallback = 0;
    self->tries_up = was_up;
    self->pause /= 2;
    start_trial(self, window, rate);
}

static void end_window(tp_controller *self)
{
    tp_sample window = self->window;
    double rate = (double)window.started / (double)window.loaded;
    self->window = (tp_sample){0};
    if (self->fallback) {
        end_trial(self, &window, rate);
        return;
    }
    if (rate > TP_CHANGE_FACTOR * self->rate || rate * TP_CHANGE_FACTOR < self->rate) {
        self->pause_left = 0;
    }
    if (self->pause_left) {
        self->pause_left--;
    } else {
        start_trial(self, &window, rate);
    }
}

/* ---- Jobs that block or run long: raising the limit without a trial ---- */

static void lift_limit(tp_controller *self)
{
    if (self->limit < self->max_workers) {
        reset_trials(self);
    }
    set_limit(self, self->max_workers);
}

static void raise_for_blocked_jobs(tp_controller *self)
{
    if (self->fallback > self->limit) {
        fail_trial(self, true);
        return;
    }
    bool is_mostly_idle = self->window.cpu * 3 < self->window.loaded;
    self->fallback = 0;
    set_limit(self, self->limit * (is_mostly_idle ? 4 : 2));
}

/* One stuck job only gives up its place. If the job that takes the place sticks too, so may all. */
static void note_standstill(tp_controller *self, const tp_sample *sample)
{
    self->standstill += sample->loaded;
    if (keeps_cpu_busy(sample->cpu, sample->loaded) && self->standstill < TP_LONG_JOB) {
        return;
    }
    bool has_stuck_again = self->was_stuck && sample->active > 0 && sample->started == 0;
    if (has_stuck_again || self->standstill >= TP_LONGEST_STANDSTILL) {
        lift_limit(self);
    }
    self->was_stuck = true;
    self->overdue = 0;
    self->interval = TP_MIN_SAMPLE_INTERVAL;
}

static void add_to_window(tp_controller *self, const tp_sample *sample)
{
    tp_sample *window = &self->window;
    window->elapsed += sample->elapsed;
    window->loaded += sample->loaded;
    window->cpu += sample->cpu;
    window->started += sample->started;
    window->finished += sample->finished;
    window->was_held |= sample->was_held;
}

static void judge_window(tp_controller *self)
{
    const tp_sample *window = &self->window;
    if (window->loaded < TP_WINDOW_TIME) {
        return;
    }
    if (window->was_held && !keeps_cpu_busy(window->cpu, window->loaded)) {
        raise_for_blocked_jobs(self);
    } else if (window->loaded >= TP_LONGEST_STANDSTILL &&
               window->cpu > TP_LONG_JOB * (tp_time)window->finished && window->finished > 0) {
        lift_limit(self);
    } else if (window->started >= TP_WINDOW_JOBS && window->finished >= TP_WINDOW_JOBS) {
        end_window(self);
    }
}

void tp_controller_update(tp_controller *self, const tp_sample *sample)
{
    assert(sample->loaded <= sample->elapsed);
    self->interval = tp_earlier(self->interval + (self->interval / 8), TP_MAX_SAMPLE_INTERVAL);
    self->overdue = TP_OVERDUE_JOB;
    if (sample->finished > 0) {
        self->standstill = 0;
        self->was_stuck = false;
    } else if (sample->active > 0 || self->was_stuck) {
        note_standstill(self, sample);
    }
    if (sample->elapsed > 4 * sample->loaded + TP_MAX_SAMPLE_INTERVAL) {
        /* Work is starting again after a gap, and most of the CPU time went to something else. */
        self->window = (tp_sample){0};
        self->interval = TP_MIN_SAMPLE_INTERVAL;
    } else if (self->is_settling) {
        self->is_settling = sample->active > self->limit;
    } else {
        add_to_window(self, sample);
        judge_window(self);
    }
    assert(self->limit >= 1 && self->limit <= self->max_workers);
}
