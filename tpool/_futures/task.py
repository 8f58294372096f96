"""A task, as users' code is shown it."""

from typing import Any, final

from .. import _core
from .future import Future


@final
class Task(_core.TaskBase):
    """A submitted call, as hooks, rejection handlers and queues hand it out.

    One that a handler is given, or that is taken out of a queue, cancels its future if it is
    dropped without having run. A traceback that keeps it alive delays that, so cancel the futures
    of tasks that you will not run. One from iterating over a queue only shows the task.
    """

    __module__ = "tpool"
    __slots__ = ()

    @property
    def args(self) -> tuple[Any, ...]:
        """Its positional arguments."""
        return self._arguments[: -len(self._keywords)] if self._keywords else self._arguments

    @property
    def kwargs(self) -> dict[str, Any]:
        """A copy of its keyword arguments."""
        names = self._keywords or ()
        return dict(zip(names, self._arguments[-len(names) :], strict=False))

    @property
    def future(self) -> Future[Any] | None:
        """Its future; None if it came from execute(), or shows a call of a map that has none."""
        return self._future if isinstance(self._future, Future) else None

    def __repr__(self) -> str:
        return f"<tpool.Task {self.fn!r}>"
