"""map() and map_unordered(), and work that can use more than one core."""

import collections
import hashlib
import os
import sys
import time
from multiprocessing.pool import ThreadPool

import pytest
from work import each, identity

import tpool

HAS_GIL = getattr(sys, "_is_gil_enabled", lambda: True)()


@pytest.fixture
def mappers(pair, stack):
    return pair() | {"ThreadPool": stack.enter_context(ThreadPool(4))}


def map_all(pool, fn, items, **options):
    list(pool.map(fn, items, **options))


def submit_each(pool, fn, items):
    for future in [pool.submit(fn, item) for item in items]:
        future.result()


@pytest.mark.parametrize("count", [200, pytest.param(50_000, marks=pytest.mark.main)])
def test_map(race, mappers, count):
    contenders = each(mappers, map_all, identity, range(count))
    contenders["built-in map"] = lambda: list(map(identity, range(count)))
    targets = {"floor": 60} if count == 50_000 else {"rounds": 25}
    race(f"list(map()), {count:,}", count, contenders, **targets)


@pytest.mark.main
@pytest.mark.parametrize("count", [50_000, 500_000])
def test_map_beside_the_built_in(race, pair, count):
    pool, items = pair()["tpool"], range(count)
    contenders = {
        "built-in map": lambda: list(map(identity, items)),
        "tpool": lambda: map_all(pool, identity, items),
    }
    title = f"list(map()), {count:,}, at the limit"
    race(title, count, contenders, baseline="built-in map", goal=0.8, rounds=15)


def first_map(make_pool, items):
    with make_pool(4) as pool:
        start = time.perf_counter()
        map_all(pool, identity, items)
        return time.perf_counter() - start


def test_first_map_on_a_preset(race):
    contenders = each({"Executor": tpool.Executor, "tpool": tpool.fixed}, first_map, range(50_000))
    race("the first map on a new fixed(4)", 50_000, contenders, baseline="Executor", goal=1)


def test_map_over_a_generator(race, mappers):
    contenders = each(mappers, lambda pool: map_all(pool, identity, (i for i in range(50_000))))
    race("map over a generator", 50_000, contenders)


def test_map_with_buffersize(race, pair):
    pools = pair()
    contenders = each(pools, map_all, identity, range(50_000))
    contenders["tpool"] = lambda: map_all(pools["tpool"], identity, range(50_000), buffersize=64)
    race("map with buffersize=64", 50_000, contenders)


@pytest.mark.parametrize("count", [200, 50_000])
def test_map_unordered(race, mappers, count):
    items = range(count)
    contenders = {
        "standard": lambda: map_all(mappers["standard"], identity, items),
        "tpool": lambda: list(mappers["tpool"].map_unordered(identity, items)),
        "ThreadPool": lambda: list(mappers["ThreadPool"].imap_unordered(identity, items)),
        "built-in map": lambda: list(map(identity, items)),
    }
    race(f"map_unordered, {count:,}", count, contenders)


def test_map_unordered_over_a_generator(race, pair):
    pools = pair()
    contenders = each(pools, lambda pool: map_all(pool, identity, (i for i in range(50_000))))
    unordered = pools["tpool"].map_unordered
    contenders["tpool"] = lambda: list(unordered(identity, (i for i in range(50_000))))
    race("map_unordered over a generator", 50_000, contenders)


def test_skewed_map(race, mappers):
    def slow_at_first(i):
        if i < 40:
            time.sleep(0.005)

    contenders = each(mappers, map_all, slow_at_first, range(2000))
    race("map, the first 40 of 2,000 sleep 5 ms", 2000, contenders, floor=1)


def race_against_serial(race, mappers, title, fn, items):
    contenders = each(mappers, map_all, fn, items)
    contenders["tpool submit"] = lambda: submit_each(mappers["tpool"], fn, items)
    contenders["tpool map_unordered"] = lambda: list(mappers["tpool"].map_unordered(fn, items))
    contenders["serial"] = lambda: collections.deque(map(fn, items))
    race(title, len(items), contenders, baseline="serial", floor=1.6, goal=1.9, rounds=15)


@pytest.mark.main
def test_hashing(race, mappers):
    blocks = [os.urandom(16 * 1024) for _ in range(64)] * 150
    race_against_serial(race, mappers, "SHA-256 of 16 KiB", hashlib.sha256, blocks)


@pytest.mark.main
@pytest.mark.skipif(HAS_GIL, reason="needs a free-threaded build")
def test_python_work(race, mappers):
    def compute(_):
        total = 0
        for i in range(700):
            total += i * i
        return total

    race_against_serial(race, mappers, "about 20 µs of Python", compute, range(10_000))
