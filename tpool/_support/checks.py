"""Checks of single arguments. Each error names the argument and what it accepts."""

import math
import operator
from collections.abc import Collection
from typing import Any

from .. import _core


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
