"""The submitting methods that are written in Python, and the view that options() returns."""

import concurrent.futures
import math
import time
from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from typing import Any, TypeVar

from .. import _core
from .._futures.future import AnyFuture, Future
from .._futures.waiting import as_completed, wait
from .._support import checks
from .maps import MapIterator, start_map

T = TypeVar("T")


class Submitting(_core.Submitter):
    """What executors and their views share."""

    __slots__ = ()

    def map(
        self,
        fn: Callable[..., T],
        *iterables: Iterable[Any],
        timeout: float | timedelta | None = None,
        chunksize: int = 1,
        buffersize: int | None = None,
    ) -> MapIterator[T]:
        """Like the built-in map(), with the calls made on workers.

        All of the input is read at once, or `buffersize` items ahead of the results. `timeout`
        counts from this call. `chunksize` is ignored, as in the standard thread pool.
        """
        results: MapIterator[T] = start_map(self, fn, iterables, timeout, buffersize, ordered=True)
        return results

    def map_unordered(
        self,
        fn: Callable[..., T],
        *iterables: Iterable[Any],
        timeout: float | timedelta | None = None,
        buffersize: int | None = None,
        return_exceptions: bool = False,
        live: bool = False,
    ) -> MapIterator[T]:
        """Like map(), with the results in order of completion.

        The input is read up to `buffersize` items ahead, by default max(64, 4 * max_workers), so it
        may be endless. With `return_exceptions`, a call's exception is yielded instead of raised.
        With `live`, the input is read on a thread of its own, so that results, the timeout and
        Ctrl-C come through while it blocks.
        """
        results: MapIterator[T] = start_map(
            self,
            fn,
            iterables,
            timeout,
            buffersize,
            ordered=False,
            return_exceptions=checks.flag(return_exceptions, "return_exceptions"),
            live=checks.flag(live, "live"),
        )
        return results

    def invoke_all(
        self, callables: Iterable[Callable[[], T]], timeout: float | timedelta | None = None
    ) -> list[Future[T]]:
        """Run the callables, and return their futures, in order, when all are done.

        At the timeout, which also covers waiting for room, the rest are cancelled or interrupted.
        """
        calls, deadline = _checked(callables), _deadline(timeout)
        futures: list[Future[T]] = []
        try:
            futures.extend(_submit_until(self._tpool_within(timeout), calls, deadline))
            if len(futures) == len(calls):
                wait(futures, deadline - time.monotonic())
        finally:
            _stop(futures)
        return futures + [_cancelled_future() for _ in calls[len(futures) :]]

    def invoke_any(
        self, callables: Iterable[Callable[[], T]], timeout: float | timedelta | None = None
    ) -> T:
        """Return the first successful result, and cancel or interrupt the other calls.

        Raises an exception group if all fail, and TimeoutError if none succeeds in time.
        """
        calls, deadline = _checked(callables), _deadline(timeout)
        if not calls:
            raise ValueError("callables must have at least one item")
        futures: list[Future[T]] = []
        winners: list[AnyFuture] = []
        view = self._tpool_within(timeout)

        def note_if_succeeded(done: AnyFuture) -> None:
            if _has_succeeded(done):
                winners.append(done)
                view._tpool_revoke()

        try:
            for future in _submit_until(view, calls, deadline):
                futures.append(future)
                future.add_done_callback(note_if_succeeded)
                if winners:
                    break
            for done in winners or as_completed(futures, deadline - time.monotonic()):
                if _has_succeeded(done):
                    result: T = done.result()
                    return result
        finally:
            _stop(futures)
        if len(futures) < len(calls):
            raise TimeoutError("no room for the remaining callables in time")
        raise BaseExceptionGroup("all of the callables failed", [_error_of(f) for f in futures])


class ExecutorView(Submitting, concurrent.futures.Executor):
    """A pool's submitting methods with options applied. Its shutdown() does nothing."""

    __module__ = "tpool"

    def __init__(self) -> None:
        raise TypeError("an ExecutorView comes from pool.options()")


def _checked(callables: Iterable[Callable[[], T]]) -> list[Callable[[], T]]:
    if not isinstance(callables, Iterable):
        raise TypeError(f"callables must be an iterable of callables, not {callables!r}")
    calls = list(callables)
    for call in calls:
        if not callable(call):
            raise TypeError(f"callables must hold only callables, not {call!r}")
    return calls


def _deadline(timeout: float | timedelta | None) -> float:
    if timeout is None:
        return math.inf
    return time.monotonic() + checks.seconds(timeout, "timeout", True)


def _submit_until(
    view: Submitting, calls: list[Callable[[], T]], deadline: float
) -> Iterator[Future[T]]:
    for call in calls:
        if time.monotonic() >= deadline:
            return
        try:
            future = view.submit(call)
        except concurrent.futures.CancelledError:  # a result has come, so it need not wait for room
            return
        except TimeoutError:
            if time.monotonic() < deadline:
                raise
            return
        yield future


def _stop(futures: Iterable[AnyFuture]) -> None:
    """Cancel first, or a worker that an interruption frees could start another of them."""
    for future in [future for future in futures if not (future.done() or future.cancel())]:
        if isinstance(future, Future):
            future.interrupt()


def _cancelled_future() -> Future[Any]:
    future = Future[Any]()
    future.cancel()
    future.set_running_or_notify_cancel()
    return future


def _has_succeeded(future: AnyFuture) -> bool:
    return not future.cancelled() and future.exception() is None


def _error_of(future: AnyFuture) -> BaseException:
    error = None if future.cancelled() else future.exception()
    return concurrent.futures.CancelledError() if error is None else error
