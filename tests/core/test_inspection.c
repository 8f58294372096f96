/* The lists of threads and of waiting jobs, and the trace. */
#include <stdlib.h>

#include "host.h"

static size_t count_threads(tp_role role)
{
    size_t count, matches = 0;
    tp_thread_view *views = tp_pool_list_threads(pool, &count);
    CHECK(views);
    for (size_t i = 0; i < count; i++) {
        matches += views[i].role == role;
    }
    free(views);
    return matches;
}

static size_t count_waiting(size_t limit)
{
    size_t count;
    free(tp_pool_list_waiting(pool, limit, &count));
    return count;
}

static atomic_bool may_leave;

static void linger(void)
{
    AWAIT(may_leave);
}

TEST(retired_worker_is_listed_until_its_finalizer_returns)
{
    open_pool((Options){.limits = {.max_workers = 1, .core_workers = 1}, .finalizer = linger});
    await_end(submit(nothing));
    CHECK_EQ(count_threads(TP_ROLE_WORKER), 1);
    tp_pool_shutdown(pool, TP_SHUTDOWN, TP_FOREVER, NULL);
    AWAIT(count_threads(TP_ROLE_RETIRED) == 1);
    CHECK_EQ(count_threads(TP_ROLE_WORKER), 0);
    may_leave = true;
    AWAIT(count_threads(TP_ROLE_RETIRED) == 0);
    close_pool();
}

TEST(busy_worker_is_listed_with_its_job_and_its_start)
{
    open_pool((Options){.timings = true, .limits = {1, 1}});
    Task *running = occupy_worker();
    size_t count;
    tp_thread_view *views = tp_pool_list_threads(pool, &count);
    CHECK_EQ(count, 1);
    CHECK(views[0].job.task == &running->core && views[0].started > 0 && !views[0].is_idle);
    free(views);
    close_pool();
}

TEST(looking_inside_without_memory_fails_and_changes_nothing)
{
    open_fixed(1);
    occupy_worker();
    submit(nothing);
    size_t count;
    arm_fault(NO_MEMORY, 0, true);
    CHECK(!tp_pool_list_threads(pool, &count));
    CHECK(!tp_pool_list_waiting(pool, 1, &count));
    CHECK_EQ(tp_pool_start_trace(pool, &count, 1), TP_NO_MEMORY);
    disarm_fault();
    arm_fault(NO_MEMORY, 1, false);
    CHECK(!tp_pool_list_waiting(pool, 1, &count));
    CHECK(disarm_fault());
    CHECK_EQ(count_waiting(SIZE_MAX), 1);
    close_pool();
}

TEST(trace_has_one_owner_and_ends_the_slices_that_are_open)
{
    const char owner = 0, stranger = 0;
    open_fixed(1);
    occupy_worker();
    CHECK_EQ(tp_pool_start_trace(pool, &owner, 1), TP_OK);
    CHECK_EQ(tp_pool_start_trace(pool, &stranger, 1), TP_FULL);
    submit(nothing);
    CHECK(!tp_pool_stop_trace(pool, &stranger));
    tp_trace *trace = tp_pool_stop_trace(pool, &owner);
    CHECK_EQ(trace->count, 2);
    CHECK_EQ(trace->events[0].kind, TP_EVENT_OPEN_SLICE);
    CHECK_EQ(trace->before[TP_EVENT_QUEUED].value, 1); /* from the event that has been replaced */
    free(trace);
    close_pool();
}

/* For the sanitizers. */
TEST(busy_pool_can_be_listed_and_traced)
{
    enum { ROUNDS = 100, TASKS = 10 };
    open_fixed(3);
    for (size_t round = 0; round < ROUNDS; round++) {
        CHECK_EQ(tp_pool_start_trace(pool, &round, 4), TP_OK);
        for (size_t i = 0; i < TASKS; i++) {
            enqueue(with_task_timeout(HOUR, keyed(i % 3, nothing)));
        }
        CHECK(count_waiting(2) <= 2);
        CHECK(count_threads(TP_ROLE_WORKER) <= 3);
        free(tp_pool_stop_trace(pool, &round));
    }
    CHECK_EQ(close_pool().submitted, ROUNDS * TASKS);
}
