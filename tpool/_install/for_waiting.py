"""concurrent.futures.wait and as_completed."""

from collections.abc import Iterator
from types import ModuleType
from typing import Any

from .._futures import waiting
from .._support.bodies import is_defined_in, replace_body
from .report import LeftAlone

_tpool_wait = waiting.wait
_tpool_as_completed = waiting.as_completed


def adapt(module: ModuleType) -> str:
    if not all(is_defined_in(each, module) for each in (module.wait, module.as_completed)):
        raise LeftAlone("another library has patched them")
    replace_body(module.wait, wait)
    replace_body(module.as_completed, as_completed)
    return "for futures of any kind"


def wait(fs: Any, timeout: Any, return_when: Any) -> Any:
    return _tpool_wait(fs, timeout, return_when)


def as_completed(fs: Any, timeout: Any) -> Iterator[Any]:
    """Like the standard one, a generator that keeps no future which it has yielded."""
    fs = _tpool_as_completed(fs, timeout)
    yield from fs
