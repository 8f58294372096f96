"""Timing a job from a cold start, on each kind of pool and through each way of submitting."""

import asyncio
import concurrent.futures
import contextlib
import threading
import time
import types
from multiprocessing.pool import ThreadPool

from workloads import compute

import tpool


class ThreadPoolAsExecutor:
    """multiprocessing's pool under the executor's names, without the cost of a Future."""

    def __init__(self, workers):
        self.pool = ThreadPool(workers)
        self.map = self.pool.map

    def submit(self, fn, *args):
        return types.SimpleNamespace(result=self.pool.apply_async(fn, args).get)

    def run(self, fn, *args):
        loop = asyncio.get_running_loop()
        future = loop.create_future()
        self.pool.apply_async(
            fn,
            args,
            callback=lambda result: loop.call_soon_threadsafe(future.set_result, result),
            error_callback=lambda error: loop.call_soon_threadsafe(future.set_exception, error),
        )
        return future

    def shutdown(self):
        self.pool.close()
        self.pool.join()


class BetaPool:
    def __init__(self, betapool, workers):
        self.pool = betapool.AdaptiveThreadPoolExecutor(max_workers=workers)
        self.map, self.submit = self.pool.map, self.pool.submit

    def shutdown(self):
        """In the background, because it waits for a monitor that sleeps for half a second."""
        threading.Thread(target=self.pool.shutdown).start()


def fixed(workers):
    return tpool.Executor(workers, adaptive=False)


def time_cold(drive, kind, workers, job):
    """Return the seconds from making a pool to the job's last result. Shutdown is not timed."""
    with contextlib.ExitStack() as stack:

        def new_pool(size=workers):
            pool = kind(size)
            stack.callback(pool.shutdown)
            return pool

        start = time.perf_counter()
        drive(new_pool, *job)
        return time.perf_counter() - start


def through_map(new_pool, fn, items):
    list(new_pool().map(fn, items))


def through_submit(new_pool, fn, items):
    submit = new_pool().submit
    for future in [submit(fn, item) for item in items]:
        future.result()


def through_run(new_pool, fn, items):
    async def gather(pool):
        loop = asyncio.get_running_loop()
        run = getattr(pool, "run", lambda *call: loop.run_in_executor(pool, *call))
        await asyncio.gather(*[run(fn, item) for item in items])

    asyncio.run(gather(new_pool()))


def from_busy_producer(new_pool, fn, items):
    """The submitter holds the GIL for about 10 µs to make each item."""
    through_submit(new_pool, fn, (item for item in items if compute(300)))


def side_by_side(*calls):
    with concurrent.futures.ThreadPoolExecutor(len(calls)) as threads:
        for future in [threads.submit(*call) for call in calls]:
            future.result()


def on_two_pools(new_pool, fn, items):
    side_by_side((through_map, new_pool, fn, items[::2]), (through_map, new_pool, fn, items[1::2]))


def beside_a_pool_of_sleepers(new_pool, fn, items):
    """The sleepers get 32 workers whatever size the other pool has, since they need them."""
    sleepers = (through_map, lambda: new_pool(32), time.sleep, [0.001] * 600)
    side_by_side((through_map, new_pool, fn, items), sleepers)


WAYS = {
    "map": through_map,
    "submit": through_submit,
    "run": through_run,
    "busy_producer": from_busy_producer,
    "two_pools": on_two_pools,
    "beside_sleepers": beside_a_pool_of_sleepers,
}
