"""The stages of a pool's life."""

import enum

from .. import _core

_VALUES = {name: value for value, name in enumerate(_core.STATES.split())}


class State(enum.IntEnum):
    """A pool's stage in its life cycle. It never goes back."""

    RUNNING = _VALUES["RUNNING"]
    SHUTDOWN = _VALUES["SHUTDOWN"]
    STOP = _VALUES["STOP"]
    TIDYING = _VALUES["TIDYING"]
    TERMINATED = _VALUES["TERMINATED"]
