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

/* ---- Reading a sample ---- */

static bool is_idle(const tp_sample *sample)
{
    return sample->cpu * 100 < sample->loaded * TP_IDLE_PERCENT;
}

static bool is_busy(const tp_sample *sample)
{
    return sample->cpu * 100 >= sample->elapsed * TP_BUSY_PERCENT;
}

static bool is_computing(const tp_sample *sample)
{
    return sample->own_cpu * 100 >= sample->loaded * TP_COMPUTING_PERCENT;
}

/* Are the workers getting in each other's way? Passing the GIL round shows as threads that go to
 * sleep very often. Tiny jobs are assumed to contend, for cache lines, which is not measured. */
static bool is_contended(const tp_sample *sample)
{
    return is_busy(sample) && (sample->cpu < TP_CPU_PER_SLEEP * (tp_time)sample->sleeps ||
                               sample->cpu < TP_TINY_JOB * (tp_time)sample->finished);
}

/* Do the jobs spend real CPU time on work of their own, with little lost to contention? */
static bool are_jobs_sizeable(const tp_sample *sample)
{
    return is_computing(sample) && !is_contended(sample) &&
           sample->own_cpu >= TP_SHORT_JOB * (tp_time)sample->finished;
}

static double job_rate(const tp_sample *sample)
{
    return (double)sample->started / (double)sample->loaded;
}

static double cpu_rate(const tp_sample *sample)
{
    return (double)sample->cpu / (double)sample->elapsed;
}

/* A window has too few sizeable jobs for their differences in size to even out. The CPU time that
 * they get is the steadier measure of them. */
static double percent_of(const tp_sample *before, const tp_sample *after)
{
    bool is_by_cpu = are_jobs_sizeable(before) && !is_contended(after);
    return 100 *
           (is_by_cpu ? cpu_rate(after) / cpu_rate(before) : job_rate(after) / job_rate(before));
}

/* ---- Trials: measuring another limit for one window ---- */

static void set_limit(tp_controller *self, size_t limit)
{
    limit = limit < self->max_workers ? limit : self->max_workers;
    if (limit != self->limit) {
        self->is_settling = true;
        self->interval = TP_MIN_SAMPLE_INTERVAL;
    }
    self->limit = limit;
    self->window = (tp_sample){0};
}

static void start_trial(tp_controller *self, size_t limit, const tp_sample *baseline)
{
    self->fallback = self->limit;
    self->baseline = *baseline;
    set_limit(self, limit);
}

/* Is the present trial a step down to less than half of the old limit? */
static bool is_jump(const tp_controller *self)
{
    return self->limit < self->fallback / 2;
}

static void put_off(tp_pause *pause, unsigned factor, unsigned longest)
{
    unsigned length = factor * (pause->length + 1);
    pause->length = pause->left = length < longest ? length : longest;
}

static void fail_trial(tp_controller *self, bool is_clear)
{
    bool was_up = self->limit > self->fallback;
    put_off(was_up ? &self->up : &self->down, is_clear ? 4 : 2,
            was_up ? TP_MAX_UP_PAUSE : TP_MAX_DOWN_PAUSE);
    self->has_jump_failed = was_up ? self->has_jump_failed : is_jump(self);
    set_limit(self, self->fallback);
    self->fallback = 0;
}

/* Too many workers are all about equally slow, so small steps down would learn nothing. It jumps
 * to the number of CPUs that they keep busy, and climbs from there. */
static size_t lower_limit(const tp_controller *self, const tp_sample *window)
{
    size_t half = self->limit / 2;
    size_t cpus = (size_t)((window->cpu + (window->elapsed / 8)) / window->elapsed);
    return self->has_jump_failed || cpus > half ? half : cpus ? cpus : 1;
}

static void try_up(tp_controller *self, const tp_sample *window)
{
    if (window->was_held && self->limit < self->max_workers) {
        start_trial(self, 2 * self->limit, window);
    }
}

static void try_down(tp_controller *self, const tp_sample *window)
{
    if (self->limit > 1 && is_contended(window)) {
        start_trial(self, lower_limit(self, window), window);
    }
}

/* A jump fails only if the jobs block. If they compute, climbing back takes no time, and what they
 * have lost may be their share of the GIL, to another pool that is about to jump too. For the same
 * reason a step up into contention has to pay well. */
static int percent_needed(const tp_controller *self, const tp_sample *window)
{
    if (self->limit > self->fallback) {
        return is_contended(window) ? TP_CONTENDED_RAISE_PERCENT : TP_RAISE_PERCENT;
    }
    return !is_jump(self) ? TP_LOWER_PERCENT : is_computing(window) ? 0 : TP_JUMP_PERCENT;
}

/* After a step that pays, the next one follows at once. */
static void end_trial(tp_controller *self, const tp_sample *window)
{
    double percent = percent_of(&self->baseline, window);
    if (percent < percent_needed(self, window)) {
        fail_trial(self, percent < TP_CLEAR_LOSS_PERCENT);
        return;
    }
    bool may_have_overshot = percent < TP_RAISE_PERCENT || are_jobs_sizeable(window);
    bool goes_up = self->limit > self->fallback || (is_jump(self) && may_have_overshot);
    self->has_jump_failed = false;
    self->fallback = 0;
    self->down = (tp_pause){0};
    if (goes_up) {
        try_up(self, window);
    } else {
        self->up.left = self->up.length;
        try_down(self, window);
    }
}

/* Counts a window off the pause, and says whether it is over. */
static bool is_over(tp_pause *pause, bool is_cut_short)
{
    if (pause->left == 0) {
        return true;
    }
    pause->left = is_cut_short ? pause->left / 2 : pause->left - 1;
    return false;
}

static bool has_work_changed(const tp_sample *before, const tp_sample *now)
{
    double factor = before->started ? job_rate(now) / job_rate(before) : 1;
    return factor > TP_CHANGE_FACTOR || factor * TP_CHANGE_FACTOR < 1;
}

static void end_window(tp_controller *self)
{
    tp_sample window = self->window;
    self->window = (tp_sample){0};
    if (self->fallback) {
        end_trial(self, &window);
        return;
    }
    bool has_changed = has_work_changed(&self->baseline, &window);
    if (is_over(&self->down, has_changed)) {
        try_down(self, &window);
    }
    if (!self->fallback && is_over(&self->up, has_changed || !is_busy(&window))) {
        try_up(self, &window);
    }
}

/* ---- Jobs that block or run long: raising the limit without a trial ---- */

static void raise_limit(tp_controller *self, size_t limit)
{
    if (self->fallback > self->limit) {
        fail_trial(self, true);
    } else if (self->limit < self->max_workers) {
        self->fallback = 0;
        self->up = self->down = (tp_pause){0};
        self->has_jump_failed = false;
    }
    set_limit(self, limit > self->limit ? limit : self->limit);
}

/* No job has finished. The running ones are stuck if the process is idle, or once each has had
 * enough CPU time to count as long. A stuck job only gives up its place. But if the one that takes
 * the place blocks too, or the standstill lasts, the limit is lifted. If none has even been able
 * to start, some thread is keeping the GIL, and more workers would only queue for it. */
static void note_standstill(tp_controller *self, const tp_sample *sample)
{
    self->standstill.loaded += sample->loaded;
    self->standstill.cpu += sample->cpu;
    bool was_stuck = self->overdue == 0;
    bool is_blocked = is_idle(sample);
    /* While the jobs are not yet stuck, sample again as soon as a lone one could count as long. */
    if (!was_stuck && !is_blocked && self->standstill.cpu < TP_LONG_JOB * (tp_time)sample->active) {
        self->interval = tp_earlier(self->interval, TP_LONG_JOB - TP_MAX_SAMPLE_INTERVAL);
        return;
    }
    bool is_replaced = self->standstill.started > 0;
    if (is_replaced && (is_blocked || self->standstill.loaded >= TP_LONGEST_STANDSTILL)) {
        raise_limit(self, self->max_workers);
    }
    self->standstill.started += was_stuck ? sample->started : 0;
    self->overdue = 0;
    self->interval = is_blocked ? TP_MIN_SAMPLE_INTERVAL : self->interval;
}

/* ---- Windows ---- */

static void add_to_window(tp_sample *window, const tp_sample *sample)
{
    window->elapsed += sample->elapsed;
    window->loaded += sample->loaded;
    window->cpu += sample->cpu;
    window->own_cpu += sample->own_cpu;
    window->sleeps += sample->sleeps;
    window->started += sample->started;
    window->finished += sample->finished;
    window->was_held |= sample->was_held;
}

/* A trial ends when the old limit would have done a window's jobs, so a bad one is short. And
 * contention must be ended at its first signs, since it makes quick jobs look like long ones. An
 * idle window stays open until are_jobs_blocking can judge it. */
static bool is_window_full(const tp_controller *self)
{
    const tp_sample *window = &self->window;
    if (window->loaded < (window->was_held && is_idle(window) ? TP_LONG_JOB : TP_WINDOW_TIME)) {
        return false;
    }
    bool is_crowded =
        !self->fallback && !self->down.left && self->limit > 2 && is_contended(window);
    return window->finished >= (is_crowded ? TP_FIRST_SIGN_JOBS : TP_WINDOW_JOBS) ||
           (self->fallback && job_rate(&self->baseline) * (double)window->loaded >= TP_WINDOW_JOBS);
}

static bool are_jobs_blocking(const tp_controller *self)
{
    const tp_sample *window = &self->window;
    return window->loaded >= TP_LONG_JOB && window->started >= self->limit && window->was_held &&
           is_idle(window);
}

static bool are_jobs_long(const tp_sample *window)
{
    return window->loaded >= TP_LONGEST_STANDSTILL && window->finished > 1 &&
           window->cpu > TP_LONG_JOB * (tp_time)window->finished && !is_contended(window);
}

/* Do this pool's jobs block while other threads contend for the GIL? The process then looks busy,
 * so the sign is that jobs take long although their own workers use little CPU time. That can be
 * measured only for a few workers. */
static bool are_jobs_bystanders(const tp_controller *self)
{
    const tp_sample *window = &self->window;
    return self->limit <= TP_MAX_CLOCKS_READ && window->was_held && window->finished > 1 &&
           window->loaded >= TP_LONGEST_STANDSTILL &&
           window->loaded * (tp_time)self->limit >= TP_LONG_JOB * (tp_time)window->finished &&
           is_contended(window) && !is_computing(window);
}

static void judge_window(tp_controller *self)
{
    if (are_jobs_bystanders(self)) {
        raise_limit(self, self->max_workers);
    } else if (are_jobs_blocking(self) || are_jobs_long(&self->window)) {
        bool has_room = self->limit <= self->max_workers / TP_RAISE_FACTOR;
        raise_limit(self, has_room ? TP_RAISE_FACTOR * self->limit : self->max_workers);
    } else if (self->window.started > 0 && is_window_full(self)) {
        end_window(self);
    }
}

/* A lower limit takes effect only as jobs end. If the CPU falls idle meanwhile, they are blocked.
 */
static void settle(tp_controller *self, const tp_sample *sample)
{
    self->is_settling = sample->active > self->limit;
    if (self->is_settling && self->fallback && is_idle(sample)) {
        fail_trial(self, true);
    }
}

/* Some other thread is busy while the jobs stand still. If it has the GIL, this time would have
 * been lost under any limit. */
static bool is_kept_waiting(const tp_controller *self, const tp_sample *sample)
{
    return self->overdue == 0 && is_busy(sample) && !is_computing(sample) && !is_contended(sample);
}

void tp_controller_update(tp_controller *self, const tp_sample *sample)
{
    assert(sample->loaded <= sample->elapsed);
    self->interval = tp_earlier(self->interval + (self->interval / 4), TP_MAX_SAMPLE_INTERVAL);
    if (sample->finished > 0) {
        self->standstill = (tp_sample){0};
        self->overdue = TP_OVERDUE_JOB;
    } else if (sample->active > 0 || self->overdue == 0) {
        note_standstill(self, sample);
    }
    if (sample->elapsed > (4 * sample->loaded) + TP_MAX_SAMPLE_INTERVAL) {
        /* Work is starting after a gap, and most of the CPU time went to something else. */
        self->window = (tp_sample){0};
        self->interval = TP_MIN_SAMPLE_INTERVAL;
    } else if (self->is_settling) {
        settle(self, sample);
    } else if (!is_kept_waiting(self, sample)) {
        add_to_window(&self->window, sample);
        judge_window(self);
    }
    assert(self->limit >= 1 && self->limit <= self->max_workers);
}
