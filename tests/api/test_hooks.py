"""before_execute(), after_execute() and terminated()."""

import threading
import weakref

import pytest
from calls import MOMENT, Failure, assert_stats, echo, fail, fill, logged_errors
from support import PATIENCE, eventually, occupy

import tpool


def subclass(base=tpool.Executor, **hooks):
    return type("Hooked", (base,), hooks)


class Recording(tpool.Executor):
    def __init__(self, *args, **options):
        super().__init__(*args, **options)
        self.events = []

    def before_execute(self, task):
        super().before_execute(task)
        self.events.append("before")

    def after_execute(self, task, exception):
        super().after_execute(task, exception)
        self.events.append(("after", exception))


def test_the_hooks_surround_every_task(make_pool, door):
    with make_pool(1, kind=Recording) as pool:
        door(pool, lambda: pool.events.append("task"))
    assert pool.events == ["before", "task", ("after", None)]


@pytest.mark.parametrize("hook", ["before_execute", "after_execute"])
def test_a_hook_runs_on_the_worker_before_the_future_finishes(make_pool, hook):
    seen = []

    def look(pool, task, *exception):
        seen.extend([task.fn, task.args, task.kwargs, task.future, task.future.running()])
        seen.append(threading.current_thread())

    pool = make_pool(1, kind=subclass(**{hook: look}))
    future = pool.submit(echo, 1, key=2)
    future.result()
    assert seen == [echo, (1,), {"key": 2}, future, True, *pool._threads]


@pytest.mark.parametrize("method", ["submit", "execute"])
def test_after_execute_sees_the_exception(make_pool, uncaught, method):
    error = Failure()
    with make_pool(1, kind=Recording) as pool:
        getattr(pool, method)(fail, error)
    assert pool.events == ["before", ("after", error)]


def test_if_before_execute_raises_the_future_fails_and_the_task_is_skipped(make_pool):
    pool = make_pool(1, kind=subclass(Recording, before_execute=lambda pool, task: fail()))
    assert isinstance(pool.submit(pool.events.append, "task").exception(), Failure)
    assert pool.events == []
    assert_stats(pool, failed=1, workers=1)


@pytest.mark.parametrize("hook", ["after_execute", "terminated"])
def test_errors_in_the_other_hooks_are_logged(make_pool, caplog, hook):
    with make_pool(1, kind=subclass(**{hook: lambda *args: fail()})) as pool:
        assert pool.submit(abs, -1).result() == 1
    assert pool.is_terminated
    assert logged_errors(caplog) == [("tpool", Failure)]


def test_tasks_that_no_worker_runs_meet_no_hook(make_pool, gate):
    with make_pool(1, kind=Recording, queue=1, on_reject="caller_runs") as pool:
        [queued] = fill(pool, gate)
        pool.submit(int).result(0)
        queued.cancel()
        gate.set()
    assert pool.events == ["before", ("after", None)]


def test_a_hook_cannot_make_a_task_run_twice(make_pool):
    ran = []
    pool = make_pool(1, kind=subclass(before_execute=lambda pool, task: task.run()))
    pool.submit(ran.append, 1).result()
    assert ran == [1]


def test_the_hooks_surround_each_run_of_a_periodic_task(make_pool):
    errors = []
    kind = subclass(tpool.ScheduledExecutor, after_execute=lambda *args: errors.append(args[2]))
    make_pool(1, kind=kind).schedule_at_fixed_rate(0, MOMENT / 10, int)
    eventually(lambda: errors[:3] == [None] * 3)


@pytest.mark.parametrize("workers", [0, 3])
def test_terminated_runs_once_in_tidying_after_the_finalizers(make_pool, gate, workers):
    events = []
    kind = subclass(terminated=lambda pool: events.append((pool.state, pool.is_terminated)))
    pool = make_pool(3, kind=kind, finalizer=lambda: events.append("finalizer"))
    occupy(pool, gate, workers)
    gate.set()
    pool.shutdown()
    pool.shutdown_now()
    assert events == ["finalizer"] * workers + [(tpool.State.TIDYING, False)]


def test_await_termination_waits_for_terminated(make_pool, gate):
    pool = make_pool(1, kind=subclass(terminated=lambda pool: gate.wait(PATIENCE)))
    release = threading.Event()
    occupy(pool, release)
    pool.shutdown(wait=False)
    release.set()
    eventually(lambda: pool.state is tpool.State.TIDYING)
    assert not pool.await_termination(MOMENT)
    gate.set()
    assert pool.await_termination(PATIENCE)


def test_terminated_does_not_keep_a_pool_alive(gate):
    calls = []
    pool = subclass(terminated=lambda pool: calls.append(1))(1)
    occupy(pool, gate)
    [worker], reference = pool._threads, weakref.ref(pool)
    del pool
    eventually(lambda: reference() is None)
    gate.set()
    worker.join()
    assert calls == []


def test_the_tasks_of_a_forgotten_pool_still_meet_its_hooks(gate):
    pool = Recording(1)
    occupy(pool, gate)
    pool.submit(int)
    [worker], events = pool._threads, pool.events
    del pool
    gate.set()
    worker.join(PATIENCE)
    assert not worker.is_alive()
    assert events == ["before", ("after", None)] * 2
