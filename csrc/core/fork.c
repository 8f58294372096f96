#include "fork.h"

#include <pthread.h>
#include <stdatomic.h>

#include "futex.h"

uint32_t tp_generation;

static void enter_child(void)
{
    tp_generation++;
    tp_futex_after_fork();
}

bool tp_watch_forks(void)
{
    /* Two threads may both register. That is harmless: only a change of generation matters. */
    static atomic_bool watching;
    if (!watching && pthread_atfork(NULL, NULL, enter_child) == 0) {
        watching = true;
    }
    return watching;
}
