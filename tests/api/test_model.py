"""Random sequences of calls, checked after each against a small model of the pool."""

import bisect
import collections
import threading
from dataclasses import dataclass, field

import pytest
from calls import AGES, counts
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from support import PATIENCE, eventually

import tpool
from tpool import State


@dataclass
class Model:
    """A pool whose workers act at once. Tasks are numbers, and run until they are told to end."""

    core: int
    maximum: int
    capacity: int
    policy: str
    queue_first: bool
    state: State = State.RUNNING
    workers: int = 0
    queue: list = field(default_factory=list)  # of (priority, task), sorted
    running: set = field(default_factory=set)
    ended: dict = field(default_factory=dict)  # task: "succeeded", "cancelled" or "rejected"

    def submit(self, task, priority):
        idle = self.workers - len(self.running)
        is_full = len(self.queue) >= self.capacity + idle
        if is_full and self.workers >= self.maximum:
            if self.policy != "discard_oldest":
                self.ended[task] = "rejected"
                return
            self.cancel(self.queue[0][1])
        elif self.queue_first and (self.workers < self.core or is_full):
            self.workers += 1
            self.running.add(task)
            return
        bisect.insort(self.queue, (priority, task))

    def cancel(self, task):
        self.queue = [entry for entry in self.queue if entry[1] != task]
        self.ended[task] = "cancelled"

    def finish(self, task):
        self.running.remove(task)
        self.ended[task] = "succeeded"

    def shut_down(self, state, cancel):
        self.state = max(self.state, state)
        for _, task in self.queue if cancel else ():
            self.cancel(task)

    def settle(self):
        """Let the surplus workers leave, and the others take tasks."""
        self.workers = max(min(self.workers, self.maximum), len(self.running))
        while self.queue and (len(self.running) < self.workers or self.grows()):
            self.running.add(self.queue.pop(0)[1])
            self.workers = max(self.workers, len(self.running))
        if self.state is not State.RUNNING:
            self.workers = len(self.running)
            self.state = self.state if self.running else State.TERMINATED

    def grows(self):
        is_free_to = not self.queue_first or self.workers < max(self.core, 1)
        return self.workers < self.maximum and (is_free_to or len(self.queue) > self.capacity)

    def stats(self):
        outcomes = collections.Counter(self.ended.values())
        return {
            "state": self.state,
            "workers": self.workers,
            "idle_workers": self.workers - len(self.running),
            "running": len(self.running),
            "queued": len(self.queue),
            "submitted": len(self.queue)
            + len(self.running)
            + outcomes.total()
            - outcomes["rejected"],
            **{name: outcomes[name] for name in ("succeeded", "cancelled", "rejected")},
        }


sizes = st.lists(st.integers(0, 3), min_size=2, max_size=2).map(sorted).filter(max)
capacities = st.integers(1, 3)
queues_and_policies = st.sampled_from(
    [
        (tpool.LinkedBlockingQueue, "abort"),
        (tpool.LinkedBlockingQueue, "discard_oldest"),
        (tpool.ArrayBlockingQueue, "discard_oldest"),
        (tpool.LinkedBlockingDeque, "discard"),
        (tpool.PriorityBlockingQueue, "abort"),
        (tpool.SynchronousQueue, "discard"),
    ]
)


class PoolAgainstModel(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.pool = None
        self.gates, self.futures, self.started = [], {}, []

    @initialize(
        size=sizes, capacity=capacities, kind=queues_and_policies, queue_first=st.booleans()
    )
    def make(self, size, capacity, kind, queue_first):
        (core, maximum), (queue_class, policy) = size, kind
        queue = queue_class() if queue_class is tpool.SynchronousQueue else queue_class(capacity)
        self.model = Model(core, maximum, queue.capacity, policy, queue_first)
        self.pool = tpool.Executor(
            maximum,
            core_workers=core,
            keep_alive=AGES,
            growth="queue_first" if queue_first else "threads_first",
            queue=queue,
            on_reject=policy,
        )

    def teardown(self):
        for gate in self.gates:
            gate.set()
        if self.pool:
            self.pool.shutdown()
            assert all(future.done() for future in self.futures.values())
            assert len(self.started) == len(set(self.started))

    def work(self, task):
        self.started.append(task)
        self.gates[task].wait(2 * PATIENCE)
        return task

    @rule(priorities=st.lists(st.integers(0, 2), min_size=1, max_size=4))
    def submit(self, priorities):
        for priority in priorities:
            self.gates.append(threading.Event())
            if self.model.state is State.RUNNING:
                self.submit_one(len(self.gates) - 1, priority)
            else:
                with pytest.raises(RuntimeError, match="after shutdown"):
                    self.pool.submit(int)
                self.model.ended[len(self.gates) - 1] = "rejected"
            self.the_pool_comes_to_rest_as_the_model_does()

    def submit_one(self, task, priority):
        if not isinstance(self.pool.queue, tpool.PriorityBlockingQueue):
            priority = None
        self.model.submit(task, priority or 0)
        submit = self.pool.options(priority=priority).submit
        if task in self.model.ended and self.model.policy == "abort":
            with pytest.raises(tpool.RejectedError):
                submit(self.work, task)
        else:
            self.futures[task] = submit(self.work, task)

    @precondition(lambda self: self.model.running)
    @rule(data=st.data())
    def finish(self, data):
        task = data.draw(st.sampled_from(sorted(self.model.running)))
        self.gates[task].set()
        assert self.futures[task].result(PATIENCE) == task
        self.model.finish(task)

    @precondition(lambda self: self.model.running)
    @rule(data=st.data())
    def cancel(self, data):
        queued = [task for _, task in self.model.queue]
        task = data.draw(st.sampled_from(queued + sorted(self.model.running)))
        assert self.futures[task].cancel() is (task in queued)
        if task in queued:
            self.model.cancel(task)

    @rule(size=sizes, capacity=capacities)
    def resize(self, size, capacity):
        model = self.model
        model.core, model.maximum = size
        if not isinstance(self.pool.queue, tpool.ArrayBlockingQueue | tpool.SynchronousQueue):
            model.capacity = capacity
        self.pool.resize(core_workers=size[0], max_workers=size[1], capacity=model.capacity)

    @precondition(lambda self: len(self.gates) > 10)
    @rule(cancel=st.booleans())
    def shutdown(self, cancel):
        self.pool.shutdown(wait=False, cancel_futures=cancel)
        self.model.shut_down(State.SHUTDOWN, cancel)

    @precondition(lambda self: len(self.gates) > 15)
    @rule()
    def shutdown_now(self):
        queued = [(task,) for _, task in self.model.queue]
        assert [task.args for task in self.pool.shutdown_now()] == queued
        self.model.shut_down(State.STOP, cancel=True)

    @invariant()
    def the_pool_comes_to_rest_as_the_model_does(self):
        self.model.settle()
        stats, ended = self.model.stats(), self.model.ended
        ran = self.model.running | {task for task in ended if ended[task] == "succeeded"}
        try:
            eventually(lambda: (counts(self.pool, *stats), set(self.started)) == (stats, ran))
        finally:  # to show the difference
            assert (counts(self.pool, *stats), set(self.started)) == (stats, ran)
        for task, future in self.futures.items():
            assert future.done() is (task in ended)
            assert future.cancelled() is (task in ended and task not in ran)


TestPoolAgainstModel = PoolAgainstModel.TestCase
TestPoolAgainstModel.settings = settings(
    max_examples=100,
    stateful_step_count=25,
    derandomize=True,
    deadline=None,
    phases=[Phase.generate],  # shrinking would wait out PATIENCE at each attempt
    suppress_health_check=[HealthCheck.too_slow],
)
