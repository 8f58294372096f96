/* Noticing fork(). Nothing is locked around it: whatever belongs to a pool carries the generation
 * in which it was made, and a child abandons what it finds to be older than its own. */
#ifndef TP_FORK_H
#define TP_FORK_H

#include <stdbool.h>
#include <stdint.h>

/* Written only in a new child, while that has a single thread. */
extern uint32_t tp_generation;

/* Starts counting forks; may be called again. Returns false if memory ran out. */
bool tp_watch_forks(void);

#endif
