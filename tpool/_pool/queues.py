"""The kinds of queue that a pool can have. The structures themselves are in the core."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any, ClassVar

from .. import _core
from .._futures.task import Task
from .._support import checks

MAX_RING_CAPACITY = 2**26


KINDS = {name: value for value, name in enumerate(_core.QUEUE_KINDS.split())}


class BlockingQueue:
    """The base of the six queues. Each serves one pool; tasks get in only by being submitted.

    A task that is taken out counts as cancelled in the pool's stats(), and is yours to run.
    """

    __module__ = "tpool"
    _kind: ClassVar[int]
    _pool: _core.Pool | None = None

    def __init__(self, capacity: int | None = None) -> None:
        if not hasattr(self, "_kind"):
            raise TypeError(
                "BlockingQueue is only a base class: use LinkedBlockingQueue or another"
            )
        self._capacity = None if capacity is None else checks.whole_number("capacity", capacity, 1)

    def __len__(self) -> int:
        """The number of tasks that wait for a worker, or that their keys hold back."""
        return self._pool.queued if self._pool else 0

    def __iter__(self) -> Iterator[Task]:
        """Iterate over a snapshot of the waiting tasks, in drain()'s order. None is taken out.

        Unlike len(), it includes those that a free worker is about to start. A Task from here only
        shows its call: its run() does nothing.
        """
        return iter(_core.waiting_tasks(self._pool) if self._pool else ())

    def __repr__(self) -> str:
        return f"<{type(self).__name__} queued={len(self)} capacity={self.capacity}>"

    @property
    def capacity(self) -> int | None:
        """How many tasks it can hold; None if there is no limit."""
        return self._pool.sizing.capacity if self._pool else self._capacity

    @property
    def remaining_capacity(self) -> int | None:
        """How many more tasks it can hold; None if there is no limit."""
        capacity = self.capacity
        return None if capacity is None else max(capacity - len(self), 0)

    def take(self) -> Task:
        """Wait for the next due task and take it out.

        Raises RuntimeError if none can come: the pool is shut down and the queue is empty.
        """
        task = self.poll(None)
        if task is None:
            raise RuntimeError("the queue is empty, and has no running pool that could fill it")
        return task

    def poll(self, timeout: float | timedelta | None = 0) -> Task | None:
        """Take the next due task out; return None if none comes within `timeout` seconds."""
        tasks = self._pool.take(timeout) if self._pool else []
        return tasks[0] if tasks else None

    def drain(self) -> list[Task]:
        """Take every waiting task out, due or not, in the queue's order.

        Those that their keys hold back come last, in order of submission.
        """
        return self._pool.drain() if self._pool else []

    def _attach(self, pool: _core.Pool) -> None:
        if vars(self).setdefault("_pool", pool) is not pool:
            raise ValueError("queue is already used by another pool: give each pool a new one")


class LinkedBlockingQueue(BlockingQueue):
    """First in, first out. Without a `capacity` it is unbounded, and the default."""

    _kind = KINDS["LINKED"]


class ArrayBlockingQueue(BlockingQueue):
    """First in, first out, in a ring of fixed capacity, at most 2**26, that is allocated once."""

    _kind = KINDS["RING"]

    def __init__(self, capacity: int) -> None:
        if checks.whole_number("capacity", capacity, 1) > MAX_RING_CAPACITY:
            raise ValueError(
                f"capacity of an ArrayBlockingQueue must be at most {MAX_RING_CAPACITY} (2**26), "
                f"not {capacity}: a LinkedBlockingQueue has no such limit"
            )
        super().__init__(capacity)


class LinkedBlockingDeque(BlockingQueue):
    """First in, first out, but tasks from `pool.options(front=True)` go to the head."""

    _kind = KINDS["DEQUE"]


class SynchronousQueue(BlockingQueue):
    """Stores nothing: a task is handed to a worker, or the queue is full."""

    _kind = KINDS["HANDOFF"]

    def __init__(self) -> None:
        self._capacity = 0


class PriorityBlockingQueue(BlockingQueue):
    """Lowest `pool.options(priority=n)` first, where the default is 0. Ties go in order."""

    _kind = KINDS["PRIORITY"]


class DelayQueue(BlockingQueue):
    """Earliest due first, and never before `pool.options(delay=s)` has passed. Ties go in order."""

    _kind = KINDS["DELAY"]


def as_queue(queue: Any) -> BlockingQueue:
    """Interpret a pool's `queue` option."""
    if queue is None:
        return LinkedBlockingQueue()
    if isinstance(queue, BlockingQueue):
        return queue
    if not hasattr(queue, "__index__"):
        raise TypeError(
            "queue must be a capacity (an integer) or one of tpool's queues, such as "
            f"LinkedBlockingQueue(), not {queue!r}"
        )
    capacity = checks.whole_number("queue", queue, 0)
    return LinkedBlockingQueue(capacity) if capacity else SynchronousQueue()
