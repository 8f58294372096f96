"""Checking the arguments of options(). The extension reads the usual ones by itself."""

import math
from typing import Any

from .._support import checks
from .queues import BlockingQueue, DelayQueue, LinkedBlockingDeque, PriorityBlockingQueue

_QUEUE_FOR: dict[str, type[BlockingQueue]] = {
    "priority": PriorityBlockingQueue,
    "delay": DelayQueue,
    "front": LinkedBlockingDeque,
}


def checked_option(queue_kind: int, name: str, value: Any) -> float | None:
    """Return the value as a plain number or bool, or None if it has no effect."""
    if name not in _QUEUE_FOR:
        raise TypeError(f"options() takes priority, delay and front, not {name!r}")
    if value is None:
        return None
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
