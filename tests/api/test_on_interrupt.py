"""on_interrupt() and shield()."""

import asyncio
import contextlib
import gc
import socket
import threading
import time

import pytest
from calls import AGES, MOMENT, Failure, fail, logged_errors, options_for
from support import PATIENCE, eventually

import tpool


class Reader:
    """A task that is blocked in a socket, which its callback shuts."""

    def __init__(self):
        self.is_inside, self.has_ended = threading.Event(), threading.Event()
        self.callers = []

    def __call__(self):
        def shut():
            self.callers.append(threading.current_thread())
            near.shutdown(socket.SHUT_RDWR)

        near, far = socket.socketpair()
        near.settimeout(2 * PATIENCE)
        with near, far, tpool.on_interrupt(shut):
            self.is_inside.set()
            data = near.recv(1)
        self.has_ended.set()
        return data


def interrupt_self(pool):
    """From the only task that the pool is running, which flagged_inside() has submitted."""
    eventually(lambda: hasattr(pool, "only_future"))
    assert pool.only_future.interrupt()


def flagged_inside(pool, task):
    """Return the result of task(interrupt), where interrupt() flags that very task."""
    pool.only_future = pool.submit(task, lambda: interrupt_self(pool))
    return pool.only_future.result(PATIENCE)


def test_it_breaks_a_blocked_call_with_every_queue_and_policy(make_pool, setup):
    reader = Reader()
    future = make_pool(1, **options_for(setup, 1)).submit(reader)
    assert reader.is_inside.wait(PATIENCE)
    future.interrupt()
    assert reader.callers == [threading.current_thread()]
    assert future.result(PATIENCE) == b""


def test_the_error_of_a_broken_call_comes_out_as_it_is(make_pool):
    def task(interrupt):
        with tpool.on_interrupt(list):
            interrupt()
            fail()

    with pytest.raises(Failure):
        flagged_inside(make_pool(1), task)


@pytest.mark.parametrize("is_shielded", [False, True])
def test_an_unread_error_is_logged_unless_the_callback_has_run(make_pool, caplog, is_shielded):
    def task():
        with tpool.shield() if is_shielded else contextlib.nullcontext(), tpool.on_interrupt(list):
            pool.running_tasks()[0].future.interrupt()
            fail()

    with make_pool(1) as pool:
        pool.submit(task)
    gc.collect()
    assert ("Failure" in caplog.text) == is_shielded


def test_a_call_that_its_group_breaks_has_not_failed(make_pool):
    def task():
        with tpool.on_interrupt(is_broken.set):
            is_inside.set()
            is_broken.wait(PATIENCE)
            fail()

    is_inside, is_broken = threading.Event(), threading.Event()
    with make_pool(1).group() as group:
        future = group.submit(task)
        assert is_inside.wait(PATIENCE)
        group.cancel()
    assert isinstance(future.exception(), Failure)


def test_a_call_that_is_broken_through_its_future_fails_no_group(make_pool):
    def task():
        with tpool.on_interrupt(list):
            pool.running_tasks()[0].future.interrupt()
            fail()

    pool = make_pool(1)
    with pool.group() as group:
        future = group.submit(task)
    assert isinstance(future.exception(), Failure)


def test_stopping_the_pool_calls_it_however_the_task_was_submitted(
    make_pool, any_submit, door, background
):
    pool, reader = make_pool(1, kind=any_submit), Reader()
    caller = background(door, pool, reader)
    assert reader.is_inside.wait(PATIENCE)
    pool.shutdown_now()
    assert caller.result(PATIENCE) == b""


def test_a_timeout_calls_it(make_pool):
    pool, reader = make_pool(1, task_timeout=MOMENT), Reader()
    while not reader.is_inside.wait(5 * MOMENT):  # a deadline can come before the call
        assert isinstance(pool.submit(reader).exception(PATIENCE), tpool.TaskTimeout)
    assert reader.has_ended.wait(PATIENCE)


def test_cancelling_an_awaitable_calls_it(make_pool):
    async def main():
        awaitable = make_pool(1).run(reader)
        assert reader.is_inside.wait(PATIENCE)
        awaitable.cancel()

    reader = Reader()
    asyncio.run(main())
    assert reader.has_ended.wait(PATIENCE)


def test_an_error_in_the_pools_block_calls_it(make_pool):
    reader = Reader()
    with contextlib.suppress(Failure), make_pool(1, cancel_on_exit_error=True) as pool:
        future = pool.submit(reader)
        assert reader.is_inside.wait(PATIENCE)
        fail()
    assert future.result(0) == b""


def test_only_the_interrupted_tasks_callback_is_called(make_pool):
    pool, readers = make_pool(2), [Reader(), Reader()]
    futures = [pool.submit(reader) for reader in readers]
    assert all(reader.is_inside.wait(PATIENCE) for reader in readers)
    futures[0].interrupt()
    futures[1].cancel()
    pool.shutdown(wait=False)
    assert [len(reader.callers) for reader in readers] == [1, 0]


def test_it_is_called_on_entry_if_the_task_is_already_interrupted(make_pool):
    def task(interrupt):
        interrupt()
        with tpool.on_interrupt(lambda: events.append("callback")):
            events.append("block")

    events = []
    flagged_inside(make_pool(1), task)
    assert events == ["callback", "block"]


def test_each_is_called_once_and_the_innermost_first(make_pool):
    def task(interrupt):
        with (
            tpool.on_interrupt(lambda: events.append("outer")),
            tpool.on_interrupt(lambda: events.append("inner")),
        ):
            interrupt(), interrupt(), pool.shutdown_now()

    pool, events = make_pool(1), []
    flagged_inside(pool, task)
    assert events == ["inner", "outer"]


@pytest.mark.parametrize("body", [int, fail])
def test_it_is_not_called_after_its_block(make_pool, body):
    def task(interrupt):
        with contextlib.suppress(Failure), tpool.on_interrupt(lambda: events.append("callback")):
            body()
        interrupt()

    events = []
    flagged_inside(make_pool(1), task)
    assert events == []


def test_leaving_the_block_waits_for_a_callback_in_progress(make_pool, stuck, background):
    def task():
        with tpool.on_interrupt(stuck):
            is_inside.set()
            stuck.started.wait(PATIENCE)
        return stuck.has_returned

    is_inside = threading.Event()
    future = make_pool(1).submit(task)
    assert is_inside.wait(PATIENCE)
    background(future.interrupt)
    assert not tpool.wait([future], 5 * MOMENT).done
    stuck.released.set()
    assert future.result(PATIENCE) is True


def test_a_callback_that_races_with_leaving_runs_inside_the_block_or_not_at_all(make_pool):
    def callback(events):
        events.append("began")
        time.sleep(0)
        events.append("ended")

    def task(started, blocks):
        started.set()
        while not tpool.interrupted():
            blocks.append(events := [])
            with tpool.on_interrupt(lambda events=events: callback(events)):
                if len(blocks) % 2:
                    time.sleep(0)
                if tpool.interrupted():
                    eventually(lambda events=events: events)
            events.append("left")
            time.sleep(0)

    pool, seen = make_pool(1), set()
    for _ in range(500):
        started, blocks = threading.Event(), []
        future = pool.submit(task, started, blocks)
        assert started.wait(PATIENCE)
        time.sleep(0)
        future.interrupt()
        future.result(PATIENCE)
        seen.update(map(tuple, blocks))
    assert seen - {("left",)} == {("began", "ended", "left")}


@pytest.mark.parametrize("error", [Failure, SystemExit])
def test_a_callbacks_exception_is_logged_and_the_others_still_run(make_pool, log, error):
    def task(interrupt):
        with tpool.on_interrupt(called.set), tpool.on_interrupt(lambda: fail(error)):
            interrupt()

    called = threading.Event()
    flagged_inside(make_pool(1), task)
    assert called.is_set()
    assert logged_errors(log) == [("tpool", error)]


def test_a_callback_can_interrupt_again_and_stop_the_pool(make_pool):
    def task(interrupt):
        with tpool.on_interrupt(pool.shutdown_now), tpool.on_interrupt(interrupt):
            interrupt()

    pool = make_pool(1)
    flagged_inside(pool, task)
    assert pool.await_termination(PATIENCE)


def test_the_callbacks_of_two_tasks_can_interrupt_each_other(make_pool, background):
    def interrupt_other(own):
        in_callbacks.wait(PATIENCE)
        futures[1 - own].interrupt()

    def task(own):
        with tpool.on_interrupt(ended[own].set), tpool.on_interrupt(lambda: interrupt_other(own)):
            in_blocks.wait(PATIENCE)
            return ended[own].wait(PATIENCE)

    in_blocks, in_callbacks = threading.Barrier(3), threading.Barrier(2)
    pool, ended = make_pool(2), [threading.Event(), threading.Event()]
    futures = [pool.submit(task, own) for own in range(2)]
    in_blocks.wait(PATIENCE)
    for interrupting in [background(future.interrupt) for future in futures]:
        assert interrupting.result(PATIENCE)
    assert [future.result(PATIENCE) for future in futures] == [True, True]


def test_a_callback_that_blocks_holds_up_no_other_deadline(make_pool, stuck):
    def task():
        with tpool.on_interrupt(stuck):
            tpool.sleep(AGES)

    pool = make_pool(2, task_timeout=2 * MOMENT)
    while not stuck.started.wait(5 * MOMENT):
        pool.submit(task).exception(PATIENCE)
    assert isinstance(pool.submit(tpool.sleep, AGES).exception(PATIENCE), tpool.TaskTimeout)


def test_outside_a_task_the_blocks_do_nothing(make_pool, log):
    def use(*_):
        with tpool.on_interrupt(fail), tpool.shield():
            pass
        with tpool.on_interrupt(fail):
            uses.append(pool.shutdown_now())

    pool, uses = make_pool(1, finalizer=use), []
    pool.prestart()
    use()
    pool.shutdown()
    assert (uses, log.records) == ([[], []], [])


def test_a_callback_must_be_callable():
    with pytest.raises(TypeError, match="callback must be a callable, not 3"):
        tpool.on_interrupt(3)


@pytest.mark.parametrize("make", [lambda: tpool.on_interrupt(int), tpool.shield])
def test_one_object_serves_one_block_at_a_time(make_pool, make):
    def task(block):
        for _ in range(2):
            with block, pytest.raises(RuntimeError, match="already in use"), block:
                pass

    make_pool(1).submit(task, make()).result(PATIENCE)


# shield


@pytest.mark.parametrize("is_flagged_before", [True, False])
def test_clean_up_in_a_shield_is_not_interrupted(make_pool, is_flagged_before):
    def task(interrupt):
        if is_flagged_before:
            interrupt()
        with tpool.shield():
            with tpool.shield():
                interrupt()
            tpool.sleep(MOMENT)
            inside = tpool.interrupted(), pool.submit(abs, -7).result()
        return *inside, tpool.interrupted()

    pool = make_pool(1)
    assert flagged_inside(pool, task) == (False, 7, True)


def test_a_wait_in_a_shield_outlasts_a_timeout_and_the_pools_stopping(make_pool):
    def task():
        with tpool.shield():
            is_inside.set()
            outcomes.append(awaited.result())

    pool, awaited = make_pool(1, task_timeout=2 * MOMENT), tpool.Future()
    is_inside, outcomes = threading.Event(), []
    while not is_inside.wait(5 * MOMENT):
        assert isinstance(pool.submit(task).exception(PATIENCE), tpool.TaskTimeout)
    pool.shutdown_now()
    awaited.set_result(7)
    pool.shutdown()
    assert outcomes == [7]


def test_a_shield_puts_off_callbacks_until_it_is_left(make_pool):
    def task(interrupt):
        with tpool.on_interrupt(lambda: events.append("outer")):
            with tpool.shield(), tpool.on_interrupt(lambda: events.append("inner")):
                interrupt()
                events.append("clean-up")
            events.append("after")

    events = []
    flagged_inside(make_pool(1), task)
    assert events == ["clean-up", "outer", "after"]


def test_a_block_that_a_generator_leaves_open_does_not_reach_the_next_task(make_pool, door):
    def generator():
        with tpool.on_interrupt(lambda: events.append("stale")), tpool.shield():
            yield

    def task():
        with tpool.on_interrupt(lambda: events.append("own")):
            pool.shutdown_now()
            events.append(tpool.interrupted())
        with tpool.shield():
            suspended.close()
            events.append(tpool.interrupted())

    pool, suspended, events = make_pool(1), generator(), []
    door(pool, suspended.__next__)
    door(pool, task)
    assert [each for each in events if each != "stale"] == ["own", True, False]
