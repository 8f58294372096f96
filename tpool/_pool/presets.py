"""Common pools. They grow as Java's do, and take the executor's other options too."""

from typing import Any

from .._support.cpus import usable_cpu_count
from .executor import ThreadPoolExecutor
from .scheduled import ScheduledThreadPoolExecutor

_LIKE_JAVA: dict[str, Any] = {"growth": "queue_first"}


def fixed(n: int, **options: Any) -> ThreadPoolExecutor:
    """Return a pool of `n` workers, one started for each of the first `n` tasks."""
    return ThreadPoolExecutor(n, **_LIKE_JAVA | options)


def single(**options: Any) -> ThreadPoolExecutor:
    """Return a pool that runs one task at a time, and cannot be resized."""
    pool = fixed(1, **options)
    pool._tpool_is_resizable = False
    return pool


def cached(max_workers: float = 1024, **options: Any) -> ThreadPoolExecutor:
    """Return a pool that queues nothing, starts workers as needed and retires idle ones."""
    elastic: dict[str, Any] = {"core_workers": 0, "queue": 0}
    return ThreadPoolExecutor(max_workers, **_LIKE_JAVA | elastic | options)


def scheduled(n: int, **options: Any) -> ScheduledThreadPoolExecutor:
    """Return a scheduled executor of `n` workers."""
    return ScheduledThreadPoolExecutor(n, **_LIKE_JAVA | options)


def cpu_bound(**options: Any) -> ThreadPoolExecutor:
    """Return fixed(CPUs + 1): a first guess for work that computes with the GIL released."""
    return fixed(usable_cpu_count() + 1, **options)


def io_bound(**options: Any) -> ThreadPoolExecutor:
    """Return fixed(2 * CPUs): a first guess for work that often waits. tune() finds better."""
    return fixed(2 * usable_cpu_count(), **options)
