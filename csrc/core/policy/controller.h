/* Choosing how many jobs a pool runs at once. The controller is a function of the samples that it
 * is given: it reads no clock and knows no thread. README.md has the rules and their reasons. */
#ifndef TP_CONTROLLER_H
#define TP_CONTROLLER_H

#include <stdbool.h>
#include <stddef.h>

#include "core/policy/constants.h"

/* What happened since the sample before. */
typedef struct {
    tp_time elapsed;
    tp_time loaded;  /* the part of `elapsed` in which the pool had work for more than one worker */
    tp_time cpu;     /* used by the whole process, since any of its threads may hold the GIL */
    tp_time own_cpu; /* the part of it that the pool's active workers used */
    size_t sleeps;   /* how often the process's threads went to sleep */
    size_t started, finished; /* jobs */
    size_t late;              /* of those finished, the ones that were overdue */
    size_t active;            /* workers that count against the limit, at the end */
    bool was_held;            /* at some time the limit kept a job from an idle worker */
} tp_sample;

/* How long the pool works between two trials in one direction. */
typedef struct {
    tp_time length, left;
} tp_pause;

typedef struct {
    /* The decisions. */
    size_t limit;
    tp_time interval; /* until the next sample */
    tp_time overdue;  /* a job that has run this long stops counting against the limit */

    size_t max_workers;
    tp_sample window;     /* the sum of the samples since a window last ended */
    tp_sample recent;     /* the sum of those under the present limit; older ones weigh less */
    bool is_settling;     /* the limit has changed, and the workers have yet to follow */
    tp_sample standstill; /* the sum of the samples since a job last finished in time */
    bool is_replaced;     /* in the standstill, a job has taken the place of a stuck one */

    size_t fallback;    /* during a trial, the limit to go back to; otherwise 0 */
    tp_sample baseline; /* `recent` as it was before the latest trial */
    tp_pause up, down;
    bool has_jump_failed; /* so trials down only halve the limit, until one fails */
} tp_controller;

/* It starts with no limit below `max_workers`. */
void tp_controller_init(tp_controller *controller, size_t max_workers);
void tp_controller_update(tp_controller *self, const tp_sample *sample);
/* This many workers are known to keep up. It takes no trial, and does not disturb one. */
void tp_controller_cap(tp_controller *self, size_t limit);

#endif
