/* A reader of results that come thick and fast sleeps until several have come. Woken for each one,
 * or spinning for it, it would take a core and the global lock from the workers. */
#ifndef TP_GATHER_H
#define TP_GATHER_H

#include "task.h"

/* The first results always come at once. */
#define TP_GATHER_CREDIT ((tp_credit){.skips_left = 2, .penalty = 2})

typedef struct {
    size_t count;     /* to wait for; 0 if the reader should wait for just the next, as usual */
    tp_time deadline; /* for that */
} tp_gathering;

/* For a reader that has found no result. `spare` more can come before it has to submit again, or
 * has them all. Afterwards it settles the credit: gathering has paid if more than one came. */
tp_gathering tp_gather(tp_credit *credit, size_t spare, tp_time deadline);

#endif
