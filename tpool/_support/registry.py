"""A weak set that can be listed while other threads add to it, without a lock."""

import weakref
from typing import Generic, TypeVar

T = TypeVar("T")


class Registry(Generic[T]):
    def __init__(self) -> None:
        self._references: set[weakref.ref[T]] = set()

    def add(self, item: T) -> None:
        self._references.add(weakref.ref(item, self._references.discard))

    def discard(self, item: T) -> None:
        self._references.discard(weakref.ref(item))

    def alive(self) -> list[T]:
        return [item for ref in self._references.copy() if (item := ref()) is not None]
