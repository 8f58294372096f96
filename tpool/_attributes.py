"""Read-only attributes that a subclass may take over for values of its own."""

from collections.abc import Callable
from typing import Any, Generic, Self, TypeVar, overload

T = TypeVar("T")


class reading(Generic[T]):
    """Like a property. A subclass of the standard pool may already use its name, and then keeps it.

    So tpool's own code never reads a pool through these.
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
        if type(pool).__module__ == "tpool":
            raise AttributeError(
                f"{self._name} cannot be assigned: resize() changes what a live pool can change"
            )
        vars(pool)[self._name] = value

    def __delete__(self, pool: object) -> None:
        if self._name not in vars(pool):
            raise AttributeError(self._name)
        del vars(pool)[self._name]
