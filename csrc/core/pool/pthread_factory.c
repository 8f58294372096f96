/* The thread factory for hosts that have none of their own. Its errors are static strings. */
#include <stdlib.h>

#include "core/pool/internal.h"

typedef struct {
    tp_pool *pool;
    tp_ticket ticket;
} assignment;

static void *thread_main(void *argument)
{
    assignment mine = *(assignment *)argument;
    free(argument);
    tp_worker_main(mine.pool, mine.ticket, NULL);
    return NULL;
}

tp_start_failure tp_start_pthread(tp_pool *pool, tp_ticket ticket, pthread_t *thread)
{
    static char no_memory[] = "out of memory";
    static char no_thread[] = "cannot start a thread";
    assignment *theirs = malloc(sizeof *theirs);
    if (!theirs) {
        return (tp_start_failure){.error = no_memory};
    }
    *theirs = (assignment){pool, ticket};
    if (pthread_create(thread, NULL, thread_main, theirs) != 0) {
        free(theirs);
        return (tp_start_failure){.error = no_thread};
    }
    return (tp_start_failure){0};
}
