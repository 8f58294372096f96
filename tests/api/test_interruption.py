"""Cooperative interruption."""

import concurrent.futures
import threading
import time
from datetime import timedelta

import pytest
from calls import MOMENT, fill, start_sleeper
from support import PATIENCE, eventually, occupy

import tpool

# Each is given a pool that is full, blocks its submitters and has its worker stuck.
BLOCKING_CALLS = {
    "sleep": lambda full: tpool.sleep(PATIENCE),
    "result": lambda full: tpool.Future().result(),
    "result with a timeout": lambda full: tpool.Future().result(PATIENCE),
    "exception": lambda full: tpool.Future().exception(),
    "wait": lambda full: tpool.wait([tpool.Future()]),
    "wait for a standard future": lambda full: tpool.wait([concurrent.futures.Future()]),
    "as_completed": lambda full: next(tpool.as_completed([tpool.Future()])),
    "submit": lambda full: full.submit(int),
    "take": lambda full: full.queue.take(),
    "poll": lambda full: full.queue.poll(PATIENCE),
    "await_termination": lambda full: full.await_termination(),
    "shutdown_now": lambda full: full.shutdown_now(PATIENCE),
}
# Each is given a pool that has room but has its worker stuck.
BULK_CALLS = {
    "map of a list": lambda busy: next(busy.map(int, [1])),
    "map of an iterator": lambda busy: next(busy.map(int, iter([1]))),
    "map_unordered": lambda busy: next(busy.map_unordered(int, [1])),
    "invoke_all": lambda busy: busy.invoke_all([int]),
    "invoke_any": lambda busy: busy.invoke_any([int]),
}


@pytest.mark.parametrize("flagged", ["before the call", "during the call"])
@pytest.mark.parametrize("name", BLOCKING_CALLS | BULK_CALLS)
def test_every_blocking_call_raises_in_a_flagged_task(make_pool, gate, name, flagged):
    other = make_pool(1, queue=None if name in BULK_CALLS else 0, on_reject="block")
    occupy(other, gate)
    started, may_call = threading.Event(), threading.Event()

    def task():
        started.set()
        may_call.wait(PATIENCE)
        (BLOCKING_CALLS | BULK_CALLS)[name](other)

    future = make_pool(1).submit(task)
    assert started.wait(PATIENCE)
    if flagged == "during the call":
        may_call.set()
        time.sleep(MOMENT)  # nothing announces that it sleeps; were it not yet, it must raise too
    assert future.interrupt()
    may_call.set()
    assert isinstance(future.exception(PATIENCE / 2), tpool.Interrupted)
    assert (len(other.queue), other.stats().blocked_submitters) == (0, 0)


def test_interrupt_cancels_a_queued_task(make_pool, gate):
    [queued] = fill(make_pool(1, queue=1), gate)
    assert queued.interrupt() is True
    assert queued.cancelled()


def test_interrupt_says_when_it_did_nothing(make_pool, gate):
    pool = make_pool(1, queue=1)
    finished = pool.submit(int)
    finished.result()
    [cancelled] = fill(pool, gate)
    cancelled.cancel()
    assert (finished.interrupt(), cancelled.interrupt()) == (False, False)


def test_a_flagged_task_goes_on_and_its_result_stands(make_pool, gate):
    [future] = occupy(make_pool(1), gate)
    assert future.interrupt() is True
    assert future.running()
    gate.set()
    assert future.result(PATIENCE) is True


def test_the_flag_lasts_until_the_task_ends_and_never_reaches_the_next(make_pool):
    def task():
        eventually(tpool.interrupted)
        for _ in range(2):
            with pytest.raises(tpool.Interrupted):
                tpool.sleep(0)
        return tpool.interrupted()

    pool = make_pool(1)
    flagged, following = pool.submit(task), pool.submit(tpool.interrupted)
    eventually(flagged.running)
    flagged.interrupt()
    assert (flagged.result(PATIENCE), following.result(PATIENCE)) == (True, False)


def test_an_interruption_that_races_with_the_end_never_reaches_the_next_task(make_pool):
    pool = make_pool(1)
    for _ in range(1000):
        first, second = pool.submit(int), pool.submit(tpool.interrupted)
        first.interrupt()
        assert second.result(PATIENCE) is False


def test_the_flag_is_the_one_tasks_alone(make_pool):
    pool = make_pool(2)
    first, second = start_sleeper(pool), start_sleeper(pool)
    first.interrupt()
    assert isinstance(first.exception(PATIENCE), tpool.Interrupted)
    assert not tpool.wait([second], MOMENT).done
    assert not tpool.interrupted()


def test_done_callbacks_are_not_flagged(make_pool):
    flags = []
    with make_pool(1) as pool:
        future = start_sleeper(pool)
        future.add_done_callback(lambda _: flags.append(tpool.interrupted()))
        future.interrupt()
    assert flags == [False]


def test_a_flagged_task_can_still_read_a_finished_future(make_pool):
    pool = make_pool(1)
    finished = pool.submit(abs, -1)
    future = pool.submit(lambda: (eventually(tpool.interrupted), finished.result())[1])
    eventually(future.running)
    future.interrupt()
    assert future.result(PATIENCE) == 1


def test_cancel_does_not_flag_a_running_task(make_pool, gate):
    future = make_pool(1).submit(lambda: gate.wait(PATIENCE) and tpool.interrupted())
    eventually(future.running)
    assert not future.cancel()
    gate.set()
    assert future.result(PATIENCE) is False


@pytest.mark.parametrize("seconds", [MOMENT, timedelta(seconds=MOMENT)], ids=repr)
def test_sleep_takes_its_time_on_any_thread(make_pool, seconds):
    start = time.monotonic()
    tpool.sleep(seconds)
    make_pool(1).submit(tpool.sleep, seconds).result()
    assert time.monotonic() - start >= 2 * MOMENT
