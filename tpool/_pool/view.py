"""The submitting methods that are written in Python, and the views that have them too."""

import concurrent.futures
from collections.abc import Callable, Iterable
from datetime import timedelta
from types import TracebackType
from typing import TYPE_CHECKING, Any, Literal, ParamSpec, Self, TypeVar

from .. import _core
from .._futures.future import Future
from .._futures.group import ignore_error
from .._support import checks
from . import invoke
from .maps import MapIterator, start_map

if TYPE_CHECKING:
    import asyncio

P = ParamSpec("P")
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
        return invoke.invoke_all(self, callables, timeout)

    def invoke_any(
        self, callables: Iterable[Callable[[], T]], timeout: float | timedelta | None = None
    ) -> T:
        """Return the first successful result, and cancel or interrupt the other calls.

        Raises an exception group if all fail, and TimeoutError if none succeeds in time.
        """
        return invoke.invoke_any(self, callables, timeout)

    def group(self, *, cancel_on_error: bool = True) -> "TaskGroup":
        """Return a group of tasks with this view's options, for `with` or `async with`.

        With `cancel_on_error=False` the others go on after a task has failed, and the failures
        come out when all have ended.
        """
        cancel_on_error = checks.flag(cancel_on_error, "cancel_on_error")
        base = self._tpool_within(None)
        view = base._tpool_new_group()
        view._tpool_group.prepare(self._tpool_pool, base._tpool_revoke, cancel_on_error)
        return view


class ExecutorView(Submitting, concurrent.futures.Executor):
    """A pool's submitting methods with options applied. Its shutdown() does nothing."""

    __module__ = "tpool"

    def __init__(self) -> None:
        raise TypeError("an ExecutorView comes from pool.options()")


class TaskGroup(ExecutorView):
    """Tasks that end together, as in Trio's nursery. It comes from `pool.group()`.

    Leaving its block waits for all of its tasks, also those that they submit through it. The first
    failure, or an exception in the block, cancels or interrupts the others. Failures come out as an
    ExceptionGroup, which includes the block's exception; that comes out as it is if it is the only
    one, or is not an Exception, as on Ctrl-C. The pool and its other users go on.
    """

    __module__ = "tpool"

    def __init__(self) -> None:
        raise TypeError("a TaskGroup comes from pool.group()")

    def cancel(self) -> None:
        """Cancel or interrupt its tasks. Any that is submitted later gets a cancelled future."""
        self._tpool_group.cancel()

    @property
    def cancelled(self) -> bool:
        """Whether a failure or cancel() has stopped it, so that submitting is of no more use."""
        return self._tpool_group.is_cancelled

    def run(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> "asyncio.Future[T]":
        """As on the pool. Its failure fails the group, whether or not it is awaited."""
        awaitable = super().run(fn, *args, **kwargs)
        awaitable.add_done_callback(ignore_error)
        return awaitable

    def __enter__(self) -> Self:
        self._tpool_group.enter()
        return self

    def __exit__(
        self,
        exc_type: type[BaseException] | None,
        exc_val: BaseException | None,
        exc_tb: TracebackType | None,
    ) -> Literal[False]:
        self._tpool_group.leave(exc_val)
        return False

    async def __aenter__(self) -> Self:
        self._tpool_group.enter_async()
        return self

    async def __aexit__(
        self,
        exc_type: type[BaseException] | None,
        exc_val: BaseException | None,
        exc_tb: TracebackType | None,
    ) -> Literal[False]:
        await self._tpool_group.leave_async(exc_val)
        return False
