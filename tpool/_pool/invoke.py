"""invoke_all() and invoke_any(). Unlike a group, they do not wait for the calls that they stop."""

import concurrent.futures
import math
import time
from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from typing import TypeVar

from .. import _core
from .._futures.future import AnyFuture, Future, cancelled_future, stop_all
from .._futures.group import error_of
from .._futures.waiting import as_completed, wait
from .._support import checks

T = TypeVar("T")


def invoke_all(
    submitter: _core.Submitter,
    callables: Iterable[Callable[[], T]],
    timeout: float | timedelta | None,
) -> list[Future[T]]:
    calls, deadline = _checked(callables), _deadline(timeout)
    futures: list[Future[T]] = []
    try:
        futures.extend(
            _submit_until(submitter._tpool_may_fail()._tpool_within(timeout), calls, deadline)
        )
        if len(futures) == len(calls):
            wait(futures, deadline - time.monotonic())
    finally:
        stop_all(futures)
    return futures + [cancelled_future() for _ in calls[len(futures) :]]


def invoke_any(
    submitter: _core.Submitter,
    callables: Iterable[Callable[[], T]],
    timeout: float | timedelta | None,
) -> T:
    calls, deadline = _checked(callables), _deadline(timeout)
    if not calls:
        raise ValueError("callables must have at least one item")
    futures: list[Future[T]] = []
    winners: list[AnyFuture] = []
    view = submitter._tpool_may_fail()._tpool_within(timeout)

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
        stop_all(futures)
    if len(futures) < len(calls):
        raise TimeoutError("no room for the remaining callables in time")
    raise BaseExceptionGroup("all of the callables failed", [error_of(f) for f in futures])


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
    view: _core.Submitter, calls: list[Callable[[], T]], deadline: float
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


def _has_succeeded(future: AnyFuture) -> bool:
    return not future.cancelled() and future.exception() is None
