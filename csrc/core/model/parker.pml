/* park.c over a futex. Each thread has `wakes`, the set of system calls that it owes. */

mtype = {AWAKE, ASLEEP, NOTIFIED};

mtype word[TICKETS] = AWAKE;
byte in_kernel; /* a set of parkers */

inline notify(parker)
{
    wakes = wakes | ((word[parker] == ASLEEP) << parker);
    word[parker] = NOTIFIED
}

inline flush()
{
    atomic {
        in_kernel = in_kernel & ~wakes;
        wakes = 0
    }
}

/* Whether a deadline will ever come is chosen beforehand, so no run can count on it. */
inline sleep(parker, has_deadline, expired)
{
    if
    :: atomic { word[parker] == AWAKE -> word[parker] = ASLEEP }
        atomic {
            in_kernel = in_kernel | ((word[parker] == ASLEEP) << parker);
            if
            :: has_deadline -> expired = true
            :: skip
            fi
        }
        atomic {
            expired || !(in_kernel & (1 << parker)) -> in_kernel = in_kernel & ~(1 << parker)
        }
        atomic { word[parker] = (word[parker] == ASLEEP -> AWAKE : word[parker]) }
    :: word[parker] == NOTIFIED
    fi
}
