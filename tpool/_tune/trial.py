"""Measuring one worker count.

Each worker calls the task again as soon as it returns. The measured stretch begins and ends under
that full load, so neither starting nor draining counts. It spans whole rounds (one call for each
worker), so that slow calls that finish in step give an exact rate too.
"""

import itertools
import math
import reprlib
import resource
import statistics
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from .._futures.waiting import wait
from .._pool.executor import ThreadPoolExecutor
from .._pool.threads import daemon_threads_allowed
from .report import Trial, TuneError, counted, describe_error

_WARM_UP = 0.1  # of the duration
_LONGEST_SAMPLE_INTERVAL = 0.05
# Latencies are counted in buckets 1% wide: a list of them would show up as the task's memory.
_BUCKETS_PER_E = 100

_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 200


@dataclass(frozen=True)
class Workload:
    """The user's task. Each measurement continues in the arguments where the last stopped."""

    name: str
    fn: Callable[..., object]
    arguments: Sequence[tuple[Any, ...]]
    initializer: Callable[[], object] | None
    finalizer: Callable[[], object] | None
    turns: Iterator[int] = field(default_factory=itertools.count)


class Measurement(NamedTuple):
    calls: int
    elapsed: float
    cpu_time: float
    latencies: Counter[int]  # by bucket_of()
    memory: int
    gil_wait: float

    @property
    def throughput(self) -> float:
        return self.calls / self.elapsed


class _Mark(NamedTuple):
    """The counters at the start or end of the measured period."""

    calls: int
    time: float
    cpu_time: float


def measure(workload: Workload, workers: int, duration: float) -> Measurement:
    load = _Load(workload, workers, duration)
    # As daemons, and not waited for after Ctrl-C, so that a stuck task cannot hold the process.
    pool = ThreadPoolExecutor(workers, "tune", daemon=daemon_threads_allowed(), adaptive=False)
    try:
        _start_all(pool, workers)
        futures = [pool.submit(load.drive) for _ in range(workers)]
        memory, gil_wait = _watch(load, min(duration / 10, _LONGEST_SAMPLE_INTERVAL))
        if not load.failures:
            wait(futures)  # a measurement that went well cuts no call short
    finally:
        load.stop()
        pool.shutdown_now()
    pool.shutdown()
    if load.failures:
        raise load.failures[0]
    first, last = load.marks
    return Measurement(
        calls=last.calls - first.calls,
        elapsed=last.time - first.time,
        cpu_time=last.cpu_time - first.cpu_time,
        latencies=_merged(future.result() for future in futures),
        memory=memory,
        gil_wait=gil_wait,
    )


def summarize(workers: int, repeats: Sequence[Measurement]) -> Trial:
    rates = [repeat.throughput for repeat in repeats]
    throughput = statistics.median(rates)
    latencies = _merged(repeat.latencies for repeat in repeats)
    return Trial(
        workers=workers,
        calls=sum(repeat.calls for repeat in repeats),
        throughput=throughput,
        spread=(max(rates) - min(rates)) / throughput,
        median=_quantile(latencies, 0.5),
        p99=_quantile(latencies, 0.99),
        cpu=statistics.median(repeat.cpu_time / repeat.elapsed for repeat in repeats),
        memory=repeats[0].memory,  # later passes include memory left over from larger counts
        gil_wait=statistics.median(repeat.gil_wait for repeat in repeats),
    )


def _start_all(pool: ThreadPoolExecutor, workers: int) -> None:
    try:
        while pool.prestart(1):
            pass
    except (RuntimeError, MemoryError) as error:
        raise TuneError(f"cannot start {workers} workers: {describe_error(error)}") from error


class _Load:
    """What the workers of one measurement share. Only recording its start and end takes a lock."""

    def __init__(self, workload: Workload, workers: int, duration: float) -> None:
        self.marks: list[_Mark] = []
        self.failures: list[TuneError] = []
        self.is_over = False
        self._workload = workload
        self._workers = workers
        self._duration = duration
        self._start = threading.Barrier(workers)
        self._arrivals = itertools.count(1)
        self._completions = itertools.count(1)
        self._next_mark_due = math.inf
        self._marking = threading.Lock()

    def stop(self) -> None:
        self.is_over = True
        self._start.abort()

    def drive(self) -> Counter[int]:
        """Run one worker's share of the load, and return the latencies of its calls."""
        latencies = Counter[int]()
        if self._attempt("the initializer", self._workload.initializer):
            try:
                self._start.wait()
                if next(self._arrivals) == self._workers:
                    self._next_mark_due = time.perf_counter() + _WARM_UP * self._duration
                self._call_until_over(latencies)
            except threading.BrokenBarrierError:
                pass  # stopped before it began
            self._attempt("the finalizer", self._workload.finalizer)
        return latencies

    def _call_until_over(self, latencies: Counter[int]) -> None:
        fn, arguments, turns = self._workload.fn, self._workload.arguments, self._workload.turns
        while not self.is_over:
            args = arguments[next(turns) % len(arguments)]
            began = time.perf_counter()
            try:
                fn(*args)
            except BaseException as error:
                self._fail(f"{self._workload.name}({', '.join(map(_brief.repr, args))})", error)
                return
            ended = time.perf_counter()
            calls = next(self._completions)
            if self.marks:  # even after the end, or the slowest calls would be left out
                latencies[bucket_of(ended - began)] += 1
            if ended >= self._next_mark_due and calls % self._workers == 0:
                self._mark(_Mark(calls, ended, time.process_time()))

    def _mark(self, mark: _Mark) -> None:
        with self._marking:
            is_stale = mark.time < self._next_mark_due or (
                self.marks and mark.calls <= self.marks[0].calls
            )
            if not (is_stale or self.is_over):
                self._next_mark_due = mark.time + self._duration
                self.marks.append(mark)
                if len(self.marks) == 2:
                    self.is_over = True

    def _attempt(self, what: str, function: Callable[[], object] | None) -> bool:
        try:
            if function is not None:
                function()
        except BaseException as error:
            self._fail(what, error)
            return False
        return True

    def _fail(self, what: str, error: BaseException) -> None:
        failure = TuneError(
            f"with {counted(self._workers, 'worker')}, {what} raised {describe_error(error)}"
        )
        failure.__cause__ = error
        self.failures.append(failure)
        self.stop()


def _watch(load: _Load, interval: float) -> tuple[int, float]:
    """Until the load ends, sample the memory and how late this thread is in waking."""
    memory, delays = 0, list[float]()
    while not (load.is_over and delays):
        due = time.perf_counter() + interval
        time.sleep(interval)
        if load.marks or load.is_over:
            delays.append(max(time.perf_counter() - due, 0))
            memory = max(memory, _resident_bytes())
    return memory, statistics.median(delays)


def _resident_bytes() -> int:
    if sys.platform == "darwin":  # where only the peak so far can be read
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return int(Path("/proc/self/statm").read_bytes().split()[1]) * resource.getpagesize()


def bucket_of(seconds: float) -> int:
    return round(math.log(seconds or 1e-9) * _BUCKETS_PER_E)


def _merged(latencies: Iterable[Counter[int]]) -> Counter[int]:
    return sum(latencies, Counter[int]())


def _quantile(latencies: Counter[int], share: float) -> float:
    """Return the least latency that this share of the calls stayed within."""
    buckets = sorted(latencies)
    counts = itertools.accumulate(latencies[bucket] for bucket in buckets)
    rank = share * latencies.total()
    bucket = next(bucket for bucket, count in zip(buckets, counts, strict=True) if count >= rank)
    return math.exp(bucket / _BUCKETS_PER_E)
