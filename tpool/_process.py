"""What becomes of pools when the process exits or forks."""

import os
import threading
import weakref
from typing import Generic, TypeVar

from . import _core
from ._crew import Crew

T = TypeVar("T")


class _Registry(Generic[T]):
    """Like a WeakSet, but it can be listed while other threads add to it, without a lock."""

    def __init__(self) -> None:
        self._references: set[weakref.ref[T]] = set()

    def add(self, item: T) -> None:
        self._references.add(weakref.ref(item, self._references.discard))

    def alive(self) -> list[T]:
        return [item for ref in self._references.copy() if (item := ref()) is not None]


_awaited_at_exit = _Registry[_core.Engine]()
_crews = _Registry[Crew]()


def register(engine: _core.Engine, crew: Crew) -> None:
    _crews.add(crew)
    if not crew.daemon:
        _awaited_at_exit.add(engine)


def _finish_pools() -> None:
    _core.begin_exit()
    engines = _awaited_at_exit.alive()
    for engine in engines:
        engine.shutdown(False)
    for engine in engines:
        engine.await_termination(None)


def _enter_child() -> None:
    """The core notices a fork by itself. This is only what Python knows."""
    _core.set_main_thread(threading.get_ident())
    for crew in _crews.alive():
        crew.threads.clear()


_core.set_main_thread(threading.main_thread().ident or 0)
os.register_at_fork(after_in_child=_enter_child)
# As the standard pool does: atexit would come only after the workers had been joined.
threading._register_atexit(_finish_pools)  # type: ignore[attr-defined]
