"""Importing tpool after the main thread has returned, or with lazy imports on."""

import importlib
import sys
import threading
from collections.abc import Callable
from typing import Any

_STANDARD_POOL = "concurrent.futures.thread"


def import_standard_pool() -> None:
    """Import the standard pool's module, which fails once it is too late to add its exit hook."""
    try:
        importlib.import_module(_STANDARD_POOL)
    except RuntimeError:
        _import_during_exit()


def _import_during_exit() -> None:
    """Run the hook instead of registering it, so standard pools refuse tasks as they should."""
    register = vars(threading)["_register_atexit"]
    hooks = []

    def intercept(hook: Callable[..., object], *args: Any, **kwargs: Any) -> None:
        if getattr(hook, "__module__", None) == _STANDARD_POOL:
            hooks.append(hook)
        else:
            register(hook, *args, **kwargs)

    vars(threading)["_register_atexit"] = intercept
    try:
        importlib.import_module(_STANDARD_POOL)
    finally:
        vars(threading)["_register_atexit"] = register
    for hook in hooks:
        hook()


def resolve_lazy_imports() -> None:
    """Carry out the imports of tpool's modules that `-X lazy_imports=all` has put off.

    Some of them register hooks. Others would first be needed in a destructor or at exit, where
    importing can fail.
    """
    if sys.version_info < (3, 15):
        return
    done: set[str] = set()
    while names := {name for name in sys.modules.copy() if name.startswith("tpool.")} - done:
        done |= names
        for module in filter(None, map(sys.modules.get, names)):
            for attribute in vars(module).copy():
                getattr(module, attribute, None)
