"""Conditions under which a pool that spins or hoards the GIL would lose, in time or in CPU."""

import os
import socket
import subprocess
import sys
import threading
import time

import pytest
from work import each, identity, in_batches, round_trips, submit_all

PATTERNS = {
    "submits": (submit_all, 20_000),
    "batches of 16": (in_batches, 3200),
    "round trips": (round_trips, 1000),
}


@pytest.fixture
def one_core():
    if not hasattr(os, "sched_setaffinity"):
        pytest.skip("needs sched_setaffinity")
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})  # threads started from here on inherit it
    yield
    os.sched_setaffinity(0, allowed)


@pytest.fixture
def busy_machine(stack):
    for _ in range(2):
        hog = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
        stack.callback(hog.kill)


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("condition", ["one_core", "busy_machine"])
def test_short_of_cores(request, race, pair, condition, pattern):
    request.getfixturevalue(condition)
    drive, count = PATTERNS[pattern]
    race(f"{condition.replace('_', ' ')}: {pattern}", count, each(pair(), drive, count), floor=1)


@pytest.mark.parametrize("workers", [1, 32, 256])
def test_worker_counts(race, pair, workers):
    race(f"max_workers={workers}", 20_000, each(pair(workers), submit_all, 20_000), floor=1)


def test_trickle(race, pair):
    def trickle(pool):
        for i in range(300):
            pool.submit(identity, i)
            time.sleep(0.001)

    race("one task a millisecond", 300, each(pair(), trickle), floor=1)


def test_sleeping_tasks(race, pair):
    contenders = each(pair(32), submit_all, 2000, lambda _: time.sleep(0.001))
    race("1 ms sleeps on 32 workers", 2000, contenders, floor=1)


def test_socket_tasks(race, pair, stack):
    local = threading.local()

    def echo(theirs):
        with theirs:
            while data := theirs.recv(16):
                theirs.sendall(data)

    def ping(_):
        if not hasattr(local, "ours"):
            local.ours, theirs = socket.socketpair()
            stack.enter_context(local.ours)
            threading.Thread(target=echo, args=(theirs,)).start()
        local.ours.sendall(b"ping")
        return local.ours.recv(16)

    race("socket round trips on 8 workers", 4000, each(pair(8), submit_all, 4000, ping), floor=1)


def test_tasks_that_wait_for_the_reader(race, pair):
    def two_ahead(pool):
        permits = threading.Semaphore(2)
        for _ in pool.map(lambda _: permits.acquire(), range(2000)):
            permits.release()

    race("map whose tasks wait for its reader", 2000, each(pair(1), two_ahead), floor=1)


def test_beside_a_cpu_bound_thread(race, pair):
    def start_sleepers(pool):
        starts, stop = [], []

        def sleeper(_):
            starts.append(time.perf_counter())
            time.sleep(0.2)

        def hog():
            while not stop:
                pass

        neighbour = threading.Thread(target=hog)
        neighbour.start()
        begin = time.perf_counter()
        submit_all(pool, 32, sleeper)
        stop.append(True)
        neighbour.join()
        return max(starts) - begin

    # One burst takes a whole number of switch intervals, by the luck of the GIL's queue.
    contenders = each(pair(32), lambda pool: sum(start_sleepers(pool) for _ in range(10)))
    race("starting 32 sleepers beside a CPU-bound thread", 10, contenders, floor=1)


def test_gil_wait_while_c_callables_drain(pair, note):
    pool, gate = pair(1)["tpool"], threading.Event()
    pool.submit(gate.wait)
    for _ in range(1_000_000):
        pool.execute(sum, range(20))
    last, waits = pool.submit(int), []
    gate.set()
    while not last.done():
        start = time.perf_counter()
        time.sleep(0.0001)
        waits.append(time.perf_counter() - start)
    note(
        f"longest wait for the GIL while a million C callables drain: {max(waits) * 1e3:.1f} ms "
        f"(switch interval {sys.getswitchinterval() * 1e3:.0f} ms)"
    )
