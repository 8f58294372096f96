/* A futex made of condition variables. They stand in a table, found by the word's address, because
 * a wake may come after the word has been freed. */
#include "core/sys/futex.h"

#ifndef TP_LINUX_FUTEX

#include <pthread.h>

enum { BUCKETS = 257 };

typedef struct {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
} bucket;

static bucket table[BUCKETS];
static pthread_once_t table_once = PTHREAD_ONCE_INIT;

static void init_table(void)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
#ifndef __APPLE__
    pthread_condattr_setclock(&attributes, TP_CLOCK);
#endif
    for (int i = 0; i < BUCKETS; i++) {
        pthread_mutex_init(&table[i].mutex, NULL);
        pthread_cond_init(&table[i].changed, &attributes);
    }
    pthread_condattr_destroy(&attributes);
}

static bucket *lock_bucket(const void *word)
{
    pthread_once(&table_once, init_table);
    bucket *found = &table[(uintptr_t)word % BUCKETS];
    pthread_mutex_lock(&found->mutex);
    return found;
}

static void wait_until(bucket *locked, tp_time deadline)
{
#ifdef __APPLE__
    tp_time left = tp_earlier(deadline - tp_now(), 86400 * TP_SECOND);
    struct timespec span = tp_timespec(left > 0 ? left : 0);
    pthread_cond_timedwait_relative_np(&locked->changed, &locked->mutex, &span);
#else
    struct timespec until = tp_timespec(deadline);
    pthread_cond_timedwait(&locked->changed, &locked->mutex, &until);
#endif
}

void tp_futex_wait(atomic_uint *word, unsigned expected, tp_time deadline)
{
    bucket *locked = lock_bucket(word);
    if (atomic_load(word) == expected) {
        wait_until(locked, deadline);
    }
    pthread_mutex_unlock(&locked->mutex);
}

void tp_futex_wake(const void *word)
{
    /* Passing through the mutex means that the sleeper either waits already or sees the change. */
    bucket *locked = lock_bucket(word);
    pthread_mutex_unlock(&locked->mutex);
    pthread_cond_broadcast(&locked->changed);
}

void tp_futex_after_fork(void)
{
    init_table();
}

#endif
