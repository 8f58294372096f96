/* Choosing an adaptive pool's concurrency limit, so that a test need not hope for the controller to
 * lower it. The linker routes the pool's samples here (--wrap). Each takes effect at the next. */
#ifndef STEERING_H
#define STEERING_H

#include <stddef.h>
#include <stdint.h>

/* The limit stays whatever the jobs do, and none of them becomes overdue. */
void pin_limit(size_t limit);
/* The limit jumps about while jobs finish. When none does, the controller decides. */
void steer_at_random(uint64_t seed);
/* The controller goes on from the present limit. */
void steer_freely(void);

size_t samples_taken(void);

#endif
