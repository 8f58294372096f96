"""Small tasks, and ways of submitting them, that these tests share."""

import asyncio
import itertools
import operator
import queue
import threading
from unittest import mock

import pytest
from support import PATIENCE, eventually, occupy

import tpool

# For timeouts that are meant to expire, and for delays that are meant not to.
MOMENT = 0.01
AGES = 3600


class Failure(Exception):
    pass


def fail(error=Failure):
    raise error


def echo(*args, **kwargs):
    return args, kwargs


def start_sleeper(pool):
    """Return the future of a task that is running, and that only an interruption ends."""
    started = threading.Event()
    future = pool.submit(sleep_after, started.set)
    assert started.wait(PATIENCE)
    return future


def sleep_after(announce):
    announce()
    tpool.sleep(PATIENCE)


def fill(pool, gate):
    """Block the only worker and fill the queue. Return the futures of the queued tasks."""
    occupy(pool, gate)
    return [pool.submit(int, n) for n in range(pool.capacity)]


def await_stats(pool, **expected):
    eventually(lambda: counts(pool, *expected) == expected)


def assert_stats(pool, **expected):
    assert counts(pool, *expected) == expected


def counts(pool, *names):
    stats = pool.stats()
    return {name: getattr(stats, name) for name in names}


def results(futures):
    return [future.result(PATIENCE) for future in futures]


def logged_errors(caplog):
    """The logger's name and the exception's type, for each record."""
    return [(record.name, record.exc_info[0]) for record in caplog.records]


class Job:
    """A function to map, which notes the items that it starts and blocks from item `hold` on."""

    def __init__(self, gate, hold):
        self.gate, self.hold, self.started = gate, hold, []

    def __call__(self, n):
        self.started.append(n)
        if n >= self.hold:
            self.gate.wait(PATIENCE)
        return n


def read_until(error, mapped):
    """Return the results that come before the error, which must also end the iterator."""
    read = []
    with pytest.raises(error):
        read.extend(mapped)
    assert list(mapped) == []
    return read


def _through_execute(pool, fn):
    box = queue.SimpleQueue()
    pool.execute(lambda: box.put(fn()))
    return box.get(timeout=PATIENCE)


async def _through_run(pool, fn):
    return await pool.run(fn)


DOORS = {
    "submit": lambda pool, fn: pool.submit(fn).result(),
    "execute": _through_execute,
    "map-list": lambda pool, fn: next(pool.map(operator.call, [fn])),
    "map-iterator": lambda pool, fn: next(pool.map(operator.call, iter([fn]))),
    "map_unordered": lambda pool, fn: next(pool.map_unordered(operator.call, [fn])),
    "invoke_all": lambda pool, fn: pool.invoke_all([fn])[0].result(),
    "invoke_any": lambda pool, fn: pool.invoke_any([fn]),
    "run": lambda pool, fn: asyncio.run(_through_run(pool, fn)),
    "options": lambda pool, fn: pool.options().submit(fn).result(),
}


def _error_through_execute(pool, fn):
    box = queue.SimpleQueue()
    with mock.patch("threading.excepthook", lambda args: box.put(args.exc_value)):
        pool.execute(fn)
        raise box.get(timeout=PATIENCE)


def _through_live_map(pool, fn):
    return next(pool.map_unordered(operator.call, (each for each in [fn]), live=True))


def _through_group(pool, fn):
    with pool.group() as group:
        future = group.submit(fn)
    return future.result(0)


DOORS_FOR_ERRORS = DOORS | {
    "execute": _error_through_execute,
    "live map": _through_live_map,
    "group": _through_group,
}


def error_through(name, pool, fn):
    """Return the one error that comes of submitting fn in this way."""
    with pytest.raises(Exception) as caught:
        DOORS_FOR_ERRORS[name](pool, fn)
    [error] = getattr(caught.value, "exceptions", [caught.value])
    return error


class Stuck:
    """A task that ignores interruption, and returns only once it is released."""

    def __init__(self):
        self.started, self.released = threading.Event(), threading.Event()
        self.thread = None
        self.has_returned = False

    def __call__(self):
        self.thread = threading.current_thread()
        self.started.set()
        self.released.wait(2 * PATIENCE)
        self.has_returned = True

    def start_on(self, pool):
        future = pool.submit(self)
        assert self.started.wait(PATIENCE)
        return future


def time_out(pool, task):
    """Return the future of a Stuck task that has timed out.

    On a busy machine the deadline can come before the call, which is then not made.
    """
    timeout = MOMENT
    while True:
        future = pool.options(task_timeout=timeout).submit(task)
        assert isinstance(future.exception(PATIENCE), tpool.TaskTimeout)
        if task.started.wait(10 * timeout):
            return future
        timeout *= 2


def thread_names(pool):
    return sorted(t.name for t in threading.enumerate() if t.name.startswith(pool.name))


_BOUNDED_QUEUES = {
    "linked": tpool.LinkedBlockingQueue,
    "ring": tpool.ArrayBlockingQueue,
    "deque": tpool.LinkedBlockingDeque,
    "priority": tpool.PriorityBlockingQueue,
    "delay": tpool.DelayQueue,
}
_POLICIES = ("abort", "caller_runs", "discard", "discard_oldest", "block", "handler")
_SENSELESS = {("priority", "discard_oldest"), ("delay", "discard_oldest"), ("delay", "caller_runs")}
SETUPS = [each for each in itertools.product(_BOUNDED_QUEUES, _POLICIES) if each not in _SENSELESS]


def options_for(setup, capacity):
    """A pool's options for one of SETUPS. The handler drops the task."""
    kind, policy = setup
    return {
        "queue": _BOUNDED_QUEUES[kind](capacity),
        "on_reject": echo if policy == "handler" else policy,
    }
