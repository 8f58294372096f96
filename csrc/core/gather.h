/* A reader of results that come thick and fast sleeps until several have come. Woken for each one,
 * or spinning for it, it would take a core and the global lock from the workers.
 *
 * The tasks may be waiting for the reader in turn, and then only so many can come. So it asks for
 * no more than have lately come in time, and only now and then tries for more. */
#ifndef TP_GATHER_H
#define TP_GATHER_H

#include "task.h"

/* One reader's experience. */
typedef struct {
    size_t proven; /* this many have come in time */
    tp_credit credit;
} tp_gatherer;

/* The first results always come at once. */
#define TP_NEW_GATHERER ((tp_gatherer){.credit = {.skips_left = 2, .penalty = 64}})

typedef struct {
    size_t count;     /* to wait for; 0 if the reader should wait for just the next, as usual */
    tp_time deadline; /* for that */
} tp_gathering;

/* For a reader that has found no result, and can wait for at most `limit`. `spare` more can come
 * before it has to submit again, or has them all. */
tp_gathering tp_gather(tp_gatherer *gatherer, size_t spare, size_t limit, tp_time deadline);
void tp_gathered(tp_gatherer *gatherer, tp_gathering plan, size_t arrived);

#endif
