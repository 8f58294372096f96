"""Applies each adapter once its library is there."""

import functools
import importlib
import threading
from types import ModuleType

from .imports import when_imported
from .report import InstallReport, LeftAlone

# The name in the report, the module to wait for, and the adapter. An adapter's adapt(module)
# returns what it has switched. It is imported only then, so it may import its library.
_ADAPTERS = (
    ("ThreadPoolExecutor", "concurrent.futures.thread", "for_executor"),
    ("wait, as_completed", "concurrent.futures._base", "for_waiting"),
    ("asyncio", "asyncio", "for_asyncio"),
    ("uvloop", "uvloop", "for_uvloop"),
    ("asgiref", "asgiref.sync", "for_asgiref"),
    ("anyio", "anyio._backends._asyncio", "for_anyio"),
)

_report = InstallReport()
_lock = threading.RLock()


def install() -> InstallReport:
    """Put the whole process on tpool: the standard pool, asyncio, uvloop, asgiref and AnyIO.

    Call it early, since pools that exist already stay as they are. Libraries may be imported
    before or after it. It cannot be undone, and a second call only returns the report.
    """
    with _lock:
        if not _report.left_alone:
            _report.left_alone["trio"] = "it keeps its own threads, also under AnyIO"
            for name, module, adapter in _ADAPTERS:
                _report.waiting.append(name)
                when_imported(module, functools.partial(_apply, name, adapter))
    return _report


def _apply(name: str, adapter: str, module: ModuleType) -> None:
    """A library that has changed must still be importable, so nothing is raised."""
    _report.switched.pop(name, None)
    _report.left_alone.pop(name, None)
    try:
        _report.switched[name] = importlib.import_module(f".{adapter}", __package__).adapt(module)
    except LeftAlone as reason:
        _report.left_alone[name] = str(reason)
    except Exception as error:
        _report.left_alone[name] = f"this version is not recognised ({error!r})"
    if name in _report.waiting:
        _report.waiting.remove(name)
