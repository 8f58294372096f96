"""tpool's own exceptions, and telling those of a signal handler from the rest."""

import itertools
import traceback
from types import FrameType


class RejectedError(RuntimeError):
    """The pool had no room for a task."""

    __module__ = "tpool"


class Interrupted(Exception):
    """A blocking call was made in a task that has been asked to stop."""

    __module__ = "tpool"


def is_from_signal(error: BaseException) -> bool:
    """Return whether a signal handler raised this, and not the code that it interrupted."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    return isinstance(error, KeyboardInterrupt) or any(
        _was_passed(caller, callee) for caller, callee in itertools.pairwise(frames)
    )


def _was_passed(caller: FrameType, callee: FrameType) -> bool:
    """A signal handler is the one function that is passed the frame that it is called from."""
    return any(
        value is caller or (type(value) is tuple and len(value) > 0 and value[-1] is caller)
        for value in callee.f_locals.values()
    )
