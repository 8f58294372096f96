"""What the tests of the guarantees share.

With TPOOL_FULL_SIZE=1 in the environment they run at the sizes that a release is checked at.
"""

import functools
import os
import threading

import pytest
from support import PATIENCE, assert_exits_cleanly, eventually

IS_FULL_SIZE = os.environ.get("TPOOL_FULL_SIZE") == "1"

# For tests that take longer at full size than the usual limit allows.
scales = pytest.mark.timeout(7200 if IS_FULL_SIZE else 120)

PRELUDE = f"""\
import os, signal, sys, threading, time, tpool
PATIENCE = {PATIENCE}
"""


def size(quick, full):
    return full if IS_FULL_SIZE else quick


def output_of(program, **values):
    """Run a program that must exit cleanly, with the usual imports and `values` as globals."""
    source = f"{PRELUDE}globals().update({values!r})\nif True:\n{program}"
    return assert_exits_cleanly(source, timeout=size(PATIENCE, 600)).split()


class Payload:
    """Something that can be referred to weakly, and can refer to anything."""


class OnDelete:
    def __init__(self, action):
        self.action = action

    def __del__(self):
        self.action()


class FailingFactory:
    """A thread factory whose threads fail to start when their number, from 0, is in `failing`."""

    def __init__(self, failing):
        self.failing = failing
        self.attempts = []

    def __call__(self, target, name):
        thread = threading.Thread(target=target, name=name)
        self.attempts.append(thread)
        if self.attempts.index(thread) in self.failing:
            thread.start = functools.partial(throw, RuntimeError("can't start new thread"))
        return thread


def throw(error, *_):
    raise error


def assert_balanced(pool):
    """Every task that the pool has accepted comes to be counted once, as having ended."""

    def is_balanced():
        stats = pool.stats()
        return stats.submitted == stats.succeeded + stats.failed + stats.cancelled

    eventually(is_balanced)


def assert_usable(pool):
    assert pool.submit(abs, -7).result(PATIENCE) == 7
