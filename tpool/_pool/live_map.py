"""map_unordered(live=True): a thread of its own reads the input, and submits the calls."""

import collections
import contextlib
import contextvars
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from datetime import timedelta
from typing import Any

from .. import _core
from .._futures.future import AnyFuture
from .threads import daemon_threads_allowed, is_on_worker


class _Feeder:
    """The input thread, and what it shares with the reader of the results.

    It appends each future to `submitted` and then finishes `news`, which the reader waits for along
    with the calls. The reader replaces `news` before it empties `submitted`, so it misses nothing.

    A reader that is a worker gets the calls in `unsubmitted` instead, and submits them itself. Its
    pool would not know that the worker depends on the input thread's wait for room.
    """

    def __init__(self, view: _core.Submitter, window: int) -> None:
        self.submitted = collections.deque[AnyFuture]()
        self.unsubmitted = collections.deque[tuple[Any, ...]]()
        self.reader_submits = is_on_worker()
        self.news = view._tpool_pool.make_future()
        self.places = threading.Semaphore(window)
        self.error: BaseException | None = None
        self.is_exhausted = self.is_stopped = self.cancels = False
        self.view = view

    def feed(self, fn: Callable[..., Any], rows: Iterator[tuple[Any, ...]]) -> None:
        try:
            while self._submit_next(fn, rows):
                self._tell_reader()
        except BaseException as error:
            self.error = error
        self.is_exhausted = True
        self._tell_reader()
        if self.cancels:
            _cancel(self.take_submitted())

    def _submit_next(self, fn: Callable[..., Any], rows: Iterator[tuple[Any, ...]]) -> bool:
        self.places.acquire()
        row = None if self.is_stopped else next(rows, None)
        if row is None or self.is_stopped:
            return False
        if self.reader_submits:
            self.unsubmitted.append((fn, *row))
        else:
            self.submitted.append(self.view.submit(fn, *row))
        return True

    def _tell_reader(self) -> None:
        self.news._finish(None, False)

    def take_submitted(self) -> list[AnyFuture]:
        taken = []
        with contextlib.suppress(IndexError):
            while True:
                taken.append(self.submitted.popleft())
        return taken

    def stop(self, cancels: bool) -> None:
        self.cancels, self.is_stopped = cancels, True
        self.places.release()
        self.view._tpool_revoke()


def live_results(
    submitter: _core.Submitter,
    fn: Callable[..., Any],
    iterators: tuple[Iterator[Any], ...],
    timeout: float | timedelta | None,
    window: int,
    return_exceptions: bool,
) -> Iterator[Any]:
    """Start the input thread, and return the iterator over the results."""
    feeder = _Feeder(submitter._tpool_within(timeout), window)
    results = _results(feeder, _core.Completions(timeout), return_exceptions)
    next(results)
    # A daemon, since it may be blocked in the input for good.
    threading.Thread(
        target=contextvars.copy_context().run,
        args=(feeder.feed, fn, zip(*iterators, strict=False)),
        name="tpool-live-input",
        daemon=daemon_threads_allowed(),
    ).start()
    return results


def _results(
    feeder: _Feeder, completions: _core.Completions, return_exceptions: bool
) -> Generator[Any, None, None]:
    """It first yields None, from inside the `try`, so that dropping it always stops the feeder."""
    under_way = collections.Counter[AnyFuture]()  # an override may return one future twice
    has_started = False
    try:
        yield None
        has_started = True
        for future in _finished_calls(feeder, completions, under_way):
            feeder.places.release()
            yield _result_of(future, return_exceptions)
    except BaseException as error:
        if not isinstance(error, GeneratorExit):
            under_way.update(feeder.take_submitted())
            _mark_read(under_way)
        raise
    finally:
        feeder.stop(cancels=has_started)
        completions.close()
        if has_started:
            _cancel([*under_way, *feeder.take_submitted()])


def _finished_calls(
    feeder: _Feeder, completions: _core.Completions, under_way: collections.Counter[AnyFuture]
) -> Iterator[AnyFuture]:
    """An error from the input comes after the results of the calls that were made before it."""
    is_exhausted = _watch_new_calls(feeder, completions, under_way)
    while under_way or not is_exhausted:
        done = completions.wait(False)
        if not done:
            raise TimeoutError
        for future in done:
            if future is feeder.news:
                future.result()  # it has failed only in a forked child, which has no feeder
                is_exhausted = _watch_new_calls(feeder, completions, under_way)
                continue
            under_way[future] -= 1
            if not under_way[future]:
                del under_way[future]
            yield future
    if feeder.error is not None:
        raise feeder.error


def _watch_new_calls(
    feeder: _Feeder, completions: _core.Completions, under_way: collections.Counter[AnyFuture]
) -> bool:
    """Watch the calls submitted since the last time, and return whether the input has ended."""
    feeder.news = feeder.view._tpool_pool.make_future()
    is_exhausted = feeder.is_exhausted
    for _ in range(len(feeder.unsubmitted)):
        feeder.submitted.append(feeder.view.submit(*feeder.unsubmitted.popleft()))
    futures = feeder.take_submitted()
    under_way.update(futures)
    completions.watch(futures if is_exhausted else [*futures, feeder.news])
    return is_exhausted


def _result_of(future: AnyFuture, return_exceptions: bool) -> Any:
    try:
        return future.result()
    except BaseException as error:
        is_the_calls = future.cancelled() or error is future.exception()
        if return_exceptions and is_the_calls:
            return error
        raise


def _mark_read(futures: Iterable[AnyFuture]) -> None:
    for future in futures:
        if isinstance(future, _core.FutureBase):
            future._mark_read()


def _cancel(futures: Iterable[AnyFuture]) -> None:
    for future in futures:
        future.cancel()
