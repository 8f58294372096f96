"""The executor for delayed and periodic tasks."""

from collections.abc import Callable, Iterable
from typing import Any

from .. import _core
from .._support import checks
from .executor import ThreadPoolExecutor
from .queues import DelayQueue


class ScheduledThreadPoolExecutor(ThreadPoolExecutor, _core.Scheduler):
    """An executor on a DelayQueue, which can run tasks later and repeat them.

    It takes the options of ThreadPoolExecutor, where `queue` is a DelayQueue or a capacity. An
    exception in a periodic task is logged and the schedule goes on; with `stop_on_error` it ends
    the schedule and fails the future. shutdown() cancels periodic tasks and still runs the others.
    """

    __module__ = "tpool"

    def __init__(
        self,
        max_workers: float | None = None,
        thread_name_prefix: str = "",
        initializer: Callable[..., object] | None = None,
        initargs: Iterable[Any] = (),
        *,
        queue: DelayQueue | int | None = None,
        stop_on_error: bool = False,
        **options: Any,
    ) -> None:
        self._tpool_stop_on_error = _core.flag(stop_on_error, "stop_on_error")
        super().__init__(
            max_workers,
            thread_name_prefix,
            initializer,
            initargs,
            queue=_as_delay_queue(queue),
            **options,
        )


def _as_delay_queue(queue: Any) -> DelayQueue:
    if isinstance(queue, DelayQueue):
        return queue
    if queue is not None and not hasattr(queue, "__index__"):
        raise ValueError(f"queue must be a DelayQueue or a capacity here, not {queue!r}")
    return DelayQueue(None if queue is None else checks.whole_number("queue", queue, 1))
