/* Judging a new concurrency limit against the one before it. `measured` is always the sum of the
 * samples under the new limit, and must have some loaded time. */
#ifndef TP_TRIAL_H
#define TP_TRIAL_H

#include "core/policy/sample.h"

typedef struct {
    size_t old_limit, new_limit;
    tp_sample baseline; /* the latest samples under the old limit, in which some job started */
} tp_trial;

typedef enum { TP_TRIAL_UNDECIDED, TP_TRIAL_PASSED, TP_TRIAL_FAILED } tp_verdict;

static inline bool tp_trial_is_up(const tp_trial *trial)
{
    return trial->new_limit > trial->old_limit;
}

/* A jump goes down to less than half. Any other trial is a step, which doubles or halves. */
static inline bool tp_trial_is_jump(const tp_trial *trial)
{
    return trial->new_limit < trial->old_limit / 2;
}

tp_verdict tp_trial_judge(const tp_trial *trial, const tp_sample *measured);
/* For a trial that has passed: should the next one try a higher limit, or else a lower? */
bool tp_trial_points_up(const tp_trial *trial, const tp_sample *measured);

#endif
