"""concurrent.futures.ThreadPoolExecutor.

The class gets a __new__. Rebinding its name would miss earlier imports, and break isinstance.
"""

import functools
from collections.abc import Callable
from concurrent.futures import thread as standard
from types import ModuleType
from typing import Any

from .._pool import executor
from .._support.bodies import is_defined_in
from .._support.green import is_green
from .report import LeftAlone

Standard = standard.ThreadPoolExecutor


class ThreadPoolExecutor(executor.ThreadPoolExecutor):
    """A tpool for code that asked for the standard pool, and so for nothing more."""

    def __init__(
        self,
        max_workers: int | None = None,
        thread_name_prefix: str = "",
        initializer: Callable[..., object] | None = None,
        initargs: tuple[Any, ...] = (),
    ) -> None:
        super().__init__(
            max_workers, thread_name_prefix, initializer, initargs, log_unread_errors=False
        )


def adapt(module: ModuleType) -> str:
    if "__new__" in vars(Standard):
        raise LeftAlone("another library has patched its __new__")
    if reason := why_standard():
        raise LeftAlone(reason)
    functools.update_wrapper(_new, Standard.__init__, assigned=())  # for inspect.signature
    Standard.__new__ = staticmethod(_new)  # type: ignore[method-assign, assignment]
    return "pools that are made from now on, but not those of its subclasses"


def why_standard() -> str | None:
    """Asked for each pool, since these patches may come after install()."""
    if is_green():
        return "gevent or eventlet has patched `threading`"
    for name in ("__init__", "shutdown", "_adjust_thread_count"):
        if not is_defined_in(vars(Standard).get(name), standard):
            return f"another library has patched its {name}, which a tpool would not call"
    return None


def _new(cls: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Python goes on to call the __init__ of whichever class the new object has."""
    if cls is Standard and why_standard() is None:
        return ThreadPoolExecutor.__new__(ThreadPoolExecutor)
    inherited = super(Standard, cls).__new__
    return inherited(cls) if inherited is object.__new__ else inherited(cls, *args, **kwargs)
