"""Each option and each way in, against a plain standard submit, so that none is left slow."""

import concurrent.futures
import contextlib
import contextvars
import threading

import pytest
from work import each, identity, submit_all

import tpool

COUNT = 20_000


def six(a, b, c, d, e, f):
    return a


def fail(value):
    raise ValueError(value)


def with_keywords(pool):
    for future in [pool.submit(identity, value=i) for i in range(COUNT)]:
        future.result()


def with_six_arguments(pool):
    for future in [pool.submit(six, i, 1, 2, 3, 4, 5) for i in range(COUNT)]:
        future.result()


def with_callbacks(pool):
    futures = [pool.submit(identity, i) for i in range(COUNT)]
    for future in futures:
        future.add_done_callback(identity)
    for future in futures:
        future.result()


def raising(pool):
    for future in [pool.submit(fail, i) for i in range(COUNT)]:
        future.exception()


CALLS = {
    "a keyword argument": with_keywords,
    "six arguments": with_six_arguments,
    "a done-callback": with_callbacks,
    "tasks that raise": raising,
}


@pytest.mark.parametrize("title", CALLS)
def test_call(race, pair, title):
    race(title, COUNT, each(pair(), CALLS[title]))


class Hooked(tpool.Executor):
    def before_execute(self, task):
        pass

    def after_execute(self, task, exception):
        pass


class Overriding(tpool.Executor):
    def submit(self, fn, /, *args):
        return super().submit(fn, *args)


OPTIONS = {
    "ArrayBlockingQueue": lambda: {"queue": tpool.ArrayBlockingQueue(COUNT)},
    "LinkedBlockingDeque": lambda: {"queue": tpool.LinkedBlockingDeque()},
    "PriorityBlockingQueue": lambda: {"queue": tpool.PriorityBlockingQueue()},
    "DelayQueue": lambda: {"queue": tpool.DelayQueue()},
    "SynchronousQueue, block": lambda: {"queue": 0, "on_reject": "block"},
    "capacity 64, caller_runs": lambda: {"queue": 64, "on_reject": "caller_runs"},
    "capacity 64, a handler": lambda: {"queue": 64, "on_reject": lambda task, _: task.run()},
    "queue_first": lambda: {"growth": "queue_first"},
    "both hooks": lambda: {"kind": Hooked},
    "submit overridden": lambda: {"kind": Overriding},
    "propagate_context": lambda: {"propagate_context": True},
}


@pytest.mark.parametrize("title", OPTIONS)
def test_option(race, pair, title):
    def in_a_request():
        contextvars.ContextVar("user").set("someone")
        race(title, COUNT, each(pair(**OPTIONS[title]()), submit_all, COUNT))

    contextvars.Context().run(in_a_request)


def test_patched_submit(race, pair, monkeypatch):
    """As tracing libraries do. Both pools pay for the patch."""
    standard = concurrent.futures.ThreadPoolExecutor
    submit = standard.submit
    monkeypatch.setattr(standard, "submit", lambda *args: submit(*args))
    race("the standard submit patched", COUNT, each(pair(), submit_all, COUNT))


def test_timings(race, pair, stack, note):
    pools = pair(timings=True) | {"tpool without": stack.enter_context(tpool.Executor(4))}
    row = race("timings", COUNT, each(pools, submit_all, COUNT), rounds=25)
    extra = row.seconds["tpool"] - row.seconds["tpool without"]
    note(f"timings=True adds {extra * 1e9:.0f} ns to a task (at most 80)")


def race_with_submit(race, pools, title, drive):
    contenders = each(pools, submit_all, COUNT) | {"tpool": lambda: drive(pools["tpool"])}
    race(title, COUNT, contenders)


@pytest.mark.parametrize("policy", ["abort", "discard", "discard_oldest"])
def test_shedding(race, pair, policy):
    def overload(pool):
        futures = []
        for i in range(COUNT):
            with contextlib.suppress(tpool.RejectedError):
                futures.append(pool.submit(identity, i))
        tpool.wait(futures)

    race_with_submit(race, pair(queue=64, on_reject=policy), f"capacity 64, {policy}", overload)


def test_execute(race, pair):
    def execute_all(pool):
        for i in range(COUNT):
            pool.execute(identity, i)
        pool.submit(int).result()

    race_with_submit(race, pair(), "execute", execute_all)


def test_invoke_all(race, pair):
    race_with_submit(race, pair(), "invoke_all", lambda pool: pool.invoke_all([int] * COUNT))


def test_priorities(race, pair):
    def shuffled(pool):
        futures = [pool.options(priority=i * 7919 % 101).submit(identity, i) for i in range(COUNT)]
        for future in futures:
            future.result()

    race_with_submit(race, pair(queue=tpool.PriorityBlockingQueue()), "options(priority)", shuffled)


@pytest.mark.main
def test_back_pressure(race, pair):
    pools = pair(queue=64, on_reject="block")

    def with_semaphore():
        room, futures = threading.Semaphore(64 + 4), []
        for i in range(COUNT):
            room.acquire()
            futures.append(pools["standard"].submit(identity, i))
            futures[-1].add_done_callback(lambda _: room.release())
        for future in futures:
            future.result()

    contenders = {"semaphore": with_semaphore, "tpool": lambda: submit_all(pools["tpool"], COUNT)}
    race("capacity 64, block", COUNT, contenders, baseline="semaphore", floor=8, goal=20)


@pytest.mark.parametrize("count", [1000, pytest.param(100_000, marks=pytest.mark.main)])
def test_timers(race, pair, count):
    pools = pair(1, tpool.ScheduledExecutor)

    def submit_and_cancel():
        gate = threading.Event()
        pools["standard"].submit(gate.wait)
        for future in [pools["standard"].submit(identity, i) for i in range(count)]:
            future.cancel()
        gate.set()
        pools["standard"].submit(int).result()

    def schedule_and_cancel():
        schedule = pools["tpool"].schedule
        for future in [schedule(60 + i * 7919 % 101, identity, i) for i in range(count)]:
            future.cancel()

    contenders = {"standard": submit_and_cancel, "tpool": schedule_and_cancel}
    targets = {"floor": 8, "goal": 20} if count == 100_000 else {}
    race(f"{count:,} schedule, then cancel", count, contenders, **targets)
