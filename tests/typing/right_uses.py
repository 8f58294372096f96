"""Uses that mypy and pyright must accept. assert_type() fails on a type that has become Any.

The checkers read this file, and nothing runs it.
"""

import asyncio
import concurrent.futures as standard
import functools
import io
import math
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any, Literal, ParamSpec, TypeVar, assert_type

import prometheus_client
from distributed import WorkerPlugin
from prometheus_client.core import Metric

import tpool
from tpool.dask import PoolPlugin
from tpool.prometheus import PoolCollector

P = ParamSpec("P")
T = TypeVar("T")


def label(number: int, suffix: str = "") -> str:
    return f"{number}{suffix}"


def volume(x: int, y: int, z: int, scale: int = 1) -> int:
    return x * y * z * scale


def answer() -> int:
    return 42


def making_pools() -> None:
    def handler(task: tpool.Task, pool: tpool.Executor) -> None: ...

    def factory(target: Callable[[], object], name: str) -> threading.Thread:
        return threading.Thread(target=target, name=name)

    assert_type(tpool.Executor(), tpool.ThreadPoolExecutor)
    assert_type(tpool.ThreadPoolExecutor(4, "name", label, (1, "st")), tpool.Executor)
    assert_type(tpool.ScheduledExecutor(2, stop_on_error=True), tpool.ScheduledThreadPoolExecutor)
    tpool.Executor(initializer=answer, finalizer=answer)
    tpool.Executor(initializer=label, initargs=(1,))
    tpool.Executor(math.inf, core_workers=2, keep_alive=timedelta(minutes=1), queue=0)
    tpool.Executor(queue=tpool.ArrayBlockingQueue(8), on_reject="block", block_timeout=0.5)
    tpool.Executor(task_timeout=1, queue_timeout=timedelta(seconds=2), abandon_after=None)
    tpool.Executor(on_reject=handler, thread_factory=factory)
    tpool.Executor(thread_factory=threading.Thread)
    tpool.Executor(thread_factory=functools.partial(threading.Thread, daemon=True))
    tpool.Executor(thread_factory=lambda target, name: threading.Thread(target=target, name=name))
    tpool.ScheduledExecutor(2, "name", label, (1,), queue=tpool.DelayQueue(), timings=True)


def presets() -> None:
    assert_type(tpool.fixed(4, thread_name_prefix="mail", queue=100), tpool.Executor)
    assert_type(tpool.single(initializer=label, initargs=(1,)), tpool.Executor)
    assert_type(tpool.cached(max_workers=8, keep_alive=5), tpool.Executor)
    assert_type(tpool.cpu_bound(growth="threads_first"), tpool.Executor)
    assert_type(tpool.io_bound(on_reject="caller_runs"), tpool.Executor)
    assert_type(tpool.scheduled(2, stop_on_error=True, queue=10), tpool.ScheduledExecutor)


def submitting(pool: tpool.Executor | tpool.ExecutorView | tpool.TaskGroup) -> None:
    assert_type(pool.submit(label, 1, suffix="st"), tpool.Future[str])
    assert_type(pool.execute(label, 1), None)
    assert_type(pool.run(label, 1), asyncio.Future[str])
    assert_type(pool.invoke_all([answer], timeout=1), list[tpool.Future[int]])
    assert_type(pool.invoke_any([functools.partial(volume, 1, 2, 3)]), int)
    assert_type(pool.options(priority=1, delay=timedelta(1), front=True), tpool.ExecutorView)
    assert_type(pool.options(key=("user", 1), limit=math.inf, rate=0.5), tpool.ExecutorView)
    assert_type(pool.options(task_timeout=1, queue_timeout=None), tpool.ExecutorView)
    assert_type(pool.group(cancel_on_error=False), tpool.TaskGroup)


def mapping(pool: tpool.Executor, columns: list[list[int]], is_lenient: bool) -> None:
    assert_type(next(pool.map(label, [1], timeout=timedelta(1), chunksize=2, buffersize=3)), str)
    assert_type(next(pool.map(label, [1], "ab")), str)
    assert_type(next(pool.map(volume, [1], [2], [3])), int)
    assert_type(next(pool.map(volume, [1], [2], [3], [4])), int)
    assert_type(next(pool.map(volume, *columns)), int)
    assert_type(next(pool.map(lambda text: text.split(), ["a b"])), list[str])
    assert_type(pool.map(label, [1]).close(), None)

    assert_type(next(pool.map_unordered(label, [1], timeout=1, buffersize=2, live=True)), str)
    assert_type(next(pool.map_unordered(label, [1], "ab", return_exceptions=False)), str)
    assert_type(next(pool.map_unordered(volume, [1], [2], [3])), int)
    assert_type(next(pool.map_unordered(volume, [1], [2], [3], [4])), int)
    for one in pool.map_unordered(label, [1], return_exceptions=True):
        assert_type(one, str | BaseException)
    for two in pool.map_unordered(label, [1], "ab", return_exceptions=is_lenient):
        assert_type(two, str | BaseException)
    for three in pool.map_unordered(volume, [1], [2], [3], return_exceptions=True):
        assert_type(three, int | BaseException)
    for four in pool.map_unordered(volume, [1], [2], [3], [4], return_exceptions=True):
        assert_type(four, int | BaseException)


def futures(ours: tpool.Future[int], theirs: standard.Future[int], text: tpool.Future[str]) -> None:
    def on_done(future: standard.Future[int]) -> None: ...

    assert_type(ours.result(timedelta(seconds=1)), int)
    assert_type(ours.exception(timeout=1), BaseException | None)
    assert_type(ours.interrupt(), bool)
    ours.add_done_callback(on_done)
    ours.add_done_callback(lambda done: assert_type(done, tpool.Future[int]))

    done, pending = tpool.wait([ours], timedelta(1), tpool.FIRST_COMPLETED)
    assert_type(done, set[tpool.Future[int]])
    assert_type(tpool.wait(pending).not_done, set[tpool.Future[int]])
    assert_type(tpool.wait([theirs]).done, set[standard.Future[int]])
    assert_type(tpool.wait([ours, theirs]).done.pop().result(), int)
    assert_type(tpool.as_completed({ours: "key"}), Iterator[tpool.Future[int]])
    tpool.wait([ours, text]).done.pop().cancel()
    next(tpool.as_completed([ours, text])).cancel()


def scheduling(pool: tpool.ScheduledExecutor) -> None:
    once = pool.schedule(timedelta(hours=1), label, 1)
    assert_type(once, tpool.ScheduledFuture[str])
    assert_type(tpool.wait([once]).done.pop().delay(), float)
    once.add_done_callback(lambda done: assert_type(done, tpool.ScheduledFuture[str]))
    assert_type(pool.schedule_at_fixed_rate(0, 1, label, 1), tpool.ScheduledFuture[None])
    assert_type(pool.schedule_with_fixed_delay(0, 1, label, 1), tpool.ScheduledFuture[None])
    assert_type(pool.options(delay=1, key="a").submit(answer).result(), int)


def blocks() -> int:
    """It needs no last return, since no block swallows an exception."""
    with tpool.Executor() as pool, pool.group() as group:
        assert_type(pool, tpool.Executor)
        assert_type(group, tpool.TaskGroup)
        assert_type(group.cancelled, bool)
        assert_type(tpool.interrupted(), bool)
        with tpool.on_interrupt(group.cancel), tpool.shield():
            tpool.sleep(timedelta(seconds=1))
            return group.submit(answer).result()


async def asynchronous_blocks() -> int:
    async with tpool.ScheduledExecutor() as pool, pool.group() as group:
        assert_type(pool, tpool.ScheduledExecutor)
        assert_type(group, tpool.TaskGroup)
        assert_type(await pool.run(label, 1), str)
        return await group.run(answer)


async def in_place_of_the_standard_classes(pool: tpool.Executor) -> None:
    executors: list[standard.Executor] = [pool, pool.options(), pool.group(), tpool.scheduled(1)]
    kind: type[standard.ThreadPoolExecutor] = tpool.Executor
    future: standard.Future[int] = pool.submit(answer)
    loop = asyncio.get_running_loop()
    loop.set_default_executor(kind(len(executors)))
    loop.set_default_executor(pool)
    assert_type(await loop.run_in_executor(pool.options(key=1), label, 1), str)
    assert_type(await asyncio.wrap_future(pool.submit(answer)), int)
    assert_type(standard.wait([pool.submit(answer), future]).done.pop().result(), int)
    assert_type(next(standard.as_completed([pool.submit(answer)])).result(), int)


def controlling(pool: tpool.Executor) -> None:
    pool.resize(max_workers=pool.max_workers + 1, capacity=math.inf, on_reject=pool.on_reject)
    assert_type(pool.prestart(pool.core_workers), int)
    assert_type(pool.shutdown(False, cancel_futures=True, cancel_delayed=True), None)
    assert_type(pool.shutdown_now(grace=1), list[tpool.Task])
    assert_type(pool.await_termination(timedelta(1)), bool)


def looking(pool: tpool.Executor) -> None:
    assert_type(pool.name, str)
    assert_type(pool.state, tpool.State)
    assert_type(pool.is_shutdown, bool)
    assert_type(pool.max_workers, int | Any)
    assert_type(pool.keep_alive, float)
    assert_type(pool.capacity, int | None)
    assert_type(pool.queue.poll(1), tpool.Task | None)
    assert_type(pool.queue.take().future, tpool.Future[Any] | None)
    assert_type(pool.stats().run_time, tpool.Histogram | None)


def looking_inside(path: Path) -> int:
    """It needs no last return, since a trace swallows no exception."""
    assert_type(tpool.dump(), None)
    tpool.dump(sys.stdout)
    tpool.dump(file=io.StringIO())
    assert_type(tpool.pools(), list[tpool.Executor])
    pool = tpool.pools()[0]
    assert_type(iter(pool.queue), Iterator[tpool.Task])
    task = pool.running_tasks()[0]
    assert_type(task.thread, threading.Thread)
    assert_type(task.elapsed, float | None)
    assert_type(task.args, tuple[Any, ...])
    assert_type(task.kwargs, dict[str, Any])
    assert_type(task.future, tpool.Future[Any] | None)
    assert_type(task.stack(), traceback.StackSummary)
    with pool.trace("trace.json"), pool.trace(path, max_events=1000):
        return pool.submit(answer).result()


class Named:
    title = "pool"


class Logged(Named, tpool.Executor):
    def __init__(self, name: str, **options: Any) -> None:
        super().__init__(4, name, **options)
        self.name = name

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> tpool.Future[T]:
        return super().submit(fn, *args, **kwargs)

    def before_execute(self, task: tpool.Task) -> None: ...
    def after_execute(self, task: tpool.Task, exception: BaseException | None) -> None: ...
    def terminated(self) -> None: ...


class Timetable(tpool.ScheduledExecutor, Named):
    def __init__(self, initializer: Callable[..., object] | None, args: tuple[Any, ...]) -> None:
        super().__init__(initializer=initializer, initargs=args)


def subclasses() -> None:
    with Logged("name") as logged, Timetable(None, ()) as timetable:
        assert_type(logged, Logged)
        assert_type(timetable, Timetable)
        assert_type(next(logged.map(label, [1])), str)


def tools(pool: tpool.Executor) -> WorkerPlugin:
    assert_type(tpool.install().switched, dict[str, str])
    assert_type(tpool.tune(answer, workers=[1, 2], duration=timedelta(1)), tpool.TuneReport)
    report = tpool.tune(lambda text: text.split(), ["a"], progress=False)
    assert_type(report.recommended, tpool.Trial)
    assert_type(report.limit, Literal["gil", "cpu", "other", "not_reached"])
    report.plot(Path("tune.svg"))

    assert_type(PoolCollector(), PoolCollector)
    collector = PoolCollector(pool)
    prometheus_client.REGISTRY.register(collector)
    assert_type(collector.add(pool, name="mail"), str)
    assert_type(collector.collect(), list[Metric])
    return PoolPlugin("db", 4, initializer=answer, task_timeout=5)
