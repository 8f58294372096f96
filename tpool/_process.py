"""What becomes of pools when the process exits or forks."""

import os
import threading

from . import _core
from ._crew import Crew, call_and_log
from ._registry import Registry

_awaited_at_exit = Registry[_core.Engine]()
_crews = Registry[Crew]()


def register(engine: _core.Engine, crew: Crew) -> None:
    _crews.add(crew)
    if not crew.daemon:
        _awaited_at_exit.add(engine)


def _finish_pools() -> None:
    _core.begin_exit()
    engines = _awaited_at_exit.alive()
    for engine in engines:
        call_and_log(engine.shutdown, False)  # the callbacks of periodic tasks run in it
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
