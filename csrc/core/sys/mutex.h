/* A mutex for short sections. A debug build records its holder, for assertions. */
#ifndef TP_MUTEX_H
#define TP_MUTEX_H

#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

typedef struct {
    pthread_mutex_t native;
#ifndef NDEBUG
    _Atomic(pthread_t) holder;
#endif
} tp_mutex;

#define TP_MUTEX_INITIALIZER {.native = PTHREAD_MUTEX_INITIALIZER}

void tp_mutex_lock(tp_mutex *mutex);
void tp_mutex_unlock(tp_mutex *mutex);

#ifndef NDEBUG
static inline bool tp_mutex_is_held(const tp_mutex *mutex)
{
    return atomic_load_explicit(&mutex->holder, memory_order_relaxed) == pthread_self();
}
#endif

#endif
