#include "runtime.h"

#include <sched.h>

#include "check.h"

#define DOZE (100 * TP_MICROSECOND)

_Thread_local bool signal_is_pending;

static pthread_mutex_t gil = PTHREAD_MUTEX_INITIALIZER;
static pthread_key_t at_thread_exit;

void take_gil(void)
{
    if (runtime.has_gil) {
        pthread_mutex_lock(&gil);
    }
}

void drop_gil(void)
{
    if (runtime.has_gil) {
        pthread_mutex_unlock(&gil);
    }
}

static void *suspend(void)
{
    drop_gil();
    return &gil;
}

static void resume(void *token)
{
    CHECK(token == &gil);
    take_gil();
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
    drop_gil();
}

void enter_runtime(void)
{
    take_gil();
    CHECK_EQ(pthread_setspecific(at_thread_exit, &runtime), 0);
}

void start_runtime(bool has_gil)
{
    runtime.has_gil = has_gil;
    CHECK_EQ(pthread_key_create(&at_thread_exit, leave_runtime), 0);
    enter_runtime();
}

void doze(void)
{
    struct timespec span = tp_timespec(DOZE);
    drop_gil();
    nanosleep(&span, NULL);
    take_gil();
}

void switch_threads(void)
{
    drop_gil();
    sched_yield();
    take_gil();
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
    drop_gil();
    CHECK_EQ(pthread_join(thread, NULL), 0);
    take_gil();
}
