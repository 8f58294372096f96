"""The stages of a pool's life."""

import enum

from .. import _core

_VALUES = {name: value for value, name in enumerate(_core.STATES.split())}


class State(enum.IntEnum):
    """A pool's stage in its life cycle. It never goes back.

    The members are ordered: RUNNING < SHUTDOWN < STOP < TIDYING < TERMINATED.
    """

    RUNNING = _VALUES["RUNNING"]
    """It accepts tasks."""
    SHUTDOWN = _VALUES["SHUTDOWN"]
    """It refuses new tasks, and runs the accepted ones."""
    STOP = _VALUES["STOP"]
    """Its queued tasks have been cancelled, and its running ones interrupted."""
    TIDYING = _VALUES["TIDYING"]
    """Its work has ended, and terminated() is being called."""
    TERMINATED = _VALUES["TERMINATED"]
    """It has ended."""
