"""on_interrupt() and shield(): how a task chooses what an interruption does to it."""

import threading
from collections.abc import Callable
from typing import final

from .. import _core
from .._support.errors import mark_as_interruption
from .._support.report import call_and_log
from .._support.state import State


class _Scope:
    """The open blocks of one running task. It is in its pool's `scopes` while there are any.

    The task registers a callback and then looks at its flag, and an interrupter sets the flag and
    then looks for callbacks, so one of them sees both. Callbacks run under `lock`, which a block
    takes as it is left.
    """

    __slots__ = ("_pool", "_task", "armed", "blocks", "calls", "lock", "shields")

    def __init__(self, pool: _core.Pool, task: object) -> None:
        self._pool, self._task = pool, task
        self.lock = threading.RLock()
        self.armed: dict[on_interrupt, Callable[[], object]] = {}  # outermost first
        self.blocks = self.shields = 0
        self.calls = 0  # of callbacks, in progress

    def run_callbacks(self) -> None:
        """No `with`: in 3.14, Ctrl-C can come between its acquiring a lock and its block."""
        if not self.armed:
            return
        try:
            self.lock.acquire()
            while self.armed and not self.shields and self._is_interrupted():
                self._call_innermost()
        finally:
            try:  # noqa: SIM105 (suppress() would give Ctrl-C another chance)
                self.lock.release()
            except RuntimeError:  # Ctrl-C has ended the wait for the lock
                pass

    def _call_innermost(self) -> None:
        self.calls += 1
        try:
            call_and_log(self.armed.popitem()[1])
        finally:
            self.calls -= 1

    def _is_interrupted(self) -> bool:
        """An item of a map may have no future. Only the pool's stopping can interrupt it."""
        is_flagged = isinstance(self._task, _core.FutureBase) and self._task._tpool_is_interrupted
        return is_flagged or self._pool.state >= State.STOP

    def is_current(self) -> bool:
        return _core.current_task() == (self._pool, self._task)

    def leave(self) -> None:
        self.blocks -= 1
        if not self.blocks:
            self._pool.scopes.pop(self._task, None)  # a forked child has dropped it already


def _enter_scope() -> _Scope | None:
    if (current := _core.current_task()) is None:
        return None
    pool, task = current
    scope: _Scope = pool.scopes.get(task) or pool.scopes.setdefault(task, _Scope(pool, task))
    scope.blocks += 1
    return scope


def run_interrupt_callbacks(scopes: dict[object, _Scope], future: object) -> None:
    """Called once the future's task has been interrupted, or every task if that is None.

    A thread that is in one of a task's callbacks goes on to the rest. Waiting for it would
    deadlock two callbacks that interrupt each other's tasks.
    """
    for scope in list(scopes.copy().values()) if future is None else [scopes.get(future)]:
        if scope is not None and not scope.calls:
            scope.run_callbacks()


@final
class on_interrupt:
    """Have `callback()` called if the task is or becomes interrupted inside a `with` block.

    It is how a blocked call is broken: shut the socket, kill the child or cancel the query. The
    callback runs at most once, usually on the thread that interrupts, and its exception is logged.
    Leaving the block waits for it, so it never runs afterwards and must not wait for the task.
    Outside a task the block does nothing.

    Once the callback has run, an Exception that leaves the block is taken for the broken call's. It
    goes on as it is, but like Interrupted it fails no group and is not logged as unread.
    """

    __module__ = "tpool"
    __slots__ = ("_callback", "_scope")

    def __init__(self, callback: Callable[[], object]) -> None:
        if not callable(callback):
            raise TypeError(f"callback must be a callable, not {callback!r}")
        self._callback = callback
        self._scope: _Scope | None = None

    def __enter__(self) -> None:
        if self._scope is not None:
            raise RuntimeError("this on_interrupt() is already in use: make one for each block")
        scope = self._scope = _enter_scope()
        if scope is not None:
            scope.armed[self] = self._callback
            scope.run_callbacks()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object, /) -> None:
        scope, self._scope = self._scope, None
        if scope is not None:
            with scope.lock:
                was_called = scope.armed.pop(self, None) is None
            scope.leave()
            if was_called and isinstance(error, Exception):
                mark_as_interruption(error)


@final
class shield:
    """Keep the clean-up inside a `with` block from being interrupted.

    There interrupted() is False, waits are not cut short, and on_interrupt() callbacks are put off
    until the block has been left. A task_timeout still fails the future, and abandon_after still
    applies. Outside a task the block does nothing.
    """

    __module__ = "tpool"
    __slots__ = ("_scope",)

    def __init__(self) -> None:
        self._scope: _Scope | None = None

    def __enter__(self) -> None:
        if self._scope is not None:
            raise RuntimeError("this shield() is already in use: make one for each block")
        scope = self._scope = _enter_scope()
        if scope is not None:
            _core.set_shield(True)
            with scope.lock:  # a callback that has begun must not run into the clean-up
                scope.shields += 1

    def __exit__(self, *exc_info: object) -> None:
        scope, self._scope = self._scope, None
        if scope is not None:
            if scope.is_current():  # a generator may be closed long after its task
                _core.set_shield(False)
            scope.shields -= 1
            scope.run_callbacks()
            scope.leave()
