"""Looking into pools that are busy, resized and closed. It matters most without the GIL."""

import contextlib
import gc
import io
import json
import os
import threading
import time

import pytest
from support import PATIENCE, assert_exits_cleanly

import tpool

SECONDS = float(os.environ.get("STRESS_SECONDS", "1"))


class Argument:
    """Freed with its call, so a reference that was read too late is to memory in other use."""

    def __init__(self, number):
        self.parts = [number, str(number)]

    def __del__(self):
        self.parts.append(None)


def descend(argument, depth=3):
    return descend(argument, depth - 1) if depth else (argument.parts[0], [None])


def arguments(count):
    return [Argument(number) for number in range(count)]


def nested(argument, pool):
    return pool.submit(descend, argument).result()


def keep_busy(pool):
    """Each way in which a call is stored, and a wait on a worker."""
    expected = [(number, [None]) for number in range(200)]
    assert list(pool.map(descend, arguments(200))) == expected
    assert list(pool.map(descend, (Argument(number) for number in range(200)))) == expected
    assert sorted(pool.map_unordered(descend, arguments(200))) == expected
    keyed = [pool.options(key=n % 3, task_timeout=PATIENCE) for n in range(30)]
    futures = [view.submit(descend, Argument(n), depth=n) for n, view in enumerate(keyed)]
    futures += [pool.submit(nested, each, pool) for each in arguments(5)]
    futures.append(pool.submit(lambda: list(pool.map(descend, arguments(50)))))
    pool.submit(descend, Argument(0)).cancel()
    pool.map(descend, arguments(200)).close()
    for future in futures:
        future.result()


def check(task):
    if task.fn in (descend, nested):
        number, text = task.args[0].parts
        assert str(number) == text


def look(pool):
    running, waiting = pool.running_tasks(), list(pool.queue)
    for task in running + waiting:
        check(task)
    for task in running:
        assert all(frame.name and frame.filename for frame in task.stack())
    return len(running), len(waiting)


@pytest.mark.parametrize("queue", [tpool.LinkedBlockingQueue, tpool.PriorityBlockingQueue])
def test_a_busy_pool_can_be_looked_into_from_many_threads(background, tmp_path, queue):
    deadline, seen, is_over = time.monotonic() + SECONDS, set(), threading.Event()

    def churn():
        try:
            while time.monotonic() < deadline or len(seen) < 2:
                with tpool.Executor(4, "busy", queue=queue()) as pool:
                    for workers in (4, 1, 3):
                        pool.resize(max_workers=workers)
                        keep_busy(pool)
        finally:
            is_over.set()

    def each_busy_pool():
        while not is_over.wait(0.0001):
            yield from (pool for pool in tpool.pools() if pool.name == "busy")

    def watch():
        for pool in each_busy_pool():
            counts = zip(("running", "waiting"), look(pool), strict=True)
            seen.update(kind for kind, count in counts if count)

    def dump():
        for number, _ in enumerate(each_busy_pool()):
            tpool.dump(io.StringIO())
            if number % 50 == 0:
                gc.collect(0)

    def trace():
        path = tmp_path / "trace.json"
        for pool in each_busy_pool():
            with pool.trace(path, max_events=100):
                time.sleep(0.001)
            assert json.loads(path.read_bytes())["traceEvents"]

    with contextlib.ExitStack() as stack:
        for job in (watch, watch, dump, trace):
            future = background(job)
            future.add_done_callback(lambda _: seen.update(["running", "waiting"]))  # on failure
            stack.callback(future.result, PATIENCE)
        churn()


def test_a_signal_handler_may_look_into_the_pool_that_its_thread_is_using():
    program = """
        import io, signal, tpool
        pool, dumps = tpool.Executor(3, "db"), []
        def look(*_):
            tpool.dump(file := io.StringIO())
            list(pool.queue), [task.stack() for task in pool.running_tasks()]
            dumps.append("Pool 'db'" in file.getvalue())
            signal.setitimer(signal.ITIMER_REAL, 0.001)
        signal.signal(signal.SIGALRM, look)
        look()
        while len(dumps) < 200:
            assert sum(pool.map(abs, range(100))) == 4950
            tpool.wait([pool.submit(abs, 1) for _ in range(50)])
            tpool.dump(io.StringIO())
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
        print(all(dumps))
    """
    assert assert_exits_cleanly(program) == "True\n"
