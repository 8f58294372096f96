"""wait() and as_completed(), for any mix of futures."""

import inspect
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import _base
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar, overload

from .. import _core
from .._support.bodies import copy_of
from .._support.green import is_green
from .future import AnyFuture

F = TypeVar("F", bound=AnyFuture)
_Timeout = float | timedelta | None

if TYPE_CHECKING:

    class DoneAndNotDoneFutures(NamedTuple, Generic[F]):
        """The standard class, whose stub would forget the kind of future."""

        done: set[F]
        not_done: set[F]

else:
    DoneAndNotDoneFutures = _base.DoneAndNotDoneFutures

_CONDITIONS = (_base.ALL_COMPLETED, _base.FIRST_COMPLETED, _base.FIRST_EXCEPTION)
# Copies, because install() makes the standard functions call this module's.
_standard_wait, _standard_as_completed = copy_of(_base.wait), copy_of(_base.as_completed)


# The second overload of each is for a mix of result types, for which mypy finds no F.
@overload
def wait(
    fs: Iterable[F], timeout: _Timeout = None, return_when: str = ...
) -> "DoneAndNotDoneFutures[F]": ...
@overload
def wait(  # type: ignore[overload-cannot-match]
    fs: Iterable[AnyFuture], timeout: _Timeout = None, return_when: str = ...
) -> "DoneAndNotDoneFutures[AnyFuture]": ...
def wait(
    fs: Iterable[F],
    timeout: _Timeout = None,
    return_when: str = _base.ALL_COMPLETED,
) -> "DoneAndNotDoneFutures[F]":
    """Wait for futures of any kind, and return the sets (done, not_done).

    `return_when` is ALL_COMPLETED, FIRST_COMPLETED or FIRST_EXCEPTION.
    """
    if return_when not in _CONDITIONS:
        raise ValueError(f"Invalid return condition: {return_when!r}")
    futures = list(fs)  # one that is given twice is reported twice, which does no harm
    if _are_green(futures):
        return _standard_wait(futures, timeout, return_when)  # type: ignore[no-any-return]
    completions = _core.Completions(timeout, return_when == _base.FIRST_EXCEPTION)
    try:
        completions.watch(futures)
        reported = completions.wait(return_when != _base.FIRST_COMPLETED)
    finally:
        completions.close()
    done = set(reported)
    not_done = set(futures) if len(reported) < len(futures) else set()
    not_done -= done
    return DoneAndNotDoneFutures(done, not_done)


@overload
def as_completed(fs: Iterable[F], timeout: _Timeout = None) -> Iterator[F]: ...
@overload
def as_completed(  # type: ignore[overload-cannot-match]
    fs: Iterable[AnyFuture], timeout: _Timeout = None
) -> Iterator[AnyFuture]: ...
def as_completed(fs: Iterable[F], timeout: _Timeout = None) -> Iterator[F]:
    """Return an iterator that yields each of the futures, of any kind, once it is done.

    It raises TimeoutError if some are unfinished after `timeout` seconds.
    """
    futures = dict.fromkeys(fs)
    if _are_green(futures):
        return _standard_as_completed(futures, timeout)  # type: ignore[no-any-return]
    iterator = _in_order_of_completion(_core.Completions(timeout), futures)
    next(iterator)
    return iterator


def _in_order_of_completion(
    completions: _core.Completions, futures: dict[F, None]
) -> Generator[Any, None, None]:
    """It first yields None, inside the `try`, so that dropping it always stops the watching."""
    total = left = len(futures)
    try:
        completions.watch(futures)
        futures.clear()
        yield None
        while left:
            done = completions.wait(False)
            if not done:
                raise TimeoutError(f"{left} (of {total}) futures unfinished")
            left -= len(done)
            done.reverse()
            while done:
                yield done.pop()  # so that it keeps no future that it has yielded
    finally:
        completions.close()


def _are_green(futures: Iterable[AnyFuture]) -> bool:
    """Under gevent, blocking the thread would stop the very greenlets that finish them."""
    return is_green() and not all(isinstance(future, _core.FutureBase) for future in futures)


# Code that inspects them finds the standard signatures.
vars(wait)["__signature__"] = inspect.signature(_standard_wait)
vars(as_completed)["__signature__"] = inspect.signature(_standard_as_completed)
