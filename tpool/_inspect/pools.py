"""The list of the process's pools."""

import weakref
from typing import TYPE_CHECKING

from .. import _core
from .._support.state import State

if TYPE_CHECKING:
    from .. import ThreadPoolExecutor

# Each pool's executor, oldest first. A pool outlives a dropped executor until its tasks have ended.
_executors: "dict[weakref.ref[_core.Pool], weakref.ref[ThreadPoolExecutor]]" = {}


def add_pool(pool: _core.Pool, executor: "ThreadPoolExecutor") -> None:
    _executors[weakref.ref(pool, _executors.pop)] = weakref.ref(executor)


def all_pools() -> "list[tuple[_core.Pool, ThreadPoolExecutor | None]]":
    """Return every pool that has not been freed, with its executor unless that has been."""
    entries = _executors.copy().items()
    return [(pool, executor()) for ref, executor in entries if (pool := ref()) is not None]


def pools() -> "list[ThreadPoolExecutor]":
    """Return every pool that has not terminated, oldest first, those that libraries made included.

    A pool whose executor has been freed cannot be returned. While it finishes its tasks, dump()
    shows it.
    """
    return [
        executor
        for pool, executor in all_pools()
        if executor is not None and pool.state != State.TERMINATED
    ]
