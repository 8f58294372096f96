#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* NOLINT: for syscall */
#endif

#include "core/sys/futex.h"

#ifdef TP_LINUX_FUTEX

#include <sys/syscall.h>
#include <unistd.h>

/* From the kernel's stable interface; musl systems often lack <linux/futex.h>. */
enum { WAKE_PRIVATE = 128 | 1, WAIT_BITSET_PRIVATE = 128 | 9, MATCH_ANY = -1 };

void tp_futex_wait(atomic_uint *word, unsigned expected, tp_time deadline)
{
    struct timespec until = tp_timespec(deadline);
    syscall(SYS_futex, word, WAIT_BITSET_PRIVATE, expected, deadline == TP_FOREVER ? NULL : &until,
            NULL, MATCH_ANY);
}

void tp_futex_wake(const void *word)
{
    syscall(SYS_futex, word, WAKE_PRIVATE, 1);
}

void tp_futex_after_fork(void)
{
}

#endif
