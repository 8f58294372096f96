"""An account of every pool, for a person who wants to know why a program is stuck.

A signal handler may call this, so it takes no lock, imports nothing and reads no file. It shows no
source line either, since one may have an argument in it.
"""

import itertools
import math
import os
import sys
import time
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TextIO

from .. import _core
from .._support.state import State
from .names import encodable, name_of_thread, printable
from .pools import all_pools
from .stats import Stats, duration, snapshot, summary
from .survey import Frame, Job, Role, ThreadView, survey

_HEAD = 10  # waiting tasks
_FRAMES = 40  # at each end of a stack
_OTHER_CODE = {Role.RETIRED: "a callback or the finalizer", Role.TIMER: "a callback"}


def dump(file: TextIO | None = None) -> None:
    """Write an account of every live pool to `file`, by default sys.stderr.

    It has each pool's counts, each busy worker's task and stack, what that waits for, and the head
    of the queue. Workers with equal stacks share one. Arguments, keys and source lines are left
    out, since they may be secrets. It may be called on any thread, and in a signal handler.

    Without the GIL it pauses the other threads while it reads a pool, as the garbage collector
    does. So it waits for any C call that would have kept the GIL.
    """
    if file is None:
        file = sys.stderr
    elif not callable(getattr(file, "write", None)):
        raise TypeError(f"file must be an open text file, not {type(file).__name__}")
    if file is not None:  # a process may have no stderr
        _write(file, "".join(f"{line}\n" for line in _Account().lines()))


def _write(file: TextIO, text: str) -> None:
    """In one piece, so that other threads' output does not come between its lines."""
    encoding = getattr(file, "encoding", None) or "utf-8"
    text = encodable(text, encoding)
    try:
        file.write(text)
        if hasattr(file, "flush"):
            file.flush()
    except RuntimeError as error:
        if "reentrant call" not in str(error):
            raise
        # The signal came while this thread was writing to the same file, whose buffer is locked.
        rest = text.encode(encoding)
        while rest:
            rest = rest[os.write(file.fileno(), rest) :]


class _Reading(NamedTuple):
    pool: _core.Pool
    is_dropped: bool
    stats: Stats
    threads: list[ThreadView]
    waiting: list[Job]


def _read_pools() -> Iterator[_Reading]:
    """A pool that has terminated may still have abandoned threads."""
    for pool, executor in all_pools():
        stats = snapshot(pool)
        if stats.state is not State.TERMINATED or stats.abandoned:
            threads, waiting = survey(pool, stacks=True, head=_HEAD)
            if stats.state is not State.TERMINATED or threads:
                yield _Reading(pool, executor is None, stats, threads, waiting)


class _Account:
    """Reads every pool first, since a worker may wait for a task of another."""

    def __init__(self) -> None:
        self._readings = list(_read_pools())
        self._runners: dict[tuple[int, int], ThreadView] = {}
        self._key_holders: dict[int, list[ThreadView]] = {}
        self._key_numbers: dict[int, int] = {}
        for reading in self._readings:
            for view in reading.threads:
                if view.job:
                    self._runners[view.job.identity] = view
                    self._key_holders.setdefault(view.job.key, []).append(view)

    def lines(self) -> Iterator[str]:
        count, now = _plural(len(self._readings), "pool"), time.strftime("%Y-%m-%d %H:%M:%S")
        yield f"tpool: {count} in process {os.getpid()} at {now}"
        for reading in self._readings:
            yield ""
            yield _heading(reading)
            yield from _indented(summary(reading.stats))
            yield from _indented(self._threads(reading))
            yield from _indented(self._queue(reading))

    def _threads(self, reading: _Reading) -> Iterator[str]:
        by_stack: dict[tuple[Frame, ...], list[ThreadView]] = {}
        for view in reading.threads:
            if not view.is_idle:
                by_stack.setdefault(view.stack, []).append(view)
        for stack, views in by_stack.items():
            yield ""
            for view in views:
                yield f"{_thread(view)} {self._activity(view)}"
                yield from _indented(_counted(self._waits(view, reading.pool)))
            if stack and len(views) > 1:
                yield f"  These {len(views)} have the same stack:"
            yield from _indented(_indented(_stack(stack)))
        for view in reading.threads:
            if view.is_idle and view.role is Role.TIMER:
                yield from ("", f"{_thread(view)} waits for the next deadline")

    def _activity(self, view: ThreadView) -> str:
        if view.job is None:
            return f"runs {_OTHER_CODE.get(view.role, 'an initializer or a callback')}"
        if view.job.task is None:
            return "is ending a task"
        elapsed = "" if view.elapsed is None else f" for {duration(view.elapsed)}"
        key = f", and holds {self._key(view.job)}" if view.job.key else ""
        return f"runs {_task(view.job)}{elapsed}{key}"

    def _waits(self, view: ThreadView, own: _core.Pool) -> Iterator[str]:
        if view.awaits_room_in is not None:
            yield f"waits for room in pool {_quoted(view.awaits_room_in.name)}"
        for pool, job in view.awaited:
            if pool is None or (job.name is None and job.place == "outside"):
                yield "waits for a future that is not a task of tpool"
            else:
                other = "" if pool is own else f" in pool {_quoted(pool.name)}"
                yield f"waits for {_task(job)}{other}{self._whereabouts(job) or ', queued'}"
        if more := view.awaited_count - len(view.awaited):
            yield f"waits for {more:,} more"

    def _whereabouts(self, job: Job) -> str:
        """Empty for a job that only needs a worker."""
        match job.place:
            case "started" | "outside" if runner := self._runners.get(job.identity):
                return f", running on {_thread(runner)}"
            case "started":
                return ", which has started"
            case "gated":
                holders = self._key_holders.get(job.key, [])
                names = ", ".join(_thread(view) for view in holders[:3])
                taken = f", taken by {names}{', ...' if holders[3:] else ''}" if holders else ""
                return f", held back by {self._key(job)}{taken}"
            case "blocked":
                return ", which waits for room"
            case "outside":
                return ", which is not in the queue"
        if job.delay == math.inf:
            return ", never due"
        return f", due in {duration(job.delay)}" if job.delay else ""

    def _queue(self, reading: _Reading) -> Iterator[str]:
        if not reading.waiting:
            return
        yield from ("", "Next in the queue:")
        yield from _indented(_counted(_task(j) + self._whereabouts(j) for j in reading.waiting))
        if len(reading.waiting) == _HEAD and reading.stats.queued > _HEAD:
            yield f"  ... and {reading.stats.queued - _HEAD:,} more"

    def _key(self, job: Job) -> str:
        """Keys are numbered as they are met."""
        return f"key #{self._key_numbers.setdefault(job.key, len(self._key_numbers) + 1)}"


def _heading(reading: _Reading) -> str:
    sizing = reading.pool.sizing
    capacity = "" if sizing.capacity is None else f", capacity={sizing.capacity}"
    dropped = ", whose executor has been freed" if reading.is_dropped else ""
    return (
        f"Pool {_quoted(reading.pool.name)} (max_workers={sizing.max_workers}{capacity}){dropped}"
    )


def _thread(view: ThreadView) -> str:
    role = "" if view.role is Role.WORKER else f" ({view.role.name.lower()})"
    return _quoted(name_of_thread(view.thread)) + role


def _task(job: Job) -> str:
    name = job.name
    return "a task" if name is None else printable(name)


def _stack(stack: tuple[Frame, ...]) -> Iterator[str]:
    lines = [
        f'File "{printable(filename)}", line {line}, in {printable(function)}'
        for filename, line, function in stack
    ]
    if (hidden := len(lines) - 2 * _FRAMES) > 1:
        lines[_FRAMES:-_FRAMES] = [f"... {hidden:,} more calls"]
    return iter(lines)


def _quoted(name: str) -> str:
    return str.__repr__(name)


def _plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _counted(lines: Iterable[str]) -> Iterator[str]:
    for line, equal in itertools.groupby(lines):
        count = len(list(equal))
        yield line if count == 1 else f"{line} ({count} times)"


def _indented(lines: Iterable[str]) -> Iterator[str]:
    return (line and f"  {line}" for line in lines)
