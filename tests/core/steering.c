#include "steering.h"

#include <stdatomic.h>

#include "check.h"
#include "core/policy/controller.h"

/* Read relaxed: ordering between threads here would hide the core's races from ThreadSanitizer. */
static atomic_size_t pinned, samples;
static _Atomic uint64_t random_state; /* 0 unless the limit is random */

void pin_limit(size_t limit)
{
    pinned = limit;
}

void steer_at_random(uint64_t seed)
{
    random_state = seed | 1;
}

void steer_freely(void)
{
    pinned = 0;
    random_state = 0;
}

size_t samples_taken(void)
{
    return samples;
}

static void restart_at(tp_controller *controller, size_t limit)
{
    tp_controller_init(controller, controller->max_workers);
    controller->limit = limit < controller->max_workers ? limit : controller->max_workers;
}

// NOLINTBEGIN(bugprone-reserved-identifier,misc-use-internal-linkage): for the linker
void __real_tp_controller_update(tp_controller *controller, const tp_sample *sample);

void __wrap_tp_controller_update(tp_controller *controller, const tp_sample *sample)
{
    uint64_t count = atomic_fetch_add_explicit(&samples, 1, memory_order_relaxed);
    size_t limit = atomic_load_explicit(&pinned, memory_order_relaxed);
    uint64_t seed = atomic_load_explicit(&random_state, memory_order_relaxed);
    if (limit) {
        restart_at(controller, limit);
        controller->overdue = TP_FOREVER;
    } else if (seed && sample->finished > 0) {
        seed += count;
        restart_at(controller, 1 + random_below(&seed, controller->max_workers));
    } else {
        __real_tp_controller_update(controller, sample);
    }
}
// NOLINTEND(bugprone-reserved-identifier,misc-use-internal-linkage)
