/* What the files of the pool share.
 *
 * One mutex guards a pool. A change is made between tp_lock and tp_commit, and tp_commit restores
 * every invariant (balance.c), so no caller has to know whom its change should wake. Unless they
 * say otherwise, the functions declared here need the lock.
 *
 * A letter beside each field says what guards it:
 *   C  constant once the object is shared
 *   L  the pool's lock
 *   W  written under the lock, and also read without it
 *   T  the worker's own thread */
#ifndef TP_INTERNAL_H
#define TP_INTERNAL_H

#include <stdalign.h>

#include "core/policy/controller.h"
#include "core/policy/spin.h"
#include "core/pool/inspect.h"
#include "core/pool/pool.h"
#include "core/pool/trace.h"
#include "core/sys/mutex.h"

/* A worker's thread looks for a job when it is STARTING, SEEKING or FINISHING, and is then BUSY,
 * IDLE or GONE. Another thread turns an IDLE worker into a SEEKING one to wake it. */
typedef enum {
    TP_RESERVED,  /* counted, but its thread has not claimed the ticket */
    TP_STARTING,  /* runs the initializer */
    TP_IDLE,      /* on an idle stack */
    TP_SEEKING,   /* on its way to look for a job, with no users' code to run first */
    TP_BUSY,      /* has a job */
    TP_FINISHING, /* has no job, but runs users' code such as callbacks */
    TP_GONE,
    TP_WORKER_STATES
} tp_worker_state;

/* What a blocked worker needs that only the workers of its own pool can bring about. */
typedef enum { TP_NEEDS_NOTHING, TP_NEEDS_JOBS, TP_NEEDS_ROOM, TP_NEEDS_TERMINATION } tp_need;

/* What a stalled worker is woken to do. */
typedef enum { TP_KEEP_WAITING, TP_START_SPARE, TP_GIVE_UP } tp_remedy;

/* A submission that waits for room. Like everything that other threads reach, it is on the heap: a
 * host that is exiting may end a blocked thread without unwinding it. */
typedef struct tp_blocked {
    tp_link link, eligible_link;
    bool is_eligible; /* a free worker could start it: no key keeps it back */
    tp_parker parker;
    tp_request request;
    tp_status verdict; /* TP_PENDING until there is one */
} tp_blocked;

/* One blocking call. */
typedef struct {
    tp_parker *parker;
    tp_time deadline;
    tp_time nap; /* how long to sleep first, ignoring notifications */
    bool may_spin;
    tp_pool *pool; /* the pool that `need` refers to */
    tp_need need;
    tp_link *watches;    /* TP_NEEDS_JOBS: the first of a list of tp_watch */
    tp_blocked *blocked; /* TP_NEEDS_ROOM */
} tp_wait;

/* A thread in tp_pool_take or tp_pool_await_termination. */
typedef struct {
    tp_link link;
    tp_parker parker;
    tp_time deadline;
} tp_sleeper;

/* A job, as the pool's trace will show it. */
typedef struct {
    bool is_open; /* only while the pool has a trace */
    tp_label label;
    tp_time begun;
} tp_slice;

struct tp_worker {
    alignas(TP_CACHE_LINE) tp_pool *pool; /* C */
    tp_ticket ticket;                     /* C */
    uint16_t generation;                  /* C */
    bool is_spare;                        /* C: beyond the maximum, and only for ending stalls */
    void *host_data;                      /* C */
    clockid_t cpu_clock;                  /* C */

    tp_link link;          /* L: in `all_workers`, `abandoned_workers` or `retired_workers` */
    tp_link state_link;    /* L: in an idle stack, or in `active` */
    tp_worker_state state; /* L */
    tp_task *first;        /* L: the task that it was started for */
    tp_job job;            /* W: by its own thread, which sets `item` without the lock */
    tp_time started;       /* L: when the job started, if the pool has timings */
    tp_time idle_since;    /* L */
    tp_time wake_at;       /* L: while idle, the latest time at which it looks at the pool again */
    tp_time sampled_cpu;   /* L: what `cpu_clock` said when a sample last read it */
    tp_time sampled_at;    /* L: when that was */
    tp_slice slice;        /* L */
    bool is_spinner;       /* W: it spins before it sleeps this time */

    atomic_bool is_overdue;  /* W: its job has blocked or run long, and does not count as active */
    _Atomic tp_time seen_at; /* when a sample first saw its job; its thread resets this to 0 */

    tp_timer timeout_timer, abandon_timer; /* L: for its job */
    bool is_overruled; /* L: its job has been counted as failed, and a timer thread ends it */

    tp_wait wait;     /* L: `parker` is set while it is inside a blocking call */
    tp_remedy remedy; /* L */
    tp_time retry_at; /* L: when a task that it waits for comes due */
    size_t depth;     /* L: for a spare, 1 more than the worker that waits for its job; else 0 */

    tp_worker_state own_state;           /* T: `state` as its thread last left it */
    tp_time sleep_until;                 /* T: `wake_at` as its thread last left it */
    uint64_t loaded_jobs;                /* T: those that it has ended in a loaded pool */
    unsigned shields;                    /* T: the nesting depth of tp_shield */
    tp_backoff spin_backoff;             /* T */
    tp_deferred deferred;                /* T */
    tp_parker sleep_parker;              /* for tp_sleep */
    _Atomic uint64_t tally[TP_OUTCOMES]; /* T, but stats read it: batch items not yet counted */

    alignas(TP_CACHE_LINE) tp_parker parker; /* for while it is idle */
    atomic_bool is_summoned;                 /* W: it was woken for a job, and not for a timer */
};

/* A sample is the difference between two of these. */
typedef struct {
    tp_time time, loaded;
    tp_usage usage;
    uint64_t started, finished;
} tp_totals;

/* The concurrency limit, and the measurements for its controller (throttle.c). */
typedef struct {
    tp_controller controller;
    tp_list active; /* the workers that count against the limit */
    size_t active_count;
    bool is_loaded; /* the pool has work for more than one worker */
    bool was_held;  /* the limit has held a job back since the last sample */
    size_t late;    /* overdue jobs that have ended since then */
    tp_time loaded_since, loaded_time;
    uint64_t started_before_burst; /* see TP_BURST_GAP */
    clockid_t submitter_clock;     /* of a thread that lately submitted while the pool was loaded */
    bool has_seen_submitter;       /* since the last sample */
    tp_totals last;                /* at the last sample */
} tp_throttle;

/* The keys, and the tasks that they keep out of the queue (gate.c). */
typedef struct {
    tp_list tasks; /* in order of submission */
    size_t count;
    tp_key *changed; /* the keys that the next commit reviews */
    size_t delaying; /* keys on whose timers a task waits */
    tp_key_table keys;
} tp_gate;

typedef enum { TP_QUEUE_TIMEOUT, TP_TASK_TIMEOUT, TP_ABANDON_AFTER, TP_RATE } tp_timer_kind;

/* What the host has to be told once a timer has fired. */
typedef struct {
    tp_task_callback *tell; /* NULL: nothing */
    tp_task *task;
} tp_notice;

/* The timers, and the threads that wait for them (timer_thread.c). */
typedef struct {
    tp_list threads;
    size_t count, started; /* all of the threads; those whose start can no longer fail */
    size_t pins;           /* submitters that are starting one */
    tp_timers timers;
    tp_list expired;  /* tasks that the host has yet to get back */
    tp_time alarm;    /* the latest time at which the leader looks at the timers again */
    tp_time takeover; /* until then, the leader leaves them to a thread that has stepped aside */
} tp_timekeeping;

struct tp_pool {
    alignas(TP_CACHE_LINE) tp_config config; /* C */
    atomic_uint generation;                  /* see tp_adopt */
    _Atomic tp_state state;                  /* W */
    atomic_bool items_need_lock;   /* W: the end of a batch's item may call for rebalancing */
    atomic_bool has_long_backlog;  /* W: see TP_LONG_BACKLOG */
    atomic_bool is_monitored;      /* W: an idle worker takes the samples */
    atomic_bool are_jobs_frequent; /* W: see TP_JOBS_PER_CLOCK_READ */
    _Atomic tp_time next_sample;   /* W */

    alignas(TP_CACHE_LINE) tp_limits limits; /* L: those in force; see tp_apply_limits */
    tp_limits given_limits;                  /* L */
    bool is_broken;                          /* L */
    tp_ticket last_ticket;                   /* L */

    /* L, all of it. A forked child starts this afresh. Fields are grouped by who writes them for
     * each task, since false sharing would add cache misses while the lock is held. */
    struct tp_live {
        /* Written by submitters and workers. */
        alignas(2 * TP_CACHE_LINE) tp_mutex mutex;
        size_t running; /* jobs */
        tp_queue queue;
        tp_gate gate;
        tp_timekeeping timekeeping;

        /* Written by submitters. */
        alignas(TP_CACHE_LINE) uint64_t submitted;
        uint64_t rejected;

        /* Written by workers. */
        alignas(TP_CACHE_LINE) uint64_t outcomes[TP_OUTCOMES];
        size_t in_state[TP_WORKER_STATES]; /* without the spares */
        tp_throttle throttle;

        /* Seldom written while the workers are busy. */
        alignas(TP_CACHE_LINE) size_t workers; /* without the spares */
        size_t firsts;                         /* tasks at TP_FIRST */
        size_t provisional;                    /* jobs of provisional tasks */
        size_t periodic_running;               /* each keeps its place in the queue */
        tp_list idle;      /* a stack, so that the cold workers at the bottom can retire */
        size_t wake_width; /* see tp_next_wake_width */
        size_t growers;    /* threads that will start every worker that is needed */
        size_t holds;      /* see tp_hold */
        bool cannot_start; /* a start failed: no growth until a submission, resize or retirement */

        _Atomic(tp_trace *) trace; /* W: or NULL */
        tp_list retired_workers;   /* GONE, but not yet through their finalizers */

        size_t stalled; /* workers with a need */
        size_t spares, spares_running, idle_spare_count;
        tp_list idle_spares;
        bool has_spare_failed;

        size_t overruled;          /* running jobs that have been counted as failed */
        tp_list abandoned_workers; /* GONE, but still in their tasks */
        size_t abandoned_now;
        uint64_t timed_out, expired, abandoned;

        tp_list blocked, takers; /* waiting for room; waiting in tp_pool_take */
        tp_list eligible;        /* those of `blocked` that are; see tp_blocked */
        size_t blocked_count;
        tp_list all_workers, joiners; /* joiners wait in tp_pool_await_termination */
        size_t largest;
        tp_histogram queue_wait, run_time;
    } live;
};

#define TP_ASSERT_LOCKED(pool) assert(tp_mutex_is_held(&(pool)->live.mutex))
#define TP_ASSERT_UNLOCKED(pool) assert(!tp_mutex_is_held(&(pool)->live.mutex))

static inline size_t tp_min(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t tp_excess(size_t amount, size_t over)
{
    return amount > over ? amount - over : 0;
}

/* Leaves the cache line shared unless the value changes. */
static inline void tp_update_flag(atomic_bool *flag, bool value)
{
    if (atomic_load_explicit(flag, memory_order_relaxed) != value) {
        atomic_store_explicit(flag, value, memory_order_relaxed);
    }
}

/* These three need no lock. */
static inline tp_state tp_run_state(const tp_pool *pool)
{
    return atomic_load_explicit(&pool->state, memory_order_acquire);
}

static inline bool tp_is_delayed(const tp_pool *pool)
{
    return pool->config.queue == TP_DELAY;
}

/* The time, or 0 in a pool that needs no clock for each job: one without timings or delays. */
static inline tp_time tp_pool_now(const tp_pool *pool)
{
    return pool->config.timings || tp_is_delayed(pool) ? tp_now() : 0;
}

/* Workers that will look for a job without being held up by another, or by its callbacks. */
static inline size_t tp_ready_workers(const tp_pool *pool)
{
    const size_t *in = pool->live.in_state;
    return in[TP_RESERVED] + in[TP_STARTING] + in[TP_IDLE] + in[TP_SEEKING] - pool->live.firsts;
}

/* How many more tasks `workers` workers could hold. A spare's job takes none of their places. */
static inline size_t tp_free_places(const tp_pool *pool, size_t workers)
{
    size_t taken = pool->live.running - pool->live.spares_running + pool->live.firsts;
    return tp_is_delayed(pool) ? 0 : tp_excess(tp_min(workers, pool->limits.max_workers), taken);
}

/* The capacity that gated tasks leave for the queue. */
static inline size_t tp_open_capacity(const tp_pool *pool)
{
    return tp_excess(pool->limits.capacity, pool->live.gate.count);
}

/* First tasks aside, whose workers are sure to come for them. */
static inline bool tp_backlog_is_empty(const tp_pool *pool)
{
    return !pool->live.queue.jobs && !pool->live.gate.count;
}

static inline void tp_arm(tp_pool *pool, tp_timer *timer, tp_timer_kind kind, tp_time when)
{
    TP_ASSERT_LOCKED(pool);
    tp_timer_arm(&pool->live.timekeeping.timers, timer, (uint8_t)kind, when);
}

static inline void tp_disarm(tp_pool *pool, tp_timer *timer)
{
    TP_ASSERT_LOCKED(pool);
    tp_timer_disarm(&pool->live.timekeeping.timers, timer);
}

/* How many more workers the concurrency limit lets into jobs. */
static inline size_t tp_headroom(const tp_pool *pool)
{
    return tp_excess(pool->live.throttle.controller.limit, pool->live.throttle.active_count);
}

static inline bool tp_deferred_calls_host(const tp_deferred *deferred)
{
    return deferred->grows || deferred->tidies || deferred->has_dropped || deferred->idle_keys;
}

static inline tp_worker *tp_worker_of(tp_link *link)
{
    return TP_CONTAINER(link, tp_worker, link);
}

static inline tp_worker *tp_worker_at(tp_link *state_link)
{
    return TP_CONTAINER(state_link, tp_worker, state_link);
}

/* In a child, the thread of the task that forked is no part of the pool. */
static inline bool tp_worker_is_inherited(const tp_worker *worker)
{
    return worker->generation != tp_generation;
}

/* pool.c */
void tp_lock(tp_pool *pool);
/* For a section that has changed nothing which the invariants depend on. */
void tp_unlock(tp_pool *pool);
/* Restores the invariants, and unlocks. */
void tp_commit(tp_pool *pool, tp_deferred *deferred);
/* tp_commit, and then tp_pool_run_deferred. */
void tp_commit_and_run(tp_pool *pool, tp_deferred *deferred);
void tp_apply_limits(tp_pool *pool);

/* balance.c, invariants.c */
void tp_rebalance(tp_pool *pool, tp_deferred *deferred);
bool tp_needs_worker(const tp_pool *pool);
void tp_check_invariants(const tp_pool *pool, const tp_deferred *deferred);

/* backlog.c */
bool tp_backlog_reserve(tp_pool *pool);
size_t tp_backlog_length(const tp_pool *pool);
tp_task *tp_backlog_any_first(const tp_pool *pool);
void tp_backlog_add(tp_pool *pool, tp_task *task, const tp_order *order);
void tp_backlog_bind(tp_pool *pool, tp_task *task, tp_worker *worker);
void tp_backlog_unbind(tp_pool *pool, tp_task *task);
void tp_backlog_confirm(tp_pool *pool, tp_task *task);
bool tp_backlog_claim(tp_pool *pool, tp_task *task, tp_job *job);
void tp_backlog_remove(tp_pool *pool, tp_task *task, tp_outcome outcome);
bool tp_backlog_take_back(tp_pool *pool, tp_task *task);
bool tp_backlog_drop_one(tp_pool *pool, tp_task *task, tp_status fate, tp_deferred *deferred);
void tp_backlog_drop(tp_pool *pool, tp_task *task, tp_status fate, tp_deferred *deferred);
void tp_backlog_drop_all(tp_pool *pool, tp_status fate, tp_deferred *deferred);
void tp_backlog_drop_later(tp_pool *pool, tp_time cutoff, tp_deferred *deferred);

/* gate.c */
void tp_note_key_changed(tp_pool *pool, tp_key *key);
void tp_unpin_key(tp_pool *pool, tp_key *key);
bool tp_would_gate(const tp_task *task);
bool tp_gate_enter(tp_pool *pool, tp_task *task);
void tp_gate_leave(tp_pool *pool, tp_task *task);
void tp_gate_start(tp_pool *pool, const tp_constraints *constraints);
void tp_gate_finish(tp_pool *pool, tp_key *key);
void tp_review_keys(tp_pool *pool, tp_deferred *deferred);

/* deadlines.c */
bool tp_needs_timers(const tp_pool *pool, const tp_task *task);
void tp_arm_queue_timeout(tp_pool *pool, tp_task *task);
void tp_expire(tp_pool *pool, tp_task *task, tp_deferred *deferred);
bool tp_drop_expired(tp_pool *pool, tp_deferred *deferred);
void tp_overrule(tp_worker *worker, tp_status fate);
tp_notice tp_fire(tp_pool *pool, tp_timer *timer, tp_deferred *deferred);
void tp_give_up_timers(tp_pool *pool, tp_deferred *deferred);

/* timer_thread.c */
tp_status tp_require_timer_thread(tp_pool *pool, tp_receipt *receipt);
void tp_revoke_timer_ticket(tp_pool *pool, tp_ticket ticket, tp_deferred *deferred);
void tp_set_alarm(tp_pool *pool, tp_wakes *wakes);
bool tp_is_alarm_late(const tp_pool *pool);
size_t tp_list_timer_threads(const tp_pool *pool, tp_thread_view *views);

/* trace.c */
void tp_trace_counters(tp_pool *pool);
void tp_trace_end_slice(tp_worker *worker, tp_event_kind kind);

/* interrupt.c */
bool tp_worker_is_interrupted(const tp_worker *worker); /* on its own thread; no lock needed */
void tp_note_interrupted(tp_worker *worker, tp_wakes *wakes);

/* abandon.c */
void tp_abandon(tp_worker *worker);
void tp_end_abandoned(tp_worker *worker);
void tp_drop_stranded(tp_pool *pool, tp_deferred *deferred);

/* deferred.c */
void tp_defer_drop(tp_pool *pool, tp_task *task, tp_status fate, tp_deferred *deferred);
void tp_defer_drop_item(tp_pool *pool, tp_items item, tp_deferred *deferred);

/* admission.c */
bool tp_has_room(const tp_pool *pool, const tp_task *task);
tp_status tp_enqueue(tp_pool *pool, const tp_request *request);
tp_status tp_refusal(const tp_pool *pool);
void tp_note_rejection(tp_pool *pool, tp_receipt *receipt);

/* blocked.c */
tp_status tp_block(tp_pool *pool, const tp_request *request);
/* Without the lock. */
tp_status tp_await_verdict(tp_pool *pool, tp_blocked *blocked, tp_receipt *receipt);
void tp_review_blocked(tp_pool *pool, const tp_key *key);
void tp_admit_blocked(tp_pool *pool, tp_deferred *deferred);
void tp_accept_blocked(tp_pool *pool, tp_blocked *blocked, tp_deferred *deferred);
void tp_admit_for_spare(tp_pool *pool, tp_blocked *blocked, tp_deferred *deferred);
bool tp_withdraw_pending(tp_pool *pool, tp_task *task);
void tp_fail_blocked(tp_pool *pool, tp_status verdict, tp_deferred *deferred);
void tp_fail_pending(tp_pool *pool, tp_status verdict, tp_deferred *deferred);

/* spawn.c */
tp_worker *tp_reserve_worker(tp_pool *pool, bool is_spare);
void tp_remove_worker(tp_worker *worker);
tp_worker *tp_find_reserved(const tp_pool *pool, tp_ticket ticket);
/* These four without the lock. */
void tp_free_start_error(tp_pool *pool, void *error, bool is_unreported);
tp_status tp_start_worker(tp_pool *pool, tp_ticket ticket, tp_task *task, tp_receipt *receipt);
void tp_start_spare(tp_pool *pool);
void tp_grow(tp_pool *pool);

/* worker.c, job.c */
void tp_set_worker_state(tp_worker *worker, tp_worker_state state);
void tp_note_retired(tp_worker *worker);
void tp_seek(tp_worker *worker, tp_time now);
bool tp_take_job(tp_worker *worker, tp_time now);
bool tp_start_job(tp_worker *worker, tp_task *task, tp_time now);
void tp_uncount_job(tp_worker *worker, tp_time now);
tp_worker *tp_worker_running(const tp_pool *pool, tp_job job);

/* idle.c */
bool tp_go_idle(tp_worker *worker, bool has_worked);
void tp_wake_top(tp_list *stack, tp_wakes *wakes);
void tp_keep_time(tp_list *stack, tp_wakes *wakes);
void tp_idle(tp_worker *worker); /* without the lock */

/* throttle.c */
void tp_throttle_reset(tp_pool *pool);
void tp_throttle_note_load(tp_pool *pool);
void tp_throttle_note_held(tp_pool *pool);
bool tp_throttle_makes_thread_needless(const tp_pool *pool);
void tp_throttle_note_start(tp_pool *pool);
bool tp_throttle_wants_sample(const tp_pool *pool, uint64_t number); /* no lock needed */
void tp_throttle_enroll(tp_worker *worker);
void tp_throttle_sample(tp_pool *pool);
void tp_throttle_count(tp_worker *worker, bool begins);
void tp_throttle_mark_overdue(tp_worker *worker);

/* stall.c */
void tp_end_stall(tp_pool *pool, tp_wakes *wakes);
bool tp_take_awaited_job(tp_worker *spare, tp_time now);
bool tp_is_stall_neglected(const tp_pool *pool);

/* wait.c */
tp_status tp_wait_once(tp_wait wait); /* without the lock */
tp_status tp_wait_among(tp_pool *pool, tp_list *sleepers, tp_time deadline, tp_need need);
void tp_wake_sleepers(tp_list *sleepers, tp_time due, tp_wakes *wakes);

/* lifecycle.c */
void tp_close(tp_pool *pool, tp_state state, tp_deferred *deferred);
void tp_tidy(tp_pool *pool); /* without the lock */

/* A hold is work outside the lock that the pool's termination has to wait for: a finalizer, ending
 * dropped tasks, a thread start, a timer thread, or the `terminated` hook. Each thread keeps a
 * stack of its own holds, so that a shutdown from inside one does not wait for itself. No lock
 * needed. */
typedef struct tp_hold {
    tp_pool *pool;
    tp_ticket ticket; /* of a thread start, which holds only until the ticket is claimed */
    uint16_t generation;
    struct tp_hold *outer;
} tp_hold;

void tp_hold_push(tp_hold *hold, tp_pool *pool, tp_ticket ticket);
void tp_hold_pop(tp_hold *hold);
/* Pops a hold that was counted in `holds`, and decrements that count. */
void tp_hold_release(tp_hold *hold);

#endif
