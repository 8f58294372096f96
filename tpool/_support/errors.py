"""tpool's own exceptions."""


class RejectedError(RuntimeError):
    """The pool had no room for a task."""

    __module__ = "tpool"


class DeadlockError(RuntimeError):
    """Tasks of a pool wait for each other, and a spare worker cannot end that.

    A cycle of waits, also one through a key, raises it once every worker waits or is idle. So does
    a wait that needs a spare when there are 1,024 already, or when none can start.
    """

    __module__ = "tpool"


class TaskTimeout(TimeoutError):
    """A task did not return within its `task_timeout`. It has been interrupted."""

    __module__ = "tpool"


class QueueTimeout(TimeoutError):
    """A task did not start within its `queue_timeout`. It will never run."""

    __module__ = "tpool"


class Interrupted(BaseException):
    """A blocking call was made in a task that has been asked to stop.

    It is raised by tpool.sleep() and by any call of tpool that would block, except shutdown() and
    leaving `with pool`. Like asyncio.CancelledError it is not an Exception, so `except Exception`
    cannot swallow it. The future of a task that ends by it holds a subclass that is an Exception.
    """

    __module__ = "tpool"


class TaskInterrupted(Interrupted, Exception):
    """The outcome of a task that ended by Interrupted. To its reader it is an ordinary failure."""


def mark_as_interruption(error: Exception) -> None:
    """For the error of a call that on_interrupt has broken. The extension reads the mark too."""
    vars(error)["_tpool_is_interruption"] = True


def is_interruption(error: BaseException | None) -> bool:
    """Return whether a task that ended by this error stopped because it was asked to."""
    is_marked = isinstance(error, Exception) and "_tpool_is_interruption" in vars(error)
    return is_marked or isinstance(error, Interrupted)


def as_exception(interrupted: Interrupted) -> TaskInterrupted:
    """Return the copy of `interrupted` that the task's future holds."""
    error = TaskInterrupted(*interrupted.args)
    vars(error).update(vars(interrupted))  # which includes the notes
    error.__cause__ = interrupted.__cause__
    error.__context__ = interrupted.__context__
    error.__suppress_context__ = interrupted.__suppress_context__
    return error.with_traceback(interrupted.__traceback__)
