"""The options that a live pool can change, and the rules for combining them."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

from .. import _core
from .._support import checks
from .._support.cpus import standard_cpu_count
from .queues import KINDS, BlockingQueue

_CORE_POLICIES = _core.POLICIES.lower().split()
POLICIES = tuple(name for name in _CORE_POLICIES if name != "handler")
GROWTH_ORDERS = ("threads_first", "queue_first")
FIFO_KINDS = (KINDS["LINKED"], KINDS["RING"], KINDS["DEQUE"])


@dataclass(slots=True)
class Sizing:
    """A validated set of sizes and a policy. It is never modified: resize() replaces it."""

    max_workers: Any  # as the user gave it
    core_workers: int | None  # None: equal to the maximum, whatever that becomes
    keep_alive: Any
    allow_core_timeout: bool
    capacity: int | None
    policy: str | None  # None: a handler, kept on the executor since it may refer to that
    kind: int
    queue_first: bool
    worker_limit: int = field(init=False)  # max_workers as a whole number

    def __post_init__(self) -> None:
        self.worker_limit = limit = checks.worker_limit(self.max_workers)
        if self.core_workers is not None:
            self.core_workers = checks.whole_number("core_workers", self.core_workers, 0)
        self.keep_alive = checks.seconds(self.keep_alive, "keep_alive")
        self.allow_core_timeout = checks.flag(self.allow_core_timeout, "allow_core_timeout")
        if self.allow_core_timeout and not self.keep_alive:
            raise ValueError("keep_alive must be more than 0 seconds with allow_core_timeout")
        if self.core_workers is not None:
            self._check_core(self.core_workers, limit)
        self._check_policy()

    def _check_core(self, core: int, limit: int) -> None:
        if core > limit:
            raise ValueError(
                f"core_workers must be from 0 to max_workers ({self.max_workers}), not {core}"
            )
        if self.queue_first and limit > max(core, 1) and _never_fills(self.kind, self.capacity):
            other_way = (
                "make core_workers equal to it"
                if self.kind == KINDS["DELAY"]
                else "bound the queue (queue=1000, say)"
            )
            raise ValueError(
                f"max_workers={self.max_workers} could never be reached: under "
                f"growth='queue_first' this pool stays at core_workers={core}. Either "
                f"{other_way}, or pass growth='threads_first'"
            )

    def _check_policy(self) -> None:
        if self.policy == "discard_oldest" and self.kind not in FIFO_KINDS:
            raise ValueError(
                "on_reject='discard_oldest' needs a queue whose head is the oldest task: a "
                "LinkedBlockingQueue, an ArrayBlockingQueue or a LinkedBlockingDeque"
            )
        if self.policy == "caller_runs" and self.kind == KINDS["DELAY"]:
            raise ValueError(
                "on_reject='caller_runs' would run a DelayQueue's task before it is due: use "
                "'abort', 'discard', 'block' or a handler"
            )

    def for_core(self) -> tuple[int, int, int, float, bool, int]:
        """Return the fields of the C struct tp_limits, in order."""
        return (
            self.worker_limit if self.core_workers is None else self.core_workers,
            self.worker_limit,
            _core.UNBOUNDED if self.capacity is None else min(self.capacity, _core.UNBOUNDED),
            self.keep_alive,
            self.allow_core_timeout,
            _CORE_POLICIES.index(self.policy or "handler"),
        )

    def changed(self, *, capacity: Any = None, on_reject: Any = None, **changes: Any) -> "Sizing":
        """Return a copy with resize()'s arguments applied, except those that are None."""
        changes = {name: value for name, value in changes.items() if value is not None}
        if capacity is not None:
            changes["capacity"] = self._checked_capacity(capacity)
        if on_reject is not None:
            changes["policy"] = _policy_of(on_reject)
        return replace(self, **changes)

    def _checked_capacity(self, capacity: Any) -> int | None:
        if self.kind not in (KINDS["RING"], KINDS["HANDOFF"]):
            return None if capacity == math.inf else checks.whole_number("capacity", capacity, 1)
        if capacity != self.capacity:
            raise ValueError(
                "capacity is fixed in an ArrayBlockingQueue and in a SynchronousQueue: "
                "use a LinkedBlockingQueue"
            )
        return self.capacity


def initial_sizing(
    queue: BlockingQueue,
    growth: Any,
    max_workers: Any,
    core_workers: Any,
    keep_alive: Any,
    allow_core_timeout: Any,
    on_reject: Any,
) -> Sizing:
    if growth is None:
        growth = "threads_first" if core_workers is None else "queue_first"
    queue_first = checks.one_of("growth", growth, GROWTH_ORDERS) == "queue_first"
    if max_workers is None:
        can_grow = not (queue_first and _never_fills(queue._kind, queue.capacity))
        max_workers = _default_max_workers(core_workers, can_grow)
    return Sizing(
        max_workers,
        core_workers,
        keep_alive,
        allow_core_timeout,
        queue.capacity,
        _policy_of(on_reject),
        queue._kind,
        queue_first,
    )


def _default_max_workers(core_workers: Any, can_grow: bool) -> int:
    standard = min(32, standard_cpu_count() + 4)
    if core_workers is None:
        return standard
    return max(checks.whole_number("core_workers", core_workers, 0), standard if can_grow else 1)


def _never_fills(kind: int, capacity: int | None) -> bool:
    """Return whether the queue never makes the pool grow. A full DelayQueue does not."""
    return capacity is None or kind == KINDS["DELAY"]


def _policy_of(on_reject: Any) -> str | None:
    if callable(on_reject):
        return None
    return checks.one_of("on_reject", on_reject, POLICIES, " or a handler(task, pool)")
