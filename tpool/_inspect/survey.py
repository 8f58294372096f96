"""What a pool's threads and waiting tasks are at one moment. csrc/python/inspect reads it."""

import enum
import threading
from traceback import FrameSummary
from types import CodeType
from typing import Any, Literal, NamedTuple

from .. import _core
from .._futures.task import Task
from .._support.target import WorkerTarget
from .names import name_of_call


class Role(enum.Enum):
    """The names are the core's."""

    WORKER = "ROLE_WORKER"
    SPARE = "ROLE_SPARE"
    ABANDONED = "ROLE_ABANDONED"
    RETIRED = "ROLE_RETIRED"
    TIMER = "ROLE_TIMER"


_ROLES = [Role(name) for name in _core.ROLES.split()]


class Job(NamedTuple):
    """One call: a task, or an item of a map's batch."""

    task: Task | None  # None once the call has returned
    owner: object  # its future or its batch
    item: int
    place: Literal["blocked", "gated", "queued", "started", "outside"]
    key: int  # the same for equal keys of one pool; 0 for none
    delay: float  # until it is due

    @property
    def identity(self) -> tuple[int, int]:
        """No other job has the same, for as long as this object lives."""
        return id(self.owner), self.item

    @property
    def name(self) -> str | None:
        """None also for a future that was never submitted, such as a live map's for its input."""
        if self.task is None or self.task.fn is None:
            return None
        return name_of_call(self.task.fn, next(iter(self.task.args), None))


class Frame(NamedTuple):
    filename: str
    line: int
    function: str


class ThreadView(NamedTuple):
    thread: threading.Thread
    track: int  # its number in a trace
    role: Role
    is_idle: bool
    job: Job | None
    elapsed: float | None
    awaits_room_in: _core.Pool | None
    awaited: list[tuple[_core.Pool | None, Job]]  # the first few, each with its pool
    awaited_count: int
    stack: tuple[Frame, ...]  # outermost first


class Survey(NamedTuple):
    threads: list[ThreadView]
    waiting: list[Job]


def survey(pool: _core.Pool, *, stacks: bool = False, head: int = 0) -> Survey:
    """`head` is how many of the waiting jobs to list."""
    threads, waiting = _core.survey(pool, stacks, head)
    return Survey([thread_view(each) for each in threads], [Job(*each) for each in waiting])


def thread_view(fields: tuple[Any, ...]) -> ThreadView:
    thread, track, role, is_idle, job, elapsed, room, awaited, count, frames = fields
    job, awaited = job and Job(*job), [(pool, Job(*each)) for pool, each in awaited]
    return ThreadView(
        thread, track, _ROLES[role], is_idle, job, elapsed, room, awaited, count, _stack(frames)
    )


def stack_in(pool: _core.Pool, job: Job, thread: threading.Thread) -> list[FrameSummary]:
    """Return the thread's stack if it is still in this job's call."""
    threads, _ = _core.survey(pool, True, 0, thread)
    for view in map(thread_view, threads):
        if view.job and view.job.identity == job.identity:
            return [FrameSummary(*frame, lookup_line=False) for frame in view.stack]
    return []


def _stack(frames: list[tuple[CodeType, int]]) -> tuple[Frame, ...]:
    """Leave out the frames that made the thread a worker, which are the same for every task."""
    stack = []
    for code, instruction in frames:
        if code is WorkerTarget.__call__.__code__:
            break
        filename, function = str.__str__(code.co_filename), str.__str__(code.co_name)
        stack.append(Frame(filename, _line_of(code, instruction), function))
    return tuple(reversed(stack))


def _line_of(code: CodeType, instruction: int) -> int:
    """Some instructions have no line, and a FrameSummary cannot be formatted without one."""
    for start, end, line in code.co_lines():
        if start <= instruction < end and line is not None:
            return line
    return code.co_firstlineno
