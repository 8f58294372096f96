/* Waking, holding back, spares, retirement and shutdown in a threads-first pool with an unbounded
 * queue. Each inline stands for the C function of the same name. A section under the pool's lock is
 * one atomic step; everything outside it, the parker's instructions included, interleaves freely.
 *
 * Nothing here wakes a thread by luck: a keep-alive may never run out, and the shutdown may wait
 * for the last task. So a lost wake-up or a stranded task keeps `finished` false for ever. */

#ifndef SUBMITTERS
#define SUBMITTERS 2 /* of one task each */
#endif
#ifndef MAX_WORKERS
#define MAX_WORKERS 2 /* or 1 */
#endif
#ifndef PRESTARTED
#define PRESTARTED 0
#endif
#ifndef FAULTS
#define FAULTS 0 /* how many thread starts may fail */
#endif
#ifndef CHILDREN
#define CHILDREN 0 /* how often a task may submit another and wait for it; at most 2 */
#endif
#ifndef LIMIT
#define LIMIT MAX_WORKERS /* the concurrency limit at first */
#endif
#ifndef TIMES_OUT
#define TIMES_OUT 0 /* whether idle workers have a keep-alive */
#endif
#ifndef LOW_SAMPLES
#define LOW_SAMPLES 0 /* how many samples may set the limit to 1; the others lift it */
#endif

/* A ticket also numbers its worker's parker. Parker 0 belongs to the thread that shuts down. */
#define TICKETS 8
#define JOINER 0

#include "parker.pml"

mtype = {RUNNING, SHUTDOWN, TIDYING, TERMINATED};
mtype = {RESERVED, STARTING, IDLE, SEEKING, BUSY, FINISHING, GONE};

/* An idle worker's deadline, earliest first. */
#define NOW 0
#define NEXT_SAMPLE 1
#define KEEP_ALIVE 2
#define NEVER 3

/* Guarded by the lock. */
mtype run_state = RUNNING;
byte workers, spares, waiting, running, holds, growers, last_ticket;
byte ready, seeking, active_count, limit = LIMIT;
bool cannot_start, has_joiner, is_monitored, was_held;
mtype state[TICKETS];
byte wake_at[TICKETS];
byte top[2], bottom[2];               /* of the idle workers and the idle spares; 0 if none */
byte spare, overdue, expired;         /* sets of workers; `expired`: idle beyond the keep-alive */
byte stalled, told_to_start_spare;    /* sets of workers */
byte child_is_queued, child_has_ended; /* sets of the workers that wait for those children */

/* The model's own. */
byte offered, accepted, ended;
byte faults_left = FAULTS, children_left = CHILDREN, low_samples_left = LOW_SAMPLES;
bool finished;

ltl terminates { <> finished }

/* Each thread's tp_deferred, and its scratch space. */
#define LOCALS byte wakes, i, ticket; bool grows, is_grower, tidies, has_timed_out
#define NOTHING_DEFERRED (!wakes && !ticket && !grows && !is_grower && !tidies)

#define SIZE(s) (HAS(s, 1) + HAS(s, 2) + HAS(s, 3) + HAS(s, 4) + HAS(s, 5) + HAS(s, 6) + HAS(s, 7))
#define IS_READY(s) (s == RESERVED || s == STARTING || s == IDLE || s == SEEKING)
#define IS_WORKING(s) (s == BUSY || s == FINISHING)
#define STACK(w) HAS(spare, w)
#define IDLE_SPARES ((top[1] != 0) + (top[1] != bottom[1]))
#define HEADROOM (limit > active_count -> limit - active_count : 0)
#define NEEDS_WORKER (workers < MAX_WORKERS && !(cannot_start && workers > 0) && waiting > ready)
#define IS_STALLED(seekers) \
    (stalled && SIZE(stalled) + IDLE_SPARES + seekers >= workers + spares && !NEEDS_WORKER && \
     !(stalled & notified))

/* Leaves any member of the set in `i`. */
inline choose(set)
{
    if
    :: HAS(set, 1) -> i = 1
    :: HAS(set, 2) -> i = 2
    :: HAS(set, 3) -> i = 3
    :: HAS(set, 4) -> i = 4
    :: HAS(set, 5) -> i = 5
    :: HAS(set, 6) -> i = 6
    :: HAS(set, 7) -> i = 7
    fi
}

inline set_worker_state(w, next)
{
    d_step {
        if
        :: state[w] == IDLE ->
            top[STACK(w)] = (top[STACK(w)] == w -> bottom[STACK(w)] : top[STACK(w)]);
            top[STACK(w)] = (top[STACK(w)] == w -> 0 : top[STACK(w)]);
            bottom[STACK(w)] = top[STACK(w)];
            wake_at[w] = NOW;
            expired = expired & ~BIT(w)
        :: else
        fi;
        if
        :: !HAS(spare, w) ->
            ready = ready - IS_READY(state[w]) + IS_READY(next);
            seeking = seeking - (state[w] == SEEKING) + (next == SEEKING);
            active_count = active_count - (IS_WORKING(state[w]) && !HAS(overdue, w));
            overdue = (IS_WORKING(next) -> overdue : overdue & ~BIT(w));
            active_count = active_count + (IS_WORKING(next) && !HAS(overdue, w))
        :: else
        fi;
        state[w] = next
    }
}

/* ---- idle.c ---- */

#define RETIREMENT_TIME(w) \
    (waiting > 0 -> NEVER : \
     (run_state != RUNNING || HAS(expired, w) -> NOW : (TIMES_OUT -> KEEP_ALIVE : NEVER)))
#define DEADLINE_OF(w) \
    (bottom[STACK(w)] != w -> NEVER : \
     (is_monitored && !HAS(spare, w) && RETIREMENT_TIME(w) != NOW -> NEXT_SAMPLE : \
      RETIREMENT_TIME(w)))

#ifdef WITHOUT_MONITOR
#define WOULD_OVERSLEEP(w) (wake_at[w] > DEADLINE_OF(w) && DEADLINE_OF(w) != NEXT_SAMPLE)
#else
#define WOULD_OVERSLEEP(w) (wake_at[w] > DEADLINE_OF(w))
#endif

inline keep_time(stack)
{
    if
    :: bottom[stack] && WOULD_OVERSLEEP(bottom[stack]) ->
        wake_at[bottom[stack]] = NOW;
        notify(bottom[stack])
    :: else
    fi
}

inline wake_top(stack)
{
    i = top[stack];
    set_worker_state(i, SEEKING);
    notify(i);
    i = 0
}

/* A newcomer goes under a worker that spins. */
inline push()
{
    assert(top[STACK(me)] == bottom[STACK(me)]);
    set_worker_state(me, IDLE);
    if
    :: top[STACK(me)] == 0 -> top[STACK(me)] = me; bottom[STACK(me)] = me
    :: top[STACK(me)] != 0 -> top[STACK(me)] = me
    :: top[STACK(me)] != 0 && !HAS(asleep, top[STACK(me)]) -> bottom[STACK(me)] = me
    fi
}

inline plan_sleep()
{
    wake_at[me] = DEADLINE_OF(me);
    sleep_until = wake_at[me];
    reset(me)
}

/* ---- throttle.c ---- */

/* The controller may keep the limit down for a while, but lifts it in the end. */
inline sample()
{
    if
    :: low_samples_left > 0 -> low_samples_left--; limit = 1
    :: limit = MAX_WORKERS
    fi;
    is_monitored = was_held;
    was_held = false
}

/* ---- stall.c ---- */

/* Tasks wait only for their own children, so there is no cycle, and no wait has to fail. */
inline end_stall()
{
    if
    :: IS_STALLED(0) && (stalled & child_is_queued) ->
        if
        :: top[1] -> wake_top(1)
        :: else ->
            choose(stalled & child_is_queued);
            told_to_start_spare = told_to_start_spare | BIT(i);
            notify(i);
            i = 0
        fi
    :: else
    fi
}

/* ---- balance.c ---- */

/* With a wake width of 1, which relies most on each woken worker waking the next. */
inline wake_workers()
{
    if
    :: seeking == 0 && HEADROOM > 0 -> wake_top(0)
    :: else
    fi;
    if
    :: waiting > HEADROOM && top[0] && limit < MAX_WORKERS -> was_held = true; is_monitored = true
    :: else
    fi
}

inline rebalance(may_wake)
{
    if
    :: may_wake && waiting > seeking && top[0] -> wake_workers()
    :: else
    fi;
    grows = grows || (growers == 0 && NEEDS_WORKER);
    if
    :: waiting == 0 && run_state == SHUTDOWN && workers + spares + holds == 0 ->
        run_state = TIDYING;
        tidies = true
    :: else
    fi;
    end_stall();
    if
    :: may_wake -> d_step { keep_time(0); keep_time(1) }
    :: else
    fi;
    is_monitored = is_monitored && top[0];
    assert(workers <= MAX_WORKERS && spares <= CHILDREN)
}

inline commit()
{
    rebalance(true)
}

/* ---- spawn.c ---- */

inline reserve_worker(is_spare)
{
    last_ticket++;
    ticket = last_ticket;
    assert(ticket < TICKETS);
    spare = spare | (is_spare << ticket);
    spares = spares + is_spare;
    workers = workers + !is_spare;
    set_worker_state(ticket, RESERVED)
}

inline remove_worker(w)
{
    set_worker_state(w, GONE);
    spares = spares - HAS(spare, w);
    workers = workers - !HAS(spare, w)
}

inline drop_all()
{
    ended = ended + waiting;
    waiting = 0;
    child_has_ended = child_has_ended | child_is_queued;
    notify_all(child_is_queued);
    child_is_queued = 0
}

/* A failure is lasting or transient, and the thread may run all the same. A submitter may take its
 * task back: which task that is, and so whether it still waits, is left open. */
inline start_worker()
{
    if
    :: atomic { ticket -> flush(); run worker(ticket); ticket = 0 }
#if FAULTS
    :: atomic {
            ticket && faults_left > 0 -> faults_left--;
            flush();
            if
            :: run worker(ticket)
            :: skip
            fi
        }
        atomic {
            if
            :: state[ticket] == RESERVED ->
                remove_worker(ticket);
                if
                :: !is_grower && waiting > 0 -> waiting--; accepted--
                :: skip
                fi;
                if
                :: skip /* transient */
                :: cannot_start = true;
                    if
                    :: workers == 0 -> drop_all()
                    :: else
                    fi
                fi;
                commit()
            :: else
            fi;
            ticket = 0
        }
#endif
    fi
}

/* One turn of its loop, or its end. */
inline grow()
{
    if
    :: NEEDS_WORKER -> reserve_worker(false)
    :: else -> growers--; is_grower = false; commit()
    fi
}

/* ---- deferred.c ---- */

inline tidy()
{
    assert(run_state == TIDYING && ended == accepted && running == 0);
    run_state = TERMINATED;
    notify_all(has_joiner << JOINER)
}

/* One step of it. Threads are flat loops of such steps, which keeps the search small. */
inline run_deferred(may_grow)
{
    if
    :: start_worker()
    :: d_step { !ticket && wakes -> flush() }
    :: d_step {
            !ticket && !wakes && grows && !is_grower && may_grow -> growers++;
            is_grower = true;
            grows = false
        }
    :: atomic { !ticket && !wakes && is_grower -> grow() }
    :: d_step { !ticket && !wakes && !grows && !is_grower && tidies -> tidies = false; tidy() }
    fi
}

/* ---- admission.c ---- */

/* `awaited_by` is the set of the one worker that will wait for the task, or empty. */
inline submit(awaited_by)
{
    if
    :: run_state == RUNNING ->
        if
        :: workers < MAX_WORKERS && waiting >= ready -> reserve_worker(false)
        :: else
        fi;
        waiting++;
        accepted++;
        child_is_queued = child_is_queued | awaited_by;
        cannot_start = false
    :: else -> child_has_ended = child_has_ended | awaited_by
    fi;
    commit()
}

proctype submitter()
{
    LOCALS;
    atomic { offered++; submit(0) }
    do
    :: run_deferred(true)
    :: NOTHING_DEFERRED -> break
    od
}

/* ---- wait.c ---- */

#define IS_WAITING (NOTHING_DEFERRED && has_child && !HAS(child_has_ended, me))

inline make_way()
{
    overdue = overdue | BIT(me);
    active_count--;
    commit()
}

inline enter_wait()
{
    stalled = stalled | BIT(me);
#ifndef WITHOUT_STALL_CHECK
    end_stall()
#endif
}

/* The worker's own parker stands in for that of its completion queue. */
inline block_worker()
{
    atomic { IS_WAITING && HAS(spare | overdue, me) -> enter_wait() }
    d_step { flush(); announce_sleep(me) }
    enter_kernel(me, false, false);
    atomic { leave_kernel(me); stalled = stalled & ~BIT(me) }
    atomic {
        if
        :: HAS(told_to_start_spare, me) ->
            told_to_start_spare = told_to_start_spare & ~BIT(me);
            reserve_worker(true)
        :: else
        fi;
        reset(me)
    }
}

/* ---- worker.c and job.c ---- */

#if defined(WITHOUT_WAKING_THE_NEXT)
#define WAKES_OTHERS (own_state != BUSY)
#elif defined(WITHOUT_RETIRING_THE_NEXT)
#define WAKES_OTHERS (own_state != GONE)
#else
#define WAKES_OTHERS true
#endif

/* Of any waiting task, so the order of the queue does not matter. */
inline start_job(children, may_take_others)
{
    if
    :: may_take_others && waiting > SIZE(child_is_queued)
    :: choose(children);
        parent = i;
        child_is_queued = child_is_queued & ~BIT(i);
        i = 0
    fi;
    waiting--;
    running++;
    set_worker_state(me, BUSY);
    reset(me)
}

inline seek()
{
    if
    :: IS_WORKING(state[me]) -> set_worker_state(me, SEEKING)
    :: else
    fi;
    if
    :: !HAS(spare, me) && waiting > 0 && HEADROOM > 0 -> start_job(child_is_queued, true)
    :: HAS(spare, me) && IS_STALLED((state[me] != IDLE)) && (stalled & child_is_queued) ->
        start_job(stalled & child_is_queued, false)
    :: else ->
        if
        :: RETIREMENT_TIME(me) == NOW -> remove_worker(me); holds++; cannot_start = false
        :: RETIREMENT_TIME(me) != NOW && state[me] != IDLE -> push(); plan_sleep()
        :: else -> plan_sleep()
        fi
    fi;
    own_state = state[me];
    rebalance(WAKES_OTHERS)
}

/* A task or a callback may need a waiting task, and so last as long as another worker could run
 * one. This is what turns a missed wake-up into a hang. */
inline begin_users_code()
{
    if
    :: needs_others = IS_WORKING(own_state)
    :: needs_others = false
    fi
}

#define MAY_GO_ON \
    (NOTHING_DEFERRED && !reader && \
     (!needs_others || waiting == 0 || (ready == 0 && (workers == MAX_WORKERS || cannot_start))))

/* With each of the three epilogues. */
inline finish()
{
    running--;
    ended++;
    reader = parent;
    parent = 0;
    if
    :: LOW_SAMPLES && !is_monitored -> sample()
    :: skip
    fi;
    if
    :: !stalled -> seek()
    :: own_state = SEEKING; set_worker_state(me, SEEKING); commit()
    :: own_state = FINISHING; set_worker_state(me, FINISHING); commit()
    fi
}

inline before_user_code()
{
    own_state = FINISHING;
    set_worker_state(me, FINISHING);
    commit()
}

inline publish()
{
    child_has_ended = child_has_ended | BIT(reader);
    notify(reader);
    reader = 0
}

/* Also for a worker that has been woken for a job, which goes on to seek it. */
inline attend_to_timers()
{
    if
    :: has_timed_out && sleep_until == KEEP_ALIVE && state[me] == IDLE ->
        expired = expired | BIT(me)
    :: has_timed_out && sleep_until == NEXT_SAMPLE && is_monitored -> sample()
    :: else
    fi;
    has_timed_out = false;
    sleep_until = NOW;
    if
    :: state[me] == IDLE -> commit()
    :: else
    fi;
    if
    :: state[me] != IDLE || RETIREMENT_TIME(me) == NOW || grows ->
        wake_at[me] = NOW;
        own_state = SEEKING
    :: else -> plan_sleep()
    fi
}

proctype worker(byte me)
{
    LOCALS;
    mtype own_state = RESERVED;
    byte sleep_until;
    byte parent, reader; /* who waits for its job, and for the one that has just ended */
    bool needs_others, has_child;
    do
    :: atomic {
            own_state == RESERVED ->
            if
            :: state[me] == RESERVED -> own_state = STARTING; set_worker_state(me, STARTING)
            :: else -> break
            fi
        }
    :: run_deferred((own_state != IDLE && own_state != SEEKING))
    :: atomic {
            grows && !reader && (own_state == IDLE || own_state == SEEKING) -> before_user_code()
        }
    :: atomic {
            MAY_GO_ON && (own_state == STARTING || own_state == SEEKING || own_state == FINISHING);
            seek();
            begin_users_code()
        }
    :: atomic {
            MAY_GO_ON && own_state == BUSY && (!has_child || HAS(child_has_ended, me));
            has_child = false;
            child_has_ended = child_has_ended & ~BIT(me);
            finish();
            begin_users_code()
        }
    :: d_step { MAY_GO_ON && own_state == IDLE -> announce_sleep(me) }
        enter_kernel(me, sleep_until <= NEXT_SAMPLE, sleep_until == KEEP_ALIVE);
        atomic { leave_kernel(me); attend_to_timers() }
    /* After the finalizer, which may take any time, so nobody may rely on a wake-up here. */
    :: atomic { MAY_GO_ON && own_state == GONE -> holds--; own_state = 0; rebalance(false) }
    :: NOTHING_DEFERRED && own_state == 0 -> break
#if CHILDREN
    :: atomic {
            MAY_GO_ON && own_state == BUSY && !needs_others && !has_child && children_left > 0;
            children_left--;
            has_child = true;
            submit(BIT(me))
        }
    :: atomic { IS_WAITING && !HAS(spare | overdue, me) -> make_way() }
    :: block_worker()
    :: d_step { reader -> publish() }
#endif
    od
}

/* ---- lifecycle.c ---- */

init
{
    LOCALS;
    bool is_patient;
    byte alone = _nr_pr;
    atomic {
        do
        :: workers < PRESTARTED -> reserve_worker(false); run worker(ticket)
        :: else -> break
        od;
        ticket = 0;
        for (i : 1 .. SUBMITTERS) {
            run submitter()
        }
        i = 0;
        if
        :: is_patient = true
        :: skip
        fi
    }
    atomic {
        !is_patient || (offered == SUBMITTERS && ended == accepted) -> run_state = SHUTDOWN;
        is_patient = false;
        if
        :: drop_all()
        :: skip
        fi;
        commit()
    }
    do /* it starts to wait late, since only the race with tidy() matters */
    :: run_deferred(true)
    :: NOTHING_DEFERRED && run_state == TERMINATED -> break
    :: d_step { NOTHING_DEFERRED && run_state == TIDYING -> has_joiner = true; reset(JOINER) }
        d_step { announce_sleep(JOINER) }
        enter_kernel(JOINER, false, false);
        d_step { leave_kernel(JOINER) }
    od;
    atomic {
        _nr_pr == alone -> assert(ended == accepted);
        finished = true
    }
}
