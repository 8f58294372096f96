/* The runner. Its one argument, if any, selects the tests whose names contain it. */
#include "check.h"

#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime.h"

enum { MAX_TESTS = 512, CASE_SIZE = 128, PATIENCE_SECONDS = 30 };

typedef struct {
    const char *name;
    void (*body)(void);
    bool is_pure;
} Test;

static Test tests[MAX_TESTS];
static size_t test_count;
static char *current_case; /* shared with the test's process */

void register_test(const char *name, void (*body)(void), bool is_pure)
{
#ifdef __SANITIZE_THREAD__
    if (is_pure) {
        return; /* it would only be slow */
    }
#endif
    CHECK(test_count < MAX_TESTS);
    tests[test_count++] = (Test){name, body, is_pure};
}

void fail(const char *file, int line, const char *what)
{
    fprintf(stderr, "%s:%d: %s\n", file, line, what);
    _exit(EXIT_FAILURE);
}

void check_equal(const char *file, int line, const char *what, int64_t actual, int64_t expected)
{
    if (actual != expected) {
        char text[256];
        snprintf(text, sizeof text, "%s is %" PRId64 ", not %" PRId64, what, actual, expected);
        fail(file, line, text);
    }
}

static void restart_time_limit(void)
{
    alarm((unsigned)setting("PATIENCE", PATIENCE_SECONDS));
}

void begin_case(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(current_case, CASE_SIZE, format, arguments);
    va_end(arguments);
    restart_time_limit();
}

uint64_t setting(const char *name, uint64_t otherwise)
{
    const char *text = getenv(name); // NOLINT(concurrency-mt-unsafe): nothing sets one
    return text ? strtoull(text, NULL, 0) : otherwise;
}

size_t random_below(uint64_t *state, size_t bound)
{
    *state = (*state * UINT64_C(6364136223846793005)) + 1;
    return (size_t)(*state >> 33) % bound;
}

static bool passes(const Test *test, bool has_gil)
{
    *current_case = '\0';
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        restart_time_limit();
        start_runtime(has_gil);
        test->body();
        exit(EXIT_SUCCESS); // NOLINT(concurrency-mt-unsafe): the sanitizers report at exit
    }
    int status;
    CHECK_EQ(waitpid(child, &status, 0), child);
    if (status != 0) {
        bool hung = WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM;
        fprintf(stderr, "%s %s, %s a GIL %s\n", hung ? "HUNG" : "FAILED", test->name,
                has_gil ? "with" : "without", current_case);
    }
    return status == 0;
}

int main(int argc, char **argv)
{
    current_case = mmap(NULL, CASE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(current_case != MAP_FAILED);
    unsigned passed = 0;
    unsigned failed = 0;
    for (const Test *test = tests; test < tests + test_count; test++) {
        if (argc < 2 || strstr(test->name, argv[1])) {
            *(passes(test, false) && (test->is_pure || passes(test, true)) ? &passed : &failed) +=
                1;
        }
    }
    printf("%u passed, %u failed\n", passed, failed);
    return passed && !failed ? EXIT_SUCCESS : EXIT_FAILURE;
}
