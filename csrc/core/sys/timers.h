/* Timers, earliest first. It is an intrusive pairing heap, so arming allocates nothing and cannot
 * fail. Arming is O(1) and disarming amortized O(log n). The caller does the locking. */
#ifndef TP_TIMERS_H
#define TP_TIMERS_H

#include <stdbool.h>

#include "core/sys/clock.h"

/* All zeroes is a timer that is not armed. */
typedef struct tp_timer {
    tp_time when;
    struct tp_timer *child, *sibling;
    struct tp_timer *back; /* the previous sibling, or the parent of a first child */
    uint8_t kind;          /* the caller's, to tell what the timer is part of */
    bool is_armed;
} tp_timer;

typedef struct {
    tp_timer *first;
} tp_timers;

void tp_timer_arm(tp_timers *timers, tp_timer *timer, uint8_t kind, tp_time when);
/* Does nothing to one that is not armed. */
void tp_timer_disarm(tp_timers *timers, tp_timer *timer);

static inline bool tp_timer_is_due(const tp_timer *timer)
{
    return timer->is_armed && timer->when <= tp_now();
}

#endif
