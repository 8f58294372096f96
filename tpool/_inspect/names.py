"""Names for a dump or a trace. Finding one calls no repr or __getattr__, and shows no argument."""

import contextvars
import functools
import threading
from collections.abc import Callable
from types import BuiltinMethodType, FunctionType, MethodType
from typing import Any, TypeVar

from .._compat.overrides import CallWithOptions

F = TypeVar("F", bound=Callable[..., Any])

_MAX_WRAPPERS = 16  # a partial can be made to contain itself
_PARTIAL = vars(functools.partial)  # a subclass may hide `func` and `args` with its own code
_THREAD_NAME: Any = threading.Thread.name  # likewise; and a library may replace the class itself
_first_argument_callers: set[object] = set()


def calls_first_argument(function: F) -> F:
    """Have a task that is this function named after its first argument."""
    _first_argument_callers.add(function)
    return function


def name_of_call(fn: Any, first: Any) -> str:
    """Return the name of the function that a call is for. `first` is its first argument, or None.

    So asyncio.to_thread(work), which submits partial(context.run, work), is named "work".
    """
    for _ in range(_MAX_WRAPPERS):
        kind = type(fn)  # isinstance() would ask the object for its __class__
        if kind is MethodType:
            fn = fn.__func__
        elif _calls_first_argument(fn) and first is not None:
            fn, first = first, None
        elif kind is CallWithOptions:
            fn = fn.__wrapped__
        elif issubclass(kind, functools.partial):
            first = next(iter(_PARTIAL["args"].__get__(fn)), first)
            fn = _PARTIAL["func"].__get__(fn)
        else:
            break
    return _qualified_name(fn) or _qualified_name(type(fn)) or "?"


def _calls_first_argument(fn: Any) -> bool:
    if type(fn) is FunctionType:
        return fn in _first_argument_callers
    is_builtin = type(fn) is BuiltinMethodType
    return is_builtin and type(fn.__self__) is contextvars.Context and fn.__name__ == "run"


def _qualified_name(thing: object) -> str | None:
    try:
        name = object.__getattribute__(thing, "__qualname__")
    except Exception:  # a C type's getter may ask a metaclass, or a proxy's target
        return None
    return str.__str__(name) if issubclass(type(name), str) else None


def name_of_thread(thread: threading.Thread) -> str:
    return str.__str__(_THREAD_NAME.fget(thread))


def encodable(text: str, encoding: str = "utf-8") -> str:
    """Escape what the encoding lacks. Even UTF-8 lacks surrogates, which a name can have."""
    return str.encode(text, encoding, "backslashreplace").decode(encoding)


def printable(text: str) -> str:
    """Escape whatever could begin a line or steer a terminal."""
    text = str.__str__(text)
    return text if text.isprintable() else repr(text)[1:-1]
