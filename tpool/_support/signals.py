"""Telling an exception that a signal handler raised from one of the code that it interrupted.

tpool stores or logs the exceptions of the user code that it calls. A handler's exception is meant
for the main thread's caller instead, so it has to be re-raised. It is recognised by a frame in its
traceback that is a call of an installed handler.
"""

import _signal  # type: ignore[import-not-found]  # `signal` adds a slow conversion to enums
import dis
import functools
import inspect
import threading
import traceback
from collections.abc import Iterable
from types import CellType, CodeType, FrameType, FunctionType, MethodType
from typing import Any

_SIGNALS = tuple(_signal.valid_signals())
_MAX_WRAPPERS = 16
_UNKNOWN = object()  # the value of a variable that has been reassigned or deleted


def installed_handlers() -> tuple[object, ...]:
    """Return a snapshot for is_from_signal(). It is empty on threads that handle no signals."""
    return tuple(map(_signal.getsignal, _SIGNALS)) if _is_main_thread() else ()


def is_from_signal(error: BaseException, earlier: Iterable[object] = ()) -> bool:
    """Return whether a signal handler raised `error` on this thread.

    `earlier` is installed_handlers() from before the call that failed: a handler may uninstall
    itself before it raises.
    """
    if not _is_main_thread():
        return False
    if isinstance(error, KeyboardInterrupt):  # the default handler is in C, and leaves no frame
        return True
    handlers = {id(each): each for each in filter(callable, (*earlier, *installed_handlers()))}
    return any(
        _is_handler_call(frame, *call)
        for call in filter(None, map(_unwrap, handlers.values()))
        for frame, _ in traceback.walk_tb(error.__traceback__)
    )


def _is_main_thread() -> bool:
    return threading.get_ident() == threading.main_thread().ident


def _unwrap(handler: Any) -> tuple[FunctionType, tuple[object, ...]] | None:
    """Return the first Python function that a handler runs, and the arguments bound to it."""
    bound: tuple[object, ...] = ()
    for _ in range(_MAX_WRAPPERS):
        if isinstance(handler, FunctionType):
            return handler, bound
        if isinstance(handler, MethodType):
            handler, bound = handler.__func__, (handler.__self__, *bound)
        elif isinstance(call := type(handler).__call__, FunctionType):
            handler, bound = call, (handler, *bound)
        elif isinstance(handler, functools.partial):
            handler, bound = handler.func, (*handler.args, *bound)
        elif (handler := getattr(handler, "__wrapped__", None)) is None:
            break
    return None


def _is_handler_call(frame: FrameType, function: FunctionType, bound: tuple[object, ...]) -> bool:
    """Equal code is not enough: a task may share a decorator, a class or a function with it."""
    return (
        frame.f_code is function.__code__
        and _has_closure_of(frame, function)
        and _has_handler_arguments(frame, bound)
    )


def _has_closure_of(frame: FrameType, function: FunctionType) -> bool:
    variables = frame.f_locals
    cells = zip(frame.f_code.co_freevars, function.__closure__ or (), strict=True)
    return all(name not in variables or variables[name] is _contents(cell) for name, cell in cells)


def _contents(cell: CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return _UNKNOWN


def _has_handler_arguments(frame: FrameType, bound: tuple[object, ...]) -> bool:
    """Return whether the call can have been function(*bound, signal_number, frame)."""
    count = len(bound) + 2
    arguments = _positional_arguments(frame, count)
    if len(arguments) < count:
        return False
    *leading, number, interrupted = arguments[:count]
    return (
        all(got is _UNKNOWN or got is wanted for got, wanted in zip(leading, bound, strict=True))
        and (number is _UNKNOWN or type(number) is int)
        and (interrupted is _UNKNOWN or isinstance(interrupted, FrameType | None))
    )


def _positional_arguments(frame: FrameType, count: int) -> list[object]:
    """Return what the frame was called with. An unknown *args stands for `count` values."""
    code = frame.f_code
    reassigned = _reassigned_names(code)
    known = {name: value for name, value in frame.f_locals.items() if name not in reassigned}
    arguments = [known.get(name, _UNKNOWN) for name in code.co_varnames[: code.co_argcount]]
    if code.co_flags & inspect.CO_VARARGS:
        name = code.co_varnames[code.co_argcount + code.co_kwonlyargcount]
        arguments += known.get(name, [_UNKNOWN] * count)
    return arguments


def _reassigned_names(code: CodeType) -> set[str]:
    names: set[str] = set()
    for instruction in dis.get_instructions(code):
        if instruction.opname.startswith(("STORE_FAST", "STORE_DEREF")):
            target = instruction.argval  # a pair, if two instructions have been fused
            names.update(target if isinstance(target, tuple) else [target])
    return names
