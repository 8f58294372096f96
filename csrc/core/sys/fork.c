#include "core/sys/fork.h"

#include <pthread.h>
#include <sched.h>

#include "core/sys/futex.h"

uint16_t tp_generation;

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

void tp_adopt(atomic_uint *generation, void (*reset)(void *object), void *object)
{
    const unsigned resetting = tp_generation | (1U << 16);
    for (unsigned seen; (seen = atomic_load(generation)) != tp_generation;) {
        if (seen != resetting && atomic_compare_exchange_weak(generation, &seen, resetting)) {
            reset(object);
            atomic_store(generation, tp_generation);
        } else {
            sched_yield();
        }
    }
}
