"""Letting code written for the standard pool keep using names that tpool's pool also has."""

from collections.abc import Callable
from concurrent.futures.thread import ThreadPoolExecutor
from typing import Any, Generic, Self, TypeVar, overload

T = TypeVar("T")


class pool_property(Generic[T]):
    """A property that an assigned value hides, without any effect on the pool.

    Code written for the standard pool may use the same name for something of its own. So tpool
    itself never reads a pool through these.
    """

    def __init__(self, read: Callable[[Any], T]) -> None:
        self._read = read
        self._name = read.__name__
        self.__doc__ = read.__doc__

    @overload
    def __get__(self, pool: None, owner: type | None = None) -> Self: ...
    @overload
    def __get__(self, pool: object, owner: type | None = None) -> T: ...
    def __get__(self, pool: object, owner: type | None = None) -> Any:
        if pool is None:
            return self
        return vars(pool)[self._name] if self._name in vars(pool) else self._read(pool)

    def __set__(self, pool: object, value: Any) -> None:
        vars(pool)[self._name] = value

    def __delete__(self, pool: object) -> None:
        if self._name not in vars(pool):
            raise AttributeError(self._name)
        del vars(pool)[self._name]


class pool_setting(pool_property[T]):
    """A value that resize() changes. Only a subclass may hide it.

    On tpool's own classes an assignment would look as if it had resized the pool, so it raises.
    """

    def __set__(self, pool: object, value: Any) -> None:
        if type(pool).__module__ == "tpool":
            raise AttributeError(
                f"{self._name} cannot be assigned: resize() changes what a live pool can change"
            )
        super().__set__(pool, value)


def prefer_later_bases(cls: type, pool_class: type) -> None:
    """Let a mixin that is listed after the pool override the names that the standard pool lacks."""
    new_names = set(dir(pool_class)) - set(dir(ThreadPoolExecutor))
    copied = set()
    for name in {n for n in new_names if not n.startswith("_")} | {"__aenter__", "__aexit__"}:
        owners = [base for base in cls.__mro__ if name in vars(base)]
        mixins = [
            base
            for base in owners
            if base not in pool_class.__mro__ and name not in vars(base).get("_tpool_copied", ())
        ]
        if mixins and mixins[0] is not owners[0]:
            setattr(cls, name, vars(mixins[0])[name])
            copied.add(name)
    cls._tpool_copied = copied  # type: ignore[attr-defined]
