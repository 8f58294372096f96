"""tpool's own exceptions."""


class RejectedError(RuntimeError):
    """The pool had no room for a task."""

    __module__ = "tpool"


class Interrupted(Exception):
    """A blocking call was made in a task that has been asked to stop."""

    __module__ = "tpool"
