/* What the core needs to know of the language that it runs under: its GIL, and its signals. */
#ifndef TP_RUNTIME_H
#define TP_RUNTIME_H

#include <stdatomic.h>
#include <stdbool.h>

#include "core/sys/cpu.h"

typedef struct tp_runtime {
    /* Releases the GIL before the thread blocks, and returns a token for `resume`. */
    void *(*suspend)(void);
    /* Takes the GIL back. It may never return while the process exits, so no lock is held. */
    void (*resume)(void *token);
    /* When a wait should next come back to look for signals; at most `deadline`. Returns a negative
     * time, having recorded an error, if the wait could never end. */
    tp_time (*limit_wait)(struct tp_runtime *runtime, tp_time deadline);
    /* Runs signal handlers. Returns false, having recorded an error, if one of them failed. */
    bool (*check_signals)(void);
    bool has_gil;

    /* A hint for spinning threads (policy/spin.c), on its own cache line since they poll it. */
    char before[TP_CACHE_LINE];
    atomic_bool is_gil_free;
    char after[TP_CACHE_LINE];
} tp_runtime;

static inline void tp_hint_gil_free(tp_runtime *runtime, bool is_free)
{
    if (runtime->has_gil) {
        atomic_store_explicit(&runtime->is_gil_free, is_free, memory_order_relaxed);
    }
}

#endif
