#include "faults.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>

/* All relaxed: ordering between threads here would hide the core's races from ThreadSanitizer. */
static _Atomic Fault armed;
static atomic_long chances_left;
static atomic_bool is_lasting;
static atomic_size_t allocations;

void arm_fault(Fault fault, size_t spared, bool lasting)
{
    chances_left = (long)spared;
    is_lasting = lasting;
    armed = fault;
}

bool disarm_fault(void)
{
    armed = NO_FAULT;
    return chances_left < 0;
}

bool strikes(Fault fault)
{
    if (atomic_load_explicit(&armed, memory_order_relaxed) != fault) {
        return false;
    }
    long left = atomic_fetch_sub_explicit(&chances_left, 1, memory_order_relaxed);
    return left == 0 || (left < 0 && atomic_load_explicit(&is_lasting, memory_order_relaxed));
}

size_t live_allocations(void)
{
    return allocations;
}

static void *counted(void *block)
{
    atomic_fetch_add_explicit(&allocations, block != NULL, memory_order_relaxed);
    return block;
}

// NOLINTBEGIN(bugprone-reserved-identifier,misc-use-internal-linkage): for the linker
void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_aligned_alloc(size_t alignment, size_t size);
void *__real_realloc(void *block, size_t size);
void __real_free(void *block);
int __real_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*body)(void *), void *argument);

void *__wrap_malloc(size_t size)
{
    return strikes(NO_MEMORY) ? NULL : counted(__real_malloc(size));
}

void *__wrap_calloc(size_t count, size_t size)
{
    return strikes(NO_MEMORY) ? NULL : counted(__real_calloc(count, size));
}

void *__wrap_aligned_alloc(size_t alignment, size_t size)
{
    return strikes(NO_MEMORY) ? NULL : counted(__real_aligned_alloc(alignment, size));
}

void *__wrap_realloc(void *block, size_t size)
{
    if (!block) {
        return __wrap_malloc(size);
    }
    return strikes(NO_MEMORY) ? NULL : __real_realloc(block, size);
}

void __wrap_free(void *block)
{
    atomic_fetch_sub_explicit(&allocations, block != NULL, memory_order_relaxed);
    __real_free(block);
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*body)(void *), void *argument)
{
    return strikes(NO_THREAD) ? EAGAIN : __real_pthread_create(thread, attributes, body, argument);
}
// NOLINTEND(bugprone-reserved-identifier,misc-use-internal-linkage)
