"""What a task group does when one of its tasks fails, and when its block is left."""

from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, CancelledError
from typing import Any

from .. import _core
from .._support.errors import is_interruption
from .._support.state import State
from .future import AnyFuture, Future, stop_all
from .waiting import wait


class Group(_core.GroupBase):
    """The state that the views of one group share. The extension adds and removes its futures.

    It takes no lock. A future is recorded as failed before it is removed, so whoever finds the
    group empty also finds every failure. Recording one twice does no harm.
    """

    __slots__ = (
        "_cancellations",
        "_cancels_on_error",
        "_children",
        "_failed",
        "_pool",
        "_revoke",
        "_uses",
    )

    def prepare(self, pool: _core.Pool, revoke: Callable[[], None], cancel_on_error: bool) -> None:
        """`revoke` ends its submitters' waits for room."""
        self._pool = pool
        self._revoke = revoke
        self._cancels_on_error = cancel_on_error
        self._failed: dict[AnyFuture, None] = {}
        self._children: set[Group] = set()  # those made from it, while they are open
        self._uses = [None]  # pop() is atomic, so only one `with` gets it

    def enter(self) -> None:
        try:
            self._uses.pop()
        except IndexError:
            raise RuntimeError("a group has only one `with` block: make another") from None
        if self.parent is not None:
            self.parent._children.add(self)  # it adds and then reads, as a submission does
            if self.parent.is_cancelled:
                self.cancel()
        self.open()

    def enter_async(self) -> None:
        self._cancellations = _cancellations_so_far()
        self.enter()

    # Cancelling

    def cancel(self) -> None:
        if not self.is_cancelled:
            self._cancel_again()

    def _cancel_again(self) -> None:
        self._refuse_tasks()
        stop_all(self.futures.copy())  # which include its children's

    def _refuse_tasks(self) -> None:
        self.is_cancelled = True
        self._revoke()
        for child in self._children.copy():
            child._refuse_tasks()

    def stop(self, future: AnyFuture) -> None:
        stop_all([future])

    # The end of a task

    def note_done(self, future: AnyFuture) -> None:
        self._note_done(future, self.futures.get(future, True))

    def _note_done(self, future: AnyFuture, may_fail: bool) -> None:
        """A call that has timed out is still running, so the group goes on to wait for that."""
        if not may_fail and self._has_failed(future):
            self._failed[future] = None
            if self._cancels_on_error:
                self.cancel()
        if isinstance(future, Future) and (returned := future._when_returned()) is not None:
            self.futures[returned] = True
            returned.add_done_callback(self)
        self.remove(future)

    def _has_failed(self, future: AnyFuture) -> bool:
        """A task that stops because it was asked to has not failed, unless the whole pool was."""
        error = CancelledError() if future.cancelled() else future._exception
        if self.is_cancelled and (isinstance(error, CancelledError) or is_interruption(error)):
            if isinstance(future, Future):
                future._mark_read()
            return False
        if future.cancelled() or is_interruption(error):
            return self._pool.state >= State.STOP
        return error is not None

    # Leaving

    def leave(self, error: BaseException | None) -> None:
        """Wait for the tasks, and raise their failures. `error` is the block's own."""
        is_consequence = self._is_consequence(error)
        try:
            if error is not None:
                self._cancel_again()  # Ctrl-C may have cut the first time short
            self._wait()
        except BaseException as cut_short:
            self._cancel_again()
            if not all(isinstance(each, KeyboardInterrupt) for each in (error, cut_short)):
                _core.call_shielded(self._wait)  # only a second Ctrl-C ends the waiting
            self._log_failures()
            raise
        self._raise_failures(None if is_consequence else error)

    def _wait(self) -> None:
        """It waits for a task itself, so that on a worker the pool sees what is waited for."""
        while not self.close(news := self._pool.make_future(), True):
            future, may_fail = self.newest() or (news, True)
            # The end of an override's own future may be one that wait() does not hear of.
            is_the_pools = getattr(future, "_tpool_pool", None) is self._pool
            wait([future] if is_the_pools else [future, news], return_when=FIRST_COMPLETED)
            if future.done():
                self._note_done(future, may_fail)

    async def leave_async(self, error: BaseException | None) -> None:
        """Like asyncio.TaskGroup, it waits for the tasks even if it is cancelled meanwhile."""
        import asyncio

        is_consequence = self._is_consequence(error) or (
            self.is_cancelled
            and isinstance(error, asyncio.CancelledError)
            and _cancellations_so_far() <= self._cancellations
        )
        if error is not None:
            self._cancel_again()
        cancellation = None
        is_closed = False
        while not is_closed:
            is_closed = self.close(empty := self._pool.make_future(), False)
            try:  # the last turn is for the loop to deliver the results of run()
                await (asyncio.sleep(0) if is_closed else asyncio.wrap_future(empty))
            except asyncio.CancelledError as cancelled:
                cancellation = cancelled
                self.cancel()
        if cancellation is not None:
            self._log_failures()
            raise cancellation
        self._raise_failures(None if is_consequence else error)

    def _is_consequence(self, error: BaseException | None) -> bool:
        """Return whether the block has only read the future of a task that the group stopped."""
        is_a_tasks = isinstance(error, Exception) and is_interruption(error)
        return self.is_cancelled and (is_a_tasks or isinstance(error, CancelledError))

    def _raise_failures(self, own: BaseException | None) -> None:
        """Ctrl-C and its like must come out as they are."""
        if not isinstance(own, Exception | None):
            self._log_failures(own)
        elif errors := self._end():
            if own is not None:
                errors[id(own)] = own
            raise BaseExceptionGroup("tasks in a group failed", list(errors.values())) from None

    def _log_failures(self, raised: BaseException | None = None) -> None:
        """Their futures cannot be left to do it: delivery to an event loop counts as reading."""
        errors = [error for error in self._end().values() if error is not raised]
        if self._pool.unread_log is not None:
            self._pool.unread_log.report(errors)

    def _end(self) -> dict[int, BaseException]:
        """Forget the failures and return them, by identity, since two tasks may share one."""
        if self.parent is not None:
            self.parent._children.discard(self)
        failed, self._failed = self._failed, {}
        return {id(error): error for error in map(error_of, failed)}


def error_of(future: AnyFuture) -> BaseException:
    """Return why a future that is done has no result."""
    error = None if future.cancelled() else future.exception()
    return CancelledError() if error is None else error


def _cancellations_so_far() -> int:
    """If this has not risen, a CancelledError is an awaited future's and not the asyncio task's."""
    import asyncio

    task = asyncio.current_task()
    return 0 if task is None else task.cancelling()


def ignore_error(awaitable: Any) -> None:
    """The group raises the failure of a task from run(), so asyncio need not log it as well."""
    if not awaitable.cancelled():
        awaitable.exception()
