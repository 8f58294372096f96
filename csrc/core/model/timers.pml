/* How timer threads start, hand over and leave (pool/timer_thread.c). Each inline stands for the C
 * function of the same name, and a section under the pool's lock is one atomic step.
 *
 * A task may be stuck until its deadline fires, and that deadline's callback until the other task
 * has ended. A distant deadline never comes, and a follower's keep-alive may never run out. So a
 * deadline that no thread watches, or a thread that stays, keeps `finished` false for ever. */

#ifndef FAULTS
#define FAULTS 0 /* how many thread starts may fail */
#endif

/* Each of two tasks may start a thread when it is submitted, and one for its callback. A ticket
 * also numbers its thread's parker, and 0 is none. */
#define TICKETS 5

#define BIT(member) (1 << (member))
#define HAS(set, member) (((set) >> (member)) & 1)

/* pool.pml checks the parker's own steps, so here one is only a flag. */
byte notified;
#define notify(parker) notified = notified | BIT(parker)
#define reset(parker) notified = notified & ~BIT(parker)

/* Times, earliest first. */
#define NOW 0
#define SOON 1
#define DISTANT 2
#define NEVER 3

/* Guarded by the lock. Every thread is in one of `reserved`, `on_its_way`, `free` and `aside`. */
byte reserved, on_its_way, aside; /* sets of threads */
byte free[TICKETS];               /* a list that ends with 0 */
byte last_ticket, pins, alarm;
byte tasks;              /* accepted, and not yet returned: each may arm a timer */
byte due, soon, distant; /* sets of the tasks whose timers are armed */

/* The model's own. */
byte fired, ended; /* sets of tasks */
byte faults_left = FAULTS;
bool finished;

ltl terminates { <> finished }

#define LOCALS byte i, ticket; bool has_failed

#define LEADER free[0]
#define UNCLAIMED (reserved | on_its_way)
#define HAS_STARTED (on_its_way || LEADER || aside)
#define IS_STAFFED (LEADER || UNCLAIMED)
#define ARMED (due | soon | distant)
#ifdef WITHOUT_STAYING
#define HAS_NOTHING_LEFT (!ARMED && !pins)
#else
#define HAS_NOTHING_LEFT (!ARMED && !pins && !tasks)
#endif
#define NEXT_ALARM \
    (HAS_NOTHING_LEFT || due -> NOW : (soon -> SOON : (distant -> DISTANT : NEVER)))

/* Invariant 7, which a broken variant skips so that it shows the hang. */
inline check()
{
#ifdef IS_BROKEN
    skip
#else
    assert(!tasks || HAS_STARTED);
    assert(!LEADER || alarm <= NEXT_ALARM)
#endif
}

inline tp_set_alarm()
{
    if
    :: LEADER && NEXT_ALARM < alarm -> alarm = NEXT_ALARM; notify(LEADER)
    :: else
    fi
}

inline tp_commit()
{
    tp_set_alarm();
    check()
}

/* ---- Changing places ---- */

inline alert_leader()
{
    alarm = NOW;
    if
    :: LEADER -> notify(LEADER)
    :: else
    fi
}

/* unlink_thread, and the first half of set_state. */
inline unlink_thread(thread)
{
    reserved = reserved & ~BIT(thread);
    on_its_way = on_its_way & ~BIT(thread);
    aside = aside & ~BIT(thread);
    for (i : 0 .. TICKETS - 2) {
        if
        :: free[i] == thread -> free[i] = free[i + 1]; free[i + 1] = (free[i] -> thread : 0)
        :: else
        fi
    }
    i = 0;
#ifdef WITHOUT_ALERTING_THE_NEXT
    skip
#else
    alert_leader()
#endif
}

inline become_leader(thread)
{
    unlink_thread(thread);
    free[3] = free[2];
    free[2] = free[1];
    free[1] = free[0];
    free[0] = thread;
    alarm = NOW
}

/* ---- Starting ---- */

inline reserve()
{
    last_ticket++;
    ticket = last_ticket;
    reserved = reserved | BIT(ticket)
}

/* A start may fail although its thread runs. */
inline start()
{
    atomic {
        if
        :: run timer_thread(ticket)
        :: faults_left -> faults_left--; has_failed = true
        :: faults_left -> faults_left--; has_failed = true; run timer_thread(ticket)
        fi
    }
    d_step {
        if
        :: HAS(reserved, ticket) ->
            unlink_thread(ticket);
            on_its_way = on_its_way | (has_failed -> 0 : BIT(ticket))
        :: else
        fi;
        ticket = 0;
        tp_commit()
    }
}

inline tp_before_callback()
{
    d_step {
        if
        :: !HAS(aside, self) ->
            unlink_thread(self);
            aside = aside | BIT(self);
#ifndef WITHOUT_HAND_OVER
            if
            :: !IS_STAFFED && !HAS_NOTHING_LEFT -> reserve()
            :: else
            fi;
#endif
            check()
        :: else
        fi
    }
    if
    :: ticket -> start(); has_failed = false
    :: else
    fi
}

/* ---- A timer thread's life ---- */

/* Leaves NOW in `wake_at` if the thread is not to sleep. A follower sleeps for its keep-alive. */
inline plan_sleep()
{
    reset(self);
    if
    :: self == LEADER ->
        if
        :: has_timed_out && wake_at == SOON -> due = due | soon; soon = 0; alarm = NOW
        :: else
        fi;
        alarm = (alarm == NOW -> NEXT_ALARM : alarm);
        wake_at = alarm;
        is_follower = false
    :: else ->
        wake_at = (has_timed_out && is_follower -> NOW : NEVER);
        is_follower = true
    fi;
    has_timed_out = false
}

inline await_timer()
{
    do
    ::  d_step {
            if
            :: HAS(aside, self) -> become_leader(self)
            :: else
            fi;
            plan_sleep();
            stays = wake_at != NOW || (self == LEADER && !HAS_NOTHING_LEFT);
            if
            :: !stays -> unlink_thread(self)
            :: else
            fi;
            check()
        }
        if
        :: wake_at == NOW -> break
        :: wake_at == SOON || (wake_at == NEVER && is_follower) -> has_timed_out = true
        :: wake_at == SOON && HAS(notified, self)
        :: wake_at > SOON -> HAS(notified, self) /* chosen first, so no keep-alive is counted on */
        fi
    od
}

/* A callback may block only while every start succeeds: without a thread nothing can take over. */
inline fire_due_timers()
{
    do
    ::  atomic {
            if
            :: HAS(due, 0) -> task = 0
            :: HAS(due, 1) -> task = 1
            :: else -> break
            fi;
            due = due & ~BIT(task);
            fired = fired | BIT(task);
            tp_commit()
        }
        if
        :: skip
        :: tp_before_callback();
            if
            :: skip
            :: !FAULTS -> HAS(ended, 1 - task)
            fi
        fi;
        task = 0
    od
}

proctype timer_thread(byte self)
{
    LOCALS;
    byte wake_at, task;
    bool stays, is_follower, has_timed_out;
    d_step {
        if
        :: HAS(UNCLAIMED, self) -> become_leader(self); stays = true
        :: else
        fi
    }
    do
    :: stays ->
        await_timer();
        if
        :: stays -> fire_due_timers()
        :: else
        fi
    :: else -> break
    od
}

/* ---- A task's life ---- */

/* tp_require_timer_thread, with the admission that follows under the same lock. */
inline submit()
{
    d_step {
        if
        :: HAS_STARTED && IS_STAFFED -> tasks++; tp_commit()
        :: else -> reserve(); pins++
        fi
    }
    if
    :: ticket ->
        start();
        d_step {
            pins--;
            assert(has_failed || HAS_STARTED);
            tasks = tasks + !has_failed;
            tp_commit()
        }
    :: else
    fi
}

inline run_task()
{
    atomic {
        if
        :: soon = soon | BIT(self); is_stuck = true
        :: soon = soon | BIT(self)
        :: distant = distant | BIT(self)
        fi;
#ifndef WITHOUT_ALARM
        tp_commit()
#endif
    }
    d_step {
        !is_stuck || HAS(fired, self);
        is_stuck = false;
        due = due & ~BIT(self);
        soon = soon & ~BIT(self);
        distant = distant & ~BIT(self);
        tasks--;
        tp_commit()
    }
}

proctype client(byte self)
{
    LOCALS;
    bool is_stuck;
    submit();
    if
    :: !has_failed -> run_task()
    :: else
    fi;
    ended = ended | BIT(self)
}

init
{
    atomic { run client(0); run client(1) }
    HAS(ended, 0) && HAS(ended, 1) && !reserved && !HAS_STARTED;
    finished = true
}
