"""The submitting methods that are written in Python, and the views that have them too."""

import concurrent.futures
from collections.abc import Callable, Iterable
from datetime import timedelta
from types import TracebackType
from typing import TYPE_CHECKING, Any, Literal, ParamSpec, Self, TypeVar, Unpack, overload

from .. import _core
from .._futures.future import Future
from .._futures.group import ignore_error
from .._support import checks
from . import invoke
from .maps import MapIterator, MapOptions, UnorderedOptions, start_map

if TYPE_CHECKING:
    import asyncio

A = TypeVar("A")
B = TypeVar("B")
C = TypeVar("C")
P = ParamSpec("P")
T = TypeVar("T")


class Submitting(_core.Submitter, concurrent.futures.Executor):
    """What executors and their views share."""

    # As for the built-in map(), the function is checked against the items of the first few inputs.
    @overload  # type: ignore[override]
    def map(
        self, fn: Callable[[A], T], a: Iterable[A], /, **options: Unpack[MapOptions]
    ) -> MapIterator[T]: ...
    @overload
    def map(
        self,
        fn: Callable[[A, B], T],
        a: Iterable[A],
        b: Iterable[B],
        /,
        **options: Unpack[MapOptions],
    ) -> MapIterator[T]: ...
    @overload
    def map(
        self,
        fn: Callable[[A, B, C], T],
        a: Iterable[A],
        b: Iterable[B],
        c: Iterable[C],
        /,
        **options: Unpack[MapOptions],
    ) -> MapIterator[T]: ...
    @overload
    def map(
        self,
        fn: Callable[..., T],
        a: Iterable[Any],
        b: Iterable[Any],
        c: Iterable[Any],
        d: Iterable[Any],
        /,
        *more: Iterable[Any],
        **options: Unpack[MapOptions],
    ) -> MapIterator[T]: ...
    def map(
        self,
        fn: Callable[..., T],
        *iterables: Iterable[Any],
        timeout: float | timedelta | None = None,
        chunksize: int = 1,
        buffersize: int | None = None,
    ) -> MapIterator[T]:
        """Like the built-in map(), with the calls made on workers.

        The iterator has close(), and `__length_hint__` where the input has one. Once a result has
        been asked for, closing or dropping it cancels the remaining calls.

        Args:
            timeout: The seconds, from this call, after which waiting for a result or for room in
                the pool raises TimeoutError.
            chunksize: Ignored, as in the standard thread pool.
            buffersize: How many items to read ahead of the results. By default all of the input is
                read at once.
        """
        results: MapIterator[T] = start_map(self, fn, iterables, timeout, buffersize, ordered=True)
        return results

    @overload
    def map_unordered(
        self,
        fn: Callable[[A], T],
        a: Iterable[A],
        /,
        *,
        return_exceptions: Literal[False] = False,
        **options: Unpack[UnorderedOptions],
    ) -> MapIterator[T]: ...
    @overload
    def map_unordered(
        self,
        fn: Callable[[A, B], T],
        a: Iterable[A],
        b: Iterable[B],
        /,
        *,
        return_exceptions: Literal[False] = False,
        **options: Unpack[UnorderedOptions],
    ) -> MapIterator[T]: ...
    @overload
    def map_unordered(
        self,
        fn: Callable[[A, B, C], T],
        a: Iterable[A],
        b: Iterable[B],
        c: Iterable[C],
        /,
        *,
        return_exceptions: Literal[False] = False,
        **options: Unpack[UnorderedOptions],
    ) -> MapIterator[T]: ...
    @overload
    def map_unordered(
        self,
        fn: Callable[..., T],
        a: Iterable[Any],
        b: Iterable[Any],
        c: Iterable[Any],
        d: Iterable[Any],
        /,
        *more: Iterable[Any],
        return_exceptions: Literal[False] = False,
        **options: Unpack[UnorderedOptions],
    ) -> MapIterator[T]: ...
    @overload
    def map_unordered(
        self,
        fn: Callable[[A], T],
        a: Iterable[A],
        /,
        *,
        return_exceptions: bool,
        **options: Unpack[UnorderedOptions],
    ) -> MapIterator[T | BaseException]: ...
    @overload
    def map_unordered(
        self,
        fn: Callable[[A, B], T],
        a: Iterable[A],
        b: Iterable[B],
        /,
        *,
        return_exceptions: bool,
        **options: Unpack[UnorderedOptions],
    ) -> MapIterator[T | BaseException]: ...
    @overload
    def map_unordered(
        self,
        fn: Callable[[A, B, C], T],
        a: Iterable[A],
        b: Iterable[B],
        c: Iterable[C],
        /,
        *,
        return_exceptions: bool,
        **options: Unpack[UnorderedOptions],
    ) -> MapIterator[T | BaseException]: ...
    @overload
    def map_unordered(
        self,
        fn: Callable[..., T],
        a: Iterable[Any],
        b: Iterable[Any],
        c: Iterable[Any],
        d: Iterable[Any],
        /,
        *more: Iterable[Any],
        return_exceptions: bool,
        **options: Unpack[UnorderedOptions],
    ) -> MapIterator[T | BaseException]: ...
    def map_unordered(
        self,
        fn: Callable[..., T],
        *iterables: Iterable[Any],
        timeout: float | timedelta | None = None,
        buffersize: int | None = None,
        return_exceptions: bool = False,
        live: bool = False,
    ) -> MapIterator[Any]:
        """Like map(), with the results in order of completion. The input may be endless.

        Args:
            buffersize: How many items to read ahead of the results. By default it is
                max(64, 4 * max_workers), or 4,096 if there is no maximum; in a pool that aborts or
                discards, no more than there is room for.
            return_exceptions: Whether a call's exception, which may be any BaseException, is
                yielded instead of raised.
            live: Whether the input is read on a thread of its own, so that results, the timeout and
                Ctrl-C come through while it blocks.
        """
        results: MapIterator[Any] = start_map(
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

        At the timeout, which also covers waiting for room, it cancels or interrupts the rest and
        returns: it does not raise. A rejection is raised, and stops the calls already submitted.
        """
        return invoke.invoke_all(self, callables, timeout)

    def invoke_any(
        self, callables: Iterable[Callable[[], T]], timeout: float | timedelta | None = None
    ) -> T:
        """Return the first successful result, and cancel or interrupt the other calls.

        As in invoke_all(), the timeout covers waiting for room, and a rejection stops the calls.

        Raises:
            ExceptionGroup: All of the calls failed.
            TimeoutError: None succeeded in time.
        """
        return invoke.invoke_any(self, callables, timeout)

    def group(self, *, cancel_on_error: bool = True) -> "TaskGroup":
        """Return a TaskGroup, for `with` or `async with`. A view's group has the view's options.

        With `cancel_on_error=False` the others go on after a task has failed, and the failures
        come out when all have ended.
        """
        cancel_on_error = checks.flag(cancel_on_error, "cancel_on_error")
        base = self._tpool_within(None)
        view = base._tpool_new_group()
        view._tpool_group.prepare(self._tpool_pool, base._tpool_revoke, cancel_on_error)
        return view


class ExecutorView(Submitting):
    """A pool's submitting methods with options applied. It comes from `pool.options()`.

    It has submit(), execute(), run(), map(), map_unordered(), invoke_all(), invoke_any(), options()
    and group(). It is a concurrent.futures.Executor whose shutdown() does nothing.
    """

    __module__ = "tpool"

    def __init__(self) -> None:
        raise TypeError("an ExecutorView comes from pool.options()")


class TaskGroup(ExecutorView):
    """Tasks that end together, as in Trio's nursery. It comes from `pool.group()`.

    It is an ExecutorView for one `with` or `async with` block, outside which submitting raises
    RuntimeError. Leaving the block waits until all of its tasks have returned or been abandoned,
    also those that they submit through it. Its group() makes a group inside it.

    The first failure, or an exception in the block, cancels or interrupts the other tasks, and any
    that is submitted later gets a cancelled future. The pool and its other users go on. Failures
    come out as an ExceptionGroup, which includes the block's exception. That comes out as it is if
    it is the only one, or is not an Exception, as on Ctrl-C.

    A task that is cancelled or interrupted through its own future is no failure. Nor are the errors
    of calls made by invoke_all(), invoke_any() or map_unordered(return_exceptions=True).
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
