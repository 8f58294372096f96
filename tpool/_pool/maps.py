"""The arguments of map() and map_unordered(), and how far ahead they read their input."""

import operator
import sys
from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from typing import Any, TypedDict, TypeVar

from .. import _core
from .live_map import live_results
from .queues import KINDS
from .settings import Sizing

T = TypeVar("T")

_MIN_WINDOW, _WINDOW_PER_WORKER, _WINDOW_WITHOUT_MAXIMUM = 64, 4, 4096
# list() allocates as many places as a hint says, so one for a huge range would exhaust memory.
_MAX_LENGTH_HINT = 10_000_000
_CONTAINERS: tuple[Iterable[Any], ...] = ([], (), range(0), set(), {}, {}.values(), {}.items())
_NEVER_BLOCKING = frozenset(type(iter(each)) for each in _CONTAINERS)  # their iterators
_SHEDDING_POLICIES = ("abort", "discard", "discard_oldest")


class _ReadingOptions(TypedDict, total=False):
    timeout: float | timedelta | None
    buffersize: int | None


class MapOptions(_ReadingOptions, total=False):
    """The keywords of map(), for its overloads."""

    chunksize: int


class UnorderedOptions(_ReadingOptions, total=False):
    """The keywords that all overloads of map_unordered() share."""

    live: bool


class MapIterator(_core.MapBase[T]):
    """The results of map() or map_unordered()."""

    __slots__ = ()


def start_map(
    submitter: _core.Submitter,
    fn: Callable[..., T],
    iterables: tuple[Iterable[Any], ...],
    timeout: float | timedelta | None,
    buffersize: int | None,
    *,
    ordered: bool,
    return_exceptions: bool = False,
    live: bool = False,
) -> Any:
    """Submit the first calls, and return the iterator over the results."""
    ample = _default_window(submitter._tpool_pool.sizing)
    window = _checked_window(buffersize, sys.maxsize if ordered else ample)
    submitter = submitter._tpool_may_fail() if return_exceptions else submitter
    iterators = tuple(map(iter, iterables))
    may_block = not _NEVER_BLOCKING.issuperset(map(type, iterators))
    if live and may_block:
        return live_results(submitter, fn, iterators, timeout, window, return_exceptions)
    # In bulk, half of the window is refilled at a time. Half of a small one might idle the workers.
    bulk = bool(iterables) and window >= ample and all(map(_is_plain_sequence, iterables))
    return MapIterator(
        submitter, fn, iterators, timeout, window, ordered, bulk, may_block, return_exceptions
    )


def map_length_hint(iterators: tuple[Iterator[Any], ...] | None, under_way: int) -> Any:
    """Return how many results a map has left. A hint is never worth failing for."""
    try:
        unread = min((operator.length_hint(each, -1) for each in iterators or ()), default=0)
    except Exception:
        return NotImplemented
    return unread + under_way if 0 <= unread <= _MAX_LENGTH_HINT else NotImplemented


def raise_from_stop(cause: StopIteration) -> None:
    """Left alone, a call's StopIteration would end the reader's loop as if all were well."""
    error = RuntimeError("generator raised StopIteration")
    error.__context__ = cause
    raise error from cause


def _is_plain_sequence(iterable: object) -> bool:
    """Reading these runs no Python code and never blocks, and their lengths fit a machine word."""
    if type(iterable) is range:
        return not iterable[sys.maxsize :]
    return type(iterable) in (list, tuple)


def _checked_window(buffersize: int | None, default: int) -> int:
    if buffersize is None:
        return default
    if not isinstance(buffersize, int):
        raise TypeError("buffersize must be an integer or None")
    if buffersize < 1:
        raise ValueError("buffersize must be None or > 0")
    return min(buffersize, sys.maxsize)


def _default_window(sizing: Sizing) -> int:
    """Return how far to read ahead: never so far that a lone map's calls would be rejected."""
    workers = sizing.worker_limit
    if workers == _core.MAX_WORKERS:
        window = _WINDOW_WITHOUT_MAXIMUM
    else:
        window = max(_MIN_WINDOW, _WINDOW_PER_WORKER * workers)
    if sizing.capacity is None or sizing.policy not in _SHEDDING_POLICIES:
        return window
    return min(window, sizing.capacity + (0 if sizing.kind == KINDS["DELAY"] else workers))
