"""The executor's options as types, for the callables that pass them on as `**options`.

ThreadPoolExecutor.__init__ has their defaults and meanings. tests/typing keeps the two in step.
"""

import threading
from collections.abc import Callable, Collection, Iterable
from datetime import timedelta
from typing import Any, Literal, Protocol, TypeAlias, TypedDict

from .._futures.task import Task
from .queues import BlockingQueue, DelayQueue

Seconds: TypeAlias = float | timedelta
Growth: TypeAlias = Literal["threads_first", "queue_first"]
Handler: TypeAlias = Callable[[Task, Any], object]  # Any, since it may ask for a subclass's pool
Policy: TypeAlias = Literal["abort", "caller_runs", "discard", "discard_oldest", "block"] | Handler


class ThreadFactory(Protocol):
    """Returns an unstarted thread that will call `target`."""

    def __call__(self, *, target: Callable[[], None], name: str) -> threading.Thread: ...


class _Standard(TypedDict, total=False):
    thread_name_prefix: str
    initializer: Callable[..., object] | None
    initargs: tuple[Any, ...]


class _Common(TypedDict, total=False):
    core_workers: int | None
    keep_alive: Seconds
    allow_core_timeout: bool
    growth: Growth | None
    task_timeout: Seconds | None
    queue_timeout: Seconds | None
    abandon_after: Seconds | None
    thread_factory: ThreadFactory | None
    finalizer: Callable[[], object] | None
    daemon: bool
    propagate_context: bool | None
    cancel_on_exit_error: bool
    log_unread_errors: bool | None
    timings: bool
    adaptive: bool


class UnboundedOptions(_Standard, _Common, total=False):
    """All but `max_workers` and those that bound the queue."""


class KeywordOptions(_Common, total=False):
    """The keyword-only ones, but `queue`."""

    on_reject: Policy
    block_timeout: Seconds | None


class ExecutorOptions(_Standard, KeywordOptions, total=False):
    """All but `max_workers`."""

    queue: BlockingQueue | int | None


class ScheduledOptions(_Standard, KeywordOptions, total=False):
    """Those of a scheduled executor, but `max_workers`."""

    queue: DelayQueue | int | None
    stop_on_error: bool


def check_names(callee: str, options: Iterable[str], known: Collection[str]) -> None:
    """Python's own error would name the function that the options are passed on to."""
    for name in options:
        if name not in known:
            raise TypeError(
                f"{callee}() got an unexpected keyword argument {name!r}{_hint(name, known)}"
            )


def _hint(name: str, known: Collection[str]) -> str:
    import difflib  # only a mistake pays for the import

    if name == "max_workers":
        return ": it chooses the number of workers itself, or takes it as its first argument"
    matches = difflib.get_close_matches(name, known, n=1)
    return f". Did you mean {matches[0]!r}?" if matches else ""
