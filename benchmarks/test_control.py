"""What deadlines, keys and groups cost, against a plain standard submit and as they pile up."""

import threading

import pytest
from work import each, identity, round_trips, submit_all

import tpool

COUNT = 50_000


def with_keys(pool, count, keys=1000, **options):
    for future in [pool.options(key=i % keys, **options).submit(identity, i) for i in range(count)]:
        future.result()


def in_a_group(pool, count):
    with pool.group() as group:
        submit_all(group, count)


def race_with_submit(race, pools, title, drive, **targets):
    contenders = each(pools, submit_all, COUNT) | {"tpool": lambda: drive(pools["tpool"], COUNT)}
    race(title, COUNT, contenders, **targets)


@pytest.mark.main
def test_task_timeout(race, pair):
    pools = pair(task_timeout=60)
    race_with_submit(race, pools, "50,000 submits with task_timeout", submit_all, floor=10, goal=20)


@pytest.mark.main
def test_keys(race, pair):
    race_with_submit(race, pair(), "50,000 submits over 1,000 keys", with_keys, floor=10, goal=20)


@pytest.mark.main
def test_group(race, pair):
    race_with_submit(race, pair(), "50,000 submits in a group", in_a_group, floor=10, goal=20)


@pytest.mark.parametrize("option", ["queue_timeout", "abandon_after"])
def test_other_limits(race, pair, option):
    race_with_submit(race, pair(**{option: 60}), f"50,000 submits with {option}", submit_all)


def test_round_trip_with_task_timeout(race, pair):
    race("round trip with task_timeout", 5000, each(pair(task_timeout=60), round_trips, 5000))


def behind_a_gate(pool, count, options_of):
    """They all wait at once, behind a task that takes the only worker."""
    gate = threading.Event()
    pool.options(**options_of(0)).submit(gate.wait)
    futures = [pool.options(**options_of(i)).submit(identity, i) for i in range(count)]
    gate.set()
    for future in futures:
        future.result()


PILES = {
    "keys": lambda i: {"key": i},
    "tasks behind one key": lambda i: {"key": "one"},
    "pending deadlines": lambda i: {"queue_timeout": 600 + i * 7919 % 101},
}


@pytest.mark.parametrize("title", PILES)
def test_a_million(race, stack, title):
    pool = stack.enter_context(tpool.Executor(1))

    def in_piles_of(size):
        return lambda: [behind_a_gate(pool, size, PILES[title]) for _ in range(10**6 // size)]

    contenders = {"10,000 at a time": in_piles_of(10_000), "tpool": in_piles_of(10**6)}
    race(f"a million {title}", 10**6, contenders, baseline="10,000 at a time", rounds=3)


def test_other_keys_beside_a_million_gated_tasks(race, stack):
    free, laden = (stack.enter_context(tpool.Executor(4)) for _ in range(2))
    stack.callback(laden.shutdown_now)
    stuck = laden.options(key="stuck")
    for _ in range(10**6):
        stuck.submit(tpool.sleep, 3600)
    contenders = each({"with none": free, "tpool": laden}, with_keys, COUNT)
    race("1,000 keys beside a million gated tasks", COUNT, contenders, baseline="with none")
