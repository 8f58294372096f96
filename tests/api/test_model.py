"""Random sequences of calls, checked after each against a small model of the pool."""

import bisect
import collections
import threading
from dataclasses import dataclass, field

import pytest
from calls import AGES, MOMENT, counts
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


@dataclass(eq=False)
class Call:
    """A task that ignores interruption and runs until told to end, unless it is to time out."""

    key: str | None
    limit: int
    is_in_group: bool
    times_out: bool = False
    future: tpool.Future = None
    outcome: type | str | None = None  # "succeeded", "cancelled", or its exception's class
    has_started: bool = False
    may_end: threading.Event = field(default_factory=threading.Event)
    thread: threading.Thread = None

    def __call__(self):
        if self.times_out:
            tpool.sleep(AGES)
        self.thread = threading.current_thread()
        self.may_end.wait(2 * PATIENCE)

    def is_seen_to_start(self):
        return self.future.done() if self.times_out else self.thread is not None


@dataclass
class ControlModel:
    """What keys, deadlines and abandonment allow. Which key goes next is the pool's choice."""

    maximum: int
    capacity: int
    abandons: bool
    is_shut_down: bool = False
    waiting: list = field(default_factory=list)
    running: list = field(default_factory=list)
    abandoned: list = field(default_factory=list)  # those that have not returned

    def places(self):
        return max(min(self.maximum, 2 * self.maximum - len(self.abandoned)), 0)

    def can_start(self, call):
        if len(self.running) >= self.places():
            return False
        if call.key is None:
            return True
        holders = sum(other.key == call.key for other in self.running + self.abandoned)
        first = next((other for other in self.waiting if other.key == call.key), call)
        return first is call and holders < call.limit

    def has_room(self, call):
        return self.can_start(call) or len(self.waiting) < self.capacity

    def start(self, call):
        self.waiting.remove(call)
        if call.times_out:
            call.outcome = tpool.TaskTimeout
        else:
            call.has_started = True
            self.running.append(call)

    def drop(self, call, outcome):
        self.waiting.remove(call)
        call.outcome = outcome

    def interrupt(self, call):
        if call in self.waiting:
            self.drop(call, "cancelled")
        elif call in self.running and self.abandons:
            self.running.remove(call)
            self.abandoned.append(call)
            call.outcome = tpool.Interrupted

    def drop_stranded(self):
        for call in self.waiting.copy() if self.is_shut_down else ():
            holders = sum(other.key == call.key for other in self.abandoned) if call.key else 0
            if not self.places() or holders >= call.limit:
                self.drop(call, tpool.BrokenThreadPool)


LIMITS = {None: 1, "serial": 1, "also serial": 1, "pairs": 2}


class ControlAgainstModel(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.pool, self.calls = None, []

    @initialize(
        maximum=st.integers(1, 3),
        capacity=capacities,
        kind=queues_and_policies,
        abandons=st.booleans(),
    )
    def make(self, maximum, capacity, kind, abandons):
        queue_class, self.policy = kind
        queue = queue_class() if queue_class is tpool.SynchronousQueue else queue_class(capacity)
        self.model = ControlModel(maximum, queue.capacity, abandons)
        self.pool = tpool.Executor(
            maximum,
            queue=queue,
            on_reject=self.policy,
            task_timeout=AGES,
            abandon_after=0 if abandons else None,
            log_unread_errors=False,
        )
        self.group = self.pool.group().__enter__()

    def teardown(self):
        for call in self.calls:
            call.may_end.set()
        if self.pool:
            self.group.__exit__(None, None, None)
            assert all(call.future.done() for call in self.calls if call.is_in_group)
            self.pool.shutdown()
            assert all(call.future.done() for call in self.calls)

    def offer(self, call, **options):
        """Return whether it was accepted."""
        submitter = self.group if call.is_in_group else self.pool
        submit = submitter.options(key=call.key, limit=call.limit, **options).submit
        has_room = self.model.has_room(call)
        if not has_room and self.policy == "abort":
            with pytest.raises(tpool.RejectedError):
                submit(call)
            return False
        call.future = submit(call)
        if not has_room and self.policy == "discard":
            assert call.future.cancelled()
            return False
        if not has_room:
            [victim] = [other for other in self.model.waiting if other.future.cancelled()]
            self.model.drop(victim, "cancelled")
        self.model.waiting.append(call)
        self.calls.append(call)
        return True

    @precondition(lambda self: not self.model.is_shut_down)
    @rule(keys=st.lists(st.sampled_from(list(LIMITS)), min_size=1, max_size=4), data=st.data())
    def submit(self, keys, data):
        for key in keys:
            self.offer(Call(key, LIMITS[key], data.draw(st.booleans())))
            self.the_pool_comes_to_rest_as_the_model_does()

    @precondition(lambda self: not (self.model.is_shut_down or self.model.abandons))
    @rule(key=st.sampled_from(list(LIMITS)))
    def submit_one_that_times_out(self, key):
        self.offer(Call(key, LIMITS[key], False, times_out=True), task_timeout=MOMENT / 10)

    @precondition(lambda self: not self.model.is_shut_down)
    @rule(key=st.sampled_from(list(LIMITS)))
    def submit_one_that_expires(self, key):
        call = Call(key, LIMITS[key], False)
        if not self.model.can_start(call) and self.offer(call, queue_timeout=MOMENT / 10):
            self.model.drop(call, tpool.QueueTimeout)

    @precondition(lambda self: self.model.running or self.model.abandoned)
    @rule(data=st.data())
    def finish(self, data):
        model = self.model
        call = data.draw(st.sampled_from(model.running + model.abandoned))
        call.may_end.set()
        if call in model.running:
            model.running.remove(call)
            call.outcome = "succeeded"
        else:
            model.abandoned.remove(call)
            call.thread.join(PATIENCE)

    @precondition(lambda self: self.model.running or self.model.waiting)
    @rule(data=st.data())
    def interrupt(self, data):
        call = data.draw(st.sampled_from(self.model.running + self.model.waiting))
        assert call.future.interrupt()
        self.model.interrupt(call)

    @rule()
    def cancel_the_group(self):
        members = [call for call in self.calls if call.is_in_group]
        self.group.cancel()
        for call in members:
            self.model.interrupt(call)
        self.the_pool_comes_to_rest_as_the_model_does()
        for call in members:
            if call in self.model.running:
                call.may_end.set()
                self.model.running.remove(call)
                call.outcome = "succeeded"
        self.group.__exit__(None, None, None)
        assert all(call.future.done() for call in members)
        self.group = self.pool.group().__enter__()

    @rule(maximum=st.integers(1, 3))
    def resize(self, maximum):
        self.model.maximum = maximum
        self.pool.resize(max_workers=maximum)

    @precondition(lambda self: len(self.calls) > 8)
    @rule()
    def shutdown(self):
        self.pool.shutdown(wait=False)
        self.model.is_shut_down = True

    @invariant()
    def the_pool_comes_to_rest_as_the_model_does(self):
        model = self.model
        model.drop_stranded()
        while allowed := list(filter(model.can_start, model.waiting)):
            eventually(lambda: any(call.is_seen_to_start() for call in allowed))
            # One that has timed out has given its place to any other that is seen to start.
            started = [call for call in allowed if call.is_seen_to_start()]
            model.start(max(started, key=lambda call: call.times_out))
        try:
            eventually(lambda: self.observed() == self.expected())
        finally:  # to show the difference
            assert self.observed() == self.expected()

    def expected(self):
        model, outcomes = self.model, collections.Counter(call.outcome for call in self.calls)
        stats = {
            "running": len(model.running),
            "queued": len(model.waiting),
            "submitted": len(self.calls),
            "succeeded": outcomes["succeeded"],
            "cancelled": outcomes["cancelled"],
            "failed": sum(isinstance(call.outcome, type) for call in self.calls),
            "timed_out": outcomes[tpool.TaskTimeout],
            "expired": outcomes[tpool.QueueTimeout],
            "abandoned": outcomes[tpool.Interrupted],
            "is_terminated": model.is_shut_down and not (model.running or model.waiting),
        }
        return stats, [(call.has_started, call.outcome) for call in self.calls]

    def observed(self):
        names = self.expected()[0].keys() - {"is_terminated"}
        stats = counts(self.pool, *names) | {"is_terminated": self.pool.is_terminated}
        return stats, [(call.thread is not None, outcome_of(call.future)) for call in self.calls]


def outcome_of(future):
    if not future.done():
        return None
    if future.cancelled():
        return "cancelled"
    if isinstance(error := future.exception(), tpool.Interrupted):
        return tpool.Interrupted
    return "succeeded" if error is None else type(error)


TestPoolAgainstModel = PoolAgainstModel.TestCase
TestControlAgainstModel = ControlAgainstModel.TestCase
TestPoolAgainstModel.settings = TestControlAgainstModel.settings = settings(
    max_examples=100,
    stateful_step_count=25,
    derandomize=True,
    deadline=None,
    phases=[Phase.generate],  # shrinking would wait out PATIENCE at each attempt
    suppress_health_check=[HealthCheck.too_slow],
)
