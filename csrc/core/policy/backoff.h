/* Exponential back-off for something that may not pay, such as a spin. After each miss it is
 * skipped more often, and each hit halves the penalty. Starts as all zeroes. */
#ifndef TP_BACKOFF_H
#define TP_BACKOFF_H

#include <stdbool.h>

typedef struct {
    unsigned skips_left, penalty;
} tp_backoff;

/* Says whether to try this time, and counts the time as skipped if not. */
static inline bool tp_backoff_allows(tp_backoff *backoff)
{
    if (backoff->skips_left == 0) {
        return true;
    }
    backoff->skips_left--;
    return false;
}

static inline void tp_backoff_hit(tp_backoff *backoff)
{
    backoff->penalty /= 2;
}

static inline void tp_backoff_miss(tp_backoff *backoff, unsigned factor, unsigned max_penalty)
{
    unsigned next = backoff->penalty ? factor * backoff->penalty : 1;
    backoff->skips_left = backoff->penalty;
    backoff->penalty = next < max_penalty ? next : max_penalty;
}

#endif
