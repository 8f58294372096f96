"""Checking the options of tasks. The extension reads the usual arguments of options() by itself."""

import math
import sys
from typing import Any, NamedTuple

from .. import _core
from .._support import checks
from .queues import BlockingQueue, DelayQueue, LinkedBlockingDeque, PriorityBlockingQueue
from .threads import daemon_threads_allowed

_QUEUE_FOR: dict[str, type[BlockingQueue]] = {
    "priority": PriorityBlockingQueue,
    "delay": DelayQueue,
    "front": LinkedBlockingDeque,
}
_OTHERS = ("task_timeout", "queue_timeout", "key", "limit", "rate")


class TimeLimits(NamedTuple):
    """A pool's limits on its tasks, in seconds. Infinity is none."""

    task_timeout: float
    queue_timeout: float
    abandon_after: float


def checked_time_limits(task_timeout: Any, queue_timeout: Any, abandon_after: Any) -> TimeLimits:
    limits = TimeLimits(
        math.inf if task_timeout is None else checks.positive_seconds(task_timeout, "task_timeout"),
        math.inf
        if queue_timeout is None
        else checks.positive_seconds(queue_timeout, "queue_timeout"),
        math.inf if abandon_after is None else checks.seconds(abandon_after, "abandon_after"),
    )
    if limits.abandon_after < math.inf and not daemon_threads_allowed():
        raise ValueError(
            "abandon_after needs daemon threads, which this interpreter does not allow"
        )
    return limits


def checked_option(queue_kind: int, name: str, value: Any) -> float | None:
    """Return the value as a plain number or bool, or None if it has no effect."""
    if name not in _QUEUE_FOR and name not in _OTHERS:
        raise TypeError(f"options() takes {', '.join([*_QUEUE_FOR, *_OTHERS])}, not {name!r}")
    if value is None:
        return None
    if name in _QUEUE_FOR:
        return _checked_order(queue_kind, name, value)
    if name == "limit":
        limit = value if value == math.inf else checks.whole_number(name, value, 1)
        return int(min(limit, _core.MAX_WORKERS))
    return _checked_rate(value) if name == "rate" else checks.positive_seconds(value, name)


def _checked_rate(value: Any) -> float:
    if isinstance(value, bool) or not checks.is_number(value):
        raise TypeError(f"rate must be a number of tasks a second, not {value!r}")
    if not value > 0:
        raise ValueError(f"rate must be more than 0 tasks a second, not {value!r}")
    return float(value) if value < sys.float_info.max else math.inf


def _checked_order(queue_kind: int, name: str, value: Any) -> float | None:
    is_supported = queue_kind == _QUEUE_FOR[name]._kind
    if name == "front" and not checks.flag(value, name):
        return False if is_supported else None
    if not is_supported:
        raise ValueError(f"{name} needs a pool made with queue={_QUEUE_FOR[name].__name__}()")
    if name == "priority":
        return _checked_priority(value)
    return checks.seconds(value, name, allow_negative=True) if name == "delay" else True


def _checked_priority(value: Any) -> float:
    """An integer stays exact if it fits in 64 bits."""
    if isinstance(value, int) and -(2**63) <= (whole := int(value)) < 2**63:
        return whole
    if not checks.is_number(value):
        raise TypeError(f"priority must be a number, not {type(value).__name__}")
    try:
        priority = float(value)
    except OverflowError:
        raise ValueError("priority must be within the range of a float") from None
    if math.isnan(priority):
        raise ValueError("priority must be a number, not NaN")
    return priority
