"""The asyncio future that the adapters return."""

import asyncio
from asyncio.futures import _copy_future_state  # type: ignore[attr-defined]

from .._futures.aio import RunFuture


class Future(RunFuture):
    """Behaves as one from wrap_future: cancelling drops a queued task, and never interrupts."""

    __slots__ = ()

    set_result = asyncio.Future.set_result
    set_exception = asyncio.Future.set_exception

    def cancel(self, msg: object = None) -> bool:
        if cancelled := asyncio.Future.cancel(self, msg):
            self._source.cancel()
        return cancelled

    def _copy_outcome(self) -> None:
        source = self._source
        if not source.cancelled() and isinstance(source.exception(), StopIteration):
            super()._copy_outcome()  # on Python 3.11, asyncio would never end the future
        else:
            _copy_future_state(source, self)
