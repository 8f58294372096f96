/* sys/parker.c over a futex. A set of parkers is a bit mask, and a parker that is in neither
 * `asleep` nor `notified` is awake. Each thread has `wakes`, the set of system calls it owes. */

#define BIT(member) (1 << (member))
#define HAS(set, member) (((set) >> (member)) & 1)

byte asleep, notified, in_kernel;

inline notify_all(parkers)
{
    wakes = wakes | (asleep & (parkers));
    asleep = asleep & ~(parkers);
    notified = notified | (parkers)
}

inline notify(parker)
{
    notify_all(BIT(parker))
}

inline reset(parker)
{
    notified = notified & ~BIT(parker)
}

inline flush()
{
    in_kernel = in_kernel & ~wakes;
    wakes = 0
}

/* The three steps of tp_parker_sleep. */

inline announce_sleep(parker)
{
    asleep = asleep | (BIT(parker) & ~notified)
}

/* Whether a deadline that `may_come` will come is chosen beforehand, so no run can count on it. */
inline enter_kernel(parker, must_come, may_come)
{
    atomic {
        in_kernel = in_kernel | (asleep & BIT(parker));
        if
        :: must_come || may_come -> has_timed_out = true
        :: !(must_come)
        fi
    }
}

inline leave_kernel(parker)
{
    has_timed_out || !HAS(in_kernel, parker);
    in_kernel = in_kernel & ~BIT(parker);
    asleep = asleep & ~BIT(parker)
}
