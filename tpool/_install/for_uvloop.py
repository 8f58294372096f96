"""uvloop's run_in_executor. Its Loop is a Python class, over a compiled one that cannot change."""

import asyncio
import gc
import inspect
from asyncio import _get_running_loop
from concurrent.futures import Executor
from functools import partial
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

from .._core import Submitter
from .futures import Future
from .report import LeftAlone

_METHODS = ("run_in_executor", "set_default_executor", "shutdown_default_executor")
_SHUT_DOWN = object()


def adapt(module: ModuleType) -> str:
    loop_class, compiled = module.Loop, module.loop.Loop
    if loop_class.__base__ is not compiled:
        raise LeftAlone("this version is not recognised")
    if not vars(loop_class).keys().isdisjoint(_METHODS):
        raise LeftAlone("another library has patched its loop")
    for name in _METHODS:
        setattr(loop_class, name, vars(_Loop)[name])
    loop_class._tpool_compiled, loop_class._tpool_default = compiled, None
    return "run_in_executor and to_thread, whenever the executor is a tpool"


class _Loop:
    """Holds the methods that uvloop's class is given."""

    _tpool_compiled: Any
    _tpool_default: Any  # the default executor, None if it is unknown, or _SHUT_DOWN

    def run_in_executor(self: Any, executor: Any, func: Any, *args: Any) -> Any:
        pool = self._tpool_default if executor is None else executor
        if pool is None:
            pool = self._tpool_default = _find_default_executor(self)
        if (
            issubclass(type(pool), Submitter)
            and type(self).create_future is self._tpool_compiled.create_future
            and _get_running_loop() is self
            and not _is_coroutine(func)
        ):
            return pool._tpool_run(self, Future(), func, args)
        return self._tpool_compiled.run_in_executor(self, executor, func, *args)

    def set_default_executor(self, executor: Any) -> None:
        self._tpool_compiled.set_default_executor(self, executor)
        if self._tpool_default is not _SHUT_DOWN:
            self._tpool_default = executor

    async def shutdown_default_executor(self, *args: Any, **kwargs: Any) -> None:
        self._tpool_default = _SHUT_DOWN
        await self._tpool_compiled.shutdown_default_executor(self, *args, **kwargs)


def _find_default_executor(loop: Any) -> Executor | None:
    """The loop keeps it in a C field, which only the garbage collector is shown.

    That is also shown the loop's attributes and slots, which must not be taken for it.
    """
    found = [each for each in gc.get_referents(loop) if issubclass(type(each), Executor)]
    found = [each for each in found if all(each is not other for other in vars(loop).values())]
    return found[0] if len(found) == 1 and not hasattr(loop, "__slots__") else None


def _is_coroutine(func: Any) -> bool:
    """uvloop refuses these. The test is slow, so the usual kinds of callable are spared it."""
    inner = func.func if type(func) is partial else func
    if type(inner) is BuiltinFunctionType:
        return False
    if type(inner) is MethodType:
        inner = inner.__func__
    if type(inner) is FunctionType and not inner.__dict__:  # which could mark it as one
        return bool(inner.__code__.co_flags & inspect.CO_COROUTINE)
    return asyncio.iscoroutine(func) or inspect.iscoroutinefunction(func)
