"""Checks of single arguments. Each error names the argument and what it accepts."""

import math
import operator
from collections.abc import Collection
from datetime import timedelta
from typing import Any

from .. import _core


def flag(value: object, name: str) -> bool:
    if not isinstance(value, int) or value not in (0, 1):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def is_number(value: object) -> bool:
    """Return whether float() takes it as a number, as opposed to parsing it as a string."""
    return hasattr(type(value), "__float__") or hasattr(type(value), "__index__")


def seconds(value: Any, name: str, allow_negative: bool = False) -> float:
    """Return a time in seconds. One that is too large for a float counts as infinite."""
    number = value.total_seconds() if isinstance(value, timedelta) else value
    if not is_number(number):
        kind = type(value).__name__
        raise TypeError(f"{name} must be a number of seconds or a timedelta, not {kind}")
    try:
        time = float(number)
    except OverflowError:
        time = math.inf if number > 0 else -math.inf
    if math.isnan(time):
        raise ValueError(f"{name} must be a number of seconds, not NaN")
    if time < 0 and not allow_negative:
        raise ValueError(f"{name} must be 0 seconds or more, not {value!r}")
    return time


def positive_seconds(value: Any, name: str) -> float:
    time = seconds(value, name, allow_negative=True)
    if time <= 0:
        raise ValueError(f"{name} must be more than 0 seconds, not {value!r}")
    return time


def whole_number(name: str, value: Any, minimum: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, {minimum} or more, not {value!r}")
    if value < minimum:
        raise ValueError(f"{name} must be {minimum} or more, not {value!r}")
    return operator.index(value)


def one_of(name: str, value: Any, choices: Collection[str], also: str = "") -> str:
    if not isinstance(value, str) or value not in choices:
        error = ValueError if isinstance(value, str) else TypeError
        raise error(f"{name} must be one of {', '.join(map(repr, choices))}{also}, not {value!r}")
    return value


def optional_callable(name: str, value: Any) -> None:
    if value is not None and not callable(value):
        raise TypeError(f"{name} must be a callable")


def worker_limit(max_workers: Any) -> int:
    """Any positive number will do, as in the standard pool, where 2.5 allows a third thread."""
    if not hasattr(max_workers, "__float__"):
        raise TypeError(f"max_workers must be a number greater than 0, not {max_workers!r}")
    if not max_workers > 0:
        raise ValueError("max_workers must be greater than 0")
    limit: int = math.ceil(min(max_workers, _core.MAX_WORKERS))
    return limit
