"""The executor: its options, its life cycle and what can be read from it."""

import itertools
import math
import os
import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from types import FunctionType, TracebackType
from typing import Any, Literal, NoReturn, Self, TypeVarTuple, cast

from .. import _core
from .._compat.attributes import pool_property, pool_setting, prefer_later_bases
from .._compat.private import PrivateNames, Standard, default_name, refuse_private_overrides
from .._futures.task import Task
from .._inspect.stats import RunningTask, Stats, running_tasks, snapshot
from .._inspect.trace import traced
from .._support import checks
from .._support.green import is_green, require_real_threads
from .._support.state import State
from .._support.unread import UnreadLog
from . import process
from .keywords import Growth, Handler, Policy, Seconds, ThreadFactory
from .options import checked_time_limits
from .queues import BlockingQueue, as_queue
from .settings import initial_sizing
from .threads import WorkerThreads, daemon_threads_allowed
from .view import Submitting

Ts = TypeVarTuple("Ts")

_STANDARD_ARGUMENTS = ("max_workers", "thread_name_prefix", "initializer", "initargs")


class _StandardUnderGevent:
    """Makes a standard pool instead when gevent has patched threading.

    It is a separate class so that help() shows the signature of the executor's __init__.
    """

    __slots__ = ()

    def __new__(cls, /, *args: Any, **kwargs: Any) -> Self:
        if is_green() and cls is ThreadPoolExecutor and kwargs.keys() <= set(_STANDARD_ARGUMENTS):
            return cast(Self, Standard(*args, **kwargs))
        return super().__new__(cls)


class ThreadPoolExecutor(_StandardUnderGevent, Submitting, PrivateNames):
    """A pool of threads. With only the first four arguments, it is the standard one, faster.

    Times are in seconds, as numbers or timedeltas. If a subclass or an instance overrides submit(),
    every way of submitting goes through it.

    resize() changes the attributes `max_workers`, `core_workers`, `keep_alive`,
    `allow_core_timeout`, `capacity` and `on_reject`. Assigning one raises AttributeError, except in
    a subclass, where it only hides the value.

    Args:
        max_workers: The most threads it may have: any positive number, `math.inf` included. By
            default min(32, CPUs + 4), with the CPUs counted as the standard pool counts them, and
            not as cpu_bound() does.
        thread_name_prefix: The pool's name, which its threads are named after.
        initializer: Called on each new worker. If it fails, the pool is broken.
        initargs: The initializer's arguments.
        core_workers: How many workers stay when idle; by default all.
        keep_alive: How long any other worker may be idle before it retires.
        allow_core_timeout: Whether core workers retire too. It needs a `keep_alive` above 0.
        growth: "threads_first" adds workers before it queues. "queue_first", the default when
            `core_workers` is given, goes past the core only when the queue is full.
        queue: One of tpool's queues that no other pool uses, or the capacity of a first-in,
            first-out one, where 0 is hand-off. By default it is unbounded.
        on_reject: What happens when the pool is full: "abort", "caller_runs", "discard",
            "discard_oldest", "block", or a call of handler(task, pool). "discard_oldest" needs a
            LinkedBlockingQueue, an ArrayBlockingQueue or a LinkedBlockingDeque. "caller_runs" needs
            any queue but a DelayQueue; for a task with a key or a `task_timeout` it waits for
            room, as "block" does.
        block_timeout: How long "block" waits for room; by default without limit.
        task_timeout: How long a task may run, from its start. Then its future fails with
            TaskTimeout, and the task is interrupted. This is on time even if every worker is stuck.
        queue_timeout: How long a task may wait to start, from its submission or the end of its
            delay, and including any wait for room. Then its future fails with QueueTimeout, and
            the task never runs.
        abandon_after: How long an interrupted task has to return; by default for ever. Then a
            warning is logged, its future fails with Interrupted unless it has timed out, a new
            worker takes its place, and neither shutdown() nor exit waits for it. At most
            `max_workers` are replaced at a time: each further one takes up a place. After
            shutdown, tasks that only its return could let start fail with BrokenThreadPool. The
            workers of such a pool are daemon threads, which tpool joins at exit.
        thread_factory: Called with the keywords `target` and `name`; returns an unstarted Thread.
        finalizer: Called on each worker as it ends, if its initializer succeeded, and before the
            pool counts as terminated.
        daemon: Whether the process may exit without closing the pool or waiting for it.
        propagate_context: Whether each task runs in a copy of its submitter's contextvars. By
            default it does where `sys.flags.thread_inherit_context` is set.
        cancel_on_exit_error: Whether leaving `with` by an exception, or Ctrl-C while leaving waits,
            stops the pool as shutdown_now() does. An override of that method is not called.
        log_unread_errors: Whether exceptions that nobody reads are logged; by default they are.
        timings: Whether to record queue waits and run times, for stats() and running_tasks().
        adaptive: Whether to run only as many quick tasks at once as makes the pool faster. With
            False, nothing is held back.
    """

    __module__ = "tpool"

    # The pool's own attributes have this prefix, so that they cannot clash with a subclass's.
    _tpool_stop_on_error = False
    _tpool_is_resizable = True
    _tpool_handler: Handler

    def __init__(
        self,
        max_workers: float | None = None,
        thread_name_prefix: str = "",
        initializer: Callable[[*Ts], object] | None = None,
        initargs: tuple[*Ts] = (),  # type: ignore[assignment]  # then Ts is empty
        *,
        core_workers: int | None = None,
        keep_alive: Seconds = 60.0,
        allow_core_timeout: bool = False,
        growth: Growth | None = None,
        queue: BlockingQueue | int | None = None,
        on_reject: Policy = "abort",
        block_timeout: Seconds | None = None,
        task_timeout: Seconds | None = None,
        queue_timeout: Seconds | None = None,
        abandon_after: Seconds | None = None,
        thread_factory: ThreadFactory | None = None,
        finalizer: Callable[[], object] | None = None,
        daemon: bool = False,
        propagate_context: bool | None = None,
        cancel_on_exit_error: bool = False,
        log_unread_errors: bool | None = None,
        timings: bool = False,
        adaptive: bool = True,
    ) -> None:
        require_real_threads()
        refuse_private_overrides(type(self))
        _check_callables(initializer, initargs, thread_factory, finalizer)
        cancel_on_exit_error = checks.flag(cancel_on_exit_error, "cancel_on_exit_error")
        if propagate_context is None:
            propagate_context = _threads_inherit_context()
        propagate_context = checks.flag(propagate_context, "propagate_context")
        queue = as_queue(queue)
        sizing = initial_sizing(
            queue, growth, max_workers, core_workers, keep_alive, allow_core_timeout, on_reject
        )
        time_limits = checked_time_limits(task_timeout, queue_timeout, abandon_after)
        name = thread_name_prefix or default_name()
        unread_log = _unread_log(log_unread_errors, name)
        threads = WorkerThreads(
            self,
            name,
            checks.flag(daemon, "daemon"),
            time_limits.abandon_after < math.inf,
            thread_factory,
            initializer,
            initargs,
            finalizer,
            _override(self, "terminated"),
            unread_log,
            propagate_context,
        )
        pool = _core.Pool(
            str(name),
            threads,
            sizing,
            sizing.for_core(),
            sizing.kind,
            sizing.queue_first,
            checks.flag(adaptive, "adaptive"),
            checks.flag(timings, "timings"),
            _checked_block_timeout(block_timeout, on_reject),
            time_limits,
            propagate_context,
            self._tpool_stop_on_error,
            unread_log,
            _override(self, "before_execute"),
            _override(self, "after_execute"),
        )
        queue._attach(pool)
        self._tpool_pool = pool
        self._tpool_threads = threads
        self._tpool_queue = queue
        self._tpool_cancel_on_exit_error = cancel_on_exit_error
        self._initializer, self._initargs = initializer, initargs
        if callable(on_reject):
            self._tpool_handler = on_reject
        process.register(self, pool, threads)

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        prefer_later_bases(cls, ThreadPoolExecutor)

    # Hooks

    def before_execute(self, task: Task) -> None:
        """A hook, called on the worker before a task runs.

        If it raises, the future fails with that, and the task and after_execute() are skipped.
        """

    def after_execute(self, task: Task, exception: BaseException | None) -> None:
        """A hook, called on the worker after a task has run and before its future finishes.

        `exception` is what the task raised, if anything. What the hook raises is logged.
        """

    def terminated(self) -> None:
        """A hook, called once, in the state TIDYING, if the pool object still lives.

        What it raises is logged.
        """

    def _tpool_reject(self, task: Task) -> None:
        self._tpool_handler(task, self)

    # Sizing

    def resize(
        self,
        *,
        core_workers: int | None = None,
        max_workers: float | None = None,
        keep_alive: Seconds | None = None,
        allow_core_timeout: bool | None = None,
        capacity: float | None = None,
        on_reject: Policy | None = None,
    ) -> None:
        """Change a live pool in one step, or raise and change nothing. No task is dropped.

        None leaves a value as it is, and the new values are checked together. Growing starts
        workers for the backlog.

        Args:
            core_workers: A pool that was never given this keeps it equal to `max_workers`.
            capacity: `math.inf` removes the bound. That of an ArrayBlockingQueue or a hand-off
                queue is fixed.
            on_reject: Callers that are already blocked keep waiting.
        """
        self._tpool_resize(
            core_workers=core_workers,
            max_workers=max_workers,
            keep_alive=keep_alive,
            allow_core_timeout=allow_core_timeout,
            capacity=capacity,
            on_reject=on_reject,
        )

    def _tpool_resize(self, **changes: Any) -> None:
        if not self._tpool_is_resizable:
            raise ValueError(
                "a pool from single() cannot be resized: use fixed(1) for one that can"
            )
        pool = self._tpool_pool
        while True:  # compare and swap: retry if another resize came in between
            before = pool.sizing
            after = before.changed(**changes)
            if callable(handler := changes.get("on_reject")):
                self._tpool_handler = handler
            if pool.resize(before, after, after.for_core()):
                return

    def prestart(self, count: int | None = None) -> int:
        """Start up to `count` missing core workers, by default all, and return how many.

        `count` is required if the number of core workers has no limit.
        """
        pool = self._tpool_pool
        core = pool.sizing.for_core()[0]
        if count is None and core == _core.MAX_WORKERS:
            raise ValueError("count must be given when the number of core workers has no limit")
        attempts = range(core if count is None else checks.whole_number("count", count, 0))
        return sum(itertools.takewhile(bool, (pool.prestart() for _ in attempts)))

    # Life cycle

    def shutdown(
        self, wait: bool = True, *, cancel_futures: bool = False, cancel_delayed: bool = False
    ) -> None:
        """Refuse new tasks. The accepted ones still run, unless they are cancelled.

        The state goes from RUNNING to SHUTDOWN.

        `cancel_futures` cancels all that have not started, and `cancel_delayed` those that are not
        yet due. With `wait`, return when the others have run and the workers have ended, even if
        the calling task is interrupted. One of the pool's own threads waits only for the others.
        """
        horizon = 0 if checks.flag(cancel_delayed, "cancel_delayed") else math.inf
        self._tpool_pool.shutdown(State.SHUTDOWN, None if cancel_futures else horizon)
        has_terminated = wait and _core.call_shielded(lambda: self._tpool_await(None))
        if has_terminated and not sys.is_finalizing():
            self._tpool_threads.join()

    def shutdown_now(self, grace: Seconds = 0) -> list[Task]:
        """Refuse new tasks, give the backlog up to `grace`, and then stop, waiting no longer.

        After the grace the state becomes STOP, and running tasks are interrupted. Queued ones are
        cancelled and returned: at once, if they would come due only after the grace.
        """
        grace = checks.seconds(grace, "grace")
        tasks: list[Task] = []
        late: list[Task] = []
        try:
            if grace:
                self._tpool_pool.shutdown(State.SHUTDOWN, grace, late)
                self._tpool_await(grace)
        finally:
            self._tpool_pool.shutdown(State.STOP, None, tasks)
        return tasks + sorted(late, key=_delay_of)

    def await_termination(self, timeout: Seconds | None = None) -> bool:
        """Wait until the state is TERMINATED, and return whether it is."""
        return self._tpool_await(timeout)

    def _tpool_await(self, timeout: Seconds | None) -> bool:
        pool = self._tpool_pool
        return not self._tpool_threads.is_caller_starting() and pool.await_termination(timeout)

    def __exit__(
        self,
        exc_type: type[BaseException] | None,
        exc_val: BaseException | None,
        exc_tb: TracebackType | None,
    ) -> Literal[False]:
        self._tpool_stop_if(exc_type is not None)
        try:
            self.shutdown(wait=True)
        except BaseException:
            self._tpool_stop_if(True)
            raise
        return False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(
        self,
        exc_type: type[BaseException] | None,
        exc_val: BaseException | None,
        exc_tb: TracebackType | None,
    ) -> Literal[False]:
        self._tpool_stop_if(exc_type is not None)
        self._tpool_pool.shutdown(State.SHUTDOWN, math.inf)
        wait = threading.current_thread() not in self._tpool_threads.started
        # shutdown() blocks and may be overridden, so it runs on a thread of its own.
        name = f"{self._tpool_threads.name}-closer"
        closer = ThreadPoolExecutor(1, name, daemon=daemon_threads_allowed())
        try:
            await closer.run(self.shutdown, wait=wait)
        except BaseException:
            self._tpool_stop_if(True)
            raise
        closer.shutdown()
        return False

    def _tpool_stop_if(self, has_failed: bool) -> None:
        if has_failed and self._tpool_cancel_on_exit_error:
            self._tpool_pool.shutdown(State.STOP, None)

    # Inspection

    def stats(self) -> Stats:
        """Return one consistent snapshot of the workers, the queue and the counts of tasks."""
        return snapshot(self._tpool_pool)

    def running_tasks(self) -> list[RunningTask]:
        """Return the task that each busy worker is running."""
        return running_tasks(self._tpool_pool)

    def trace(
        self, path: str | os.PathLike[str], *, max_events: int = 500_000
    ) -> AbstractContextManager[None]:
        """Return a context manager that records a timeline, and writes it to `path` on leaving.

        The file is trace-event JSON, which Perfetto opens. It has a track for each worker, a slice
        for each task, and counters for the queue's length and the concurrency. Past `max_events`,
        of 24 bytes each, the oldest are dropped. Entering raises OSError if the file cannot be
        made, and RuntimeError if the pool is being traced already. Leaving waits for no task, and
        writes the file although the block has raised. No argument is recorded.
        """
        return traced(self._tpool_pool, path, max_events)

    @pool_property
    def name(self) -> str:
        """The prefix of its threads' names. Assigning it only hides the value."""
        return self._tpool_threads.name

    @pool_property
    def queue(self) -> BlockingQueue:
        """Its queue. Assigning it only hides the value."""
        return self._tpool_queue

    @pool_property
    def state(self) -> State:
        """Its stage in the life cycle."""
        return State(self._tpool_pool.state)

    @pool_property
    def is_shutdown(self) -> bool:
        """Whether it has stopped accepting tasks."""
        return self._tpool_pool.state >= State.SHUTDOWN

    @pool_property
    def is_terminated(self) -> bool:
        """Whether the state is TERMINATED."""
        return self._tpool_pool.state == State.TERMINATED

    @pool_setting
    def max_workers(self) -> int | Any:  # a float only if it was given as one
        """The most workers that it may have, as that was given, so it may be `math.inf`."""
        return self._tpool_pool.sizing.max_workers

    @pool_setting
    def core_workers(self) -> int | Any:
        """How many workers stay when idle."""
        sizing = self._tpool_pool.sizing
        return sizing.max_workers if sizing.core_workers is None else sizing.core_workers

    @pool_setting
    def keep_alive(self) -> float:
        """The seconds for which a worker that may retire stays idle first."""
        return float(self._tpool_pool.sizing.keep_alive)

    @pool_setting
    def allow_core_timeout(self) -> bool:
        """Whether core workers retire too."""
        return self._tpool_pool.sizing.allow_core_timeout

    @pool_setting
    def capacity(self) -> int | None:
        """How many tasks its queue can hold; None if there is no limit."""
        return self._tpool_pool.sizing.capacity

    @pool_setting
    def on_reject(self) -> Policy:
        """The name of the rejection policy, or the handler."""
        return cast(Policy | None, self._tpool_pool.sizing.policy) or self._tpool_handler

    def __repr__(self) -> str:
        if not self._tpool_is_initialized:
            return f"<{type(self).__name__} (not initialized)>"
        sizing, now = self._tpool_pool.sizing, snapshot(self._tpool_pool)
        bound = "" if sizing.capacity is None else f"/{sizing.capacity}"
        return (
            f"<{type(self).__name__} {self._tpool_threads.name!r} {now.state.name} "
            f"workers={now.workers}/{sizing.max_workers} running={now.running} "
            f"queued={now.queued}{bound}>"
        )

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"cannot pickle {type(self).__name__!r} object: it owns threads")


def _threads_inherit_context() -> bool:
    return bool(getattr(sys.flags, "thread_inherit_context", False))


def _unread_log(is_wanted: bool | None, name: str) -> UnreadLog | None:
    if is_wanted is None or checks.flag(is_wanted, "log_unread_errors"):
        return UnreadLog(str(name))
    return None


def _check_callables(initializer: Any, initargs: Any, thread_factory: Any, finalizer: Any) -> None:
    checks.optional_callable("initializer", initializer)
    checks.optional_callable("thread_factory", thread_factory)
    checks.optional_callable("finalizer", finalizer)
    if initializer is not None and not isinstance(initargs, Iterable):
        raise TypeError(f"initargs must be a tuple of arguments, not {initargs!r}")


def _delay_of(task: Task) -> float:
    return task.future._delay() if task.future else 0


def _checked_block_timeout(block_timeout: Seconds | None, on_reject: Policy) -> float:
    if block_timeout is None:
        return math.inf
    seconds = checks.seconds(block_timeout, "block_timeout")
    if on_reject != "block":
        raise ValueError(f"block_timeout needs on_reject='block', not {on_reject!r}")
    return seconds


def _override(pool: ThreadPoolExecutor, name: str) -> Callable[..., object] | None:
    """Return the hook as a function of the pool, or None if its class has not overridden it."""
    if type(pool) is ThreadPoolExecutor:
        return None
    hook = next(vars(base)[name] for base in type(pool).__mro__ if name in vars(base))
    if hook is vars(ThreadPoolExecutor)[name] or not callable(getattr(type(pool), name)):
        return None
    if isinstance(hook, FunctionType):
        return hook
    return lambda pool, *args: getattr(pool, name)(*args)
