"""A pool's threads, and the users' code that runs as each starts and ends.

The C extension calls these methods. Workers keep a WorkerThreads alive, so it refers to its
executor weakly, or a dropped executor would never be freed. It takes no lock, because a signal
handler may re-enter any method.
"""

import _thread
import collections
import contextvars
import itertools
import threading
import weakref
from collections.abc import Callable, Iterable
from types import MethodType
from typing import Any

from .. import _core
from .._inspect.stats import abandoned_threads
from .._support.green import require_real_threads
from .._support.registry import Registry
from .._support.report import LOGGER, STANDARD_LOGGER, call_and_log
from .._support.signals import installed_handlers, is_from_signal
from .._support.target import WorkerTarget
from .._support.unread import UnreadLog

# Pools that are nested deeper share the last level, so an endless chain cannot hold up exit.
MAX_LEVEL = 16

Variables = tuple[tuple[contextvars.ContextVar[Any], object], ...]


class _ThisThread(threading.local):
    level = -1  # that of the pool which this thread works for
    initializer_context: contextvars.Context | None = None


_this_thread = _ThisThread()


class WorkerThreads:
    """Starts, sets up and joins the threads of one pool."""

    def __init__(
        self,
        executor: Any,
        name: str,
        daemon: bool,
        may_abandon: bool,
        factory: Callable[..., threading.Thread] | None,
        initializer: Callable[..., object] | None,
        initargs: Iterable[Any],
        finalizer: Callable[[], object] | None,
        on_terminated: Callable[[Any], object] | None,
        unread_log: UnreadLog | None,
        propagates_context: bool,
    ) -> None:
        self.name = name
        self.daemon = daemon
        # `threading` joins every other thread at exit, so such a pool's workers are daemon threads.
        self.may_abandon = may_abandon
        self.pool: Callable[[], _core.Pool | None] = type(None)  # a weak reference, once it exists
        self.level = min(_this_thread.level + 1, MAX_LEVEL)  # exit closes pools in this order
        self.initializer = initializer
        self.initargs = initargs
        # This is `_threads`. As in the standard pool, threads that end at shutdown stay in it.
        self.started: set[threading.Thread] = set()
        self._retired: set[threading.Thread] = set()  # join() must wait for any still alive
        self._retired_in_order = collections.deque[threading.Thread]()
        self._starting: Registry[threading.Thread] = Registry()  # started, but not yet workers
        self._timer_threads: Registry[threading.Thread] = Registry()
        self._executor = weakref.ref(executor)
        self._factory = factory
        self._finalizer = finalizer
        self._on_terminated = on_terminated
        self._unread_log = unread_log
        # Kept only for an initializer, since it keeps the values of its variables alive.
        needs_context = propagates_context and initializer is not None
        self._creation_context = contextvars.copy_context() if needs_context else None
        self._numbers = itertools.count()
        self._has_warned = False

    def start_worker(self, pool: _core.Pool, ticket: int) -> Exception | None:
        """Start a worker, or return the error that prevented it. A signal's error is raised."""
        return self._start(self._start_worker, WorkerTarget(pool, ticket))

    def start_timer(self, pool: _core.Pool, ticket: int) -> Exception | None:
        """The same for a timer thread, which the thread factory and the initializer never see."""
        return self._start(self._start_timer, WorkerTarget(pool, ticket))

    def _start(
        self, start: Callable[[WorkerTarget], None], target: WorkerTarget
    ) -> Exception | None:
        handlers = installed_handlers()
        try:
            # In an empty context, so that the thread inherits no variables from the submitter.
            contextvars.Context().run(start, target)
        except Exception as error:
            if is_from_signal(error, handlers):
                raise
            return error
        finally:
            target.starter = None
        target.is_awaited = True
        self._has_warned = False
        return None

    def _start_timer(self, target: WorkerTarget) -> None:
        require_real_threads()
        thread = threading.Thread(target=target, name=f"{self.name}-timer", daemon=self.daemon)
        target.arm(thread)
        self._timer_threads.add(thread)
        thread.start()

    def _start_worker(self, target: WorkerTarget) -> None:
        require_real_threads()
        thread = self._make_thread(target, f"{self.name}_{next(self._numbers)}")
        target.arm(thread)
        self._starting.add(thread)
        thread.start()
        if thread.ident is None:
            raise RuntimeError("thread_factory returned a Thread whose start() does nothing")
        self.started.add(thread)
        if thread in self._retired or not thread.is_alive():
            self.started.discard(thread)

    def _make_thread(self, target: WorkerTarget, name: str) -> threading.Thread:
        is_daemon = self.daemon or self.may_abandon
        if self._factory is None:
            return threading.Thread(target=target, name=name, daemon=is_daemon)
        thread = self._factory(target=target, name=name)
        if not isinstance(thread, threading.Thread):
            raise TypeError(f"thread_factory must return an unstarted Thread, not {thread!r}")
        if thread.ident is not None:
            raise RuntimeError("thread_factory must return an unstarted Thread, not a started one")
        if is_daemon:
            thread.daemon = True
        _revoke_after_run(thread, target)
        return thread

    def warn(self, error: BaseException) -> None:
        """Log that a worker could not start, once until one does start."""
        if not self._has_warned:
            self._has_warned = True
            LOGGER.warning("%s could not start a worker, and goes on without: %r", self.name, error)

    def initialize(self, thread: threading.Thread) -> Variables | None:
        """Set up a new worker. Return the variables to set in each task, or None on failure."""
        self.started.add(thread)  # start() may not have got that far, or have been interrupted
        self._starting.discard(thread)
        _this_thread.level = self.level
        try:
            return self._run_initializer()
        except BaseException:
            STANDARD_LOGGER.critical("Exception in initializer:", exc_info=True)
            return None

    def _run_initializer(self) -> Variables:
        if self.initializer is None:
            return ()
        if self._creation_context is None:
            self.initializer(*self.initargs)
            return ()
        context = _this_thread.initializer_context = self._creation_context.copy()
        context.run(self.initializer, *self.initargs)
        variables = _changes(self._creation_context, context)
        for variable, value in variables:  # for hooks and callbacks, which run outside any task
            variable.set(value)
        return variables

    def finalize(self, thread: threading.Thread, initialized: bool, retiring: bool) -> None:
        """Clean up on a worker that is ending. `retiring` means that its pool goes on running."""
        if retiring:
            self._forget_ended_threads()
            self._retired.add(thread)
            self._retired_in_order.append(thread)
            self.started.discard(thread)
        context, _this_thread.initializer_context = _this_thread.initializer_context, None
        if initialized and self._finalizer is not None:
            if context is None:
                call_and_log(self._finalizer)
            else:
                context.run(call_and_log, self._finalizer)

    def _forget_ended_threads(self) -> None:
        """Check a few for each one that retires: constant work, yet faster than they are added."""
        for _ in range(3):
            try:
                thread = self._retired_in_order.popleft()
            except IndexError:
                return
            if thread.is_alive():
                self._retired_in_order.append(thread)
            else:
                self._retired.discard(thread)

    def terminated(self) -> None:
        """Called once, when the last worker of a closed pool has ended."""
        if self._unread_log is not None:
            self._unread_log.close()
        if self._on_terminated is not None and (executor := self._executor()) is not None:
            call_and_log(self._on_terminated, executor)

    def after_fork_in_child(self) -> None:
        """Forget the parent's threads, and the on_interrupt() blocks that they are in."""
        self.started.clear()
        if (pool := self.pool()) is not None:
            pool.scopes.clear()

    def is_caller_starting(self) -> bool:
        """Return whether the caller is a thread of this pool that has not yet become a worker."""
        return _includes_caller(self._starting.alive())

    def join(self) -> None:
        """Join a terminated pool's threads, unless called on one: two could wait for each other."""
        threads = self.started.copy() | self._retired.copy()
        threads.update(filter(threading.Thread.is_alive, self._timer_threads.alive()))
        if self.may_abandon and (pool := self.pool()) is not None:
            threads -= abandoned_threads(pool)
        if not _includes_caller(threads):
            for thread in threads:
                thread.join()


def _changes(before: contextvars.Context, after: contextvars.Context) -> Variables:
    """Values are compared by identity, because == would run the user's code."""
    return tuple(
        (variable, value)
        for variable, value in after.items()
        if variable not in before or before[variable] is not value
    )


def _includes_caller(threads: Iterable[threading.Thread]) -> bool:
    """Compare idents: current_thread() is wrong while an ending thread's locals are freed."""
    return any(t.ident == threading.get_ident() and t.is_alive() for t in threads)


def is_on_worker() -> bool:
    """Return whether the caller is a worker of any pool."""
    return _this_thread.level >= 0


def daemon_threads_allowed() -> bool:
    """An isolated subinterpreter allows none."""
    return bool(getattr(_thread, "daemon_threads_allowed", lambda: True)())


def _revoke_after_run(thread: threading.Thread, target: WorkerTarget) -> None:
    """A thread that ends without calling its target must not keep a place in the pool."""
    run = thread.run

    def guarded_run(self: threading.Thread) -> None:
        try:
            run()
        finally:
            vars(self).pop("run", None)
            target.revoke()

    vars(thread)["run"] = MethodType(guarded_run, thread)
