"""The asyncio future that run() returns. Imported on first use, since asyncio is slow to load."""

import asyncio
import concurrent.futures
from typing import Any

from ._future import AnyFuture


class RunFuture(asyncio.Future[Any]):
    """The outcome of a pool's task. Cancelling it cancels or interrupts the task."""

    # A done-callback could pass the cancellation on too, but would cost every task a microsecond.
    __slots__ = ("_source",)
    _source: AnyFuture  # the extension sets it

    def cancel(self, msg: Any = None) -> bool:
        if not super().cancel(msg):
            return False
        getattr(self._source, "interrupt", self._source.cancel)()
        return True

    def _copy_outcome(self) -> None:
        """End as the source has ended. The extension sets a plain result itself."""
        if self._source.cancelled():
            super().cancel()
        elif (error := self._source.exception()) is None:
            self.set_result(self._source.result())
        else:
            self.set_exception(_for_coroutines(error))


def _for_coroutines(error: BaseException) -> BaseException:
    if type(error) is concurrent.futures.CancelledError:
        return asyncio.CancelledError(*error.args)
    if isinstance(error, StopIteration):  # it would end the awaiting coroutine
        replacement = RuntimeError("the task raised StopIteration")
        replacement.__cause__ = error
        return replacement
    return error
