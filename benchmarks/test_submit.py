"""The cost of a task through submit()."""

import queue
import sys
import threading
import tracemalloc
from multiprocessing.pool import ThreadPool

import pytest
from work import after_idling, each, identity, in_batches, round_trips, submit_all

import tpool

HAS_GIL = getattr(sys, "_is_gil_enabled", lambda: True)()


def without_futures(pool, count):
    """fastthreadpool has none, so its results come through a queue."""
    results = queue.SimpleQueue()
    for i in range(count):
        pool.submit_done(identity, results.put, i)
    for _ in range(count):
        results.get()


def apply_all(pool, count):
    for result in [pool.apply_async(identity, (i,)) for i in range(count)]:
        result.get()


@pytest.mark.main
def test_submit_then_result(race, pools, slow_peer, stack):
    count = 50_000
    contenders = each(pools, submit_all, count)
    contenders |= each({"ThreadPool": stack.enter_context(ThreadPool(4))}, apply_all, count)
    if HAS_GIL and (fast := slow_peer("fastthreadpool")):
        fast_pool = stack.enter_context(fast.Pool(4))
        contenders |= each({"fastthreadpool": fast_pool}, without_futures, count)
    floor, goal = (25, 50) if HAS_GIL else (15, 40)
    race("50,000 submits, then each result", count, contenders, floor=floor, goal=goal)


@pytest.mark.parametrize("count", [500, 300_000])
def test_submit_other_sizes(race, pair, count):
    contenders = each(pair(), submit_all, count)
    race(f"{count:,} submits, then each result", count, contenders, rounds=3 if count > 500 else 25)


def from_threads(pool, count):
    threads = [threading.Thread(target=submit_all, args=(pool, count // 4)) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


@pytest.mark.main
def test_from_four_threads(race, pools):
    contenders = each(pools, from_threads, 50_000)
    race("50,000 submits from 4 threads", 50_000, contenders, floor=20, goal=40)


@pytest.mark.main
def test_batches(race, pools):
    race("batches of 16", 16_000, each(pools, in_batches, 16_000), floor=5, goal=20)


@pytest.mark.main
def test_round_trip(race, pools):
    race("submit().result() in a loop", 5000, each(pools, round_trips, 5000), floor=10, goal=80)


@pytest.mark.main
def test_round_trip_after_idling(race, pools):
    contenders = each(pools, after_idling, 200)
    race("submit().result() after 1 ms idle", 200, contenders, floor=1.5, goal=2.5)


@pytest.mark.main
def test_short_lived_pool(race, pair):
    def many_pools(like):
        for _ in range(100):
            with type(like)(4) as pool:
                list(pool.map(identity, range(8)))

    race("make a pool, map 8 items, shut down", 100, each(pair(), many_pools), floor=1, goal=2)


def queue_behind_gate(pool, count, measure=lambda: None):
    gate = threading.Event()
    pool.submit(gate.wait)
    futures = [None] * count
    before = measure()
    for i in range(count):
        futures[i] = pool.submit(identity, None)
    after = measure()
    gate.set()
    for future in futures:
        future.result()
    return before, after


@pytest.mark.main
def test_memory(pair, note):
    count, sizes = 100_000, {}
    for name, pool in pair(1).items():
        tracemalloc.start()
        before, after = queue_behind_gate(pool, count, lambda: tracemalloc.get_traced_memory()[0])
        tracemalloc.stop()
        sizes[name] = (after - before) / count
    note(
        f"memory per queued task: standard {sizes['standard']:.0f} B, "
        f"tpool {sizes['tpool']:.0f} B (floor 256 B, goal 176 B)"
    )


def test_cost_with_a_long_queue(race, stack):
    pool = stack.enter_context(tpool.Executor(1))

    def short_queues():
        for _ in range(500):
            queue_behind_gate(pool, 10_000)

    contenders = {
        "10,000 queued": short_queues,
        "tpool": lambda: queue_behind_gate(pool, 5_000_000),
    }
    race("5,000,000 queued", 5_000_000, contenders, baseline="10,000 queued", rounds=3)
