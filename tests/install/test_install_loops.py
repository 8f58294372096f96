"""After install(), run_in_executor takes the path of pool.run, and keeps its own meaning."""

import asyncio
import concurrent.futures
import contextlib
import contextvars
import functools
import importlib.util
import threading
import weakref

import pytest
from installed import before_install, in_a_new_process, with_and_without
from support import PATIENCE, is_on_tpool, occupy

import tpool

needs_uvloop = pytest.mark.skipif(not importlib.util.find_spec("uvloop"), reason="needs uvloop")
pytestmark = pytest.mark.parametrize(
    "loop", ["asyncio", pytest.param("uvloop", marks=needs_uvloop)]
)
user = contextvars.ContextVar("user", default=None)


async def warm_loop():
    """The first call makes the default pool, and goes the standard way."""
    await asyncio.to_thread(int)
    return asyncio.get_running_loop()


def is_direct(future):
    return type(future) is not asyncio.Future


def throw(error):
    raise error


@in_a_new_process
async def test_the_default_pool_is_a_tpool_and_is_reached_directly(loop):
    assert await asyncio.to_thread(is_on_tpool)
    future = asyncio.get_running_loop().run_in_executor(None, is_on_tpool)
    assert is_direct(future)
    assert await future


@before_install
async def test_a_loop_that_is_already_running_switches_too(loop):
    loop = asyncio.get_running_loop()
    loop.set_default_executor(tpool.Executor(1, "mine"))
    tpool.install()
    future = loop.run_in_executor(None, threading.current_thread)
    assert is_direct(future)
    assert (await future).name == "mine_0"


@in_a_new_process
async def test_a_new_default_executor_takes_over_whatever_its_kind(loop):
    class Standard(concurrent.futures.ThreadPoolExecutor):
        pass

    loop = await warm_loop()
    for kind in (Standard, tpool.Executor):
        loop.set_default_executor(kind(1, kind.__name__))
        assert (await asyncio.to_thread(threading.current_thread)).name == f"{kind.__name__}_0"


@in_a_new_process
async def test_a_pool_that_is_kept_on_the_loop_is_not_taken_for_its_default(loop):
    asyncio.get_running_loop().mine = tpool.Executor(1, "mine")
    for _ in range(2):
        assert (await asyncio.to_thread(threading.current_thread)).name.startswith(loop)


@with_and_without
async def test_to_thread_passes_the_context_and_run_in_executor_does_not(loop):
    loop = await warm_loop()
    user.set("a")
    assert await asyncio.to_thread(user.get) == "a"
    assert await loop.run_in_executor(tpool.Executor(1, propagate_context=False), user.get) is None


@with_and_without
async def test_exceptions_are_converted_as_by_asyncio(loop):
    loop, error = await warm_loop(), KeyError()
    assert await asyncio.gather(asyncio.to_thread(throw, error), return_exceptions=True) == [error]
    with pytest.raises(asyncio.InvalidStateError):
        await loop.run_in_executor(None, throw, concurrent.futures.InvalidStateError())
    with pytest.raises(asyncio.CancelledError):
        await loop.run_in_executor(None, throw, concurrent.futures.CancelledError())


@in_a_new_process
async def test_stop_iteration_does_not_hang_the_caller(loop):
    await warm_loop()
    with pytest.raises(RuntimeError, match="StopIteration"):
        await asyncio.to_thread(next, iter(()))


@with_and_without
async def test_cancelling_drops_a_queued_task_and_never_interrupts(loop):
    loop, pool, seen = await warm_loop(), tpool.Executor(1), []
    started, gate = threading.Event(), threading.Event()

    def hold():
        started.set()
        gate.wait(PATIENCE)
        seen.append(tpool.interrupted())

    futures = [loop.run_in_executor(pool, hold), loop.run_in_executor(pool, seen.append, "ran")]
    assert started.wait(PATIENCE)
    assert all(future.cancel() for future in futures)
    await asyncio.sleep(0)
    gate.set()
    pool.shutdown()
    assert seen == [False]


@in_a_new_process
async def test_a_full_blocking_pool_does_not_hold_up_the_loop(loop):
    loop, gate = asyncio.get_running_loop(), threading.Event()
    loop.set_default_executor(pool := tpool.Executor(1, queue=1, on_reject="block"))
    (holder,) = occupy(pool, gate)
    futures = [loop.run_in_executor(None, abs, -n) for n in range(3)]
    futures.append(loop.run_in_executor(pool.options(), abs, -3))
    gate.set()
    assert await asyncio.gather(*futures) == [0, 1, 2, 3]
    assert holder.result()


@with_and_without
async def test_what_a_call_has_sent_to_the_loop_arrives_before_its_result(loop):
    loop, seen, messages = await warm_loop(), [], asyncio.Queue()

    def send(gate, number):
        gate.wait(PATIENCE)
        loop.call_soon_threadsafe(messages.put_nowait, number)

    async def receive():
        while True:
            seen.append(await messages.get())

    receiver = asyncio.create_task(receive())
    for count in (1, 3):
        await asyncio.sleep(0)
        seen.clear()
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            gate = threading.Event()
            futures = [loop.run_in_executor(pool, send, gate, n) for n in range(count)]
            gate.set()
        await futures[-1]
        assert seen == list(range(count))
    receiver.cancel()


@with_and_without
async def test_a_future_is_not_done_while_its_calls_messages_are_on_their_way(loop):
    loop, seen, gate = await warm_loop(), [], threading.Event()

    def send():
        gate.wait(PATIENCE)
        loop.call_soon_threadsafe(lambda: seen.append(future.done()))

    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        future = loop.run_in_executor(pool, send)
        gate.set()
    await future
    assert seen == [False]


@with_and_without
async def test_results_and_messages_arrive_in_the_order_of_their_sending(loop):
    loop, seen, gate, futures = await warm_loop(), [], threading.Event(), []

    def count_done():
        seen.append(sum(future.done() for future in futures))

    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        loop.run_in_executor(pool, gate.wait, PATIENCE)
        for _ in range(3):
            futures.append(loop.run_in_executor(pool, loop.call_soon_threadsafe, count_done))
            futures.append(loop.run_in_executor(pool, int))
        gate.set()
    await asyncio.sleep(0)
    count_done()
    assert seen == [0, 2, 4, 6]


@with_and_without
async def test_a_cancelled_future_does_not_keep_its_calls_result(loop):
    loop, started, gate = await warm_loop(), threading.Event(), threading.Event()
    results = weakref.WeakSet()

    def hold():
        started.set()
        gate.wait(PATIENCE)
        results.add(result := threading.Event())
        return result

    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        future = loop.run_in_executor(pool, hold)
        assert started.wait(PATIENCE)
        future.cancel()
        gate.set()
    await warm_loop()
    await asyncio.sleep(0)
    assert not results


@with_and_without
def test_a_loop_that_makes_futures_of_its_own_still_does(loop):
    class Traced(asyncio.Future):
        pass

    with contextlib.closing(importlib.import_module(loop).new_event_loop()) as plain:

        class Loop(type(plain)):
            def create_future(self):
                return Traced(loop=self)

    async def main():
        future = (await warm_loop()).run_in_executor(None, int)
        assert (type(future), await future) == (Traced, 0)

    with asyncio.Runner(loop_factory=Loop) as runner:
        runner.run(main())


@with_and_without
async def test_the_loops_own_refusals_stay(loop):
    loop = await warm_loop()
    loop.set_debug(True)
    for func in (warm_loop, functools.partial(warm_loop)):
        with pytest.raises(TypeError, match="coroutines cannot be used"):
            loop.run_in_executor(None, func)
    loop.set_debug(False)
    await loop.shutdown_default_executor()
    with pytest.raises(RuntimeError, match="Executor shutdown has been called"):
        loop.run_in_executor(None, int)


@with_and_without
def test_a_loop_that_is_not_running_or_is_closed(loop):
    loop = importlib.import_module(loop).new_event_loop()
    for _ in range(2):
        assert loop.run_until_complete(loop.run_in_executor(None, abs, -1)) == 1
    loop.close()
    with pytest.raises(RuntimeError, match="closed"):
        loop.run_in_executor(tpool.Executor(1), int)


@in_a_new_process
def test_several_loops_share_a_pool(loop):
    shared = concurrent.futures.ThreadPoolExecutor(2)

    async def negate(numbers):
        run = functools.partial(asyncio.get_running_loop().run_in_executor, shared, int.__neg__)
        return await asyncio.gather(*map(run, numbers))

    def run_loop(start):
        with asyncio.Runner(loop_factory=importlib.import_module(loop).new_event_loop) as runner:
            return runner.run(negate(range(start, start + 200)))

    with concurrent.futures.ThreadPoolExecutor(4) as loops:
        results = [n for part in loops.map(run_loop, range(0, 800, 200)) for n in part]
    assert results == [-n for n in range(800)]


@before_install
async def test_an_earlier_patch_on_the_loop_is_not_bypassed(loop):
    kind = asyncio.BaseEventLoop if loop == "asyncio" else type(asyncio.get_running_loop())
    original = kind.run_in_executor
    kind.run_in_executor = lambda self, pool, func: original(self, pool, lambda: ("seen", func()))
    assert "patched" in tpool.install().left_alone[loop]
    for _ in range(2):
        assert await asyncio.to_thread(is_on_tpool) == ("seen", True)
