"""What a pool reports about itself."""

import itertools
import math
import threading
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any

from .. import _core
from .._futures.future import Future
from .._support.state import State
from .survey import Job, Role, stack_in, survey


@dataclass(frozen=True, slots=True)
class Histogram:
    """Durations, in seconds.

    Attributes:
        count: How many there are.
        total: Their sum.
        buckets: Pairs of an upper bound and how many took at most that long. The bounds are 1, 2.5
            and 5 times each power of ten from 1 µs to 500 s, and then inf.
    """

    count: int
    total: float
    buckets: tuple[tuple[float, int], ...]

    def quantile(self, q: float) -> float:
        """Estimate the duration that a share `q` (0 to 1) stayed within; NaN if there are none."""
        if not isinstance(q, int | float):
            raise TypeError(f"q must be a number from 0 to 1, not {type(q).__name__}")
        if not 0 <= q <= 1:
            raise ValueError(f"q must be from 0 to 1, not {q!r}")
        rank, lower, below = q * self.count, 0.0, 0
        for upper, count in self.buckets:
            if count > below and count >= rank:
                share = (rank - below) / (count - below)
                return lower if math.isinf(upper) else lower + share * (upper - lower)
            lower, below = upper, count
        return math.nan

    def __repr__(self) -> str:
        return f"<Histogram {_quantiles(self)}>"


@dataclass(frozen=True, slots=True)
class Stats:
    """One consistent snapshot of a pool.

    It prints as one line, without the counts that are 0, and a second with the timings.

    Attributes:
        state: Its stage in the life cycle.
        workers: Worker threads, spares included.
        idle_workers: Workers that wait for a task.
        largest_workers: The most workers that there have been at once.
        queued: Tasks that wait for a worker, or that their keys hold back.
        running: Tasks that are running.
        blocked_submitters: Callers that wait for room.
        submitted: Tasks that were accepted; a periodic one counts once. When none is pending, this
            is succeeded + failed + cancelled.
        succeeded: Tasks that returned.
        failed: Tasks that raised, or that the pool failed.
        cancelled: Tasks that were cancelled, or taken out of the queue.
        rejected: Tasks that there was no room for: raised for, discarded, run by the caller or
            given to a handler.
        queue_wait: How long tasks waited, a delayed one from when it was due. None without
            `timings=True`.
        run_time: How long tasks ran. None without `timings=True`.
        concurrency: How many quick tasks the pool lets run at once at present.
        timed_out: Failed tasks that ran past their task_timeout.
        expired: Failed tasks that waited past their queue_timeout.
        abandoned: Failed tasks that did not return when they were interrupted.
    """

    state: State
    workers: int
    idle_workers: int
    largest_workers: int
    queued: int
    running: int
    blocked_submitters: int
    submitted: int
    succeeded: int
    failed: int
    cancelled: int
    rejected: int
    queue_wait: Histogram | None = None
    run_time: Histogram | None = None
    concurrency: int = field(default=0, kw_only=True)
    timed_out: int = field(default=0, kw_only=True)
    expired: int = field(default=0, kw_only=True)
    abandoned: int = field(default=0, kw_only=True)

    def __repr__(self) -> str:
        return "<Stats " + "\n ".join(summary(self)) + ">"


@dataclass(frozen=True, slots=True)
class RunningTask:
    """What a busy worker was doing when running_tasks() was called.

    Its repr leaves out `args` and `kwargs`, since they may be secrets.

    Attributes:
        thread: The worker.
        fn: The function that it was given.
        elapsed: The seconds since the task started. None without `timings=True`.
        args: The positional arguments.
        kwargs: A copy of the keyword arguments.
        future: The future, whose interrupt() asks the task to stop. None for a task from
            execute(), and for the calls of a map that the pool runs without futures.
    """

    thread: threading.Thread
    fn: Callable[..., Any]
    elapsed: float | None
    args: tuple[Any, ...] = field(default=(), kw_only=True, repr=False, compare=False)
    kwargs: dict[str, Any] = field(default_factory=dict, kw_only=True, repr=False, compare=False)
    future: Future[Any] | None = field(default=None, kw_only=True, repr=False, compare=False)
    _source: tuple[_core.Pool, Job] | None = field(
        default=None, kw_only=True, repr=False, compare=False
    )

    def stack(self) -> traceback.StackSummary:
        """Return where the task is now, outermost call first. Its format() gives lines to print.

        It is empty once the task has ended, and while only code that is not Python's is running.
        """
        return traceback.StackSummary(stack_in(*self._source, self.thread) if self._source else [])


def summary(stats: Stats) -> list[str]:
    """Return a line of counts, and one of timings if it has any."""
    values = {each.name: getattr(stats, each.name) for each in fields(stats)}
    counts = [
        f"{name}={value}"
        for name, value in values.items()
        if type(value) is int and (value or name in ("workers", "queued", "running"))
    ]
    timings = "; ".join(
        f"{name}: {_quantiles(value)}" for name, value in values.items() if type(value) is Histogram
    )
    return [" ".join([stats.state.name, *counts]), *([timings] if timings else [])]


def _quantiles(histogram: Histogram) -> str:
    quantiles = (f" p{p}={duration(histogram.quantile(p / 100))}" for p in (50, 90, 99))
    return f"count={histogram.count}{''.join(quantiles) if histogram.count else ''}"


def duration(seconds: float) -> str:
    """Return it to three digits, with a unit that suits."""
    for unit, length in (("us", 1e-6), ("ms", 1e-3), ("s", 1.0)):
        if seconds < 999.5 * length:
            return f"{seconds / length:.3g}{unit}"
    return f"{seconds:.0f}s"


def snapshot(pool: _core.Pool) -> Stats:
    state, counts, (concurrency, timed_out, expired, abandoned), queue_wait, run_time = pool.stats()
    values: list[Any] = [State(state), *counts, _histogram(queue_wait), _histogram(run_time)]
    return Stats(
        *values, concurrency=concurrency, timed_out=timed_out, expired=expired, abandoned=abandoned
    )


def running_tasks(pool: _core.Pool) -> list[RunningTask]:
    return [
        RunningTask(
            view.thread,
            task.fn,
            view.elapsed,
            args=task.args,
            kwargs=task.kwargs,
            future=task.future,
            _source=(pool, view.job),
        )
        for view in survey(pool).threads
        if view.job and (task := view.job.task) and view.role is not Role.ABANDONED
    ]


def abandoned_threads(pool: _core.Pool) -> set[threading.Thread]:
    return set(_core.abandoned_threads(pool, snapshot(pool).abandoned))


def _histogram(packed: tuple[float, bytes, bytes] | None) -> Histogram | None:
    if packed is None:
        return None
    total, nanoseconds, counts = packed
    bounds = [bound / 1e9 for bound in memoryview(nanoseconds).cast("q")[:-1]] + [math.inf]
    cumulative = list(itertools.accumulate(memoryview(counts).cast("Q")))
    return Histogram(cumulative[-1], total, tuple(zip(bounds, cumulative, strict=True)))
