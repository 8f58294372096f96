"""A pool under asyncio's own event loop, and under uvloop."""

import asyncio
import contextvars
import threading

import pytest

import tpool

request = contextvars.ContextVar("request")


@pytest.fixture(params=["asyncio", "uvloop"])
def run(request):
    return pytest.importorskip(request.param).run


def where():
    return threading.current_thread().name.partition("_")[0], request.get(None)


def test_it_serves_as_the_default_executor_and_is_closed_with_the_loop(run, make_pool):
    pool = make_pool(2, "default")

    async def main():
        loop = asyncio.get_running_loop()
        loop.set_default_executor(pool)
        request.set("mine")
        assert await asyncio.to_thread(where) == ("default", "mine")
        assert await loop.run_in_executor(None, pow, 2, 5) == 32
        with pytest.raises(ValueError):
            await asyncio.to_thread(int, "not a number")

    run(main())
    assert pool.is_terminated
    assert pool.stats().submitted == 3


@pytest.mark.parametrize("options", [{}, {"queue": 2, "on_reject": "block"}], ids=["free", "full"])
def test_run_gives_each_coroutine_its_own_result_and_context(run, make_pool, options):
    async def handle(pool, number):
        request.set(number)
        return await pool.run(where)

    async def main():
        async with make_pool(3, "api", **options) as pool:
            return await asyncio.gather(*(handle(pool, number) for number in range(200)))

    assert run(main()) == [("api", number) for number in range(200)]


def test_cancelling_run_interrupts_the_task(run, make_pool):
    pool = make_pool(1)

    def sleep_for_long(loop, started):
        loop.call_soon_threadsafe(started.set)
        tpool.sleep(3600)

    async def main():
        started = asyncio.Event()
        sleeping = pool.run(sleep_for_long, asyncio.get_running_loop(), started)
        await started.wait()
        sleeping.cancel()
        return await pool.run(str, "the worker is free")

    assert run(main()) == "the worker is free"
