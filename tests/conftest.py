"""Fixtures for every suite. Most keep a failing test from leaving a thread blocked."""

import contextlib
import signal
import sys
import threading

import pytest

import tpool

# A shell starts background jobs with Ctrl-C ignored, which the programs under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def gate():
    """An event for tasks to block on. It is set when the test ends, at the latest."""
    event = threading.Event()
    yield event
    event.set()


@pytest.fixture
def make_pool(gate):
    """make_pool(*args, kind=tpool.Executor, **options): a pool that is stopped after the test."""
    with contextlib.ExitStack() as stack:

        def make(*args, kind=tpool.Executor, **options):
            pool = kind(*args, **options)
            stack.callback(tpool.Executor.shutdown, pool)
            stack.callback(tpool.Executor.shutdown_now, pool)
            return pool

        yield make
        gate.set()


@pytest.fixture
def eager_switching():
    """Makes threads pass the GIL round as often as they can."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(interval)
