"""After install(), AnyIO's worker threads are a tpool's. CI also runs AnyIO's own tests."""

import asyncio
import contextvars
import gc
import importlib
import os
import sys
import threading
import time
import warnings
import weakref

import pytest
from installed import before_install, in_a_new_process, with_and_without
from support import PATIENCE, assert_exits_cleanly, eventually, is_on_tpool

import tpool

anyio = pytest.importorskip("anyio")
pytest.importorskip("trio")
pytest.importorskip("uvloop")
on_each_loop = pytest.mark.parametrize("loop", ["asyncio", "uvloop"])
user = contextvars.ContextVar("user", default=None)


class Job:
    """Runs on a worker until it is released."""

    def __init__(self, then=int):
        self.started, self.release, self.then = anyio.Event(), threading.Event(), then

    def __call__(self):
        anyio.from_thread.run_sync(self.started.set)
        assert self.release.wait(PATIENCE)
        return self.then()


@pytest.mark.skipif(
    not getattr(sys, "_is_gil_enabled", lambda: True)(),
    reason="without a GIL, a worker may still be freeing one call when the next comes",
)
@on_each_loop
@with_and_without
async def test_calls_in_turn_share_one_thread(loop):
    def outlast_the_polling():
        time.sleep(0.001)
        return threading.get_ident()

    assert len({await anyio.to_thread.run_sync(outlast_the_polling) for _ in range(200)}) == 1


@on_each_loop
@before_install
async def test_it_switches_although_it_is_already_in_use(loop):
    assert not await anyio.to_thread.run_sync(is_on_tpool)
    assert "anyio" in tpool.install().switched
    assert await anyio.to_thread.run_sync(is_on_tpool)


@on_each_loop
@with_and_without
async def test_the_context_goes_in_and_the_worker_can_call_back(loop):
    async def on_loop():
        return user.get(), threading.current_thread()

    def work():
        user.set(user.get() + "b")
        return anyio.from_thread.run(on_loop)

    user.set("a")
    assert await anyio.to_thread.run_sync(work) == ("ab", threading.main_thread())
    assert user.get() == "a"


@with_and_without
async def test_sniffio_finds_no_library_on_the_worker():
    sniffio = importlib.import_module("sniffio")
    for name in (None, "asyncio"):
        sniffio.current_async_library_cvar.set(name)
        with pytest.raises(sniffio.AsyncLibraryNotFoundError):
            await anyio.to_thread.run_sync(sniffio.current_async_library)
        assert sniffio.current_async_library_cvar.get() == name


@on_each_loop
@in_a_new_process
def test_each_loop_has_its_own_token_which_does_not_keep_it_alive(loop):
    async def main():
        for _ in range(2):
            seen = await anyio.to_thread.run_sync(
                anyio.from_thread.run_sync, asyncio.get_running_loop
            )
            assert seen is asyncio.get_running_loop()
        return weakref.ref(seen)

    references = [importlib.import_module(loop).run(main()) for _ in range(2)]

    def are_freed():
        gc.collect()
        return [reference() for reference in references] == [None, None]

    eventually(are_freed)  # the worker may still be in the last call_soon_threadsafe


@with_and_without
async def test_the_limiter_alone_decides_how_many_run():
    limiter = anyio.to_thread.current_default_thread_limiter()
    limiter.total_tokens = 60
    jobs = [Job() for _ in range(62)]
    async with anyio.create_task_group() as group:
        for job in jobs:
            group.start_soon(anyio.to_thread.run_sync, job)
        for job in jobs[:60]:
            await job.started.wait()
        assert (limiter.borrowed_tokens, limiter.statistics().tasks_waiting) == (60, 2)
        for job in jobs:
            job.release.set()
    assert limiter.borrowed_tokens == 0


@with_and_without
async def test_a_call_in_a_cancelled_scope_never_starts():
    ran = []
    with anyio.CancelScope() as scope:
        scope.cancel()
        await anyio.to_thread.run_sync(ran.append, 1)
    assert (scope.cancelled_caught, ran) == (True, [])


@on_each_loop
@with_and_without
async def test_a_scope_waits_for_the_call_which_can_tell_but_is_not_interrupted(loop):
    def look():
        with pytest.raises(asyncio.CancelledError):
            anyio.from_thread.check_cancelled()
        return tpool.interrupted()

    async def call():
        results.append(await anyio.to_thread.run_sync(job))

    job, results = Job(look), []
    async with anyio.create_task_group() as group:
        group.start_soon(call)
        await job.started.wait()
        group.cancel_scope.cancel()
        job.release.set()
    assert results == [False]


@in_a_new_process
def test_an_abandoned_call_may_fail_after_its_loop_has_closed():
    async def abandon():
        job = Job(lambda: [ended.set(), 1 / 0])
        async with anyio.create_task_group() as group:
            group.start_soon(lambda: anyio.to_thread.run_sync(job, abandon_on_cancel=True))
            await job.started.wait()
            group.cancel_scope.cancel()
        return job

    ended = threading.Event()
    anyio.run(abandon).release.set()
    assert ended.wait(PATIENCE)
    assert anyio.run(anyio.to_thread.run_sync, is_on_tpool)


@in_a_new_process
def test_it_works_in_a_forked_child():
    warnings.simplefilter("ignore", DeprecationWarning)
    assert anyio.run(anyio.to_thread.run_sync, is_on_tpool)
    if (child := os.fork()) == 0:
        os._exit(0 if anyio.run(anyio.to_thread.run_sync, is_on_tpool) else 1)
    assert os.waitpid(child, 0)[1] == 0


def test_it_works_after_the_main_thread_has_returned():
    output = assert_exits_cleanly("""
        import threading, anyio, tpool
        tpool.install()
        anyio.run(anyio.to_thread.run_sync, int)

        def later():
            threading.main_thread().join()
            anyio.run(anyio.to_thread.run_sync, print, "ran")

        threading.Thread(target=later).start()
    """)
    assert output == "ran\n"


@before_install
def test_a_version_that_does_something_new_is_left_alone():
    backend = importlib.import_module("anyio._backends._asyncio").AsyncIOBackend
    method = backend.run_sync_in_worker_thread.__func__
    method.__code__ = method.__code__.replace(co_names=(*method.__code__.co_names, "novelty"))
    assert "not recognised" in tpool.install().left_alone["anyio"]
    assert not anyio.run(anyio.to_thread.run_sync, is_on_tpool)


@in_a_new_process
def test_trio_is_left_alone():
    assert not anyio.run(anyio.to_thread.run_sync, is_on_tpool, backend="trio")
