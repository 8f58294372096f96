"""The futures that pools return, and helpers for waiting on other kinds of future."""

import _thread
import concurrent.futures
import threading
from concurrent.futures._base import CANCELLED_AND_NOTIFIED, FINISHED
from functools import cached_property, partial
from typing import Any, TypeVar

from .. import _core

T = TypeVar("T")
AnyFuture = concurrent.futures.Future[Any]


# The two bases are combined in Python, not in C: the C type has its own layout for __dict__, and
# the deallocator of a Python class frees a long chain of futures without overflowing the stack.
class Future(_core.FutureBase[T], concurrent.futures.Future[T]):
    """The outcome of a call: the standard future, implemented in C, with interrupt() added."""

    __module__ = "tpool"


class ScheduledFuture(Future[T]):
    """The future of a task in a DelayQueue."""

    __module__ = "tpool"

    def delay(self) -> float:
        """Return the seconds left until the task is next due; 0 once it is."""
        return self._delay()


class Condition(_thread.RLock):  # type: ignore[misc]  # final only in the stubs
    """A future's `_condition`. Most code only locks it, so the real Condition is made lazily."""

    _has_waited = False

    @cached_property
    def _full(self) -> threading.Condition:
        self._has_waited = True
        return threading.Condition(self)

    def wait(self, timeout: float | None = None) -> bool:
        return self._full.wait(timeout)

    def wait_for(self, predicate: Any, timeout: float | None = None) -> Any:
        return self._full.wait_for(predicate, timeout)

    def notify(self, n: int = 1) -> None:
        if self._has_waited:
            self._full.notify(n)

    def notify_all(self) -> None:
        if self._has_waited:
            self._full.notify_all()


def foreign_standing(future: AnyFuture) -> int:
    """For a future that is not tpool's: 0 if not done for wait(), 2 if it failed, else 1."""
    with future._condition:
        if future._state not in (CANCELLED_AND_NOTIFIED, FINISHED):
            return 0
        return 1 if future._exception is None else 2


def watch_foreign(future: AnyFuture, waiter: Any) -> bool:
    """Have the future tell the waiter when it is done. Return False if it is already."""
    if not hasattr(future, "_waiters"):
        raise TypeError(f"expected a concurrent.futures.Future, not {type(future).__name__}")
    with future._condition:
        if foreign_standing(future):
            return False
        future._waiters.append(waiter)
        return True


def unwatch_foreign(future: AnyFuture, waiter: Any) -> None:
    if hasattr(future, "_waiters"):
        with future._condition:
            if waiter in future._waiters:
                future._waiters.remove(waiter)


def mirror(copy: AnyFuture, original: AnyFuture) -> None:
    """Give `copy` the outcome of `original`, without marking the original's error as read."""
    if original.cancelled():
        copy.cancel()
    if not copy.set_running_or_notify_cancel():
        return
    if original._exception is None:
        copy.set_result(original._result)
    else:
        copy.set_exception(original._exception)


def follow(original: AnyFuture) -> AnyFuture:
    """Return a new future that will get the same outcome."""
    copy: AnyFuture = Future()
    original.add_done_callback(partial(mirror, copy))
    return copy
