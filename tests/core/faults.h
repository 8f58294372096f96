/* Making allocations and thread starts fail. The linker routes them here (--wrap), and the tests
 * themselves allocate nothing, so every block that is counted is the core's. */
#ifndef FAULTS_H
#define FAULTS_H

#include <stdbool.h>
#include <stddef.h>

typedef enum {
    NO_FAULT,
    NO_MEMORY,
    NO_THREAD,
    SIGNAL_BEFORE_START, /* a transient failure, and no thread */
    SIGNAL_AFTER_START,  /* a transient failure, although the thread runs */
} Fault;

/* Lets `spared` chances for the fault pass. It strikes at the next, and if `lasting` ever after. */
void arm_fault(Fault fault, size_t spared, bool lasting);
/* Says whether it has struck. */
bool disarm_fault(void);
/* One chance for the fault. */
bool strikes(Fault fault);

size_t live_allocations(void);

#endif
