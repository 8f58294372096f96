"""Sizing a pool by load test: checking the request, and choosing the counts to try."""

import functools
import inspect
import itertools
import math
import random
import sys
from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from typing import Any, TypedDict, TypeVar, Unpack, overload

from .._support import checks
from .._support.cpus import usable_cpu_count
from .report import TOLERANCE, Trial, TuneReport, counted, format_rate
from .trial import Measurement, Workload, measure, summarize

T = TypeVar("T")

_DEFAULT_COUNTS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)
_PATIENCE = 3  # the search stops after this many counts in a row without a gain
_MAX_INPUTS = 10_000


class TuneOptions(TypedDict, total=False):
    """The keywords of tune(), for its overloads."""

    workers: Iterable[int] | None
    duration: float | timedelta
    repeats: int
    initializer: Callable[..., object] | None
    initargs: Iterable[Any]
    finalizer: Callable[[], object] | None
    progress: bool


@overload
def tune(
    fn: Callable[[], object], inputs: None = None, **options: Unpack[TuneOptions]
) -> TuneReport: ...
@overload
def tune(
    fn: Callable[[T], object], inputs: Iterable[T], **options: Unpack[TuneOptions]
) -> TuneReport: ...
def tune(
    fn: Callable[..., object],
    inputs: Iterable[Any] | None = None,
    *,
    workers: Iterable[int] | None = None,
    duration: float | timedelta = 0.5,
    repeats: int = 3,
    initializer: Callable[..., object] | None = None,
    initargs: Iterable[Any] = (),
    finalizer: Callable[[], object] | None = None,
    progress: bool = True,
) -> TuneReport:
    """Run a task at a range of worker counts, and report how many it should have.

    This is a load test: it really calls `fn`, many times with each input and as fast as it can.
    Give it only a task that is safe to repeat, aimed at something that may be put under load.

    Args:
        fn: The task. It is called with one input, or with no argument if there are no inputs.
        inputs: Shuffled, and used in a cycle. Of more than 10,000 it takes a sample, or from an
            iterator the first ones.
        workers: The counts to try. By default it climbs from 1 towards 128, and stops when three
            in a row have gained nothing.
        duration: The least seconds that one measurement lasts.
        repeats: How many times each count is measured.
        initializer: Called with `initargs` on each worker before its first call.
        finalizer: Called on each worker after its last call.
        progress: Whether to say on standard error what is being run.

    Raises:
        TuneError: The task failed, or the workers could not be started.
    """
    name = _name_of(fn)
    _check_task(fn, name)
    checks.optional_callable("initializer", initializer)
    checks.optional_callable("finalizer", finalizer)
    counts = _DEFAULT_COUNTS if workers is None else _checked_counts(workers)
    seconds = _checked_duration(duration)
    repeats = checks.whole_number("repeats", repeats, 1)
    say = _say if checks.flag(progress, "progress") else lambda text: None
    initialize = None if initializer is None else functools.partial(initializer, *initargs)
    workload = Workload(name, fn, _arguments(inputs), initialize, finalizer)
    trials = _sweep(workload, counts, seconds, repeats, say)
    return TuneReport(name, trials, usable_cpu_count(), _switch_interval())


def _sweep(
    workload: Workload,
    counts: Sequence[int],
    duration: float,
    repeats: int,
    say: Callable[[str], None],
) -> tuple[Trial, ...]:
    """Measure all counts once in each pass, so that a slow period does not skew just one."""
    most = counted(counts[-1], "thread")
    say(f"Load test: {workload.name} will really be called, many times, on up to {most} at once.")
    measured: dict[int, list[Measurement]] = {}
    for repeat in range(1, repeats + 1):
        is_climbing = counts is _DEFAULT_COUNTS and repeat == 1
        for count in list(measured) or counts:
            latest = measure(workload, count, duration)
            measured.setdefault(count, []).append(latest)
            rate = format_rate(latest.throughput)
            say(f"  pass {repeat} of {repeats}, {counted(count, 'worker')}: {rate} calls/s")
            if is_climbing and has_levelled_off([each[0].throughput for each in measured.values()]):
                break
    return tuple(itertools.starmap(summarize, measured.items()))


def has_levelled_off(throughputs: Sequence[float]) -> bool:
    earlier, latest = throughputs[:-_PATIENCE], throughputs[-_PATIENCE:]
    return bool(earlier) and max(earlier) >= (1 - TOLERANCE) * max(latest)


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def _name_of(fn: object) -> str:
    if isinstance(fn, functools.partial):
        return _name_of(fn.func)
    return str(getattr(fn, "__qualname__", type(fn).__qualname__))


def _check_task(fn: Any, name: str) -> None:
    if not callable(fn):
        raise TypeError(f"fn must be a callable, not {type(fn).__name__}")
    lazy = (inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction)
    if any(is_kind(fn) for is_kind in lazy):
        raise TypeError(
            f"fn must be a plain function: calling {name}, an async or generator function, "
            "would not run its body"
        )


def _checked_counts(workers: Iterable[int]) -> Sequence[int]:
    if isinstance(workers, str) or not isinstance(workers, Iterable):
        raise TypeError(f"workers must be the counts to try, such as [1, 2, 4], not {workers!r}")
    counts = sorted({checks.whole_number("each of workers", count, 1) for count in workers})
    if not counts:
        raise ValueError("workers must have at least one count")
    return counts


def _checked_duration(duration: float | timedelta) -> float:
    seconds = checks.seconds(duration, "duration")
    if not 0 < seconds < math.inf:
        raise ValueError(f"duration must be a finite time above 0 seconds, not {duration!r}")
    return seconds


def _arguments(inputs: Iterable[Any] | None) -> list[tuple[Any, ...]]:
    """Shuffle the inputs: if they were sorted by size, each count would get different work."""
    if inputs is None:
        return [()]
    if isinstance(inputs, str | bytes) or not isinstance(inputs, Iterable):
        raise TypeError(
            f"inputs must be a list or other iterable of inputs, not {type(inputs).__name__}: "
            "put a single one in a list"
        )
    items = inputs if isinstance(inputs, Sequence) else list(itertools.islice(inputs, _MAX_INPUTS))
    if not items:
        raise ValueError("inputs must have at least one item")
    return [(item,) for item in random.Random(0).sample(items, min(len(items), _MAX_INPUTS))]


def _switch_interval() -> float | None:
    """Read after the test, because importing an extension can turn the GIL on."""
    if sys.version_info >= (3, 13) and not sys._is_gil_enabled():
        return None
    return sys.getswitchinterval()
