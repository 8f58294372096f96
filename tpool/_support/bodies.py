"""Replacing the body, that is the `__code__`, of a function of the standard library.

Rebinding its name would miss whoever already holds the function: a module that imported it
earlier, or a patch that wraps it.
"""

from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any, TypeGuard


def is_defined_in(function: object, module: ModuleType) -> TypeGuard[FunctionType]:
    """Judge by its globals, which a patch does not copy along with the name, and by its code."""
    return (
        type(function) is FunctionType
        and function.__globals__ is vars(module)
        and function.__code__.co_name == function.__name__
    )


def copy_of(function: Any) -> Any:
    """Return a function that keeps the body which this one has now."""
    if type(function) is not FunctionType:
        return function
    copy = FunctionType(
        function.__code__, function.__globals__, None, function.__defaults__, function.__closure__
    )
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


def replace_body(function: FunctionType, model: Callable[..., object]) -> None:
    """The new body runs in the function's module, so the globals that it names are added there."""
    for name in model.__code__.co_names:
        function.__globals__[name] = model.__globals__[name]
    function.__code__ = model.__code__
