/* The wake-up, retirement and shutdown protocol of a threads-first pool with an unbounded queue.
 * Each inline stands for the C function of the same name. A section under the pool's lock is one
 * atomic step; everything outside it, the parker's instructions included, interleaves freely.
 *
 * Nothing here wakes a thread by luck: a keep-alive may never run out, and the shutdown may wait
 * for the last task. So a lost wake-up or a stranded task keeps `finished` false for ever. */

#ifndef SUBMITTERS
#define SUBMITTERS 2 /* of one task each */
#endif
#ifndef MAX_WORKERS
#define MAX_WORKERS 2
#endif
#ifndef PRESTARTED
#define PRESTARTED 0
#endif
#ifndef FAULTS
#define FAULTS 0 /* how many thread starts may fail */
#endif

/* A ticket also numbers its worker's parker. Parker 0 belongs to the thread that shuts down. */
#define TICKETS (1 + MAX_WORKERS + SUBMITTERS + FAULTS)
#define JOINER 0

#include "parker.pml"

mtype = {RUNNING, SHUTDOWN, TIDYING, TERMINATED};
mtype = {RESERVED, STARTING, IDLE, WOKEN, BUSY, FINISHING, GONE};

/* Guarded by the lock. */
mtype run_state = RUNNING;
byte workers, waiting, running, errands, last_ticket;
byte ready, idle, woken, helpers;
bool cannot_start, has_joiner;
mtype state[TICKETS];
bool is_helper[TICKETS];

/* The model's own. */
byte offered, accepted, ended, faults_left = FAULTS;
bool finished;

ltl terminates { <> finished }

/* Each thread's tp_followup, and its scratch space. */
#define LOCALS byte wakes, i, ticket; bool grow, tidy

#define IS_READY(s) (s == RESERVED || s == STARTING || s == IDLE || s == WOKEN)
#define NEEDS_WORKER (workers < MAX_WORKERS && !(cannot_start && workers > 0) && waiting > ready)

/* ---- balance.c ---- */

inline set_worker_state(w, next)
{
    ready = ready - IS_READY(state[w]) + IS_READY(next);
    idle = idle - (state[w] == IDLE) + (next == IDLE);
    woken = woken - (state[w] == WOKEN) + (next == WOKEN);
    helpers = helpers - is_helper[w];
    is_helper[w] = false;
    state[w] = next
}

/* Any idle worker, so the order of the stack does not matter. */
inline wake(as_helper)
{
    select (i : 1 .. last_ticket);
    do
    :: state[i] == IDLE -> break
    :: else -> i = i % last_ticket + 1
    od;
    set_worker_state(i, WOKEN);
    is_helper[i] = as_helper;
    helpers = helpers + is_helper[i];
    notify(i);
    i = 0
}

inline summon()
{
    if
    :: idle > 0 && woken <= (running > 0 -> 0 : helpers) -> wake(running > 0)
    :: else
    fi
}

inline try_terminate()
{
    do
    :: idle > 0 -> wake(false)
    :: else -> break
    od;
    if
    :: workers == 0 && errands == 0 && run_state == SHUTDOWN -> run_state = TIDYING; tidy = true
    :: else
    fi
}

inline rebalance(may_summon)
{
    if
    :: waiting > 0 ->
        if
        :: may_summon -> summon()
        :: else
        fi;
        grow = grow || NEEDS_WORKER
    :: waiting == 0 && run_state != RUNNING -> try_terminate()
    :: else
    fi;
    assert(workers <= MAX_WORKERS)
}

inline commit()
{
    rebalance(true)
}

/* ---- spawn.c ---- */

inline reserve_worker()
{
    last_ticket++;
    ticket = last_ticket;
    workers++;
    set_worker_state(ticket, RESERVED)
}

inline remove_worker(w)
{
    set_worker_state(w, GONE);
    workers--
}

inline drop_all()
{
    ended = ended + waiting;
    waiting = 0
}

/* A failure is lasting or transient, and the thread may run all the same. A submitter may take its
 * task back: which task that is, and so whether it still waits, is left open. */
inline start_worker(for_task)
{
    if
    :: atomic { run worker(ticket); ticket = 0 }
    :: atomic {
            faults_left > 0 -> faults_left--;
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
                :: for_task && waiting > 0 -> waiting--; accepted--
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
            :: else -> grow = grow && for_task /* tp_grow may stop here */
            fi;
            ticket = 0
        }
    fi
}

/* ---- followup.c ---- */

inline tidy_up()
{
    assert(run_state == TIDYING && ended == accepted && running == 0);
    run_state = TERMINATED;
    if
    :: has_joiner -> notify(JOINER)
    :: else
    fi
}

inline follow_up()
{
    do
    :: wakes != 0 -> flush()
    :: wakes == 0 && grow ->
        if
        :: atomic { NEEDS_WORKER -> reserve_worker() } start_worker(false)
        :: atomic { !NEEDS_WORKER -> grow = false }
        fi
    :: wakes == 0 && !grow && tidy -> atomic { tidy = false; tidy_up() }
    :: else -> break
    od
}

/* ---- worker.c and idle.c ---- */

#ifdef WITHOUT_HAND_ON
#define HANDS_ON (doing != BUSY)
#else
#define HANDS_ON true
#endif

/* Any worker may retire once its keep-alive has run out. One whose never does is a core worker. */
inline seek()
{
    if
    :: waiting > 0 ->
        waiting--;
        running++;
        doing = BUSY;
        set_worker_state(me, BUSY)
    :: waiting == 0 && (run_state != RUNNING || has_expired) ->
        doing = GONE;
        remove_worker(me);
        errands++;
        cannot_start = false
    :: else ->
        doing = IDLE;
        set_worker_state(me, IDLE)
    fi;
    word[me] = AWAKE; /* only an idle worker looks at it */
    has_expired = false;
    rebalance(HANDS_ON)
}

/* A task or a callback may need a waiting task, and so last as long as another worker could run
 * one. This is what turns a missed wake-up into a hang. */
inline users_code()
{
    if
    :: skip
    :: true -> waiting == 0 || (ready == 0 && (workers == MAX_WORKERS || cannot_start))
    fi
}

inline finish()
{
    running--;
    ended++;
    if
    :: seek()
    :: doing = FINISHING; set_worker_state(me, FINISHING); commit()
    fi
}

proctype worker(byte me)
{
    LOCALS;
    mtype doing = STARTING; /* its state when it last held the lock */
    bool has_expired;
    atomic {
        if
        :: state[me] == RESERVED -> set_worker_state(me, STARTING)
        :: else -> goto revoked
        fi
    }
    do
    ::  follow_up();
        if
        :: doing == STARTING -> atomic { seek() }
        :: doing == IDLE -> sleep(me, true, has_expired); atomic { seek() }
        :: doing == BUSY -> users_code(); atomic { finish() }
        :: doing == FINISHING -> users_code(); atomic { seek() }
        :: doing == GONE -> atomic { errands--; doing = 0; commit() }
        :: else -> break
        fi
    od;
revoked:
    skip
}

/* ---- admission.c ---- */

proctype submitter()
{
    LOCALS;
    atomic {
        if
        :: run_state == RUNNING ->
            if
            :: workers < MAX_WORKERS && waiting >= ready -> reserve_worker()
            :: else
            fi;
            waiting++;
            accepted++;
            cannot_start = false
        :: else
        fi;
        offered++;
        commit()
    }
    if
    :: ticket != 0 -> flush(); start_worker(true)
    :: else
    fi;
    follow_up()
}

/* ---- lifecycle.c ---- */

init
{
    LOCALS;
    bool is_patient, has_expired;
    byte alone = _nr_pr;
    atomic {
        do
        :: workers < PRESTARTED -> reserve_worker(); run worker(ticket)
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
    follow_up();
    do
    :: run_state == TERMINATED -> break
    :: atomic { run_state != TERMINATED -> has_joiner = true; word[JOINER] = AWAKE }
        sleep(JOINER, false, has_expired)
    od;
    atomic {
        _nr_pr == alone -> assert(ended == accepted);
        finished = true
    }
}
