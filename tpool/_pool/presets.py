"""Common pools. They grow as Java's do, and take the executor's other options too."""

from typing import Unpack

from .._support.cpus import usable_cpu_count
from .executor import ThreadPoolExecutor
from .keywords import ExecutorOptions, ScheduledOptions, check_names
from .scheduled import ScheduledThreadPoolExecutor


def fixed(n: int, **options: Unpack[ExecutorOptions]) -> ThreadPoolExecutor:
    """Return a pool of `n` workers, one started for each of the first `n` tasks."""
    return _preset("fixed", n, options)


def single(**options: Unpack[ExecutorOptions]) -> ThreadPoolExecutor:
    """Return a pool that runs one task at a time. Its resize() raises ValueError."""
    pool = _preset("single", 1, options)
    pool._tpool_is_resizable = False
    return pool


def cached(max_workers: float = 1024, **options: Unpack[ExecutorOptions]) -> ThreadPoolExecutor:
    """Return a pool that queues nothing, starts workers as needed and retires idle ones.

    It has no core workers, and a hand-off queue.
    """
    return _preset("cached", max_workers, {"core_workers": 0, "queue": 0, **options})


def scheduled(n: int, **options: Unpack[ScheduledOptions]) -> ScheduledThreadPoolExecutor:
    """Return a scheduled executor of `n` workers."""
    check_names("scheduled", options, ScheduledOptions.__optional_keys__)
    options.setdefault("growth", "queue_first")
    return ScheduledThreadPoolExecutor(n, **options)


def cpu_bound(**options: Unpack[ExecutorOptions]) -> ThreadPoolExecutor:
    """Return fixed(CPUs + 1): a first guess for work that computes with the GIL released.

    The CPUs are those that the process may use: the lesser of its affinity and its cgroup's quota
    (v1 or v2, ancestors included), rounded up.
    """
    return _preset("cpu_bound", usable_cpu_count() + 1, options)


def io_bound(**options: Unpack[ExecutorOptions]) -> ThreadPoolExecutor:
    """Return fixed(2 * CPUs): a first guess for work that often waits. tune() finds better.

    The CPUs are counted as in cpu_bound().
    """
    return _preset("io_bound", 2 * usable_cpu_count(), options)


def _preset(name: str, max_workers: float, options: ExecutorOptions) -> ThreadPoolExecutor:
    check_names(name, options, ExecutorOptions.__optional_keys__)
    options.setdefault("growth", "queue_first")
    return ThreadPoolExecutor(max_workers, **options)
