/* Choosing how many jobs a pool runs at once. The controller is a function of the samples that it
 * is given: it reads no clock and knows no thread. README.md has the rules and their reasons. */
#ifndef TP_CONTROLLER_H
#define TP_CONTROLLER_H

#include "core/policy/trial.h"

/* The loaded time that must pass between two trials in one direction. */
typedef struct {
    tp_time length; /* after the latest failure, or 0 */
    tp_time left;
} tp_pause;

typedef struct {
    /* The decisions. */
    size_t limit;
    tp_time interval; /* until the next sample */
    tp_time overdue;  /* a job that has run this long stops counting against the limit */

    size_t max_workers;
    tp_sample window; /* the sum of the samples that have yet to be judged */
    tp_sample recent; /* the sum of those under the present limit; older ones weigh less */
    bool is_settling; /* the limit has changed, and the workers have yet to follow */

    tp_sample standstill; /* the sum of the samples since a job finished without being overdue */
    bool has_replacement; /* in the standstill, a job has taken the place of a stuck one */

    tp_trial trial;   /* the latest */
    bool is_on_trial; /* the limit is that trial's, and has no verdict yet */
    tp_pause up_pause, down_pause;
    bool avoids_jumps; /* they have failed, so trials down only halve the limit, until one fails */
} tp_controller;

/* The limit starts at `max_workers`. */
void tp_controller_init(tp_controller *controller, size_t max_workers);
void tp_controller_update(tp_controller *self, const tp_sample *sample);
/* This many workers are known to keep up. It takes no trial, and does not disturb one. */
void tp_controller_cap(tp_controller *self, size_t limit);

#endif
