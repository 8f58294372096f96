"""What happens to the pools of the process when it exits or forks.

At exit a pool must refuse new tasks, or one that keeps resubmitting itself would never let the
process end. But an accepted task may need a pool of its own. So pools are closed from the outside
in: one that was made on a worker is a level deeper than that worker's pool, and stays open until
the pools of all lower levels have terminated.
"""

import math
import os
import threading
import weakref
from typing import TYPE_CHECKING

from .. import _core
from .._inspect.pools import add_pool
from .._support.registry import Registry
from .._support.report import call_and_log
from .._support.state import State
from .threads import MAX_LEVEL, WorkerThreads

if TYPE_CHECKING:
    from .executor import ThreadPoolExecutor

_pools_by_level = [Registry[_core.Pool]() for _ in range(MAX_LEVEL + 1)]  # no daemon pools
_all_threads = Registry[WorkerThreads]()
_closed_level = -1  # exit has closed this level and all lower ones


def register(executor: "ThreadPoolExecutor", pool: _core.Pool, threads: WorkerThreads) -> None:
    """Include a new pool in the list of pools, and in the handling of exit and fork."""
    # Through this module, the hooks below keep that list alive while the interpreter finalizes.
    add_pool(pool, executor)
    threads.pool = weakref.ref(pool)
    _all_threads.add(threads)
    if not threads.daemon:
        # This adds and then reads, and _close_level() writes and then lists: one sees the other.
        _pools_by_level[threads.level].add(pool)
        if threads.level <= _closed_level:
            _close_for_exit(pool)


def _close_for_exit(pool: _core.Pool) -> None:
    pool.is_exiting = True
    pool.shutdown(State.SHUTDOWN, math.inf)


def _close_level(level: int) -> list[_core.Pool]:
    global _closed_level
    _closed_level = level
    pools = _pools_by_level[level].alive()
    for pool in pools:
        call_and_log(_close_for_exit, pool)  # which runs the callbacks of the tasks it cancels
    return pools


def _finish_pools() -> None:
    try:
        for level in range(MAX_LEVEL + 1):
            for pool in _close_level(level):
                pool.await_termination(None)
        for threads in _all_threads.alive():
            if threads.may_abandon and not threads.daemon:
                threads.join()
    except BaseException:  # Ctrl-C ends the waiting, but must leave no pool open
        for level in range(max(_closed_level, 0), MAX_LEVEL + 1):
            _close_level(level)
        raise


def _after_fork_in_child() -> None:
    """Reset the state that is kept in Python. The C core notices a fork by itself."""
    _core.set_main_thread(threading.get_ident())
    for threads in _all_threads.alive():
        threads.after_fork_in_child()


_core.set_main_thread(threading.main_thread().ident or 0)
os.register_at_fork(after_in_child=_after_fork_in_child)
try:
    # The standard pool uses this hook too: atexit runs only after the workers have been joined.
    threading._register_atexit(_finish_pools)  # type: ignore[attr-defined]
except RuntimeError:  # tpool was first imported after the main thread had returned
    _closed_level = MAX_LEVEL
