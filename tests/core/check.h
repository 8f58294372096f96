/* Declaring tests and checking conditions. Each test runs in a process of its own, so a check may
 * fail on any thread, static variables start afresh, and a hang fails only that test. */
#ifndef CHECK_H
#define CHECK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A TEST runs without a GIL and then with one. A PURE_TEST uses no thread, and runs once. */
#define TEST(name) DECLARE_TEST(name, false)
#define PURE_TEST(name) DECLARE_TEST(name, true)
#define DECLARE_TEST(name, is_pure) \
    static void name(void); \
    __attribute__((constructor)) static void register_##name(void) \
    { \
        register_test(#name, name, is_pure); \
    } \
    static void name(void)

#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))
#define CHECK_EQ(actual, expected) \
    check_equal(__FILE__, __LINE__, #actual, (int64_t)(actual), (int64_t)(expected))

#define LENGTH(array) (sizeof(array) / sizeof *(array))

void register_test(const char *name, void (*body)(void), bool is_pure);
_Noreturn void fail(const char *file, int line, const char *what);
void check_equal(const char *file, int line, const char *what, int64_t actual, int64_t expected);

/* Names the case that is under way, for a failure to report, and restarts the time limit. */
__attribute__((format(printf, 1, 2))) void begin_case(const char *format, ...);

/* A number from the environment. */
uint64_t setting(const char *name, uint64_t otherwise);

/* Advances `state`, which may start as any seed. */
size_t random_below(uint64_t *state, size_t bound);

#endif
