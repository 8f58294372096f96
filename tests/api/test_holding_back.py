"""Tasks that were held back still start: beside busy threads, and across resizes and forks."""

import asyncio
import hashlib
import itertools
import math
import operator
import os
import sys
import threading
from functools import partial

import pytest
from calls import results
from support import PATIENCE, assert_exits_cleanly

import tpool

WORKERS = 6
QUICK_CALLS = [partial(os.stat, ".")] * 2000


def meeting(count):
    """Return calls of which none returns until all have started."""
    return [partial(threading.Barrier(count).wait, PATIENCE)] * count


def through_submit(pool, calls):
    return results([pool.submit(call) for call in calls])


def through_map(pool, calls):
    return list(pool.map(operator.call, calls))


def through_run(pool, calls):
    async def gather():
        return await asyncio.gather(*map(pool.run, calls))

    return asyncio.run(gather())


def spin_in_python(stop):
    while not stop.is_set():
        pass


def compute_without_the_gil(stop):
    while not stop.is_set():
        hashlib.pbkdf2_hmac("sha256", b"password", b"salt", 20_000)


def keep_another_pool_busy(stop):
    with tpool.Executor(WORKERS) as other:
        while not stop.is_set():
            through_map(other, QUICK_CALLS)


@pytest.mark.parametrize("way_in", [through_submit, through_map, through_run])
@pytest.mark.parametrize("work", [spin_in_python, compute_without_the_gil, keep_another_pool_busy])
def test_tasks_that_need_each_other_finish_beside_a_busy_thread(make_pool, work, way_in):
    pool, stop = make_pool(WORKERS), threading.Event()
    neighbour = threading.Thread(target=work, args=[stop])
    through_map(pool, QUICK_CALLS)
    neighbour.start()
    try:
        arrivals = way_in(pool, QUICK_CALLS[:20] + meeting(WORKERS))[-WORKERS:]
    finally:
        stop.set()
        neighbour.join()
    assert sorted(arrivals) == list(range(WORKERS))


@pytest.mark.parametrize("way_in", [through_submit, through_map, through_run])
@pytest.mark.parametrize("quick", [20, 200, 2000])
@pytest.mark.parametrize(
    "options", [{}, {"keep_alive": 1e-4, "allow_core_timeout": True}], ids=["stay", "retire"]
)
def test_new_pool_starts_every_thread_for_tasks_that_follow_quick_ones(
    make_pool, options, quick, way_in
):
    workers = 32
    calls = [int] * quick + meeting(workers)
    arrivals = way_in(make_pool(workers, **options), calls)[quick:]
    assert sorted(arrivals) == list(range(workers))


def test_threads_that_were_put_off_still_start_while_the_program_exits():
    source = f"""
        import threading, tpool

        pool, barrier = tpool.Executor(32), threading.Barrier(32, lambda: print("met"))
        for _ in range(2000):
            pool.submit(int)
        for _ in range(32):
            pool.submit(barrier.wait, {PATIENCE / 2})
    """
    assert assert_exits_cleanly(source) == "met\n"


@pytest.mark.parametrize("slow", [1, 2, 3])
def test_slow_initializer_does_not_keep_other_workers_from_starting(make_pool, gate, slow):
    numbers = itertools.count()

    def initialize():
        if next(numbers) in (slow, slow + 1):
            gate.wait(2 * PATIENCE)

    pool = make_pool(32, initializer=initialize)
    try:
        through_map(pool, QUICK_CALLS + meeting(WORKERS) + QUICK_CALLS)
    finally:
        gate.set()


@pytest.mark.parametrize("sizes", [(1, WORKERS), (2, 3 * WORKERS), (math.inf, WORKERS)])
def test_tasks_that_need_each_other_finish_across_resizes(make_pool, sizes):
    pool = make_pool(WORKERS, core_workers=1, growth="threads_first")
    resizes = [partial(pool.resize, max_workers=size) for size in sizes]
    calls = [call for resize in resizes for call in [*QUICK_CALLS, resize]]
    through_map(pool, calls + QUICK_CALLS + meeting(sizes[-1]))


@pytest.mark.parametrize("workers", [2**31, 2**32 + 1, 2**62, sys.maxsize])
def test_huge_maximum_does_not_overflow_the_limit(make_pool, workers):
    pool = make_pool(workers, core_workers=1, growth="threads_first")
    for _ in range(3):
        through_map(pool, QUICK_CALLS[:200] + meeting(WORKERS))
        assert 1 <= pool.stats().concurrency <= workers


@pytest.mark.skipif(not hasattr(os, "fork"), reason="forks")
def test_forked_child_starts_without_its_parents_limit():
    source = f"""
        import os, threading, warnings, tpool

        warnings.simplefilter("ignore", DeprecationWarning)
        with tpool.Executor({WORKERS}) as pool:
            list(pool.map(os.stat, ["."] * 20_000))
            if (child := os.fork()) == 0:
                print(pool.stats().concurrency, flush=True)
                list(pool.map(os.stat, ["."] * 2000))
                list(pool.map(threading.Barrier({WORKERS}).wait, [{PATIENCE}] * {WORKERS}))
                os._exit(0)
            assert os.waitpid(child, 0)[1] == 0
    """
    assert assert_exits_cleanly(source) == f"{WORKERS}\n"
