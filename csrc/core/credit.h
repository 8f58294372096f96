/* One thread's record of whether a gamble, such as a spin, has been paying. After each miss it is
 * skipped twice as often. Starts as all zeroes. */
#ifndef TP_CREDIT_H
#define TP_CREDIT_H

#include <stdbool.h>

typedef struct {
    unsigned skips_left, penalty;
} tp_credit;

/* Says whether to gamble this time, and counts it as skipped if not. */
static inline bool tp_is_earned(tp_credit *credit)
{
    if (credit->skips_left == 0) {
        return true;
    }
    credit->skips_left--;
    return false;
}

static inline void tp_settle(tp_credit *credit, bool has_paid, unsigned max_penalty)
{
    if (has_paid) {
        credit->penalty /= 2;
        return;
    }
    credit->skips_left = credit->penalty;
    if (credit->penalty < max_penalty) {
        credit->penalty = credit->penalty ? 2 * credit->penalty : 1;
    }
}

#endif
