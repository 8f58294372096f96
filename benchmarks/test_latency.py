"""Delays that a pool can cause, none of which may be longer than under the standard pool."""

import asyncio
import itertools
import random
import statistics
import threading
import time

import pytest
from work import each, identity
from workloads import compute


def percentile(values, rank):
    return statistics.quantiles(values, n=100, method="inclusive")[rank - 1]


def sleep_and_stamp(seconds):
    time.sleep(seconds)
    return time.perf_counter()


def delay_to_reader(pool, seconds, count, rank):
    """A result can be read from when its task and all of the earlier ones have ended."""
    delays, readable = [], 0
    for ended in pool.map(sleep_and_stamp, [seconds] * count):
        readable = max(readable, ended)
        delays.append(time.perf_counter() - readable)
    return percentile(delays, rank)


def test_median_delay_to_the_reader(race, pair):
    contenders = each(pair(), delay_to_reader, 0.0002, 1000, 50)
    race("from a 0.2 ms task's end to the map's reader, median", 1, contenders, floor=1)


def test_worst_delay_to_the_reader(race, pair):
    contenders = each(pair(), delay_to_reader, 0.005, 200, 99)
    race("from a 5 ms task's end to the map's reader, 99th percentile", 1, contenders, floor=1)


@pytest.mark.parametrize("length", [20, 100])
def test_short_maps_whose_tasks_wait_for_the_reader(race, pair, length):
    def in_step(pool):
        for _ in range(1000 // length):
            turn = threading.Semaphore()
            for _ in pool.map(threading.Semaphore.acquire, [turn] * length):
                turn.release()

    race(f"maps of {length} that wait for the reader", 1000, each(pair(1), in_step), floor=1)


@pytest.mark.parametrize("length", [20, 100])
def test_short_maps_whose_reader_works(race, pair, length):
    def overlap(pool):
        for _ in range(1000 // length):
            for _ in pool.map(time.sleep, [0.0002] * length):
                compute(2000)

    title = f"maps of {length} whose reader works on each result"
    race(title, 1000, each(pair(), overlap), floor=1)


def longest_stall(pool, arguments):
    gate = threading.Event()
    pool.submit(gate.wait)
    last = [pool.submit(sorted, argument) for argument in arguments][-1]
    ticks = [time.perf_counter()]
    gate.set()
    while len(ticks) < 2 or not last.done():
        time.sleep(0.001)
        ticks.append(time.perf_counter())
    return max(after - before for before, after in itertools.pairwise(ticks))


def test_slow_c_calls_after_quick_ones(race, pair):
    numbers = [random.random() for _ in range(150_000)]
    contenders = each(pair(1), longest_stall, [[1]] * 2000 + [numbers] * 30)
    race("another thread's longest stall, slow C calls after quick", 1, contenders, floor=1)


async def timer_lags(count, pause=0.005):
    lags = []
    for _ in range(count):
        start = time.perf_counter()
        await asyncio.sleep(pause)
        lags.append(time.perf_counter() - start - pause)
    return lags


def timer_lag_beside_round_trips(pool):
    stop = threading.Event()

    def round_trips():
        while not stop.is_set():
            pool.submit(identity, None).result()

    neighbour = threading.Thread(target=round_trips)
    neighbour.start()
    try:
        return percentile(asyncio.run(timer_lags(200)), 99)
    finally:
        stop.set()
        neighbour.join()


def test_timer_lag(race, pair):
    contenders = each(pair(), timer_lag_beside_round_trips)
    race("a loop's timer lag beside submit().result(), 99th percentile", 1, contenders, floor=1)


def start_workers(pool, count):
    """They are released one at a time, so as not to fight for the GIL."""
    release, finished = threading.Semaphore(0), threading.Semaphore(0)
    for _ in range(count):
        pool.submit(lambda: release.acquire() and finished.release())
    for _ in range(count):
        release.release()
        finished.acquire()


def shut_down_idle_workers(like, count):
    with type(like)(count) as pool:
        start_workers(pool, count)
        time.sleep(0.1)
        start = time.perf_counter()
    return time.perf_counter() - start


def test_shutting_down_many_workers(race, pair):
    contenders = each(pair(), shut_down_idle_workers, 5000)
    race("shutting down 5,000 idle workers", 1, contenders, floor=1, rounds=3)
