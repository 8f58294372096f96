"""The asyncio future that run() returns. Imported on first use, since asyncio is slow to load."""

import asyncio
from collections.abc import Callable
from typing import Any

from .future import AnyFuture


class RunFuture(asyncio.Future[Any]):
    """The outcome of a pool's task. Ending it early cancels or interrupts the task."""

    # A done-callback could do that too, but would cost every task several objects.
    __slots__ = ("_source",)
    _source: AnyFuture  # the extension sets it, and drops it once it has delivered the outcome

    _deliver = asyncio.Future.set_result  # for the extension, when the task has returned

    def cancel(self, msg: Any = None) -> bool:
        if cancelled := super().cancel(msg):
            self._stop_task()
        return cancelled

    def set_result(self, result: Any, /) -> None:
        super().set_result(result)
        self._stop_task()

    def set_exception(self, exception: type | BaseException, /) -> None:
        super().set_exception(exception)
        self._stop_task()

    def _stop_task(self) -> None:
        getattr(self._source, "interrupt", self._source.cancel)()

    def _expire_later(self, seconds: float, expire: Callable[[], object]) -> None:
        """Have the loop call expire(), which rejects the task if it is still waiting for room."""
        timer = self.get_loop().call_later(seconds, expire)
        self.add_done_callback(lambda _: timer.cancel())  # or it would keep the result alive

    def _copy_outcome(self) -> None:
        """End as the source has ended."""
        if self._source.cancelled():
            super().cancel()
        elif (error := self._source.exception()) is None:
            super().set_result(self._source.result())
        else:
            super().set_exception(_for_coroutines(error))


def _for_coroutines(error: BaseException) -> BaseException:
    """Convert an exception as asyncio.to_thread() does on this version."""
    if isinstance(error, StopIteration):  # asyncio replaces it from 3.12 on, and hangs before
        replacement = RuntimeError(
            "StopIteration interacts badly with generators and cannot be raised into a Future"
        )
        replacement.__cause__ = replacement.__context__ = error
        return replacement
    converted: BaseException = asyncio.futures._convert_future_exc(error)  # type: ignore[attr-defined]
    return converted
