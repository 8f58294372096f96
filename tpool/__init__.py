"""A thread pool with a C core: a drop-in for concurrent.futures.ThreadPoolExecutor.

It adds core and maximum sizes, bounded queues, rejection policies, hooks, a life cycle and
scheduling.
"""

from concurrent.futures import (
    ALL_COMPLETED,
    FIRST_COMPLETED,
    FIRST_EXCEPTION,
    BrokenExecutor,
    CancelledError,
    InvalidStateError,
    TimeoutError,
)
from concurrent.futures.thread import BrokenThreadPool

from . import _binding as _binding
from ._core import Task, as_completed, interrupted, sleep, wait
from ._errors import Interrupted, RejectedError
from ._executor import ThreadPoolExecutor
from ._future import Future, ScheduledFuture
from ._presets import cached, cpu_bound, fixed, io_bound, scheduled, single
from ._queues import (
    ArrayBlockingQueue,
    BlockingQueue,
    DelayQueue,
    LinkedBlockingDeque,
    LinkedBlockingQueue,
    PriorityBlockingQueue,
    SynchronousQueue,
)
from ._scheduled import ScheduledThreadPoolExecutor
from ._stats import Histogram, RunningTask, State, Stats
from ._view import ExecutorView

__version__ = "0.1.0"

Executor = ThreadPoolExecutor
ScheduledExecutor = ScheduledThreadPoolExecutor

__all__ = [
    "ALL_COMPLETED",
    "FIRST_COMPLETED",
    "FIRST_EXCEPTION",
    "ArrayBlockingQueue",
    "BlockingQueue",
    "BrokenExecutor",
    "BrokenThreadPool",
    "CancelledError",
    "DelayQueue",
    "Executor",
    "ExecutorView",
    "Future",
    "Histogram",
    "Interrupted",
    "InvalidStateError",
    "LinkedBlockingDeque",
    "LinkedBlockingQueue",
    "PriorityBlockingQueue",
    "RejectedError",
    "RunningTask",
    "ScheduledExecutor",
    "ScheduledFuture",
    "ScheduledThreadPoolExecutor",
    "State",
    "Stats",
    "SynchronousQueue",
    "Task",
    "ThreadPoolExecutor",
    "TimeoutError",
    "as_completed",
    "cached",
    "cpu_bound",
    "fixed",
    "interrupted",
    "io_bound",
    "scheduled",
    "single",
    "sleep",
    "wait",
]
