"""The executor for delayed and periodic tasks."""

from collections.abc import Callable, Iterable
from datetime import timedelta
from typing import Any, ParamSpec, cast

from .. import _core
from .._futures.future import ScheduledFuture
from .._support import checks
from .executor import ThreadPoolExecutor
from .queues import DelayQueue

P = ParamSpec("P")
Seconds = float | timedelta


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
        self._tpool_stop_on_error = checks.flag(stop_on_error, "stop_on_error")
        super().__init__(
            max_workers,
            thread_name_prefix,
            initializer,
            initargs,
            queue=_as_delay_queue(queue),
            **options,
        )

    def schedule_at_fixed_rate(
        self,
        initial_delay: Seconds,
        period: Seconds,
        fn: Callable[P, object],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> ScheduledFuture[None]:
        """Have the call started every `period` seconds, until its future is cancelled.

        Runs never overlap or drift, and missed ones collapse into one.
        """
        view = _starting_after(self, initial_delay)._tpool_repeating(
            checks.positive_seconds(period, "period"), True
        )
        return cast(ScheduledFuture[None], view.submit(fn, *args, **kwargs))

    def schedule_with_fixed_delay(
        self,
        initial_delay: Seconds,
        delay: Seconds,
        fn: Callable[P, object],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> ScheduledFuture[None]:
        """Have the call made again `delay` seconds after each run ends, until it is cancelled."""
        view = _starting_after(self, initial_delay)._tpool_repeating(
            checks.positive_seconds(delay, "delay"), False
        )
        return cast(ScheduledFuture[None], view.submit(fn, *args, **kwargs))


def _starting_after(pool: _core.Submitter, initial_delay: Seconds) -> _core.Submitter:
    """Not through pool.options, which a subclass may use for something of its own."""
    delay = checks.seconds(initial_delay, "initial_delay", allow_negative=True)
    return _core.Submitter.options(pool, delay=delay)


def _as_delay_queue(queue: Any) -> DelayQueue:
    if isinstance(queue, DelayQueue):
        return queue
    if queue is not None and not hasattr(queue, "__index__"):
        raise ValueError(f"queue must be a DelayQueue or a capacity here, not {queue!r}")
    return DelayQueue(None if queue is None else checks.whole_number("queue", queue, 1))
