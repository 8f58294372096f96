"""Code that runs when a worker drops a result may block, and no task is stranded behind it."""

import asyncio
import operator
import queue
import threading
import time
import weakref

import pytest
from harness import OnDelete, Payload, size
from support import PATIENCE, eventually

import tpool


def with_weakref_callback(action):
    payload = Payload()
    weakref.finalize(payload, action)
    return payload


async def run_and_drop(pool, fn):
    await pool.run(fn)


async def run_and_abandon(pool, fn):
    pool.run(fn)


DROPS = {
    "submit": lambda pool, fn, _: pool.submit(fn),
    "submit and read": lambda pool, fn, _: pool.submit(fn).result(PATIENCE),
    "execute": lambda pool, fn, _: pool.execute(fn),
    "map": lambda pool, fn, _: pool.map(operator.call, [fn]),
    "map and read": lambda pool, fn, _: list(pool.map(operator.call, [fn])),
    "map of an iterator": lambda pool, fn, _: pool.map(operator.call, iter([fn])),
    "map_unordered": lambda pool, fn, _: pool.map_unordered(operator.call, [fn]),
    "run": lambda pool, fn, runner: runner.run(run_and_abandon(pool, fn)),
    "run and await": lambda pool, fn, runner: runner.run(run_and_drop(pool, fn)),
}

either_kind = pytest.mark.parametrize("kind", [OnDelete, with_weakref_callback])


@pytest.fixture
def runner():
    with asyncio.Runner() as runner:
        yield runner


def assert_task_starts_during_destructor(pool, drop, kind, runner):
    """Which thread drops the last reference is a race. The destructor blocks only on a worker."""
    tester, entered, release = threading.current_thread(), threading.Event(), threading.Event()

    def destructor():
        entered.set()
        if threading.current_thread() is not tester:
            release.wait(2 * PATIENCE)

    def connect():
        time.sleep(0.0002)
        return kind(destructor)

    try:
        drop(pool, connect, runner)
        eventually(lambda: runner.run(asyncio.sleep(0)) or entered.is_set())
        assert pool.submit(abs, -7).result(PATIENCE) == 7
    finally:
        release.set()


@either_kind
@pytest.mark.parametrize("drop", DROPS)
@pytest.mark.parametrize("prestarted", [0, 4], ids=["can grow", "others sleep"])
def test_new_task_starts_while_a_destructor_blocks(make_pool, runner, prestarted, drop, kind):
    pool = make_pool(4)
    pool.prestart(prestarted)
    for _ in range(size(50, 2000)):
        assert_task_starts_during_destructor(pool, DROPS[drop], kind, runner)


@either_kind
@pytest.mark.parametrize("drop", ["submit", "execute", "map"])
def test_queued_task_is_not_kept_for_a_worker_in_a_destructor(make_pool, gate, drop, kind):
    pool, seen = make_pool(2), queue.SimpleQueue()
    entered, ran = threading.Event(), threading.Event()

    def destructor():
        entered.set()
        seen.put(ran.wait(PATIENCE))

    pool.submit(entered.wait, PATIENCE)
    DROPS[drop](pool, lambda: gate.wait(PATIENCE) and kind(destructor), None)
    pool.submit(ran.set)
    gate.set()
    assert seen.get(timeout=2 * PATIENCE)


@either_kind
@pytest.mark.parametrize("drop", ["submit", "execute", "map"])
def test_no_task_runs_inside_a_destructor_that_waits_for_the_pool(make_pool, gate, drop, kind):
    pool, seen = make_pool(1), queue.SimpleQueue()

    def destructor():
        seen.put(pool.submit(threading.get_ident).result() != threading.get_ident())

    DROPS[drop](pool, lambda: gate.wait(PATIENCE) and kind(destructor), None)
    gate.set()
    assert seen.get(timeout=PATIENCE)
    assert not tpool.wait([pool.submit(int)], PATIENCE).not_done
