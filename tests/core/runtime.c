#include "runtime.h"

#include <sched.h>

#include "check.h"

#define DOZE (100 * TP_MICROSECOND)

_Thread_local bool signal_is_pending;

static pthread_mutex_t global_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_key_t at_thread_exit;

void take_global_lock(void)
{
    if (runtime.has_global_lock) {
        pthread_mutex_lock(&global_lock);
    }
}

void drop_global_lock(void)
{
    if (runtime.has_global_lock) {
        pthread_mutex_unlock(&global_lock);
    }
}

static void *suspend(void)
{
    drop_global_lock();
    return &global_lock;
}

static void resume(void *token)
{
    CHECK(token == &global_lock);
    take_global_lock();
}

static tp_time limit_wait(tp_runtime *self, tp_time deadline)
{
    (void)self;
    return signal_is_pending ? tp_now() : deadline;
}

static bool check_signals(void)
{
    bool raises = signal_is_pending;
    signal_is_pending = false;
    return !raises;
}

tp_runtime runtime = {
    .suspend = suspend,
    .resume = resume,
    .limit_wait = limit_wait,
    .check_signals = check_signals,
};

static void leave_runtime(void *unused)
{
    (void)unused;
    drop_global_lock();
}

void enter_runtime(void)
{
    take_global_lock();
    CHECK_EQ(pthread_setspecific(at_thread_exit, &runtime), 0);
}

void start_runtime(bool has_global_lock)
{
    runtime.has_global_lock = has_global_lock;
    CHECK_EQ(pthread_key_create(&at_thread_exit, leave_runtime), 0);
    enter_runtime();
}

void doze(void)
{
    struct timespec span = tp_timespec(DOZE);
    drop_global_lock();
    nanosleep(&span, NULL);
    take_global_lock();
}

void switch_threads(void)
{
    drop_global_lock();
    sched_yield();
    take_global_lock();
}

static void *thread_main(void *argument)
{
    const Thread *thread = argument;
    enter_runtime();
    thread->body(thread->argument);
    return NULL;
}

void spawn(Thread *thread, void (*body)(void *argument), void *argument)
{
    thread->body = body;
    thread->argument = argument;
    CHECK_EQ(pthread_create(&thread->id, NULL, thread_main, thread), 0);
}

void join(pthread_t thread)
{
    drop_global_lock();
    CHECK_EQ(pthread_join(thread, NULL), 0);
    take_global_lock();
}
