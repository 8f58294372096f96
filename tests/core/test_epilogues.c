/* Users' code between two jobs. It may block, so no task may be left to wait for its worker. */
#include "host.h"

static Task *submit_with_destructor(Action *body, Action *destructor)
{
    Task *task = new_task(body);
    task->destructor = destructor;
    CHECK_EQ(offer(task), TP_OK);
    return task;
}

TEST(blocked_destructor_strands_no_task_that_comes_before_or_after_it_begins)
{
    for (size_t round = 0; round < 50; round++) {
        open_fixed(2);
        CHECK(round % 2 || (prestart() == TP_OK && prestart() == TP_OK));
        Task *first = submit_with_destructor(nothing, hold);
        await_end(first);
        CHECK_EQ(await_end(submit(nothing)), TP_OK);
        let_go(first);
        close_pool();
    }
}

TEST(worker_in_a_destructor_holds_no_job_and_is_not_idle)
{
    open_fixed(1);
    Task *first = new_task(nothing);
    first->destructor = hold;
    Task *running = occupy_worker();
    CHECK_EQ(offer(first), TP_OK);
    Task *next = submit(nothing);
    let_go(running);
    await_end(first);
    AWAIT(stats().idle_workers == 0);
    CHECK_EQ(stats().running, 0);
    CHECK(tp_place_is_waiting(cancel(next)));
    let_go(first);
    close_pool();
}

TEST(worker_in_a_callback_has_made_room)
{
    open_pool((Options){TP_HANDOFF, .limits = {1, 1}});
    Task *first = new_task(nothing);
    first->callback = hold;
    CHECK_EQ(offer(first), TP_OK);
    await_end(first);
    submit(nothing);
    let_go(first);
    close_pool();
}

static void announce_user_code(Task *task)
{
    (void)task;
    size_t running = stats().running;
    tp_before_user_code();
    tp_before_user_code();
    CHECK_EQ(stats().running, running);
    CHECK_EQ(stats().idle_workers, 0);
}

TEST(announcing_user_code_does_nothing_off_a_worker_in_a_job_or_again)
{
    open_fixed(1);
    announce_user_code(NULL);
    submit_with_destructor(announce_user_code, announce_user_code);
    close_pool();
}
