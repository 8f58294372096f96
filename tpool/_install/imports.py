"""Calling a function as soon as a module has been imported, without importing it."""

import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

Callback = Callable[[ModuleType], None]


def when_imported(name: str, callback: Callback) -> None:
    if (module := sys.modules.get(name)) is not None:
        callback(module)
        return
    _finder.callbacks[name] = callback
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)


class _Finder:
    """Finds what the other finders would. The import system calls it under a global lock."""

    def __init__(self) -> None:
        self.callbacks: dict[str, Callback] = {}
        self._searching: set[str] = set()  # another hook like this one will ask us in turn

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        self._stay_first()
        if name not in self.callbacks or name in self._searching:
            return None
        self._searching.add(name)
        try:
            spec = _ask_finders(name, path, target)
        finally:
            self._searching.discard(name)
        if spec is not None and hasattr(spec.loader, "exec_module"):
            spec.loader = _Loader(spec, self.callbacks[name])  # type: ignore[assignment]
        return spec

    def _stay_first(self) -> None:
        """A hook that came later, such as pytest's, may load a module without asking the rest.

        A loop over the list that has come as far as this finder misses none of the others.
        """
        if self in sys.meta_path[1:]:
            sys.meta_path[:] = [self, *(other for other in sys.meta_path if other is not self)]


def _ask_finders(name: str, path: Any, target: Any) -> ModuleSpec | None:
    for finder in sys.meta_path.copy():
        if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
            return spec
    return None


class _Loader:
    """Stands in for a module's loader until the module runs, and leaves no trace in it."""

    def __init__(self, spec: ModuleSpec, callback: Callback) -> None:
        self._spec, self._callback = spec, callback
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_loader"), name)

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        self._callback(module)


_finder = _Finder()
