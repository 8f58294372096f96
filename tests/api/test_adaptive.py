"""max_workers is a ceiling: the pool may hold quick tasks back, and nothing else changes."""

import asyncio
import math
import operator
import os
import sys
import threading
import time
from functools import partial

import pytest
from calls import assert_stats, await_stats, results
from support import PATIENCE, assert_exits_cleanly, eventually, occupy

import tpool

WORKERS = 6

# They release the GIL for a moment each, which is when fewer running workers finish more.
QUICK_CALLS = [partial(os.stat, ".")] * 2000

QUEUES = {
    "linked": tpool.LinkedBlockingQueue,
    "ring": partial(tpool.ArrayBlockingQueue, 64),
    "deque": tpool.LinkedBlockingDeque,
    "priority": tpool.PriorityBlockingQueue,
    "delay": tpool.DelayQueue,
    "handoff": tpool.SynchronousQueue,
}

either_setting = pytest.mark.parametrize("adaptive", [True, False])


def through_execute(pool, calls):
    finished = threading.Semaphore(0)
    for call in calls:
        pool.execute(lambda call=call: (call(), finished.release()))
    assert all(finished.acquire(timeout=PATIENCE) for _ in calls)


async def through_run(pool, calls):
    await asyncio.gather(*map(pool.run, calls))


def through_invoke_any(pool, calls):
    """The first success cancels the rest, so the quick calls go another way."""
    pool.invoke_all(calls[:-WORKERS])
    pool.invoke_any(calls[-WORKERS:])


WAYS_IN = {
    "submit": lambda pool, calls: results([pool.submit(call) for call in calls]),
    "options": lambda pool, calls: results([pool.options().submit(call) for call in calls]),
    "execute": through_execute,
    "map": lambda pool, calls: list(pool.map(operator.call, calls)),
    "map of a generator": lambda pool, calls: list(pool.map(operator.call, (c for c in calls))),
    "map_unordered": lambda pool, calls: list(pool.map_unordered(operator.call, calls)),
    "invoke_all": lambda pool, calls: results(pool.invoke_all(calls)),
    "invoke_any": through_invoke_any,
    "run": lambda pool, calls: asyncio.run(through_run(pool, calls)),
}


def run_quick_tasks(pool):
    WAYS_IN["map"](pool, QUICK_CALLS)


def meeting(count):
    """Return calls of which none returns until all have started."""
    return [partial(threading.Barrier(count).wait, PATIENCE)] * count


@pytest.mark.parametrize("way_in", WAYS_IN)
@pytest.mark.parametrize("queue", QUEUES)
def test_tasks_that_need_each_other_finish_after_quick_ones(make_pool, queue, way_in):
    pool = make_pool(WORKERS, queue=QUEUES[queue](), on_reject="block")
    for _ in range(2):
        WAYS_IN[way_in](pool, QUICK_CALLS + meeting(WORKERS))
    assert pool.stats().largest_workers == WORKERS


@either_setting
@pytest.mark.parametrize("workers", [2, 32, 256])
def test_every_worker_can_be_needed(make_pool, workers, adaptive):
    WAYS_IN["map"](make_pool(workers, adaptive=adaptive), QUICK_CALLS + meeting(workers))


def test_tasks_that_need_each_other_finish_although_they_keep_a_cpu_busy(make_pool):
    arrived, deadline = [], time.monotonic() + PATIENCE

    def spin():
        arrived.append(True)
        while len(arrived) < WORKERS:
            assert time.monotonic() < deadline

    WAYS_IN["map"](make_pool(WORKERS), QUICK_CALLS + [spin] * WORKERS)


@pytest.mark.parametrize("quick_between", [0, 50])
@pytest.mark.parametrize("workers", [WORKERS, 64])
@pytest.mark.parametrize("pause", [partial(time.sleep, 0), QUICK_CALLS[0]], ids=["sleep", "stat"])
def test_tasks_that_poll_for_each_other_finish(make_pool, pause, workers, quick_between):
    """They pass the GIL round, and so look like tasks of which fewer should run."""
    arrived, deadline = [], time.monotonic() + PATIENCE

    def poll():
        arrived.append(True)
        while len(arrived) < workers:
            assert time.monotonic() < deadline
            pause()

    calls = [poll, *QUICK_CALLS[:quick_between]] * workers
    pool = make_pool(workers)
    pool.prestart()  # among pollers that take every CPU, a thread can need a second to start
    WAYS_IN["map"](pool, QUICK_CALLS + calls)


@pytest.mark.parametrize("way_in", ["submit", "map"])
def test_tasks_that_need_each_other_finish_with_quick_ones_between(make_pool, way_in):
    calls = [call for meet in meeting(WORKERS) for call in [*QUICK_CALLS[:500], meet]]
    WAYS_IN[way_in](make_pool(WORKERS), calls)


def test_held_back_tasks_still_start_after_shutdown(make_pool):
    pool = make_pool(WORKERS)
    occupied = threading.Event()
    occupy(pool, occupied, WORKERS)
    futures = [pool.submit(call) for call in QUICK_CALLS + meeting(WORKERS)]
    pool.shutdown(wait=False)
    occupied.set()
    assert sorted(results(futures)[-WORKERS:]) == list(range(WORKERS))


def test_nested_waits_finish_after_quick_tasks_without_a_spare(make_pool):
    pool = make_pool(WORKERS)
    parents = [lambda: pool.submit(int).result()] * (WORKERS - 1)
    WAYS_IN["map"](pool, QUICK_CALLS + parents)
    assert pool.stats().largest_workers <= WORKERS


@either_setting
@pytest.mark.parametrize("queue", ["linked", "deque", "priority", "delay"])
def test_tasks_start_in_the_order_of_the_queue(make_pool, queue, adaptive):
    pool = make_pool(WORKERS, queue=QUEUES[queue](), adaptive=adaptive)
    started, leave = [], threading.Semaphore(0)
    for call in QUICK_CALLS:
        pool.submit(call)
    for n in range(2 * WORKERS):
        pool.submit(lambda n=n: started.append(n) or leave.acquire(timeout=PATIENCE))
    for count in range(WORKERS, 2 * WORKERS + 1):
        eventually(lambda count=count: len(started) >= count)
        assert sorted(started) == list(range(count))
        leave.release()
    leave.release(WORKERS)


@either_setting
def test_admission_is_exact_after_quick_tasks(make_pool, gate, adaptive):
    pool = make_pool(WORKERS, queue=len(QUICK_CALLS), adaptive=adaptive)
    run_quick_tasks(pool)
    pool.resize(capacity=3)
    for _ in range(WORKERS + 3):
        pool.submit(gate.wait, PATIENCE)
    with pytest.raises(tpool.RejectedError):
        pool.submit(int)
    await_stats(pool, workers=WORKERS, running=WORKERS, queued=3)


@either_setting
def test_workers_start_and_stay_as_they_would_otherwise(make_pool, adaptive):
    pool = make_pool(WORKERS, kind=tpool.fixed, adaptive=adaptive)
    for count in range(1, WORKERS + 1):
        pool.submit(int).result(PATIENCE)
        assert_stats(pool, workers=count)
    run_quick_tasks(pool)
    await_stats(pool, workers=WORKERS, idle_workers=WORKERS, largest_workers=WORKERS)


def test_workers_that_were_held_back_still_retire(make_pool):
    pool = make_pool(WORKERS, core_workers=1, growth="threads_first", keep_alive=0.001)
    run_quick_tasks(pool)
    await_stats(pool, workers=1)


def limits_seen_by_tasks(pool):
    calls = [*QUICK_CALLS[:100], lambda: pool.stats().concurrency] * 50
    return set(WAYS_IN["map"](pool, calls)[100::101])


def test_concurrency_is_from_one_to_max_workers(make_pool):
    pool = make_pool(WORKERS)
    limits = {pool.stats().concurrency, *limits_seen_by_tasks(pool), pool.stats().concurrency}
    assert limits <= set(range(1, WORKERS + 1))
    pool.resize(max_workers=1)
    assert_stats(pool, concurrency=1)


def test_concurrency_is_max_workers_without_adaptive(make_pool):
    pool = make_pool(WORKERS, adaptive=False)
    assert_stats(pool, concurrency=WORKERS)
    assert limits_seen_by_tasks(pool) == {WORKERS}
    for workers in 2, 20:
        pool.resize(max_workers=workers)
        assert_stats(pool, concurrency=workers)


def test_pool_without_a_maximum_has_a_concurrency(make_pool):
    pool = make_pool(math.inf)
    WAYS_IN["map"](pool, QUICK_CALLS[:200] + meeting(WORKERS))
    assert pool.stats().concurrency >= 1


@pytest.mark.parametrize("value", ["no", 2.5, [], None])
def test_adaptive_must_be_a_flag(value):
    with pytest.raises(TypeError, match="adaptive must be"):
        tpool.Executor(1, adaptive=value)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_idle_pool_has_no_extra_thread_and_never_wakes():
    source = f"""
        import os, pathlib, time, tpool

        def activity():
            others = set(os.listdir("/proc/self/task")) - before
            texts = [pathlib.Path("/proc/self/task", t, "status").read_text() for t in others]
            return sorted(line for text in texts for line in text.splitlines() if "ctxt" in line)

        def is_still():
            switches, cpu = activity(), time.process_time()
            time.sleep(0.3)
            return time.process_time() - cpu < 0.03 and activity() == switches

        before = set(os.listdir("/proc/self/task"))
        with tpool.Executor({WORKERS}) as pool:
            pool.prestart()
            list(pool.map(os.stat, ["."] * 20_000))
            assert any(is_still() for _ in range(10))
            print(len(set(os.listdir("/proc/self/task")) - before))
    """
    assert assert_exits_cleanly(source) == f"{WORKERS}\n"
