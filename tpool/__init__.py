"""A thread pool with a C core: a drop-in for concurrent.futures.ThreadPoolExecutor.

It adds core and maximum sizes, bounded queues, rejection policies, hooks, a life cycle and
scheduling.
"""

import importlib
from concurrent.futures import (
    ALL_COMPLETED,
    FIRST_COMPLETED,
    FIRST_EXCEPTION,
    BrokenExecutor,
    CancelledError,
    InvalidStateError,
    TimeoutError,
)
from typing import TYPE_CHECKING

try:
    from ._core import interrupted, sleep
except ModuleNotFoundError:
    raise ImportError(
        f"tpool's C extension is not built for this Python in {__path__[0]}. If that is a source "
        "checkout, run `python -m pip install -e .` at its top; or, to use a copy that is already "
        "installed, run Python from another directory or with -P."
    ) from None

from ._compat import imports as _imports

# These are calls because an import statement may be lazy, and they must happen now, in this order.
_imports.import_standard_pool()
importlib.import_module("._binding", __name__)
importlib.import_module("._pool.executor", __name__)
_imports.resolve_lazy_imports()

from concurrent.futures.thread import BrokenThreadPool

from ._futures.future import Future, ScheduledFuture
from ._futures.interruption import on_interrupt, shield
from ._futures.task import Task
from ._futures.waiting import as_completed, wait
from ._inspect.dump import dump
from ._inspect.pools import pools
from ._inspect.stats import Histogram, RunningTask, Stats
from ._pool.executor import ThreadPoolExecutor
from ._pool.presets import cached, cpu_bound, fixed, io_bound, scheduled, single
from ._pool.queues import (
    ArrayBlockingQueue,
    BlockingQueue,
    DelayQueue,
    LinkedBlockingDeque,
    LinkedBlockingQueue,
    PriorityBlockingQueue,
    SynchronousQueue,
)
from ._pool.scheduled import ScheduledThreadPoolExecutor
from ._pool.view import ExecutorView, TaskGroup
from ._support.errors import DeadlockError, Interrupted, QueueTimeout, RejectedError, TaskTimeout
from ._support.state import State

if TYPE_CHECKING:
    from ._install.installer import install
    from ._install.report import InstallReport
    from ._tune.report import Trial, TuneError, TuneReport
    from ._tune.sweep import tune
else:
    # Many programs use neither of these tools, so their modules are imported on first use.
    _LAZY = {
        "InstallReport": "._install.report",
        "install": "._install.installer",
        "Trial": "._tune.report",
        "TuneError": "._tune.report",
        "TuneReport": "._tune.report",
        "tune": "._tune.sweep",
    }

    def __getattr__(name):
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(_LAZY[name], __name__), name)

    def __dir__():
        return [*globals(), *_LAZY]


__version__ = "0.2.0"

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
    "DeadlockError",
    "DelayQueue",
    "Executor",
    "ExecutorView",
    "Future",
    "Histogram",
    "InstallReport",
    "Interrupted",
    "InvalidStateError",
    "LinkedBlockingDeque",
    "LinkedBlockingQueue",
    "PriorityBlockingQueue",
    "QueueTimeout",
    "RejectedError",
    "RunningTask",
    "ScheduledExecutor",
    "ScheduledFuture",
    "ScheduledThreadPoolExecutor",
    "State",
    "Stats",
    "SynchronousQueue",
    "Task",
    "TaskGroup",
    "TaskTimeout",
    "ThreadPoolExecutor",
    "TimeoutError",
    "Trial",
    "TuneError",
    "TuneReport",
    "as_completed",
    "cached",
    "cpu_bound",
    "dump",
    "fixed",
    "install",
    "interrupted",
    "io_bound",
    "on_interrupt",
    "pools",
    "scheduled",
    "shield",
    "single",
    "sleep",
    "tune",
    "wait",
]
