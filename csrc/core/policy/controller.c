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

/* ---- Reading a sample, or a sum of them ---- */

static void add_sample(tp_sample *sum, const tp_sample *sample)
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

/* Gives a sum half the weight. Its rates stay the same. */
static void halve(tp_sample *sum)
{
    sum->elapsed /= 2;
    sum->loaded /= 2;
    sum->cpu /= 2;
    sum->own_cpu /= 2;
    sum->sleeps /= 2;
    sum->started /= 2;
    sum->finished /= 2;
}

static double job_rate(const tp_sample *sample)
{
    return (double)sample->started / (double)sample->loaded;
}

static double cpu_rate(const tp_sample *sample)
{
    return (double)sample->cpu / (double)sample->elapsed;
}

static bool is_idle(const tp_sample *sample)
{
    return sample->cpu * 100 < sample->loaded * TP_IDLE_PERCENT;
}

static bool is_busy(const tp_sample *sample)
{
    return sample->cpu * 100 >= sample->elapsed * TP_BUSY_PERCENT;
}

/* Do the pool's own workers use as much CPU time as this many that do not mostly block? */
static bool has_cpu_for(const tp_sample *sample, size_t workers)
{
    return sample->own_cpu * 100 > sample->loaded * (tp_time)workers * TP_COMPUTING_PERCENT;
}

static bool is_computing(const tp_sample *sample)
{
    return has_cpu_for(sample, 1);
}

/* Are the process's threads getting in each other's way? Passing the GIL round shows as threads
 * that go to sleep very often. Tiny jobs are assumed to contend, for cache lines. */
static bool is_contended(const tp_sample *sample)
{
    return is_busy(sample) && (sample->cpu < TP_CPU_PER_SLEEP * (tp_time)sample->sleeps ||
                               sample->cpu < TP_TINY_JOB * (tp_time)sample->finished);
}

/* Are this pool's workers among them? */
static bool is_crowded(const tp_sample *sample)
{
    return is_contended(sample) && is_computing(sample);
}

/* Is another thread busy in their stead, undisturbed, as one that keeps the GIL would be? */
static bool is_kept_waiting(const tp_sample *sample)
{
    return is_busy(sample) && !is_computing(sample) && !is_contended(sample);
}

/* Do the jobs spend real CPU time on work of their own, with little lost to contention? */
static bool are_jobs_sizeable(const tp_sample *sample)
{
    return is_computing(sample) && !is_contended(sample) &&
           sample->own_cpu >= TP_SHORT_JOB * (tp_time)sample->finished;
}

/* Has it enough time and jobs that chance has mostly evened out? */
static bool is_ample(const tp_sample *sum)
{
    return sum->loaded >= TP_AMPLE_TIME && sum->started >= TP_AMPLE_JOBS;
}

/* ---- Trials: measuring another limit against the present one ---- */

static void set_limit(tp_controller *self, size_t limit)
{
    limit = limit < self->max_workers ? limit : self->max_workers;
    if (limit != self->limit) {
        self->is_settling = true;
        self->interval = TP_MIN_SAMPLE_INTERVAL;
        self->recent = (tp_sample){0};
    }
    self->limit = limit;
    self->window = (tp_sample){0};
}

static void start_trial(tp_controller *self, size_t limit)
{
    assert(!self->fallback && self->recent.started > 0);
    self->fallback = self->limit;
    self->baseline = self->recent;
    set_limit(self, limit);
}

static void try_up(tp_controller *self)
{
    if (self->recent.was_held && self->limit < self->max_workers) {
        start_trial(self, 2 * self->limit);
    }
}

/* Too many workers are all about equally slow, so small steps down would learn nothing. It jumps
 * to the number of CPUs that they keep busy, and climbs from there. */
static void try_down(tp_controller *self)
{
    if (self->limit > 1 && is_crowded(&self->recent)) {
        size_t half = self->limit / 2;
        size_t cpus = (size_t)(cpu_rate(&self->recent) + 1 - (TP_BUSY_PERCENT / 100.0));
        start_trial(self, self->has_jump_failed || cpus > half ? half : cpus ? cpus : 1);
    }
}

static bool is_trial_up(const tp_controller *self)
{
    return self->limit > self->fallback;
}

static bool is_jump(const tp_controller *self)
{
    return self->limit < self->fallback / 2;
}

static void put_off(tp_pause *pause, tp_time longest)
{
    tp_time longer = pause->length ? TP_PAUSE_FACTOR * pause->length : TP_MIN_PAUSE;
    pause->length = pause->left = tp_earlier(longer, longest);
}

static void undo_trial(tp_controller *self)
{
    if (is_trial_up(self)) {
        put_off(&self->up, TP_MAX_UP_PAUSE);
    } else {
        put_off(&self->down, TP_MAX_DOWN_PAUSE);
    }
    set_limit(self, self->fallback);
    self->fallback = 0;
}

/* A first failure down may be chance, or the last of some jobs that blocked. */
static void fail_trial(tp_controller *self)
{
    if (!is_trial_up(self)) {
        self->has_jump_failed = is_jump(self) && self->down.length > 0;
    }
    undo_trial(self);
}

/* After a step that pays, the next one follows at once. A step back comes soon, in case chance has
 * favoured this one. */
static void pass_trial(tp_controller *self, double percent)
{
    bool goes_up = is_trial_up(self);
    if (is_jump(self)) { /* it may have gone too far */
        goes_up = percent < TP_RAISE_PERCENT || are_jobs_sizeable(&self->recent);
        self->up.length = self->down.length = 0;
    }
    self->up.left = self->down.left = TP_MIN_PAUSE;
    self->fallback = 0;
    self->window = (tp_sample){0};
    if (goes_up) {
        try_up(self);
    } else {
        try_down(self);
    }
}

/* A trial has too few sizeable jobs for their differences in size to even out. The CPU time that
 * they get is the steadier measure of them. */
static bool is_judged_by_cpu(const tp_controller *self)
{
    return are_jobs_sizeable(&self->baseline) && !is_contended(&self->recent);
}

/* What the whole process has gained in CPU time, as a percentage of what the workers had. */
static double cpu_percent(const tp_sample *before, const tp_sample *after)
{
    double own_rate = (double)before->own_cpu / (double)before->elapsed;
    return 100 * (own_rate + cpu_rate(after) - cpu_rate(before)) / own_rate;
}

/* The trial's throughput, as a percentage of the old limit's. */
static double trial_percent(const tp_controller *self)
{
    const tp_sample *before = &self->baseline, *after = &self->recent;
    if (is_judged_by_cpu(self)) {
        return cpu_percent(before, after);
    }
    double percent = 100 * job_rate(after) / job_rate(before);
    /* More workers win a larger share of the GIL from the process's other threads. That is no gain
     * if each computes, and two pools that counted it would outbid each other. */
    if (is_trial_up(self) && has_cpu_for(before, self->fallback)) {
        double gain = cpu_percent(before, after);
        return gain < percent ? gain : percent;
    }
    return percent;
}

/* A jump fails only if the jobs block. If they compute, climbing back takes no time. */
static int percent_needed(const tp_controller *self)
{
    if (is_jump(self)) {
        return is_computing(&self->recent) ? 0 : TP_JUMP_PERCENT;
    }
    return is_trial_up(self) ? TP_RAISE_PERCENT : TP_LOWER_PERCENT;
}

/* How much time a trial must have gained or lost for that to be more than chance. */
static double decisive_lead(const tp_controller *self)
{
    if (is_ample(&self->recent)) {
        return 0;
    }
    double for_jobs = is_judged_by_cpu(self) ? 0 : TP_DECISIVE_JOBS / job_rate(&self->baseline);
    return for_jobs > TP_DECISIVE_TIME ? for_jobs : TP_DECISIVE_TIME;
}

/* A trial goes on until it is clearly ahead of what it needs, or behind. So a bad one is short, and
 * a close one, which costs little, gives new workers time to warm up. To pass, it must have started
 * a job for each place: until then the old limit's jobs may be carrying it. */
static void judge_trial(tp_controller *self)
{
    double percent = trial_percent(self);
    double lead = (percent - percent_needed(self)) / 100 * (double)self->recent.loaded;
    if (lead < -decisive_lead(self)) {
        fail_trial(self);
    } else if (lead >= decisive_lead(self) && self->recent.started >= self->limit) {
        pass_trial(self, percent);
    }
}

/* ---- Between trials ---- */

/* Counts this time off the pause, and says whether it is over. */
static bool is_over(tp_pause *pause, tp_time time, bool is_cut_short)
{
    if (pause->left > 0) {
        pause->left = (is_cut_short ? pause->left / 2 : pause->left) - time;
    }
    return pause->left <= 0;
}

static bool has_work_changed(const tp_sample *before, const tp_sample *now)
{
    double factor = before->started ? job_rate(now) / job_rate(before) : 1;
    return factor > TP_CHANGE_FACTOR || factor * TP_CHANGE_FACTOR < 1;
}

static void end_window(tp_controller *self)
{
    tp_time time = self->window.loaded;
    self->window = (tp_sample){0};
    bool has_changed = has_work_changed(&self->baseline, &self->recent);
    if (is_over(&self->down, time, has_changed)) {
        try_down(self);
    }
    if (!self->fallback && is_over(&self->up, time, has_changed || !is_busy(&self->recent))) {
        try_up(self);
    }
    if (is_ample(&self->recent)) {
        halve(&self->recent);
    }
}

/* ---- Jobs that block or run long: raising the limit without a trial ---- */

static void raise_limit(tp_controller *self, size_t limit)
{
    if (self->fallback > self->limit) {
        undo_trial(self);
    } else if (self->limit < self->max_workers) {
        self->fallback = 0;
        self->up = self->down = (tp_pause){0};
        self->has_jump_failed = false;
    }
    set_limit(self, limit > self->limit ? limit : self->limit);
}

/* The running jobs are stuck, and give up their places. If those that take the places block too, or
 * the standstill lasts, the limit is lifted. If none has even been able to start, some thread is
 * keeping the GIL, and more workers would only queue for it. */
static void replace_stuck_jobs(tp_controller *self, const tp_sample *sample, bool were_stuck)
{
    if (self->is_replaced &&
        (is_idle(sample) || self->standstill.loaded >= TP_LONGEST_STANDSTILL)) {
        raise_limit(self, self->max_workers);
    }
    self->is_replaced |= were_stuck && sample->started > 0;
    self->overdue = 0;
}

/* Decides which jobs are overdue. While none finishes in time, all are, once the process is idle or
 * they count as long. Crowded jobs take turns and lose most of their time to switches, so their age
 * says little, and to replace them would keep the crowd up. */
static void watch_progress(tp_controller *self, const tp_sample *sample)
{
    add_sample(&self->standstill, sample);
    bool were_stuck = self->overdue == 0;
    bool take_turns = is_crowded(&self->standstill) && sample->active > 0;
    tp_time patience = take_turns ? TP_OVERDUE_JOB * (tp_time)sample->active : TP_LONG_JOB;
    tp_time until_long = patience - self->standstill.loaded;
    self->overdue = take_turns ? TP_FOREVER : TP_OVERDUE_JOB;
    if (sample->finished > sample->late || (sample->active == 0 && !were_stuck)) {
        self->standstill = (tp_sample){0};
        self->is_replaced = false;
    } else if (is_idle(sample) || until_long <= 0) {
        replace_stuck_jobs(self, sample, were_stuck);
    } else {
        self->interval = tp_earlier(self->interval, until_long);
    }
}

/* Jobs may be held back only while the running ones keep a CPU busy and finish quickly, or would
 * but for their own crowd. Where they may be waiting for a CPU, only their CPU time counts. */
static bool is_holding_back_wrong(const tp_controller *self)
{
    const tp_sample *window = &self->window;
    bool may_lack_cpu = is_busy(window) && is_computing(window);
    tp_time spent = may_lack_cpu ? window->own_cpu : window->loaded * (tp_time)self->limit;
    bool are_slow = spent >= TP_LONG_JOB * (tp_time)window->finished && !is_crowded(window);
    return window->was_held && (is_idle(window) || are_slow);
}

/* Jobs that block while other threads are busy take too long to notice to leave time for steps. */
static size_t higher_limit(const tp_controller *self)
{
    bool takes_step = is_idle(&self->window) || is_computing(&self->window);
    bool has_room = self->limit <= self->max_workers / TP_RAISE_FACTOR;
    return takes_step && has_room ? TP_RAISE_FACTOR * self->limit : self->max_workers;
}

/* ---- Samples ---- */

/* A window in which holding back looks wrong stays open until that is certain. That takes longer in
 * a busy process, where the jobs may only be waiting for the GIL. */
static void judge_window(tp_controller *self)
{
    const tp_sample *window = &self->window;
    bool has_jobs = window->started > 0 && window->finished >= TP_WINDOW_JOBS;
    bool looks_wrong = is_holding_back_wrong(self);
    if (looks_wrong && has_jobs && window->started >= self->limit &&
        window->loaded >= (is_idle(window) ? TP_LONG_JOB : TP_LONGEST_STANDSTILL)) {
        raise_limit(self, higher_limit(self));
    } else if (self->fallback) {
        judge_trial(self);
    } else if (has_jobs && !looks_wrong) {
        end_window(self);
    }
}

/* A lower limit takes effect only as jobs end. If they do not compute meanwhile, they block. */
static void settle(tp_controller *self, const tp_sample *sample)
{
    const tp_sample *window = &self->window;
    if (sample->active <= self->limit) {
        self->is_settling = false;
        self->window = (tp_sample){0};
    } else if (self->fallback && window->loaded >= TP_WINDOW_TIME && !is_computing(window) &&
               !is_kept_waiting(window)) {
        fail_trial(self);
    }
}

/* If the other thread has the GIL, the jobs would have stood still under any limit. */
static bool is_lost_anyway(const tp_sample *sample)
{
    return sample->finished == 0 && is_kept_waiting(sample);
}

/* Work is starting after a gap, so most of the CPU time went to something else. */
static bool follows_gap(const tp_sample *sample)
{
    return sample->elapsed > (TP_GAP_FACTOR * sample->loaded) + TP_MAX_SAMPLE_INTERVAL;
}

static void count_sample(tp_controller *self, const tp_sample *sample)
{
    add_sample(&self->window, sample);
    if (self->is_settling) {
        settle(self, sample);
        return;
    }
    add_sample(&self->recent, sample);
    if (self->window.loaded >= TP_WINDOW_TIME) {
        judge_window(self);
    }
}

void tp_controller_update(tp_controller *self, const tp_sample *sample)
{
    assert(sample->loaded <= sample->elapsed);
    tp_time longer = self->interval * TP_INTERVAL_GROWTH_PERCENT / 100;
    bool may_block = sample->was_held && is_idle(sample);
    self->interval =
        may_block ? TP_MIN_SAMPLE_INTERVAL : tp_earlier(longer, TP_MAX_SAMPLE_INTERVAL);
    watch_progress(self, sample);
    if (follows_gap(sample)) {
        self->window = self->recent = (tp_sample){0};
        self->interval = TP_MIN_SAMPLE_INTERVAL;
    } else if (!is_lost_anyway(sample)) {
        count_sample(self, sample);
    }
    assert(self->limit >= 1 && self->limit <= self->max_workers);
}

void tp_controller_cap(tp_controller *self, size_t limit)
{
    assert(limit >= 1);
    if (!self->fallback && limit < self->limit) {
        set_limit(self, limit);
    }
}
