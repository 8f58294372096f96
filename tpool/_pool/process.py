"""What becomes of pools when the process exits or forks."""

import os
import threading

from .. import _core
from .._support.registry import Registry
from .threads import WorkerThreads, call_and_log

_awaited_at_exit = Registry[_core.Pool]()
_all_threads = Registry[WorkerThreads]()


def register(pool: _core.Pool, threads: WorkerThreads) -> None:
    _all_threads.add(threads)
    if not threads.daemon:
        _awaited_at_exit.add(pool)


def _finish_pools() -> None:
    _core.begin_exit()
    pools = _awaited_at_exit.alive()
    for pool in pools:
        call_and_log(pool.shutdown, False)  # the callbacks of periodic tasks run in it
    for pool in pools:
        pool.await_termination(None)


def _enter_child() -> None:
    """The core notices a fork by itself. This is only what Python knows."""
    _core.set_main_thread(threading.get_ident())
    for threads in _all_threads.alive():
        threads.started.clear()


_core.set_main_thread(threading.main_thread().ident or 0)
os.register_at_fork(after_in_child=_enter_child)
# As the standard pool does: atexit would come only after the workers had been joined.
threading._register_atexit(_finish_pools)  # type: ignore[attr-defined]
