"""The extension's types, and the docstrings that editors and the reference show.

For help(), a public C function repeats the opening of its docstring. tests/docs keeps it the same.
"""

import asyncio
import concurrent.futures
import contextvars
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from datetime import timedelta
from types import GenericAlias
from typing import Any, Final, Generic, ParamSpec, Self, TypeAlias, TypeVar, final

from typing_extensions import disjoint_base

from ._futures.future import Future, ScheduledFuture
from ._futures.group import Group
from ._futures.task import Task
from ._pool.settings import Sizing
from ._pool.threads import WorkerThreads
from ._pool.view import ExecutorView, TaskGroup
from ._support.unread import UnreadLog

_P = ParamSpec("_P")
_T = TypeVar("_T")
_A = TypeVar("_A", bound=asyncio.Future[Any])
_Seconds: TypeAlias = float | timedelta
_Limits: TypeAlias = tuple[int, int, int, float, bool, int]  # from Sizing.for_core()
# The total in seconds; each bucket's bound as an int64 of nanoseconds; its count as a uint64.
_Histogram: TypeAlias = tuple[float, bytes, bytes]

MAX_WORKERS: Final[int]
UNBOUNDED: Final[int]
# The names in the core's enums, in order and separated by spaces.
EVENT_KINDS: Final[str]
POLICIES: Final[str]
QUEUE_KINDS: Final[str]
ROLES: Final[str]
STATES: Final[str]

def sleep(seconds: _Seconds, /) -> None:
    """Sleep as time.sleep() does, but raise Interrupted once the calling task is interrupted."""

def interrupted() -> bool:
    """Return whether the calling task has been asked to stop. Outside a task: False."""

def bind(values: dict[str, object], /) -> None:
    """Give the extension objects that are made in Python. Each name keeps its first value."""

def set_main_thread(ident: int, /) -> None:
    """Name the thread that handles signals."""

def call_shielded(function: Callable[[], _T], /) -> _T:
    """Call the function as if the calling task had not been interrupted."""

def set_shield(is_raised: bool, /) -> None:
    """Raise or lower a shield against interruption for the calling task. Shields nest."""

def current_task() -> tuple[Pool, FutureBase[Any] | tuple[int, int]] | None:
    """Return the pool and the future of the calling task, or for an item of a batch a name."""

def abandoned_threads(pool: Pool, limit: int, /) -> list[threading.Thread]:
    """Return the threads that are still in an abandoned task."""

def survey(
    pool: Pool, with_stacks: bool, head: int, only: threading.Thread = ..., /
) -> tuple[list[tuple[Any, ...]], list[tuple[Any, ...]]]:
    """Describe the pool's threads, or `only` one, and its first `head` waiting jobs."""

def waiting_tasks(pool: Pool, /) -> list[Task]:
    """Return a Task that only shows it for each waiting job."""

def start_trace(
    pool: Pool, labels: Callable[[int, threading.Thread, Any, Any], int], room: int, /
) -> list[tuple[Any, ...]] | None:
    """Start recording, and describe the threads as survey() does. None if it is being traced."""

def stop_trace(pool: Pool, labels: object, /) -> tuple[int, tuple[bytes, ...]] | None:
    """Return how many events were dropped, and the others. None if that trace is not running."""

@disjoint_base
class FutureBase(Generic[_T]):
    def __class_getitem__(cls, item: Any, /) -> GenericAlias: ...
    def result(self, timeout: _Seconds | None = None) -> _T:
        """Wait for the call, and return its result or raise its exception.

        Raises CancelledError if it was cancelled, and TimeoutError after `timeout` seconds.
        """
    def exception(self, timeout: _Seconds | None = None) -> BaseException | None:
        """Wait as result() does, and return the call's exception or None."""
    def cancel(self) -> bool:
        """Cancel the call unless it has started, and return whether the future is cancelled."""
    def cancelled(self) -> bool:
        """Return whether the future was cancelled."""
    def done(self) -> bool:
        """Return whether the future has finished or was cancelled."""
    def add_done_callback(self, fn: Callable[[Self], object]) -> None:
        """Have fn(future) called when the future is done; at once if it already is."""
    def _interrupt(self) -> bool:
        """Interrupt its task if a worker is running it, and return whether one is."""
    def _when_returned(self) -> Future[None] | None:
        """If its call is still running although it is done, return a future for that call's end."""
    def _delay(self) -> float: ...
    def _finish(self, value: object, has_failed: bool, /) -> bool:
        """End it with a result or an exception, unless it is done. Return whether it did."""
    def _mark_read(self) -> None:
        """Keep its exception, now or later, from being logged as unread."""
    @property
    def _tpool_fn(self) -> Callable[..., Any]:
        """Missing once the call has returned."""
    @property
    def _tpool_is_interrupted(self) -> bool: ...
    @property
    def _tpool_pool(self) -> Pool | None: ...

class StandardFuture(FutureBase[_T]):
    """Adds the standard future's private attributes."""

    _tpool_value: Any  # the result or the exception; missing until there is one
    _tpool_has_failed: bool

@final
class Completions:
    """Futures that are watched until they are done. It is for one caller at a time."""

    def __new__(cls, timeout: _Seconds | None, stop_on_failure: bool = False, /) -> Self:
        """The timeout counts from now."""
    def watch(self, futures: Iterable[concurrent.futures.Future[Any]], /) -> None:
        """Add futures of any kind."""
    def wait(self, for_all: bool, /) -> list[Any]:
        """Wait until one or all are done, or for the timeout. Take out those that are."""
    def close(self) -> None:
        """Stop watching. It cannot be used afterwards."""

@disjoint_base
class GroupBase:
    """A group's unfinished futures. It is their done-callback, and removes those that have
    succeeded. For others it calls `note_done`, and for one that comes too late `stop`."""

    is_cancelled: bool
    @property
    def parent(self) -> Self | None: ...
    @property
    def futures(self) -> dict[concurrent.futures.Future[Any], bool]:
        """Each future, and whether it may fail without failing the group."""
    def __call__(self, future: concurrent.futures.Future[Any], /) -> None: ...
    def open(self) -> None: ...
    def close(self, on_empty: Future[Any], tells_of_submissions: bool, /) -> bool:
        """Close it if it is empty, and say so. Otherwise finish `on_empty` once it is, or with
        `tells_of_submissions` as soon as a submission ends."""
    def newest(self) -> tuple[concurrent.futures.Future[Any], bool] | None: ...
    def remove(self, future: concurrent.futures.Future[Any], /) -> None: ...

@disjoint_base
class TaskBase:
    @property
    def fn(self) -> Callable[..., Any]:
        """The function to call."""
    @property
    def _future(self) -> object: ...
    @property
    def _arguments(self) -> tuple[Any, ...]:
        """The positional arguments, followed by the values of `_keywords`."""
    @property
    def _keywords(self) -> tuple[str, ...] | None: ...
    def run(self) -> None:
        """Run the task on this thread and end its future. Does nothing if the future is cancelled,
        or if the task has run or is still its pool's.
        """

@disjoint_base
class MapBase(Generic[_T]):
    def __class_getitem__(cls, item: Any, /) -> GenericAlias: ...
    def __new__(
        cls,
        submitter: Submitter,
        fn: Callable[..., _T],
        iterators: tuple[Iterator[Any], ...],
        timeout: _Seconds | None,
        window: int,
        ordered: bool,
        bulk: bool,
        may_block: bool,
        return_exceptions: bool,
        /,
    ) -> Self: ...
    def __iter__(self) -> Self: ...
    def __next__(self) -> _T: ...
    def __length_hint__(self) -> int:
        """How many results are left, where that is known."""
    def close(self) -> None:
        """Stop. If a result has been asked for, cancel the calls that are left."""

@final
class Pool:
    is_exiting: bool  # refuse tasks, saying that the interpreter is exiting
    def __new__(
        cls,
        name: str,
        threads: WorkerThreads,
        sizing: Sizing,
        limits: _Limits,
        queue: int,
        queue_first: bool,
        adaptive: bool,
        timings: bool,
        block_timeout: float,
        time_limits: tuple[float, float, float],
        propagate_context: bool,
        stop_on_error: bool,
        unread_log: UnreadLog | None,
        before_execute: Callable[..., object] | None,
        after_execute: Callable[..., object] | None,
        /,
    ) -> Self: ...
    @property
    def unread_log(self) -> UnreadLog | None: ...
    @property
    def name(self) -> str: ...
    @property
    def scopes(self) -> dict[object, Any]: ...
    @property
    def sizing(self) -> Sizing: ...
    @property
    def state(self) -> int: ...
    @property
    def queued(self) -> int: ...
    @property
    def broken(self) -> BaseException | None: ...
    def resize(self, expected: Sizing, sizing: Sizing, limits: _Limits, /) -> bool:
        """Apply `sizing` if the present one is `expected`."""
    def prestart(self) -> bool:
        """Start a core worker if one is missing, and say whether it was."""
    def work(self, ticket: int, thread: threading.Thread, /) -> None:
        """Be the worker or timer thread that the ticket was reserved for, until that retires."""
    def revoke(self, ticket: int, error: BaseException, /) -> None:
        """Give the ticket's place up, unless a worker has taken it."""
    def shutdown(self, state: int, horizon: float | None, cancelled: list[Task] = ..., /) -> None:
        """Advance to `state`. Cancel the tasks not due within `horizon` seconds; all if None."""
    def await_termination(self, timeout: _Seconds | None, /) -> bool: ...
    def take(self, timeout: _Seconds | None, /) -> list[Task]:
        """Take out the next due task, if one comes in time."""
    def drain(self) -> list[Task]: ...
    def make_future(self) -> Future[Any]:
        """Return a future with no task. A wait for it still counts as one for the pool's work."""
    def stats(
        self,
    ) -> tuple[int, tuple[int, ...], tuple[int, ...], _Histogram | None, _Histogram | None]:
        """Return the state, the positional and keyword counts of Stats, and its histograms."""

@disjoint_base
class Submitter:
    _tpool_pool: Pool
    def submit(self, fn: Callable[_P, _T], /, *args: _P.args, **kwargs: _P.kwargs) -> Future[_T]:
        """Have fn(*args, **kwargs) called on a worker, and return its Future.

        Raises:
            RejectedError: The pool is full and `on_reject` is "abort", or `block_timeout` passed.
            RuntimeError: The pool is shut down.
            BrokenThreadPool: An initializer has failed.
        """
    def execute(self, fn: Callable[_P, object], /, *args: _P.args, **kwargs: _P.kwargs) -> None:
        """Like submit(), without a future. An exception goes to threading.excepthook.

        In a group, an exception fails the group instead.
        """
    def run(
        self, fn: Callable[_P, _T], /, *args: _P.args, **kwargs: _P.kwargs
    ) -> asyncio.Future[_T]:
        """Like asyncio.to_thread(): submit the call in a copy of the current context, and return an
        asyncio.Future. Cancelling that cancels or interrupts the task. Never blocks the loop.

        With "abort", and on a pool that is shut down, this call itself raises, and not the await.
        """
    def options(
        self,
        *,
        priority: float | None = None,
        delay: _Seconds | None = None,
        front: bool | None = None,
        task_timeout: _Seconds | None = None,
        queue_timeout: _Seconds | None = None,
        key: Hashable | None = None,
        limit: float | None = None,
        rate: float | None = None,
    ) -> ExecutorView:
        """Return an ExecutorView whose tasks have these options. None leaves one as it is.

        priority, delay and front need a PriorityBlockingQueue, a DelayQueue and a
        LinkedBlockingDeque. The timeouts replace the pool's. Tasks with equal keys start in order,
        at most `limit` at a time (by default 1) and at most `rate` a second.

        Args:
            priority: The lowest starts first. A task without one has 0.
            delay: The seconds, from its submission, before a task may start.
            front: Whether a task goes to the head of the queue.
            task_timeout: As in ThreadPoolExecutor. `math.inf` lifts it.
            queue_timeout: Likewise.
            key: Any hashable value. Its order comes before `priority`, `delay` and `front`. A task
                that its key holds back takes no worker, and other keys pass it, but it needs a
                place in the queue and counts in its length. A task holds its key until it has
                really returned, even after a timeout. An idle key takes no memory.
            limit: A task starts only while fewer than this many of its key are running. Each task
                is judged by its own limit. `math.inf` lifts it.
            rate: Once a task starts, the next of its key waits for 1 / `rate` seconds. `math.inf`
                lifts it.

        Raises:
            ValueError: The queue cannot honour an option, or there is a `rate` or a `limit` above 1
                without a key.
        """
    def _tpool_run(
        self, loop: object, awaitable: _A, fn: Callable[..., object], args: tuple[Any, ...], /
    ) -> _A:
        """Like run(), with a RunFuture of the running loop, in the context that submit() gives."""
    def _tpool_repeating(self, period: float, is_fixed_rate: bool, /) -> ExecutorView:
        """Return a view whose tasks are periodic."""
    def _tpool_within(self, timeout: _Seconds | None, /) -> ExecutorView:
        """Return a view that raises TimeoutError rather than wait for room beyond `timeout`."""
    def _tpool_revoke(self) -> None:
        """Make such a view raise CancelledError rather than wait for room, from now on."""
    def _tpool_new_group(self) -> TaskGroup:
        """Return a view whose futures join a new group, inside any that this view has."""
    def _tpool_may_fail(self) -> Submitter:
        """Return a view whose tasks do not fail its group, since their caller takes the errors."""
    @property
    def _tpool_group(self) -> Group: ...
    def _tpool_for_helpers(self, holds: bool, /) -> ExecutorView:
        """Return a view past any override, with the caller's options and not the task's."""
    def _tpool_admit(self, future: concurrent.futures.Future[Any], /) -> None:
        """Offer the pool a future from a view that `holds`, with this view's options."""
    @property
    def _tpool_description(self) -> tuple[Any, bool, bool, contextvars.Context | None]:
        """A view's executor, whether it has no options at all, whether any affects how its task is
        scheduled, and its task's context."""

class Scheduler(Submitter):
    def schedule(
        self, delay: _Seconds, fn: Callable[_P, _T], /, *args: _P.args, **kwargs: _P.kwargs
    ) -> ScheduledFuture[_T]:
        """Have the call made once, no sooner than `delay` seconds from now.

        It returns a ScheduledFuture.
        """
