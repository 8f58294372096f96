"""abandon_after: getting back the worker of a call that does not return."""

import asyncio
import gc
import logging
import operator
import threading
import weakref

import pytest
from calls import (
    AGES,
    MOMENT,
    assert_stats,
    await_stats,
    options_for,
    results,
    start_sleeper,
    time_out,
)
from support import PATIENCE, eventually, occupy

import tpool


def abandon(pool, task):
    future = task.start_on(pool)
    assert future.interrupt()
    assert isinstance(future.exception(PATIENCE), tpool.Interrupted)
    return future


def let_return(task):
    task.released.set()
    task.thread.join(PATIENCE)
    assert not task.thread.is_alive()


def test_a_new_worker_takes_its_place_with_every_queue_and_policy(make_pool, stuck, setup):
    pool = make_pool(1, abandon_after=MOMENT, **options_for(setup, 1))
    future, queued = stuck.start_on(pool), pool.submit(threading.current_thread)
    future.interrupt()
    assert queued.result(PATIENCE) is not stuck.thread
    assert isinstance(future.exception(PATIENCE), tpool.Interrupted)
    assert isinstance(future.exception(), Exception)
    assert_stats(pool, workers=1, running=0, abandoned=1, failed=1, succeeded=1, timed_out=0)
    assert pool.running_tasks() == []


def test_a_call_is_abandoned_however_it_was_submitted(make_pool, stuck, door, background, uncaught):
    pool = make_pool(1, abandon_after=MOMENT)
    caller = background(door, pool, stuck)
    assert stuck.started.wait(PATIENCE)
    pool.shutdown_now()
    assert pool.await_termination(PATIENCE)
    assert_stats(pool, abandoned=1, failed=1)
    let_return(stuck)
    caller.exception(PATIENCE)


def test_it_frees_room_for_a_blocked_submitter(make_pool, stuck):
    pool = make_pool(1, queue=0, on_reject="block", block_timeout=PATIENCE, abandon_after=MOMENT)
    stuck.start_on(pool).interrupt()
    assert pool.submit(abs, -7).result(PATIENCE) == 7


def test_a_task_that_timed_out_keeps_that_error_and_counts_once(make_pool, stuck):
    pool = make_pool(1, abandon_after=MOMENT)
    future = time_out(pool, stuck)
    pool.shutdown()
    assert isinstance(future.exception(0), tpool.TaskTimeout)
    stats = pool.stats()
    assert stats.abandoned >= 1
    assert stats.submitted == stats.timed_out == stats.failed


def test_it_is_logged_once_with_the_function(make_pool, stuck, log):
    with make_pool(1, abandon_after=0) as pool:
        stuck.start_on(pool).interrupt()
    [record] = log.records
    assert record.levelno == logging.WARNING
    assert f"abandoned {stuck!r}" in record.getMessage()


def test_the_future_ends_although_the_task_is_stuck_in_the_log(make_pool, stuck, log):
    def task():
        with log.handler.lock:
            stuck()

    future = make_pool(1, abandon_after=MOMENT).submit(task)
    assert stuck.started.wait(PATIENCE)
    future.interrupt()
    assert isinstance(future.exception(PATIENCE), tpool.Interrupted)


def test_by_default_nothing_is_abandoned(make_pool, stuck):
    pool = make_pool(1)
    time_out(pool, stuck)
    pool.shutdown_now()
    assert not pool.await_termination(5 * MOMENT)
    assert_stats(pool, abandoned=0, running=1)


def test_a_task_that_is_not_interrupted_is_never_abandoned(make_pool, gate):
    pool = make_pool(1, abandon_after=0)
    futures = occupy(pool, gate)
    pool.shutdown(wait=False)
    assert not pool.await_termination(5 * MOMENT)
    gate.set()
    assert results(futures) == [True]


def test_a_task_that_returns_in_time_keeps_its_worker(make_pool):
    pool = make_pool(1, abandon_after=AGES)
    worker = pool.submit(threading.current_thread).result(PATIENCE)
    start_sleeper(pool).interrupt()
    assert pool.submit(threading.current_thread).result(PATIENCE) is worker
    pool.shutdown()
    assert_stats(pool, abandoned=0)


def test_a_shield_does_not_keep_a_task_from_being_abandoned(make_pool, stuck):
    def task():
        with tpool.shield():
            stuck()

    future = make_pool(1, abandon_after=MOMENT).submit(task)
    assert stuck.started.wait(PATIENCE)
    future.interrupt()
    assert isinstance(future.exception(PATIENCE), tpool.Interrupted)


async def leave_async_with(pool):
    async with pool:
        pass


@pytest.mark.parametrize(
    "close",
    [
        operator.methodcaller("shutdown"),
        operator.methodcaller("__exit__", None, None, None),
        lambda pool: asyncio.run(leave_async_with(pool)),
    ],
    ids=["shutdown", "with", "async with"],
)
def test_closing_does_not_wait_for_it(make_pool, stuck, close):
    pool = make_pool(1, abandon_after=2 * MOMENT)
    future = stuck.start_on(pool)
    future.interrupt()
    close(pool)
    assert (pool.is_terminated, future.done(), stuck.has_returned) == (True, True, False)


def test_beyond_max_workers_each_takes_up_a_place_until_one_returns(make_pool, make_stuck):
    pool, tasks = make_pool(2, abandon_after=0), [make_stuck() for _ in range(4)]
    for task in tasks:
        abandon(pool, task)
    queued = pool.submit(abs, -7)
    assert not tpool.wait([queued], 5 * MOMENT).done
    assert_stats(pool, workers=0, abandoned=4)
    let_return(tasks[0])
    assert queued.result(PATIENCE) == 7


def test_a_resize_gives_a_pool_that_has_no_place_left_some_more(make_pool, make_stuck):
    pool = make_pool(1, abandon_after=0)
    abandon(pool, make_stuck()), abandon(pool, make_stuck())
    queued = pool.submit(abs, -7)
    pool.resize(max_workers=2)
    assert queued.result(PATIENCE) == 7


@pytest.mark.parametrize("lacks", ["a place", "its key"])
def test_shutdown_fails_the_tasks_that_only_its_return_could_start(make_pool, make_stuck, lacks):
    pool = make_pool(1, abandon_after=0)
    view = pool.options(key="key" if lacks == "its key" else None)
    for _ in range(1 if lacks == "its key" else 2):
        abandon(view, make_stuck())
    stranded = view.submit(int)
    pool.shutdown()
    assert isinstance(stranded.exception(0), tpool.BrokenThreadPool)
    assert "abandoned" in str(stranded.exception())


def test_its_key_stays_taken_until_it_returns(make_pool, stuck):
    pool = make_pool(1, abandon_after=0)
    abandon(pool.options(key="key"), stuck)
    following = pool.options(key="key").submit(lambda: stuck.has_returned)
    assert pool.options(key="other").submit(abs, -7).result(PATIENCE) == 7
    stuck.released.set()
    assert following.result(PATIENCE) is True


def test_a_late_return_changes_nothing_and_ends_the_thread(make_pool, stuck):
    finalized, callbacks = [], []
    pool = make_pool(
        1, abandon_after=0, finalizer=lambda: finalized.append(threading.current_thread())
    )
    future = abandon(pool, stuck)
    future.add_done_callback(callbacks.append)
    pool.submit(int).result(PATIENCE)
    before, error = pool.stats(), future.exception()
    let_return(stuck)
    assert (pool.stats(), future.exception()) == (before, error)
    assert (finalized, callbacks) == ([stuck.thread], [future])


@pytest.mark.parametrize("ending", ["shutdown", "dropped"])
def test_it_can_return_after_the_pool_is_gone(stuck, ending):
    class Pool(tpool.Executor):
        def terminated(self):
            events.append("terminated")

    def task():
        with tpool.on_interrupt(int), tpool.shield():
            stuck()
        events.append(tpool.interrupted())

    events = []
    pool = Pool(1, "gone", abandon_after=0, finalizer=lambda: events.append("finalized"))
    future = pool.options(key=("key",), task_timeout=AGES).submit(task)
    assert stuck.started.wait(PATIENCE)
    future.interrupt()
    future.exception(PATIENCE)
    getattr(pool, ending, int)()
    pool, future = weakref.ref(pool), weakref.ref(future)
    eventually(lambda: not any(each.name == "gone-timer" for each in threading.enumerate()))
    gc.collect()
    assert pool() is None
    let_return(stuck)
    assert events == ["terminated"] * (ending == "shutdown") + [True, "finalized"]
    gc.collect()
    assert future() is None


def test_an_abandoned_task_can_still_use_its_pool(make_pool, stuck):
    pool, seen = make_pool(1, abandon_after=0), []

    def task():
        stuck()
        with tpool.shield():
            seen.append(pool.submit(abs, -7).result())
            pool.shutdown()

    future = pool.submit(task)
    assert stuck.started.wait(PATIENCE)
    future.interrupt()
    future.exception(PATIENCE)
    let_return(stuck)
    assert seen == [7]
    assert pool.await_termination(PATIENCE)


def test_a_task_on_a_spare_can_be_abandoned(make_pool, stuck):
    pool, children = make_pool(1, abandon_after=0), []

    def parent():
        children.append(pool.submit(stuck))
        return children[0].exception(), pool.submit(abs, -7).result()

    future = pool.submit(parent)
    assert stuck.started.wait(PATIENCE)
    children[0].interrupt()
    assert future.result(PATIENCE) == (children[0].exception(), 7)


def test_abandoning_a_periodic_run_ends_the_schedule(make_pool, stuck):
    pool = make_pool(1, kind=tpool.ScheduledExecutor, task_timeout=MOMENT, abandon_after=MOMENT)
    future = pool.schedule_at_fixed_rate(0, MOMENT, stuck)
    assert isinstance(future.exception(PATIENCE), tpool.Interrupted)
    stuck.released.set()
    await_stats(pool, running=0, queued=0, abandoned=1, failed=1)


def test_a_return_that_races_with_abandonment_gives_one_outcome(make_pool):
    pool = make_pool(2, abandon_after=0)
    failures, callbacks = 0, []

    def task(started, steps):
        started.set()
        eventually(tpool.interrupted)
        return sum(range(steps))

    for steps in range(300):
        started = threading.Event()
        future = pool.options(key="key").submit(task, started, steps)
        future.add_done_callback(callbacks.append)
        assert started.wait(PATIENCE)
        future.interrupt()
        failures += future.exception(PATIENCE) is not None
    pool.shutdown()
    assert len(set(callbacks)) == len(callbacks) == 300
    assert_stats(pool, abandoned=failures, failed=failures, succeeded=300 - failures)
