"""Pools' statistics as Prometheus metrics. It needs the `prometheus` extra.

Example:
    prometheus_client.REGISTRY.register(PoolCollector(pool))
"""

import itertools
import math
import threading
import weakref
from collections.abc import Iterator
from typing import NamedTuple

from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)

from ._inspect.names import encodable
from ._inspect.pools import pools as live_pools
from ._inspect.stats import Stats, snapshot
from ._pool.executor import ThreadPoolExecutor

__all__ = ["PoolCollector"]

# Each metric's name, what it is read from, and its help text.
_LIMITS = (
    ("tpool_max_workers", "max_workers", "The most workers that the pool may have."),
    ("tpool_queue_capacity", "capacity", "How many tasks the queue can hold."),
)
_GAUGES = (
    ("tpool_workers", "workers", "Worker threads."),
    ("tpool_idle_workers", "idle_workers", "Workers that wait for a task."),
    ("tpool_largest_workers", "largest_workers", "The most workers that there have been at once."),
    ("tpool_running_tasks", "running", "Tasks that are running."),
    ("tpool_concurrency", "concurrency", "How many quick tasks the pool lets run at once."),
    ("tpool_queued_tasks", "queued", "Tasks in the queue."),
    ("tpool_blocked_submitters", "blocked_submitters", "Callers that wait for room."),
)
_COUNTERS = (
    ("tpool_submitted_tasks", "submitted", "Tasks that the pool accepted."),
    ("tpool_rejected_tasks", "rejected", "Tasks that the pool had no room for."),
    ("tpool_timed_out_tasks", "timed_out", "Tasks that failed by running past their task_timeout."),
    ("tpool_expired_tasks", "expired", "Tasks that failed by waiting past their queue_timeout."),
    ("tpool_abandoned_tasks", "abandoned", "Interrupted tasks that the pool gave up waiting for."),
)
_HISTOGRAMS = (
    ("tpool_queue_wait_seconds", "queue_wait", "How long tasks waited for a worker."),
    ("tpool_run_time_seconds", "run_time", "How long tasks ran."),
)
_OUTCOMES = ("succeeded", "failed", "cancelled")


class PoolCollector:
    """Reports pools, each under the label `pool`. A registry takes one collector for all of them.

    Until it is given a pool, here or by add(), it reports all that tpool.pools() lists. It reads
    them only when scraped, and keeps none alive: a freed pool's series end. The two histograms are
    reported for pools made with `timings=True`.

    A collector of all pools ends a pool's series when that terminates. Give short-lived pools a
    name, or each will have a label of its own.
    """

    def __init__(self, *pools: ThreadPoolExecutor) -> None:
        self._lock = threading.Lock()
        self._pools = weakref.WeakValueDictionary[str, ThreadPoolExecutor]()
        self._reports_all = True
        self._removed = weakref.WeakValueDictionary[int, ThreadPoolExecutor]()  # by id
        for pool in pools:
            self.add(pool)

    def add(self, pool: ThreadPoolExecutor, name: str | None = None) -> str:
        """Report a pool as `name`, by default its thread_name_prefix, and return its label.

        While another pool has that label it gets "name#2", "name#3" and so on, because a scrape
        must not repeat a series. A pool that is already reported keeps the label that it has.
        """
        if not isinstance(pool, ThreadPoolExecutor):
            kind = f"{type(pool).__module__}.{type(pool).__qualname__}"
            raise TypeError(f"pool must be a tpool.Executor, not a {kind}")
        if name is not None and not isinstance(name, str):
            raise TypeError(f"name must be a string, not {name!r}")
        with self._lock:
            if self._reports_all:
                self._reports_all = False
                self._pools.clear()
            return self._label_of(pool) or self._give_label(pool, name)

    def remove(self, pool: ThreadPoolExecutor) -> None:
        """Stop reporting a pool, if it is reported, and free its label."""
        with self._lock:
            if self._reports_all:
                self._removed[id(pool)] = pool
            if label := self._label_of(pool):
                del self._pools[label]

    def describe(self) -> list[Metric]:
        """Return the metrics without samples, for a registry to check their names."""
        return list(_metrics([]))

    def collect(self) -> list[Metric]:
        """Return the metrics, from one snapshot of each pool."""
        with self._lock:
            if self._reports_all:
                self._follow_live_pools()
            pools = list(self._pools.items())
        return list(_metrics([_read(label, pool) for label, pool in pools]))

    def _label_of(self, pool: ThreadPoolExecutor) -> str | None:
        return next((label for label, other in self._pools.items() if other is pool), None)

    def _give_label(self, pool: ThreadPoolExecutor, name: str | None = None) -> str:
        name = encodable(name or pool._tpool_pool.name)  # or a surrogate would fail the scrape
        labels = itertools.chain([name], (f"{name}#{n}" for n in itertools.count(2)))
        label = next(label for label in labels if label not in self._pools)
        self._pools[label] = pool
        return label

    def _follow_live_pools(self) -> None:
        """A pool keeps its label from one scrape to the next."""
        new = {id(pool): pool for pool in live_pools() if id(pool) not in self._removed}
        for label, pool in list(self._pools.items()):
            if new.pop(id(pool), None) is None:
                del self._pools[label]
        for pool in new.values():
            self._give_label(pool)


class _Reading(NamedTuple):
    label: str
    stats: Stats
    max_workers: float
    capacity: float


def _read(label: str, pool: ThreadPoolExecutor) -> _Reading:
    """Read from the C pool, because the executor's public attributes can be reassigned."""
    handle = pool._tpool_pool
    sizing = handle.sizing
    capacity = math.inf if sizing.capacity is None else sizing.capacity
    return _Reading(label, snapshot(handle), sizing.max_workers, capacity)


def _metrics(readings: list[_Reading]) -> Iterator[Metric]:
    for name, field, text in _LIMITS:
        limit = GaugeMetricFamily(name, text, labels=["pool"])
        for reading in readings:
            limit.add_metric([reading.label], getattr(reading, field))
        yield limit
    for family, table in ((GaugeMetricFamily, _GAUGES), (CounterMetricFamily, _COUNTERS)):
        for name, field, text in table:
            metric = family(name, text, labels=["pool"])
            for reading in readings:
                metric.add_metric([reading.label], getattr(reading.stats, field))
            yield metric
    yield _outcomes(readings)
    for name, field, text in _HISTOGRAMS:
        yield _histogram(name, field, text, readings)


def _outcomes(readings: list[_Reading]) -> Metric:
    text = "Accepted tasks that have ended."
    metric = CounterMetricFamily("tpool_finished_tasks", text, labels=["pool", "outcome"])
    for reading, outcome in itertools.product(readings, _OUTCOMES):
        metric.add_metric([reading.label, outcome], getattr(reading.stats, outcome))
    return metric


def _histogram(name: str, field: str, text: str, readings: list[_Reading]) -> Metric:
    metric = HistogramMetricFamily(name, text, labels=["pool"])
    for reading in readings:
        if (durations := getattr(reading.stats, field)) is not None:
            buckets = [(_bound_label(bound), count) for bound, count in durations.buckets]
            metric.add_metric([reading.label], buckets, durations.total)
    return metric


def _bound_label(bound: float) -> str:
    return "+Inf" if bound == math.inf else repr(bound)
