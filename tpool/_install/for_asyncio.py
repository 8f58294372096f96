"""asyncio's run_in_executor, and so to_thread, getaddrinfo and the libraries that call it."""

import functools
from asyncio import BaseEventLoop, _get_running_loop, base_events
from types import ModuleType
from typing import Any

from .._core import Submitter
from .._support.bodies import is_defined_in
from .futures import Future
from .report import LeftAlone

_PRIVATE_NAMES = {"_check_callback", "_check_default_executor", "_debug", "_default_executor"}


def adapt(module: ModuleType) -> str:
    original: Any = BaseEventLoop.run_in_executor
    if not is_defined_in(original, base_events):
        raise LeftAlone("another library has patched run_in_executor")
    if not _PRIVATE_NAMES.issubset(original.__code__.co_names):
        raise LeftAlone("this version is not recognised")

    create_future = BaseEventLoop.create_future

    @functools.wraps(original)
    def run_in_executor(self: Any, executor: Any, func: Any, *args: Any) -> Any:
        pool = self._default_executor if executor is None else executor
        # The original also makes the default pool, and may be called from another thread.
        is_running_here = _get_running_loop() is self
        has_plain_futures = type(self).create_future is create_future
        if not (is_running_here and has_plain_futures and issubclass(type(pool), Submitter)):
            return original(self, executor, func, *args)
        if self._debug:
            self._check_callback(func, "run_in_executor")
        if executor is None:
            self._check_default_executor()
        return pool._tpool_run(self, Future(), func, args)

    BaseEventLoop.run_in_executor = run_in_executor  # type: ignore[method-assign, assignment]
    return "run_in_executor and to_thread, whenever the executor is a tpool"
