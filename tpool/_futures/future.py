"""The futures that pools return, and a way to watch other kinds of future."""

import _thread
import concurrent.futures
import threading
from collections.abc import Reversible
from concurrent.futures._base import CANCELLED, CANCELLED_AND_NOTIFIED, FINISHED, RUNNING
from functools import cached_property
from typing import Any, TypeVar

from .. import _core
from .._support.green import require_real_threads

T = TypeVar("T")
AnyFuture = concurrent.futures.Future[Any]


# The two bases are combined in Python, not in C: the C type has its own layout for __dict__, and
# the deallocator of a Python class frees a long chain of futures without overflowing the stack.
class Future(_core.StandardFuture[T], concurrent.futures.Future[T]):
    """The outcome of a call: a subclass of concurrent.futures.Future, in C, with interrupt()."""

    __module__ = "tpool"

    def __init__(self) -> None:  # pools do not call this
        require_real_threads()

    def __repr__(self) -> str:
        state, error, result = self._state, self._exception, self._result
        words = "cancelled" if state.startswith(CANCELLED) else state.lower()
        if state == FINISHED:
            verb, value = ("returned", result) if error is None else ("raised", error)
            words += f" {verb} {type(value).__name__}"
        return f"<{type(self).__name__} at {id(self):#x} state={words}>"

    def running(self) -> bool:
        """Return whether the call is running now."""
        return self._state == RUNNING

    def interrupt(self) -> bool:
        """Cancel a queued call or ask a running one to stop, and return whether either was done."""
        if self.done():
            return False
        is_cancelled = self.cancel()  # a periodic task can be cancelled and still be running
        return self._interrupt() or is_cancelled

    def set_result(self, result: T) -> None:
        """Finish the future. A call still queued will not run."""
        if not self._finish(result, False):
            raise concurrent.futures.InvalidStateError(f"{self._state}: {self!r}")

    def set_exception(self, exception: BaseException | None) -> None:
        """Fail the future. A call still queued will not run."""
        if not self._finish(exception, exception is not None):
            raise concurrent.futures.InvalidStateError(f"{self._state}: {self!r}")

    def set_running_or_notify_cancel(self) -> bool:
        """For executors: mark the future as running, or return False if it was cancelled."""
        with self._condition:
            # A pool's future has notified its waiters when it was cancelled.
            if self._tpool_pool is not None and self._state == CANCELLED_AND_NOTIFIED:
                return False
            return super().set_running_or_notify_cancel()

    # These two share one field, in which an exception takes precedence.

    @property
    def _result(self) -> Any:
        return self._tpool_value_if(has_failed=False)

    @_result.setter
    def _result(self, result: Any) -> None:
        if not self._tpool_has_failed:
            self._tpool_value = result

    @property
    def _exception(self) -> Any:
        return self._tpool_value_if(has_failed=True)

    @_exception.setter
    def _exception(self, error: Any) -> None:
        if error is not None or self._tpool_has_failed:
            self._tpool_value, self._tpool_has_failed = error, error is not None

    def _tpool_value_if(self, has_failed: bool) -> Any:
        self.done()  # which, in a forked child, fails a future of the parent's
        value = getattr(self, "_tpool_value", None)
        return value if self._tpool_has_failed == has_failed else None

    def _get_snapshot(self) -> tuple[bool, bool, Any, BaseException | None]:
        """For asyncio in Python 3.15 and later: done, cancelled, the result and the exception."""
        if not self.done():
            return False, False, None, None
        if self.cancelled():
            return True, True, None, None
        error = self.exception()
        return True, False, self.result() if error is None else None, error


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


class Relay(_core.FutureBase[None]):
    """Ends when a future of another kind does, so that the extension need only watch its own kind.

    It is one of that future's waiters until it is closed. It copies only whether that failed.
    """

    def __init__(self, future: AnyFuture) -> None:
        if not hasattr(future, "_waiters"):
            raise TypeError(f"expected a concurrent.futures.Future, not {type(future).__name__}")
        self._future = future
        with future._condition:
            if future._state not in (CANCELLED_AND_NOTIFIED, FINISHED):
                future._waiters.append(self)  # type: ignore[arg-type]
            elif future._exception is None:
                self.add_result(future)
            else:
                self.add_exception(future)

    def add_result(self, future: AnyFuture) -> None:
        self._finish(None, False)

    add_cancelled = add_result

    def add_exception(self, future: AnyFuture) -> None:
        self._finish(None, True)

    def close(self) -> None:
        with self._future._condition:
            if self in (waiters := self._future._waiters):  # type: ignore[comparison-overlap]
                waiters.remove(self)  # type: ignore[arg-type]


def cancelled_future() -> Future[Any]:
    """Return the future of a call that was never submitted."""
    future = Future[Any]()
    future.cancel()
    future.set_running_or_notify_cancel()
    return future


def stop_all(futures: Reversible[AnyFuture]) -> None:
    """Cancel first, from the last, or a worker or key that is freed could start another of them."""
    running = [future for future in reversed(futures) if not (future.done() or future.cancel())]
    for future in running:
        if isinstance(future, Future):
            future.interrupt()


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
