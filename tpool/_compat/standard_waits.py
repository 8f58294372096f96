"""Letting a worker's pool see into the standard wait() and as_completed().

They sleep on a threading.Event, which the pool could not tell from any other blocking. On a worker
that event is replaced with one that first waits in tpool for the same futures. So if every worker
waits like this, the pool starts a spare.
"""

import sys
import threading
from concurrent.futures import _base
from typing import Any

from .. import _core
from .._futures.future import AnyFuture

_INSTALLS_WAITERS = _base._create_and_install_waiters.__code__  # type: ignore[attr-defined]


def note_standard_wait() -> None:
    """Called on a worker whenever a future's `_waiters` is read."""
    frame = sys._getframe(1)
    if frame.f_code is _INSTALLS_WAITERS:
        # Its caller holds every future's condition, so none has set the old event.
        names = frame.f_locals
        if not isinstance(names["waiter"].event, _EventOnWorker):
            needs_all = names["return_when"] == _base.ALL_COMPLETED
            names["waiter"].event = _EventOnWorker(names["fs"], needs_all)


class _EventOnWorker(threading.Event):
    def __init__(self, futures: set[AnyFuture], needs_all: bool) -> None:
        self._completions = _core.Completions(None)
        self._unwatched: Any = futures
        self._needs_all = needs_all
        super().__init__()

    def __del__(self) -> None:
        self._completions.close()

    def wait(self, timeout: float | None = None) -> bool:
        if timeout is None:
            _core.call_shielded(self._wait_in_tpool)  # the standard functions raise no Interrupted
        return super().wait(timeout)

    def _wait_in_tpool(self) -> None:
        futures, self._unwatched = self._unwatched, ()
        self._completions.watch(futures)
        while not self.is_set() and (done := self._completions.wait(self._needs_all)):
            for future in done:
                with future._condition:  # it tells the standard waiters before it releases this
                    pass
