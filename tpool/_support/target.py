"""The target of a worker's thread."""

import threading

from .. import _core


class WorkerTarget:
    """Holds the ticket for a place in the pool. Calling it makes the thread a worker there.

    A thread factory may misuse it, so it works only once, and only after the pool has started the
    thread. If the thread ends or drops it without calling it, the place is given up.
    """

    is_awaited = False  # the start went well, so the pool counts on the call

    def __init__(self, pool: _core.Pool, ticket: int) -> None:
        self.starter: int | None = threading.get_ident()  # until the start is over
        self._pool = pool
        self._ticket = ticket
        self._armed: list[threading.Thread] = []  # pop() is atomic, so only one caller gets it

    def arm(self, thread: threading.Thread) -> None:
        """Allow the call, for a thread that is about to be started."""
        self._armed.append(thread)

    def __call__(self, *args: object, **kwargs: object) -> None:
        if self.starter == threading.get_ident():
            raise RuntimeError(
                "thread_factory must return an unstarted Thread, not call the target"
            )
        if (thread := self._disarm()) is not None:
            try:
                self._pool.work(self._ticket, thread)
            except BaseException as error:  # it could not even begin
                self._pool.revoke(self._ticket, error)

    def revoke(self) -> None:
        """Give the place up, unless a worker has taken it."""
        if self._disarm() is not None:
            error = RuntimeError("a worker's thread ended without calling its target")
            self._pool.revoke(self._ticket, error)

    def __del__(self) -> None:
        if self.is_awaited:
            self.revoke()

    def _disarm(self) -> threading.Thread | None:
        try:
            return self._armed.pop()
        except IndexError:
            return None
