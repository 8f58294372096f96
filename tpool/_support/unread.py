"""Logging the exceptions of tasks whose outcome nobody read.

This runs in destructors, on any thread and possibly inside itself, so it takes no lock. Instead a
count is logged by its own destructor, which cannot run while a thread is still adding to it.
"""

import atexit
import itertools
import os
import time
import traceback
from collections.abc import Iterable

from .registry import Registry
from .report import LOGGER, exc_info

_INTERVAL = 60.0  # seconds after which counts are logged and tracebacks are shown again
_MAX_KINDS = 256

# An exception's type, and the file and line of its outermost and innermost frames. It holds only
# strings and numbers, so it keeps none of the user's objects alive.
_Kind = tuple[str, tuple[tuple[str, int], ...]]


class UnreadLog:
    """One pool's log. Of exceptions that are alike it shows the first, and counts the others."""

    __slots__ = ("__weakref__", "_name", "_reporter")

    def __init__(self, name: str) -> None:
        self._name = name
        self._reporter: _Reporter | None = _Reporter(name)
        _open_logs.add(self)

    def hold(self, error: BaseException) -> list[BaseException]:
        """Return a list of the error, which reports it when freed unless it has been emptied."""
        held = _HeldError((error,))
        held.reporter = self._reporter or _Reporter(self._name)
        return held

    def report(self, errors: Iterable[BaseException]) -> None:
        """Report errors that can no longer be read."""
        (self._reporter or _Reporter(self._name)).report(errors)

    def close(self) -> None:
        """Log the counts so far. Later counts are logged when the last held error is freed."""
        reporter, self._reporter = self._reporter, None
        if reporter is not None:
            reporter.log_counts()


class _HeldError(list[BaseException]):
    __slots__ = ("reporter",)
    reporter: "_Reporter"

    def __del__(self) -> None:
        if self:
            self.reporter.report(self)


class _Reporter:
    """Knows which kinds of exception have been shown in the present interval."""

    __slots__ = ("_interval_end", "_name", "_repeats")

    def __init__(self, name: str) -> None:
        self._name = name
        self._repeats: dict[_Kind, _Repeats] = {}
        self._interval_end = 0.0

    def report(self, errors: Iterable[BaseException]) -> None:
        if (now := time.monotonic()) >= self._interval_end:
            self._interval_end = now + _INTERVAL
            self._repeats = {}
        for error in errors:
            if not self._count_if_shown(_kind_of(error)):
                message = "a future's exception was never read (pool %s)"
                LOGGER.error(message, self._name, exc_info=exc_info(error))

    def log_counts(self) -> None:
        self._repeats = {kind: _Repeats(self._name, kind) for kind in self._repeats.copy()}

    def _count_if_shown(self, kind: _Kind) -> bool:
        repeats = self._repeats.get(kind)
        if repeats is None:
            if len(self._repeats) >= _MAX_KINDS:
                self._repeats = {}
            first = _Repeats(self._name, kind)
            if (repeats := self._repeats.setdefault(kind, first)) is first:
                return False
        if not repeats.is_open():
            repeats = self._repeats[kind] = _Repeats(self._name, kind)
        next(repeats.counter)
        return True


class _Repeats:
    """How many exceptions of one kind have not been shown. It logs that when it is freed."""

    __slots__ = ("_kind", "_name", "_pid", "counter")

    def __init__(self, name: str, kind: _Kind) -> None:
        self._name = name
        self._kind = kind
        self._pid: int | None = os.getpid()
        self.counter = itertools.count()  # next() is atomic, and += is not

    def is_open(self) -> bool:
        """False in a forked child, and once the garbage collector has run the destructor."""
        return self._pid == os.getpid()

    def __del__(self) -> None:
        was_open, self._pid = self.is_open(), None
        if was_open and (count := next(self.counter)):
            type_name, places = self._kind
            place = " at {}:{}".format(*places[-1]) if places else ""
            message = "%d more like it went unread: %s%s (pool %s)"
            LOGGER.error(message, count, type_name, place, self._name)


def _kind_of(error: BaseException) -> _Kind:
    places = [(f.f_code.co_filename, line) for f, line in traceback.walk_tb(error.__traceback__)]
    name = f"{type(error).__module__}.{type(error).__qualname__}".removeprefix("builtins.")
    return name, (*places[:1], *places[-1:])


_open_logs = Registry[UnreadLog]()


@atexit.register  # after `logging` has registered its own shutdown, so this runs before that
def _close_logs() -> None:
    for log in _open_logs.alive():
        log.close()
