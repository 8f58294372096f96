/* Noticing fork(). Nothing is locked around it: whatever belongs to a pool carries the generation
 * in which it was made, and a child abandons what it finds to be older than its own. */
#ifndef TP_FORK_H
#define TP_FORK_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Written only in a new child, while that has a single thread. */
extern uint16_t tp_generation;

/* Starts counting forks; may be called again. Returns false if memory ran out. */
bool tp_watch_forks(void);

/* Brings an inherited object up to this generation. Of all the threads that come here, one calls
 * `reset`, and the others wait for that. It takes no lock, since the parent may have held any. */
__attribute__((cold, noinline)) void tp_adopt(atomic_uint *generation, void (*reset)(void *object),
                                              void *object);

#endif
