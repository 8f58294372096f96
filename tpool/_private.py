"""The standard pool's private names, which real programs rely on. tpool itself uses none."""

import math
import queue
import threading
import weakref
from concurrent.futures import thread as standard
from typing import Any

from . import _checks, _core, _patched
from ._attributes import reading
from ._crew import Crew
from ._stats import State

Standard = standard.ThreadPoolExecutor

_INSTEAD_OF = {
    "_adjust_thread_count": "daemon=True or thread_factory=",
    "prepare_context": "initializer= and finalizer=",
}


class WorkQueue:
    """What `_work_queue` reads as."""

    def __init__(self, executor: "PrivateNames") -> None:
        self._executor = weakref.ref(executor)
        self._engine = executor._tpool_engine

    @property
    def maxsize(self) -> int:
        return self._engine.sizing.capacity or 0

    def qsize(self) -> int:
        return self._engine.queued

    def empty(self) -> bool:
        return self.qsize() == 0

    def full(self) -> bool:
        return 0 < self.maxsize <= self.qsize()

    def get_nowait(self) -> _core.Task:
        """For the recipe that cancels the backlog. A Task has `future`, as a work item does."""
        for task in self._engine.take(0):
            return task
        raise queue.Empty

    def put(self, item: Any, block: bool = True, timeout: float | None = None) -> None:
        if item is not None:  # which only wakes the standard workers
            _patched.put_work_item(self._executor(), item)


class PrivateNames(_core.Submitter, Standard):
    """A subclass may write these before it calls __init__, where the standard pool resets them."""

    _tpool_crew: Crew
    _initializer: Any
    _initargs: Any

    def _tpool_resize(self, **changes: Any) -> None:
        raise NotImplementedError

    @property
    def _tpool_is_initialized(self) -> bool:
        return "_tpool_crew" in vars(self)

    @property
    def _max_workers(self) -> Any:
        return self._tpool_engine.sizing.max_workers

    @_max_workers.setter
    def _max_workers(self, value: Any) -> None:
        if self._tpool_is_initialized:
            core = self._tpool_engine.sizing.core_workers
            core = core and min(core, _checks.worker_limit(value))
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
        return self._tpool_engine.state != State.RUNNING

    @_shutdown.setter
    def _shutdown(self, value: bool) -> None:
        if value and self._tpool_is_initialized:
            self._tpool_engine.shutdown(False)

    @reading
    def _broken(self) -> Any:
        error = self._tpool_engine.broken
        return False if error is None else str(error)

    @reading
    def _threads(self) -> set[threading.Thread]:  # type: ignore[override]
        return self._tpool_crew.threads

    @property
    def _thread_name_prefix(self) -> Any:
        return self._tpool_crew.name

    @_thread_name_prefix.setter
    def _thread_name_prefix(self, value: Any) -> None:
        if self._tpool_is_initialized:
            self._tpool_crew.name = value

    # The rest is what the body of the standard submit() needs.

    @reading
    def _shutdown_lock(self) -> Any:
        return _patched.ShutdownLock()

    _resolve_work_item_task: Any = staticmethod(lambda *call: call)

    def _adjust_thread_count(self) -> None:
        pass


def default_name() -> str:
    """Numbered with the standard pools, so that no two share a name."""
    return f"ThreadPoolExecutor-{Standard._counter()}"  # type: ignore[attr-defined]


def refuse_private_overrides(cls: type) -> None:
    """An override that tpool would never call must not be ignored in silence."""
    for base in cls.__mro__:
        for name in _INSTEAD_OF.keys() & vars(base) if base not in (PrivateNames, Standard) else ():
            raise TypeError(
                f"{base.__name__} overrides {name}(), which tpool does not call: "
                f"use {_INSTEAD_OF[name]} instead"
            )
