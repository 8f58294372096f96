"""wait() and as_completed(), and asyncio."""

import asyncio
import concurrent.futures
from functools import partial

import pytest
from work import each, identity

import tpool


def submit_and_collect(pool, collect, count):
    list(collect([pool.submit(identity, i) for i in range(count)]))


@pytest.mark.main
@pytest.mark.parametrize(("name", "floor", "goal"), [("wait", 4, 8), ("as_completed", 3.5, 6)])
def test_standard_function(race, pools, name, floor, goal):
    contenders = each(pools, submit_and_collect, getattr(concurrent.futures, name), 20_000)
    race(f"standard {name}, 20,000", 20_000, contenders, floor=floor, goal=goal)


@pytest.mark.parametrize("count", [100, pytest.param(20_000, marks=pytest.mark.main)])
@pytest.mark.parametrize("name", ["wait", "as_completed"])
def test_our_function(race, pair, name, count):
    pools = pair()
    contenders = each(pools, submit_and_collect, getattr(concurrent.futures, name), count)
    contenders["tpool"] = lambda: submit_and_collect(pools["tpool"], getattr(tpool, name), count)
    targets = {"floor": 15, "goal": 30} if count == 20_000 else {"rounds": 25}
    race(f"tpool.{name}, {count:,}", count, contenders, **targets)


def bare_future(pending, fn, value):
    """The limit: a future with no thread behind it, which the loop's next turn finishes."""
    future = asyncio.Future()
    if not pending:
        future.get_loop().call_soon(finish_all, pending)
    pending.append(future)
    return future


def finish_all(pending):
    for future in pending:
        future.set_result(None)
    pending.clear()


@pytest.fixture(params=["asyncio", "uvloop"])
def race_on_loop(request, race, pair, peer, slow_peer, stack):
    """Races a coroutine function that takes a to_thread, on each kind of loop."""
    library = peer(request.param) or pytest.skip(f"{request.param} is not installed")
    runner = stack.enter_context(asyncio.Runner(loop_factory=library.new_event_loop))
    pools = pair()
    runner.get_loop().set_default_executor(pools["standard"])
    ways = {"to_thread": asyncio.to_thread, "tpool": pools["tpool"].run}
    ways["tpool run_in_executor"] = partial(runner.get_loop().run_in_executor, pools["tpool"])
    ways["bare futures"] = partial(bare_future, [])
    if anyio := slow_peer("anyio.to_thread"):
        ways["AnyIO"] = anyio.run_sync
    if hypertile := slow_peer("hypertile"):
        ways["hypertile"] = hypertile.to_thread

    def run(title, count, drive, **targets):
        contenders = each(ways, lambda way: runner.run(drive(way, count)))
        race(f"{request.param}: {title}", count, contenders, baseline="to_thread", **targets)

    return run


async def gather(to_thread, count):
    await asyncio.gather(*[to_thread(identity, i) for i in range(count)])


async def one_by_one(to_thread, count):
    for i in range(count):
        await to_thread(identity, i)


@pytest.mark.main
def test_gather(race_on_loop):
    race_on_loop("gather of 5,000 run", 5000, gather, floor=10, goal=20, rounds=15)


def test_small_gather(race_on_loop):
    race_on_loop("gather of 50 run", 50, gather, rounds=25)


@pytest.mark.main
def test_await_in_a_loop(race_on_loop):
    race_on_loop("await run in a loop", 2000, one_by_one, floor=2, goal=10)
