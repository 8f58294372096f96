"""Fixtures for comparing tpool with the standard pool, and for making calls that block."""

import concurrent.futures
import contextlib
import gc
import threading

import pytest
from calls import DOORS, SETUPS, Job, Stuck
from support import PATIENCE, eventually

import tpool


@pytest.fixture(
    params=[concurrent.futures.ThreadPoolExecutor, tpool.ThreadPoolExecutor],
    ids=["standard", "tpool"],
)
def either_class(request):
    """The standard pool passes the same test, which shows that the expectation is the right one."""
    return request.param


@pytest.fixture
def make_either(either_class, gate):
    """Like make_pool, for either class."""
    with contextlib.ExitStack() as stack:

        def make(*args, kind=either_class, **options):
            return stack.enter_context(kind(*args, **options))

        yield make
        gate.set()


@pytest.fixture
def background():
    """background(fn, *args): make the call on a thread that belongs to no tpool."""
    threads = concurrent.futures.ThreadPoolExecutor(8)
    yield threads.submit
    threads.shutdown(wait=False)  # a call may be blocked until its pool is stopped


@pytest.fixture(params=DOORS)
def door(request):
    """door(pool, fn): the result of fn(), through each way of submitting in turn."""
    return DOORS[request.param]


@pytest.fixture
def uncaught(monkeypatch):
    """The arguments of the calls of threading.excepthook."""
    calls = []
    monkeypatch.setattr(threading, "excepthook", calls.append)
    return calls


@pytest.fixture(params=["whole", "row by row", "as futures"])
def given(request, monkeypatch):
    """given(items): the input for a map, such that it is submitted in each of the three ways."""
    if request.param == "as futures":
        monkeypatch.setitem(tpool.Executor.__init__.__kwdefaults__, "timings", True)
    return list if request.param == "whole" else iter


@pytest.fixture
def mid_map(given, gate):
    """mid_map(pool): of 10 items, 0 has been read, 1 is ready, 2 is running and 7 are queued."""

    def start(pool, **options):
        job = Job(gate, hold=2)
        mapped = pool.map(job, given(range(10)), **options)
        assert next(mapped) == 0
        eventually(lambda: job.started == [0, 1, 2])
        return mapped, job.started

    return start


@pytest.fixture(params=SETUPS, ids="-".join)
def setup(request):
    """The names of a queue that has a capacity and of a policy, for calls.options_for."""
    return request.param


@pytest.fixture
def make_stuck(make_pool):
    """make_stuck(): a Stuck task that is released before the test's pools are stopped."""
    tasks = []

    def make():
        tasks.append(Stuck())
        return tasks[-1]

    yield make
    for task in tasks:
        task.released.set()


@pytest.fixture
def stuck(make_stuck):
    return make_stuck()


class Forwarding(tpool.Executor):
    def submit(self, fn, /, *args, **kwargs):
        return super().submit(fn, *args, **kwargs)


class Wrapping(tpool.Executor):
    def submit(self, fn, /, *args, **kwargs):
        return super().submit(lambda: fn(*args, **kwargs))


@pytest.fixture(params=["plain", "forwarding override", "wrapping override", "patch"])
def any_submit(request, monkeypatch):
    """The class of a pool, with each kind of `submit` in turn."""
    standard = concurrent.futures.ThreadPoolExecutor
    original = standard.submit

    def patch(self, fn, /, *args, **kwargs):
        return original(self, lambda: fn(*args, **kwargs))

    if request.param == "patch":
        monkeypatch.setattr(standard, "submit", patch)
    overrides = {"forwarding override": Forwarding, "wrapping override": Wrapping}
    return overrides.get(request.param, tpool.Executor)


@pytest.fixture
def log(caplog):
    """caplog, without the unread errors of earlier tests' garbage."""
    gc.collect()
    caplog.clear()
    return caplog


@pytest.fixture(params=["asyncio", "uvloop"])
def loop(request):
    """A loop that stops if a test hangs. No timer wakes it before that."""
    loop = pytest.importorskip(request.param).new_event_loop()
    loop.set_debug(False)
    loop.call_later(PATIENCE, loop.stop)
    yield loop
    loop.close()
