"""The options that shape workers and what tasks see on them."""

import contextvars
import sys
import threading

import pytest
from calls import MOMENT, Failure, await_stats, fail, logged_errors
from support import PATIENCE, assert_exits_cleanly, occupy

request_id = contextvars.ContextVar("request_id", default="unset")


@pytest.fixture(autouse=True)
def _in_a_request():
    token = request_id.set("the submitter's")
    yield
    request_id.reset(token)


def test_the_thread_factory_makes_every_worker(make_pool, gate):
    made = []

    def factory(*, target, name):
        made.append(threading.Thread(target=target, name=name.upper()))
        return made[-1]

    pool = make_pool(2, "named", thread_factory=factory)
    occupy(pool, gate, 2)
    assert [thread.name for thread in made] == ["NAMED_0", "NAMED_1"]
    assert {task.thread for task in pool.running_tasks()} == set(made)


def test_a_thread_subclass_can_be_the_factory_and_is_joined(make_pool):
    class Bracketing(threading.Thread):
        def run(self):
            self.events = ["before"]
            super().run()
            self.events.append("after")

    with make_pool(1, thread_factory=Bracketing) as pool:
        worker = pool.submit(threading.current_thread).result()
    assert worker.events == ["before", "after"]


@pytest.mark.parametrize("thread_factory", [None, threading.Thread])
@pytest.mark.parametrize("daemon", [False, True])
def test_daemon_decides_the_kind_of_thread(make_pool, daemon, thread_factory):
    pool = make_pool(1, daemon=daemon, thread_factory=thread_factory)
    assert pool.submit(threading.current_thread).result().daemon is daemon


def test_the_finalizer_closes_what_the_initializer_opened_before_termination(make_pool, gate):
    local, closed = threading.local(), []
    pool = make_pool(
        3,
        initializer=lambda: setattr(local, "opened", threading.current_thread()),
        finalizer=lambda: closed.append((local.opened, pool.is_terminated)),
    )
    occupy(pool, gate, 3)
    pool.shutdown(wait=False)
    assert closed == []
    gate.set()
    assert pool.await_termination(PATIENCE)
    assert len(closed) == 3
    assert set(closed) == {(thread, False) for thread in pool._threads}


def test_termination_waits_for_the_finalizer_of_a_worker_that_retired(make_pool, gate):
    closing = threading.Event()
    pool = make_pool(
        1, core_workers=0, keep_alive=0, finalizer=lambda: (closing.set(), gate.wait(PATIENCE))
    )
    pool.submit(int)
    assert closing.wait(PATIENCE)
    pool.shutdown(wait=False)
    assert not pool.await_termination(MOMENT)
    gate.set()
    assert pool.await_termination(PATIENCE)


def test_a_failing_finalizer_is_logged(make_pool, caplog):
    with make_pool(1, finalizer=fail) as pool:
        pool.submit(int)
    assert pool.is_terminated
    assert logged_errors(caplog) == [("tpool", Failure)]


def test_execute_returns_nothing_and_passes_its_arguments(make_pool):
    seen = {}
    with make_pool(1) as pool:
        assert pool.execute(seen.update, {"a": 1}, fn=2) is None
    assert seen == {"a": 1, "fn": 2}


def test_the_exception_of_execute_goes_to_excepthook_and_the_worker_lives(make_pool, uncaught):
    pool, error = make_pool(1), Failure()
    pool.execute(fail, error)
    worker = pool.submit(threading.current_thread).result()
    [call] = uncaught
    assert (call.exc_type, call.exc_value, call.thread) == (Failure, error, worker)
    assert call.exc_traceback is not None
    await_stats(pool, failed=1, succeeded=1)


def test_each_task_runs_in_its_own_copy_of_the_submitters_context(make_pool, door):
    pool = make_pool(1, propagate_context=True)
    door(pool, lambda: request_id.set("a task's"))
    assert door(pool, request_id.get) == request_id.get() == "the submitter's"


def test_the_context_is_copied_at_submission(make_pool, gate):
    pool = make_pool(1, propagate_context=True)
    occupy(pool, gate)
    future = pool.submit(request_id.get)
    mapped = pool.map(lambda _: request_id.set("an item's").old_value, range(3))
    request_id.set("later")
    gate.set()
    assert [future.result(), *mapped] == ["the submitter's"] * 4


def test_a_worker_does_not_inherit_the_context_of_whoever_started_it(make_pool):
    seen = []
    pool = make_pool(1, propagate_context=False, initializer=lambda: seen.append(request_id.get()))
    assert [pool.submit(request_id.get).result(), *seen] == ["unset", "unset"]


def test_by_default_tasks_see_the_context_that_the_initializer_left(make_either):
    pool = make_either(1, initializer=request_id.set, initargs=["the initializer's"])
    assert pool.submit(request_id.get).result() == "the initializer's"


@pytest.mark.skipif(sys.version_info < (3, 14), reason="the flag is new in 3.14")
@pytest.mark.parametrize(("flag", "expected"), [(0, "unset unset\n"), (1, "a b\n")])
def test_propagation_defaults_to_the_interpreters_flag(flag, expected):
    program = """
        import contextvars, tpool
        var = contextvars.ContextVar("var", default="unset")
        with tpool.Executor(1) as pool:
            print(*[var.set(value) and pool.submit(var.get).result() for value in "ab"])
    """
    assert assert_exits_cleanly(program, "-X", f"thread_inherit_context={flag}") == expected


@pytest.mark.parametrize(("flags", "expected"), [((), "tpool\n"), (("-X", "dev"), "tpool\n")])
def test_unread_errors_are_logged_by_default(flags, expected):
    program = """
        import logging, tpool
        logging.getLogger("tpool").addFilter(lambda record: print(record.name))
        with tpool.Executor(1) as pool:
            pool.submit(int, "not a number")
    """
    assert assert_exits_cleanly(program, *flags) == expected


def test_retiring_many_workers_checks_each_only_a_few_times(make_pool, gate):
    count, checks, leaving = 100, [], threading.Semaphore(0)

    class Counting(threading.Thread):
        def is_alive(self):
            checks.append(None)
            return super().is_alive()

    def linger():
        leaving.release()
        gate.wait(PATIENCE)

    pool = make_pool(count, thread_factory=Counting, finalizer=linger)
    pool.prestart()
    pool.resize(keep_alive=0.001, allow_core_timeout=True)
    assert all(leaving.acquire(timeout=PATIENCE) for _ in range(count))
    assert len(checks) <= 5 * count
