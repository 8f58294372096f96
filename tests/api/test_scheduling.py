"""ScheduledExecutor. Times are only ever checked for not being early."""

import itertools
import logging
import queue
import threading
import time
import weakref
from datetime import timedelta

import pytest
from calls import (
    AGES,
    MOMENT,
    Failure,
    assert_stats,
    await_stats,
    echo,
    fail,
    logged_errors,
    results,
    sleep_after,
)
from support import PATIENCE, assert_exits_cleanly, eventually, occupy

import tpool

TICK = MOMENT / 5


@pytest.fixture
def pool(make_pool):
    return make_pool(2, kind=tpool.ScheduledExecutor)


@pytest.fixture(params=["schedule_at_fixed_rate", "schedule_with_fixed_delay"])
def repeat(request):
    """repeat(pool, initial_delay, period, fn): each kind of periodic task in turn."""
    return getattr(tpool.ScheduledExecutor, request.param)


def take(box, count):
    return [box.get(timeout=PATIENCE) for _ in range(count)]


def test_it_is_an_executor_on_a_delay_queue(pool, door):
    assert isinstance(pool, tpool.Executor)
    assert isinstance(pool.queue, tpool.DelayQueue)
    assert door(pool, int) == 0


@pytest.mark.parametrize("delay", [-AGES, 0, TICK, timedelta(seconds=TICK)], ids=repr)
def test_schedule_makes_the_call_once(pool, delay):
    future = pool.schedule(delay, echo, 1, delay=2, fn=3)
    assert isinstance(future, tpool.Future)
    assert future.result(PATIENCE) == ((1,), {"delay": 2, "fn": 3})
    assert future.delay() == 0


def test_nothing_runs_early(pool):
    start, delays = time.monotonic(), [n * TICK for n in (5, 1, 4, 2, 3)]
    times = results([pool.schedule(delay, time.monotonic) for delay in delays])
    assert all(ran >= start + delay for ran, delay in zip(times, delays, strict=True))


def test_delay_is_the_time_left(pool):
    start = time.monotonic()
    future = pool.schedule(AGES, int)
    time.sleep(TICK)
    left = future.delay()
    assert AGES - (time.monotonic() - start) <= left <= AGES - TICK


def test_an_earlier_task_overtakes_the_one_that_the_worker_waits_for(make_pool):
    pool = make_pool(1, kind=tpool.ScheduledExecutor)
    distant = pool.schedule(AGES, int)
    await_stats(pool, idle_workers=1)
    assert pool.schedule(TICK, abs, -1).result(PATIENCE) == 1
    assert not distant.done()


def test_tasks_that_fall_due_together_run_together(make_pool):
    pool = make_pool(3, kind=tpool.ScheduledExecutor)
    everyone = threading.Barrier(3, timeout=PATIENCE)
    assert sorted(results([pool.schedule(TICK, everyone.wait) for _ in range(3)])) == [0, 1, 2]


def test_the_last_worker_stays_for_a_task_that_is_due_after_keep_alive(make_pool):
    pool = make_pool(1, kind=tpool.ScheduledExecutor, keep_alive=TICK, allow_core_timeout=True)
    assert pool.schedule(5 * TICK, abs, -1).result(PATIENCE) == 1
    await_stats(pool, workers=0)


def test_cancelling_the_last_task_lets_a_closed_pool_terminate(pool):
    future = pool.schedule(AGES, int)
    pool.shutdown(wait=False)
    assert not pool.await_termination(TICK)
    assert future.cancel()
    assert pool.await_termination(PATIENCE)


def test_a_periodic_task_repeats_with_its_arguments_and_is_never_early(pool, repeat):
    box, start = queue.SimpleQueue(), time.monotonic()
    future = repeat(pool, MOMENT, TICK, lambda *a, **k: box.put((time.monotonic(), a, k)), 1, fn=2)
    for n, (ran, *arguments) in enumerate(take(box, 4)):
        assert ran >= start + MOMENT + n * TICK
        assert arguments == [(1,), {"fn": 2}]
    assert not future.done()


def test_a_periodic_task_never_overlaps_itself(pool, repeat):
    box = queue.SimpleQueue()
    pool.prestart()
    repeat(pool, 0, TICK / 10, lambda: (box.put("start"), time.sleep(TICK), box.put("end")))
    assert take(box, 10) == ["start", "end"] * 5


def next_due(future):
    """Bounds on when the task is next due, once it has run and that is far ahead."""
    eventually(lambda: future.delay() > AGES / 2)
    before = time.monotonic()
    return before + future.delay(), future.delay() + time.monotonic()


def test_a_fixed_rate_counts_from_the_due_time_so_it_does_not_drift(pool):
    submitted = time.monotonic()
    future = pool.schedule_at_fixed_rate(0, AGES, time.sleep, MOMENT)
    accepted = time.monotonic()
    earliest, latest = next_due(future)
    assert submitted + AGES <= latest
    assert earliest <= accepted + AGES


def test_a_fixed_delay_counts_from_the_end_of_the_run(pool):
    submitted = time.monotonic()
    _, latest = next_due(pool.schedule_with_fixed_delay(0, AGES, time.sleep, MOMENT))
    assert latest >= submitted + MOMENT + AGES


@pytest.mark.parametrize("held_up_by", ["its own run", "another task"])
def test_missed_runs_collapse_into_one(make_pool, gate, held_up_by):
    pool, box = make_pool(1, kind=tpool.ScheduledExecutor), queue.SimpleQueue()
    if held_up_by == "another task":
        occupy(pool, gate)
    pool.schedule_at_fixed_rate(0, TICK, lambda: gate.wait(PATIENCE) and box.put(time.monotonic()))
    time.sleep(20 * TICK)
    released = time.monotonic()
    gate.set()
    # The late run, one for all those missed, one just falling due, and then a full period.
    assert take(box, 4)[-1] >= released + TICK


def test_an_exception_is_logged_and_the_schedule_goes_on(pool, repeat, caplog):
    # Logging a traceback may take several ticks, and the pool then rightly warns of that too.
    caplog.set_level(logging.ERROR, "tpool")
    box, count = queue.SimpleQueue(), itertools.count()
    future = repeat(pool, 0, TICK, lambda: box.put(n) if (n := next(count)) > 1 else fail())
    assert take(box, 2) == [2, 3]
    assert not future.done()
    assert logged_errors(caplog) == [("tpool", Failure)] * 2


def test_with_stop_on_error_it_ends_the_schedule_and_fails_the_future(make_pool, repeat):
    pool, count = make_pool(1, kind=tpool.ScheduledExecutor, stop_on_error=True), itertools.count()
    future = repeat(pool, 0, TICK, lambda: next(count) < 2 or fail())
    assert isinstance(future.exception(PATIENCE), Failure)
    assert next(count) == 3
    assert_stats(pool, queued=0, running=0, submitted=1, failed=1)


@pytest.mark.parametrize("how", ["cancel", "shutdown"])
def test_a_periodic_task_can_be_ended_in_mid_run(pool, repeat, gate, how):
    box = queue.SimpleQueue()
    future = repeat(pool, 0, TICK, lambda: (box.put("started"), gate.wait(PATIENCE)))
    take(box, 1)
    if how == "cancel":
        assert future.cancel()
        assert future.cancelled()
    else:
        pool.shutdown(wait=False)
    gate.set()
    await_stats(pool, running=0, queued=0, submitted=1, cancelled=1)
    assert tpool.wait([future], PATIENCE).done == {future}
    assert future.cancelled()
    assert box.empty()


def test_interrupting_a_run_ends_the_schedule(pool, repeat, caplog):
    started = threading.Event()
    future = repeat(pool, 0, TICK, sleep_after, started.set)
    assert started.wait(PATIENCE)
    assert future.interrupt()
    await_stats(pool, running=0, queued=0)
    assert future.done()
    assert caplog.records == []


def test_a_running_periodic_task_keeps_its_place_in_a_bounded_queue(make_pool, repeat, gate):
    pool = make_pool(1, kind=tpool.ScheduledExecutor, queue=1)
    repeat(pool, 0, TICK, gate.wait, PATIENCE)
    await_stats(pool, running=1)
    with pytest.raises(tpool.RejectedError):
        pool.schedule(AGES, int)


def test_shutdown_cancels_periodic_tasks_and_still_runs_one_shot_ones(pool, repeat):
    start = time.monotonic()
    periodic, one_shot = repeat(pool, AGES, AGES, int), pool.schedule(MOMENT, time.monotonic)
    pool.shutdown()
    assert periodic.cancelled()
    assert one_shot.result(0) >= start + MOMENT


def test_exit_cancels_periodic_tasks_and_still_runs_one_shot_ones():
    output = assert_exits_cleanly("""
        import tpool
        pool = tpool.ScheduledExecutor(1)
        periodic = pool.schedule_with_fixed_delay(0, 0.001, int)
        periodic.add_done_callback(lambda future: print(future.cancelled(), end=""))
        pool.schedule(0.05, lambda: print(" ran ", end=""))
    """)
    assert sorted(output.split()) == ["True", "ran"]


def test_shutdown_now_returns_the_tasks_that_are_not_due(pool, repeat):
    futures = [pool.schedule(AGES, int), repeat(pool, 2 * AGES, AGES, int)]
    assert [task.future for task in pool.shutdown_now()] == futures
    assert pool.await_termination(PATIENCE)


def test_a_periodic_task_keeps_its_pool_alive_until_it_is_cancelled(repeat):
    pool, box = tpool.ScheduledExecutor(1), queue.SimpleQueue()
    future, reference = repeat(pool, MOMENT, TICK, box.put, "ran"), weakref.ref(pool)
    del pool
    take(box, 2)
    assert reference().state is tpool.State.RUNNING
    future.cancel()
    eventually(lambda: reference() is None)


def test_a_forgotten_pool_still_runs_a_one_shot_task():
    assert tpool.ScheduledExecutor(1).schedule(TICK, abs, -1).result(PATIENCE) == 1
