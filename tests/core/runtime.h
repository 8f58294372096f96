/* A stand-in for the interpreter: an optional GIL, signals, and threads of the test's own.
 * Like Python code, a test holds the GIL except while it blocks. */
#ifndef RUNTIME_H
#define RUNTIME_H

#include <pthread.h>

#include "core/tpool.h"

extern tp_runtime runtime;
/* If set, the thread's next wait fails as it would when a signal handler raises. */
extern _Thread_local bool signal_is_pending;

void start_runtime(bool has_gil);
/* A new thread takes the GIL, and drops it when it ends. */
void enter_runtime(void);
void take_gil(void);
void drop_gil(void);

/* Lets other threads run. Unlike the core's waits, it is invisible to a pool. */
void doze(void);
void switch_threads(void);

/* A condition that never comes true runs into the test's time limit. */
#define AWAIT(condition) \
    while (!(condition)) { \
        doze(); \
    }

typedef struct {
    pthread_t id;
    void (*body)(void *argument);
    void *argument;
} Thread;

void spawn(Thread *thread, void (*body)(void *argument), void *argument);
void join(pthread_t thread);

#endif
