"""The executor for delayed and periodic tasks."""

from collections.abc import Callable
from typing import Any, ParamSpec, TypeVarTuple, Unpack, cast

from .. import _core
from .._futures.future import ScheduledFuture
from .._support import checks
from .executor import ThreadPoolExecutor
from .keywords import KeywordOptions, ScheduledOptions, Seconds, check_names
from .queues import DelayQueue

P = ParamSpec("P")
Ts = TypeVarTuple("Ts")


class ScheduledThreadPoolExecutor(ThreadPoolExecutor, _core.Scheduler):
    """An executor on a DelayQueue, which can run tasks later and repeat them.

    shutdown() cancels the periodic tasks. It waits for the delayed ones to come due and run, unless
    it is given `cancel_delayed`.

    Args:
        queue: A DelayQueue, or its capacity, which must be 1 or more.
        stop_on_error: Whether an exception in a periodic task ends the schedule and fails the
            future. By default it is logged, and the schedule goes on.
        options: The other options of ThreadPoolExecutor. `queue_timeout` does not apply to periodic
            tasks. `task_timeout` interrupts the run that is late, which is then logged or stops
            the schedule as an exception would, and is not counted in stats().
    """

    __module__ = "tpool"

    def __init__(
        self,
        max_workers: float | None = None,
        thread_name_prefix: str = "",
        initializer: Callable[[*Ts], object] | None = None,
        initargs: tuple[*Ts] = (),  # type: ignore[assignment]  # then Ts is empty
        *,
        queue: DelayQueue | int | None = None,
        stop_on_error: bool = False,
        **options: Unpack[KeywordOptions],
    ) -> None:
        check_names(
            type(self).__name__, options, {"max_workers", *ScheduledOptions.__optional_keys__}
        )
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
        """Have the call started after `initial_delay` and then every `period` seconds.

        Runs never overlap or drift, and missed ones collapse into one. A run that makes others be
        missed is logged when it ends. It returns a ScheduledFuture, whose cancel() or interrupt()
        ends the schedule, even during a run.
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
        """Have the call made after `initial_delay`, and again `delay` seconds after each run ends.

        It returns a ScheduledFuture, as schedule_at_fixed_rate() does.
        """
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
