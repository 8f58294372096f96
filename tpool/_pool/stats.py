"""What a pool reports about itself."""

import contextlib
import itertools
import math
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from .. import _core
from .._support.state import State


@dataclass(frozen=True, slots=True)
class Histogram:
    """Durations, in seconds.

    `buckets` pairs each upper bound with how many took at most that long. The last bound is inf.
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


@dataclass(frozen=True, slots=True)
class Stats:
    """One consistent snapshot of a pool.

    `submitted` counts accepted tasks: when none is pending it is succeeded + failed + cancelled.
    `rejected` counts the others. `concurrency` is how many quick tasks the pool lets run at once at
    present. Among the failed tasks, `timed_out` ran past their task_timeout, `expired` waited past
    their queue_timeout, and `abandoned` did not return when interrupted. The two histograms are
    None without `timings=True`.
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


@dataclass(frozen=True, slots=True)
class RunningTask:
    """What a busy worker is doing. `elapsed` is in seconds, and None without `timings=True`."""

    thread: threading.Thread
    fn: Callable[..., Any]
    elapsed: float | None


def snapshot(pool: _core.Pool) -> Stats:
    state, counts, (concurrency, timed_out, expired, abandoned), queue_wait, run_time = pool.stats()
    fields: list[Any] = [State(state), *counts, _histogram(queue_wait), _histogram(run_time)]
    return Stats(
        *fields, concurrency=concurrency, timed_out=timed_out, expired=expired, abandoned=abandoned
    )


def running_tasks(pool: _core.Pool) -> list[RunningTask]:
    now = snapshot(pool)
    objects, packed = _core.running_jobs(pool, now.workers, False)
    tasks = []
    for index, seconds in enumerate(memoryview(packed).cast("d")):
        thread, job = objects[2 * index : 2 * index + 2]
        with contextlib.suppress(AttributeError):  # the call has returned since
            fn = job._tpool_fn if isinstance(job, _core.FutureBase) else job
            tasks.append(RunningTask(thread, fn, seconds if now.run_time else None))
    return tasks


def abandoned_threads(pool: _core.Pool) -> set[threading.Thread]:
    objects, _ = _core.running_jobs(pool, snapshot(pool).abandoned, True)
    return set(objects[::2])


def _histogram(packed: tuple[float, bytes, bytes] | None) -> Histogram | None:
    if packed is None:
        return None
    total, nanoseconds, counts = packed
    bounds = [bound / 1e9 for bound in memoryview(nanoseconds).cast("q")[:-1]] + [math.inf]
    cumulative = list(itertools.accumulate(memoryview(counts).cast("Q")))
    return Histogram(cumulative[-1], total, tuple(zip(bounds, cumulative, strict=True)))
