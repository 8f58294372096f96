/* The pool's side of the concurrency limit: it counts the active workers, takes samples for the
 * controller in policy/, and acts on its decisions.
 *
 * While jobs are held back, the bottom idle worker takes the samples, without the GIL. At other
 * times busy workers do, as their jobs end. An idle pool takes none. */
#include "core/pool/internal.h"

static bool is_adaptive(const tp_pool *pool)
{
    return pool->config.adaptive && pool->limits.max_workers > 1;
}

void tp_throttle_reset(tp_pool *pool)
{
    tp_controller_init(&pool->live.throttle.controller, pool->limits.max_workers);
    pool->is_monitored = false;
    pool->next_sample = is_adaptive(pool) ? 0 : TP_FOREVER;
}

/* ---- Active workers ---- */

static void deactivate(tp_worker *worker)
{
    tp_throttle *throttle = &worker->pool->live.throttle;
    tp_list_remove(&throttle->active, &worker->state_link);
    throttle->active_count--;
}

/* For a worker that begins or ends a stretch of work: a job, and its callbacks. */
void tp_throttle_count(tp_worker *worker, bool begins)
{
    tp_throttle *throttle = &worker->pool->live.throttle;
    if (begins) {
        tp_list_append(&throttle->active, &worker->state_link);
        throttle->active_count++;
        atomic_store_explicit(&worker->seen_at, 0, memory_order_relaxed);
    } else if (atomic_load_explicit(&worker->is_overdue, memory_order_relaxed)) {
        atomic_store_explicit(&worker->is_overdue, false, memory_order_relaxed);
    } else {
        deactivate(worker);
    }
}

/* The worker's job has blocked or run long. Until it ends, it does not count against the limit. */
void tp_throttle_mark_overdue(tp_worker *worker)
{
    TP_ASSERT_LOCKED(worker->pool);
    bool is_working = worker->state == TP_BUSY || worker->state == TP_FINISHING;
    if (is_working && !worker->is_spare && !worker->is_overdue) {
        deactivate(worker);
        atomic_store_explicit(&worker->is_overdue, true, memory_order_relaxed);
    }
}

/* A job's age counts from the first sample that sees it, so starting one reads no clock. */
static void mark_overdue_jobs(tp_throttle *throttle, tp_time now)
{
    for (tp_link *link = throttle->active.first, *next; link; link = next) {
        next = link->next;
        tp_worker *worker = tp_worker_at(link);
        tp_time seen_at = atomic_load_explicit(&worker->seen_at, memory_order_relaxed);
        if (!seen_at) {
            atomic_store_explicit(&worker->seen_at, now, memory_order_relaxed);
        } else if (now - seen_at >= throttle->controller.overdue) {
            tp_throttle_mark_overdue(worker);
        }
    }
}

/* ---- What each commit notes ---- */

static void add_loaded_time(tp_throttle *throttle, tp_time now)
{
    throttle->loaded_time += throttle->is_loaded ? now - throttle->loaded_since : 0;
    throttle->loaded_since = now;
}

/* A pool that runs one task at a time is never loaded, and so never reads the clock. */
void tp_throttle_note_load(tp_pool *pool)
{
    const struct tp_live *live = &pool->live;
    tp_throttle *throttle = &pool->live.throttle;
    size_t working = live->in_state[TP_BUSY] + live->in_state[TP_FINISHING];
    bool is_loaded = working + live->queue.jobs > 1 && working + live->in_state[TP_SEEKING] > 0;
    if (is_loaded != throttle->is_loaded && pool->config.adaptive) {
        tp_time now = tp_now();
        if (is_loaded && now - throttle->loaded_since > TP_BURST_GAP) {
            throttle->started_before_burst = live->queue.claimed;
        }
        add_loaded_time(throttle, now);
        throttle->is_loaded = is_loaded;
    }
    if (throttle->is_loaded && !throttle->has_seen_submitter && !tp_current_worker()) {
        throttle->submitter_clock = tp_thread_clock();
        throttle->has_seen_submitter = true;
    }
}

/* The limit keeps a job from an idle worker. */
void tp_throttle_note_held(tp_pool *pool)
{
    tp_throttle *throttle = &pool->live.throttle;
    if (throttle->controller.limit == pool->limits.max_workers) {
        return;
    }
    throttle->was_held = true;
    tp_update_flag(&pool->is_monitored, true);
}

/* ---- Starting threads ---- */

/* Not under queue_first or with a bound: there, starting a thread is part of admitting a task. */
static bool may_put_off_threads(const tp_pool *pool)
{
    return is_adaptive(pool) && !pool->config.queue_first && pool->limits.capacity == TP_UNBOUNDED;
}

/* Have this many jobs finished since the present burst of work began? */
static bool has_finished_in_burst(const tp_pool *pool, size_t jobs)
{
    const struct tp_live *live = &pool->live;
    return live->queue.claimed - live->throttle.started_before_burst >= live->running + jobs;
}

/* Would another thread only be held back? It must be certain that the burst is moving, so that
 * tasks which block get their threads from `submit`, exactly as without a limit. One free worker
 * beyond the limit is always wanted, to take the samples. One that is still starting will not do,
 * since its initializer may take any time. */
bool tp_throttle_makes_thread_needless(const tp_pool *pool)
{
    size_t free_workers = pool->live.in_state[TP_IDLE] + pool->live.in_state[TP_SEEKING];
    return pool->live.throttle.is_loaded && free_workers > tp_headroom(pool) &&
           has_finished_in_burst(pool, TP_WINDOW_JOBS) && may_put_off_threads(pool);
}

/* A submitter has started a thread. If the pool has run dry meanwhile, its jobs take less time than
 * that does. The samples would not show it, since it is the submitter that uses the CPU. */
void tp_throttle_note_start(tp_pool *pool)
{
    const struct tp_live *live = &pool->live;
    if (!live->queue.jobs && !live->running && live->workers > 1 &&
        has_finished_in_burst(pool, TP_AMPLE_JOBS) && may_put_off_threads(pool)) {
        tp_controller_cap(&pool->live.throttle.controller, live->workers - 1);
    }
}

/* ---- Samples ---- */

/* For a busy worker, at the end of a job. `number` counts its jobs, so that it can skip the clock
 * for most of them. */
bool tp_throttle_wants_sample(const tp_pool *pool, uint64_t number)
{
    if (atomic_load_explicit(&pool->is_monitored, memory_order_relaxed) ||
        (number % TP_JOBS_PER_CLOCK_READ &&
         atomic_load_explicit(&pool->are_jobs_frequent, memory_order_relaxed))) {
        return false;
    }
    tp_time due = atomic_load_explicit(&pool->next_sample, memory_order_relaxed);
    return due != TP_FOREVER && due <= tp_now();
}

/* The share of a CPU that the worker has used since this was last asked. */
static double read_cpu_share(tp_worker *worker, tp_time now)
{
    tp_time used = tp_read_clock(worker->cpu_clock) - worker->sampled_cpu;
    tp_time elapsed = now - worker->sampled_at;
    worker->sampled_cpu += used;
    worker->sampled_at = now;
    return used <= 0 ? 0 : used < elapsed ? (double)used / (double)elapsed : 1;
}

/* How many CPUs the active workers keep busy. If they are many, those that started last stand for
 * all. */
static double read_own_cpus(const tp_throttle *throttle, tp_time now)
{
    double sum = 0;
    size_t count = 0;
    for (tp_link *link = throttle->active.last; link && count < TP_MAX_CLOCKS_READ;
         link = link->prev, count++) {
        sum += read_cpu_share(tp_worker_at(link), now);
    }
    return count ? sum / (double)count * (double)throttle->active_count : 0;
}

/* For a thread that becomes a worker. What it has used to start says nothing about the jobs. */
void tp_throttle_enroll(tp_worker *worker)
{
    worker->cpu_clock = tp_thread_clock();
    read_cpu_share(worker, tp_now());
}

/* A clock that has stepped back, or could not be read, counts as having stood still. */
static tp_time time_between(tp_time earlier, tp_time later)
{
    return later > earlier ? later - earlier : 0;
}

static tp_sample measure(tp_pool *pool, tp_time now)
{
    const struct tp_live *live = &pool->live;
    tp_throttle *throttle = &pool->live.throttle;
    add_loaded_time(throttle, now);
    tp_totals last = throttle->last;
    tp_time elapsed = time_between(last.time, now);
    /* Reading the clocks of the threads that are likely to be running brings the process's usage
     * up to date. */
    double own_cpu = read_own_cpus(throttle, now) * (double)elapsed;
    tp_read_clock(throttle->submitter_clock);
    tp_totals totals = {now, throttle->loaded_time, tp_process_usage(), live->queue.claimed,
                        live->queue.claimed - live->running};
    throttle->last = totals;
    tp_time cpu = time_between(last.usage.cpu, totals.usage.cpu);
    return (tp_sample){
        .elapsed = elapsed,
        .loaded = tp_earlier(time_between(last.loaded, totals.loaded), elapsed),
        .cpu = cpu,
        .own_cpu = own_cpu < (double)cpu ? (tp_time)own_cpu : cpu,
        .sleeps = tp_excess((size_t)totals.usage.sleeps, (size_t)last.usage.sleeps),
        .started = (size_t)(totals.started - last.started),
        .finished = (size_t)(totals.finished - last.finished),
        .late = throttle->late,
        .active = throttle->active_count,
        .was_held = throttle->was_held,
    };
}

/* The monitor stays on for as long as each interval sees a job held back, so a stream of short
 * bursts does not have to wake it for each. */
void tp_throttle_sample(tp_pool *pool)
{
    TP_ASSERT_LOCKED(pool);
    assert(is_adaptive(pool));
    tp_throttle *throttle = &pool->live.throttle;
    tp_time now = tp_now();
    tp_sample sample = measure(pool, now);
    tp_controller_update(&throttle->controller, &sample);
    if (throttle->controller.limit < pool->limits.max_workers) {
        mark_overdue_jobs(throttle, now);
    }
    /* Reading the process's CPU clock takes time in proportion to its threads. */
    tp_time cost = TP_SAMPLE_TIME_PER_WORKER * (tp_time)pool->live.workers;
    tp_time interval = throttle->controller.interval;
    pool->next_sample = now + (interval > cost ? interval : cost);
    tp_update_flag(&pool->is_monitored, throttle->was_held);
    tp_update_flag(&pool->are_jobs_frequent, sample.finished >= TP_FREQUENT_JOBS);
    throttle->late = 0;
    throttle->was_held = throttle->has_seen_submitter = false;
}
