"""tpool's own exceptions, and telling those of a signal handler from the rest."""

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
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    return isinstance(error, KeyboardInterrupt) or any(map(_is_signal_handler, frames))


def _is_signal_handler(frame: FrameType) -> bool:
    """It is the one kind of function that is passed the frame that it is called from."""
    caller = frame.f_back
    return caller is not None and any(
        value is caller or (type(value) is tuple and len(value) > 0 and value[-1] is caller)
        for value in frame.f_locals.values()
    )
