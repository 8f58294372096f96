"""Nothing that users' code raises costs a worker; only a failed initializer breaks a pool."""

import functools
import threading

import pytest
from harness import assert_balanced, throw
from support import PATIENCE, occupy

import tpool


class Falsy(Exception):
    def __bool__(self):
        return False


class Unprintable(Exception):
    def __repr__(self):
        raise self


each_error = pytest.mark.parametrize(
    "error",
    [ValueError, SystemExit, KeyboardInterrupt, GeneratorExit, MemoryError, Falsy, Unprintable],
)


def worker_of(pool):
    return pool.submit(threading.current_thread).result(PATIENCE)


@each_error
def test_error_of_a_task_goes_to_its_reader(make_pool, error):
    pool = make_pool(1)
    worker = worker_of(pool)
    with pytest.raises(error):
        pool.submit(throw, error).result(PATIENCE)
    with pytest.raises(error):
        next(pool.map(throw, [error]))
    assert worker_of(pool) is worker


@each_error
def test_error_of_a_callback_is_logged_and_the_others_run(make_pool, gate, caplog, error):
    pool, called = make_pool(1), []
    worker = worker_of(pool)
    [future] = occupy(pool, gate)
    future.add_done_callback(functools.partial(throw, error))
    future.add_done_callback(called.append)
    gate.set()
    assert worker_of(pool) is worker
    assert called == [future]
    assert [record.exc_info[0] for record in caplog.records] == [error]


@each_error
@pytest.mark.parametrize("hook", ["before_execute", "after_execute"])
def test_error_of_a_hook_costs_no_worker(make_pool, caplog, hook, error):
    def fail_for_int(self, task, *_):
        if task.fn is int:
            raise error

    pool = make_pool(1, kind=type("Hooked", (tpool.Executor,), {hook: fail_for_int}))
    worker = worker_of(pool)
    reported = pool.submit(int).exception(PATIENCE)
    assert worker_of(pool) is worker
    assert isinstance(
        reported if hook == "before_execute" else caplog.records[0].exc_info[1], error
    )


@each_error
def test_error_of_the_excepthook_costs_no_worker(make_pool, monkeypatch, caplog, error):
    monkeypatch.setattr(threading, "excepthook", functools.partial(throw, error))
    pool = make_pool(1)
    worker = worker_of(pool)
    pool.execute(throw, OSError)
    assert worker_of(pool) is worker
    assert [record.exc_info[0] for record in caplog.records] == [error]


@each_error
def test_error_of_a_finalizer_does_not_prevent_termination(make_pool, caplog, error):
    pool = make_pool(1, finalizer=functools.partial(throw, error))
    pool.prestart()
    pool.shutdown()
    assert pool.is_terminated
    assert [record.exc_info[0] for record in caplog.records] == [error]


@pytest.mark.parametrize("growth", ["threads_first", "queue_first"])
@pytest.mark.parametrize("error", [ValueError, SystemExit])
def test_failed_initializer_fails_every_queued_future(make_pool, gate, error, growth):
    pool = make_pool(2, growth=growth, initializer=lambda: gate.wait(PATIENCE) and throw(error))
    runs = []
    futures = [pool.submit(runs.append, number) for number in range(5)]
    results = pool.map(runs.append, range(5))
    gate.set()
    assert all(isinstance(future.exception(PATIENCE), tpool.BrokenThreadPool) for future in futures)
    for use in (lambda: next(results), lambda: pool.submit(int)):
        with pytest.raises(tpool.BrokenThreadPool):
            use()
    assert pool.await_termination(PATIENCE)
    assert not runs
    assert_balanced(pool)
