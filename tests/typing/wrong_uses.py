"""Uses that mypy and pyright must report. Both fail on a `type: ignore` that hides nothing.

The checkers read this file, and nothing runs it.
"""

import asyncio
import concurrent.futures as standard
import io
import queue
import threading

import tpool
from tpool.dask import PoolPlugin
from tpool.prometheus import PoolCollector


def label(number: int) -> str:
    return str(number)


def area(x: int, y: int) -> int:
    return x * y


def volume(x: int, y: int, z: int) -> int:
    return x * y * z


def misspelt_options(pool: tpool.Executor) -> None:
    tpool.Executor(max_worker=4)  # type: ignore[call-arg]
    tpool.ScheduledExecutor(stop_on_eror=True)  # type: ignore[call-arg]
    tpool.fixed(4, queu=10)  # type: ignore[call-arg]
    tpool.single(deamon=True)  # type: ignore[call-arg]
    tpool.cached(keepalive=1)  # type: ignore[call-arg]
    tpool.scheduled(1, timing=True)  # type: ignore[call-arg]
    tpool.cpu_bound(max_workers=4)  # type: ignore[call-arg]
    tpool.io_bound(stop_on_error=True)  # type: ignore[call-arg]
    pool.options(timeout=1)  # type: ignore[call-arg]
    pool.resize(workers=1)  # type: ignore[call-arg]
    pool.map(label, [1], buffer_size=1)  # type: ignore[call-overload]
    pool.map(label, [1], return_exceptions=True)  # type: ignore[call-overload]
    pool.map_unordered(label, [1], chunksize=1)  # type: ignore[call-overload]
    tpool.tune(label, [1], worker=[1])  # type: ignore[call-overload]
    PoolPlugin("db", initialiser=print)  # type: ignore[call-arg]
    PoolPlugin("db", on_reject="block")  # type: ignore[call-arg]


def values_of_options(pool: tpool.Executor) -> None:
    tpool.Executor("4")  # type: ignore[arg-type]
    tpool.Executor(on_reject="blocks")  # type: ignore[arg-type]
    tpool.Executor(on_reject=label)  # type: ignore[arg-type]
    tpool.Executor(queue=queue.Queue[int]())  # type: ignore[arg-type]
    tpool.Executor(initializer=label, initargs=("1",))  # type: ignore[arg-type]
    tpool.Executor(initializer=area, initargs=(1,))  # type: ignore[arg-type]
    tpool.Executor(thread_factory=lambda: threading.Thread())  # type: ignore[arg-type]
    tpool.ScheduledExecutor(initializer=label, initargs=("1",))  # type: ignore[arg-type]
    tpool.ScheduledExecutor(task_timeout="1")  # type: ignore[arg-type]
    tpool.fixed(4, growth="threads")  # type: ignore[arg-type]
    tpool.scheduled(1, queue=tpool.LinkedBlockingQueue())  # type: ignore[arg-type]
    pool.options(key=["unhashable"])  # type: ignore[arg-type]
    pool.resize(on_reject="drop")  # type: ignore[arg-type]


def arguments_of_tasks(pool: tpool.ScheduledExecutor, group: tpool.TaskGroup) -> None:
    pool.submit(label, "1")  # type: ignore[arg-type]
    pool.submit(label)  # type: ignore[call-arg]
    pool.execute(label, numbr=1)  # type: ignore[call-arg]
    pool.run(label, "1")  # type: ignore[arg-type]
    pool.options(key=1).submit(label, "1")  # type: ignore[arg-type]
    group.run(label, "1")  # type: ignore[arg-type]
    pool.invoke_all([label])  # type: ignore[list-item]
    pool.invoke_any([label])  # type: ignore[list-item]
    pool.schedule(1, label, "1")  # type: ignore[arg-type]
    pool.schedule_at_fixed_rate(0, 1, label, "1")  # type: ignore[arg-type]
    pool.schedule_with_fixed_delay(0, 1, label)  # type: ignore[call-arg]
    tpool.on_interrupt(label)  # type: ignore[arg-type]


def inputs(pool: tpool.Executor, words: list[str]) -> None:
    pool.map(label, words)  # type: ignore[arg-type]
    pool.map(area, [1])  # type: ignore[arg-type]
    pool.map(area, [1], words)  # type: ignore[arg-type]
    pool.map(volume, [1], [2], words)  # type: ignore[arg-type]
    pool.map_unordered(label, words)  # type: ignore[arg-type]
    pool.map_unordered(area, [1], words, return_exceptions=True)  # type: ignore[arg-type]
    tpool.tune(label, words)  # type: ignore[arg-type]
    tpool.tune(label)  # type: ignore[arg-type]


async def results(pool: tpool.Executor, theirs: standard.Future[int]) -> None:
    label(tpool.Executor().submit(label, 1).result())  # type: ignore[arg-type]
    label(await pool.run(label, 1))  # type: ignore[arg-type]
    label(next(pool.map(label, [1])))  # type: ignore[arg-type]
    "".join(pool.map_unordered(label, [1], return_exceptions=True))  # type: ignore[arg-type]
    tpool.wait([theirs]).done.pop().interrupt()  # type: ignore[attr-defined]
    tpool.wait([asyncio.Future[int]()])  # type: ignore[type-var]
    await pool.submit(label, 1)  # type: ignore[misc]


def missing_attributes(pool: tpool.Executor, scheduler: tpool.ScheduledExecutor) -> None:
    pool.schedule(1, label, 1)  # type: ignore[attr-defined]
    scheduler.options(key=1).schedule(1, label, 1)  # type: ignore[attr-defined]
    pool.options(key=1).stats()  # type: ignore[attr-defined]
    pool.submit(label, 1).delay()  # type: ignore[attr-defined]
    pool.max_workers.upper()  # type: ignore[union-attr]
    pool.stats().run_time.quantile(0.5)  # type: ignore[union-attr]
    tpool.install().switch  # type: ignore[attr-defined]  # noqa: B018
    tpool.Executer()  # type: ignore[attr-defined]


def looking_inside(pool: tpool.Executor, task: tpool.RunningTask) -> None:
    tpool.dump("dump.txt")  # type: ignore[arg-type]
    tpool.dump(io.BytesIO())  # type: ignore[arg-type]
    tpool.pools()["db"]  # type: ignore[call-overload]
    pool.trace(io.StringIO())  # type: ignore[arg-type]
    pool.trace("trace.json", 1000)  # type: ignore[call-arg]
    next(iter(pool.queue)).stack()  # type: ignore[attr-defined]
    task.future.interrupt()  # type: ignore[union-attr]
    task.stack.format()  # type: ignore[attr-defined]
    task.args = ()  # type: ignore[misc]


def other_pools() -> None:
    PoolCollector(standard.ThreadPoolExecutor())  # type: ignore[arg-type]


class WrongHook(tpool.Executor):
    def after_execute(self, task: tpool.Task) -> None: ...  # type: ignore[override]
