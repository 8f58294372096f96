"""The standard pool's private names, which real programs rely on. tpool itself uses none."""

import math
import queue
import threading
import weakref
from concurrent.futures import thread as standard
from typing import TYPE_CHECKING, Any

from .. import _core
from .._futures.task import Task
from .._support import checks
from .._support.state import State
from . import patched
from .attributes import pool_property

if TYPE_CHECKING:
    from .._pool.threads import WorkerThreads

Standard = standard.ThreadPoolExecutor

_INSTEAD_OF = {
    "_adjust_thread_count": "daemon=True or thread_factory=",
    "prepare_context": "initializer= and finalizer=",
}


class WorkQueue:
    """The value of `_work_queue`: the pool's queue with the methods of a queue.Queue."""

    def __init__(self, executor: "PrivateNames") -> None:
        self._executor = weakref.ref(executor)
        self._pool = executor._tpool_pool

    @property
    def maxsize(self) -> int:
        return self._pool.sizing.capacity or 0

    def qsize(self) -> int:
        return self._pool.queued

    def empty(self) -> bool:
        return self.qsize() == 0

    def full(self) -> bool:
        return 0 < self.maxsize <= self.qsize()

    def get_nowait(self) -> Task:
        """Take a task out. Programs do this to cancel its `future`, as with a work item."""
        for task in self._pool.take(0):
            return task
        raise queue.Empty

    def put(self, item: Any, block: bool = True, timeout: float | None = None) -> None:
        if item is not None:  # the standard pool puts None only to wake its workers
            patched.put_work_item(self._executor(), item)


class PrivateNames(_core.Submitter, Standard):
    """Assignments before __init__ are ignored, since the standard __init__ overwrites them."""

    _tpool_threads: "WorkerThreads"
    _initializer: Any
    _initargs: Any

    def _tpool_resize(self, **changes: Any) -> None:
        raise NotImplementedError

    @property
    def _tpool_is_initialized(self) -> bool:
        return "_tpool_threads" in vars(self)

    @property
    def _max_workers(self) -> Any:
        return self._tpool_pool.sizing.max_workers

    @_max_workers.setter
    def _max_workers(self, value: Any) -> None:
        if self._tpool_is_initialized:
            core = self._tpool_pool.sizing.core_workers
            core = core and min(core, checks.worker_limit(value))
            self._tpool_resize(max_workers=value, core_workers=core)

    @property
    def _work_queue(self) -> Any:
        return WorkQueue(self)

    @_work_queue.setter
    def _work_queue(self, value: Any) -> None:
        if type(value) not in (queue.Queue, queue.SimpleQueue):
            raise TypeError(
                f"tpool cannot use a {type(value).__name__} as _work_queue: pass the option queue= "
                "instead, such as a tpool.PriorityBlockingQueue or a tpool.LinkedBlockingDeque"
            )
        if self._tpool_is_initialized:
            size = getattr(value, "maxsize", 0)
            self._tpool_resize(capacity=size if size > 0 else math.inf, on_reject="block")

    @property
    def _shutdown(self) -> bool:
        return self._tpool_pool.state != State.RUNNING

    @_shutdown.setter
    def _shutdown(self, value: bool) -> None:
        if value and self._tpool_is_initialized:
            self._tpool_pool.shutdown(State.SHUTDOWN, math.inf)

    @pool_property
    def _broken(self) -> Any:
        error = self._tpool_pool.broken
        return False if error is None else str(error)

    @pool_property
    def _threads(self) -> set[threading.Thread]:  # type: ignore[override]
        return self._tpool_threads.started

    @property
    def _thread_name_prefix(self) -> Any:
        return self._tpool_threads.name

    @_thread_name_prefix.setter
    def _thread_name_prefix(self, value: Any) -> None:
        if self._tpool_is_initialized:
            self._tpool_threads.name = value

    # The rest is what the body of the standard submit() needs.

    @pool_property
    def _shutdown_lock(self) -> Any:
        return patched.ShutdownLock()

    _resolve_work_item_task: Any = staticmethod(lambda *call: call)

    def _adjust_thread_count(self) -> None:
        pass


def default_name() -> str:
    """Use the standard pools' counter, so that no two pools share a name."""
    return f"ThreadPoolExecutor-{Standard._counter()}"  # type: ignore[attr-defined]


def refuse_private_overrides(cls: type) -> None:
    """Raise if the class overrides a private method that tpool would never call."""
    for base in cls.__mro__:
        for name in _INSTEAD_OF.keys() & vars(base) if base not in (PrivateNames, Standard) else ():
            raise TypeError(
                f"{base.__name__} overrides {name}(), which tpool does not call: "
                f"use {_INSTEAD_OF[name]} instead"
            )
