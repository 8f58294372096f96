#include "core/sys/mutex.h"

#include "core/sys/cpu.h"

/* The lock is held for tens of nanoseconds, and sleeping on it costs tens of microseconds. So a
 * thread backs off first: briefly, in case it has met only one section, and then for long enough
 * that the holder does several tasks with its caches warm. */
enum { ATTEMPTS = 9, FIRST_BACKOFF = 2 };

static void acquire(pthread_mutex_t *native)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        if (pthread_mutex_trylock(native) == 0) {
            return;
        }
        for (int i = 0; i < FIRST_BACKOFF << attempt; i++) {
            tp_cpu_relax();
        }
    }
    pthread_mutex_lock(native);
}

void tp_mutex_lock(tp_mutex *mutex)
{
    assert(!tp_mutex_is_held(mutex));
    acquire(&mutex->native);
#ifndef NDEBUG
    atomic_store_explicit(&mutex->holder, pthread_self(), memory_order_relaxed);
#endif
}

void tp_mutex_unlock(tp_mutex *mutex)
{
    assert(tp_mutex_is_held(mutex));
#ifndef NDEBUG
    atomic_store_explicit(&mutex->holder, (pthread_t)0, memory_order_relaxed);
#endif
    pthread_mutex_unlock(&mutex->native);
}
