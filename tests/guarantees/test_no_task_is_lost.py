"""Every accepted task runs once or is cancelled, and a submit that fails has run nothing."""

import contextlib
import logging
import sys
import threading

import pytest
from harness import FailingFactory, assert_balanced, assert_usable, output_of, throw
from support import PATIENCE, eventually, occupy

WORKERS = 3


@pytest.mark.parametrize("queue", [None, 1, 0])
@pytest.mark.parametrize("growth", ["threads_first", "queue_first"])
@pytest.mark.parametrize("is_lasting", [False, True])
@pytest.mark.parametrize("first_failure", range(WORKERS))
def test_each_thread_start_can_fail(make_pool, gate, first_failure, is_lasting, growth, queue):
    factory = FailingFactory(range(first_failure, sys.maxsize if is_lasting else first_failure + 1))
    pool = make_pool(WORKERS, growth=growth, queue=queue, thread_factory=factory)
    runs, accepted = [], {}
    for number in range(WORKERS):
        try:
            accepted[number] = pool.submit(lambda n: (gate.wait(PATIENCE), runs.append(n)), number)
        except RuntimeError as error:
            assert str(error) == "can't start new thread"  # noqa: PT017
    assert len(factory.attempts) > first_failure
    gate.set()
    assert not any(future.exception(PATIENCE) for future in accepted.values())
    factory.failing = ()
    assert_usable(pool)
    pool.shutdown()
    assert sorted(runs) == list(accepted)
    assert_balanced(pool)


def test_task_is_queued_for_the_worker_that_there_is(make_pool, gate, caplog):
    pool = make_pool(2, thread_factory=FailingFactory(range(1, 100)))
    occupy(pool, gate)
    futures = [pool.submit(abs, -number) for number in range(3)]
    gate.set()
    assert [future.result(PATIENCE) for future in futures] == [0, 1, 2]
    assert caplog.text.count("could not start a worker") == 1


@pytest.mark.parametrize(
    "call",
    [
        lambda pool, fn: pool.submit(fn, 1),
        lambda pool, fn: pool.execute(fn, 1),
        lambda pool, fn: pool.map(fn, [1, 2]),
        lambda pool, fn: pool.map(fn, iter([1, 2])),
        lambda pool, fn: pool.map_unordered(fn, [1, 2]),
        lambda pool, fn: pool.invoke_all([lambda: fn(1)]),
        lambda pool, fn: pool.invoke_any([lambda: fn(1)]),
        lambda pool, fn: pool.prestart(),
    ],
)
def test_call_that_gets_no_thread_runs_nothing(make_pool, call):
    pool, runs = make_pool(2, thread_factory=FailingFactory({0})), []
    with pytest.raises(RuntimeError, match="can't start new thread"):
        call(pool, runs.append)
    assert_usable(pool)
    pool.shutdown()
    assert not runs


def test_backlog_fails_when_no_worker_is_left(make_pool):
    backlog = []

    def fill_the_queue_and_fail(target, name):
        backlog.append(pool.submit(int))
        raise OSError("no thread")

    pool = make_pool(1, thread_factory=fill_the_queue_and_fail)
    with pytest.raises(OSError, match="no thread") as raised:
        pool.submit(int)
    assert backlog[0].exception(PATIENCE) is raised.value
    assert_balanced(pool)


def test_growing_without_threads_keeps_the_backlog(make_pool, gate):
    pool = make_pool(1, thread_factory=FailingFactory(range(1, 100)))
    occupy(pool, gate)
    results = pool.map(abs, range(5), timeout=PATIENCE)
    pool.resize(max_workers=4)
    gate.set()
    assert list(results) == list(range(5))


def test_system_that_refuses_a_thread_costs_no_task():
    assert output_of("""
        import contextlib
        pool, runs = tpool.Executor(2), []
        threading.stack_size(2**60)
        with contextlib.suppress(RuntimeError):
            pool.submit(runs.append, "refused")
        threading.stack_size(0)
        pool.submit(runs.append, "accepted")
        pool.shutdown()
        print(*runs)
    """) == ["accepted"]


def test_callback_of_a_discarded_task_does_not_fail_the_submit(make_pool, gate):
    pool = make_pool(1, queue=1, on_reject="discard_oldest")
    occupy(pool, gate)
    pool.submit(int).add_done_callback(sys.exit)
    newest = pool.submit(abs, -7)
    gate.set()
    assert newest.result(PATIENCE) == 7


def test_warning_that_cannot_be_logged_does_not_fail_the_submit(make_pool, gate, monkeypatch):
    pool = make_pool(2, thread_factory=FailingFactory({1}))
    occupy(pool, gate)
    monkeypatch.setattr(logging.getLogger("tpool"), "warning", lambda *_: throw(MemoryError()))
    queued = pool.submit(abs, -7)
    gate.set()
    assert queued.result(PATIENCE) == 7


def test_task_that_races_with_its_cancellation_runs_or_is_cancelled(make_pool):
    pool, runs = make_pool(2), []
    wins = [pool.submit(runs.append, number).cancel() for number in range(5000)]
    pool.shutdown()
    assert sorted(runs) == [number for number, won in enumerate(wins) if not won]


@pytest.mark.parametrize("cancel_futures", [False, True])
def test_task_that_races_with_shutdown_is_refused_or_ends(make_pool, cancel_futures):
    pool, runs, futures = make_pool(2, queue=8, on_reject="block"), [], []

    def submit_until_refused():
        with contextlib.suppress(RuntimeError):
            while True:
                futures.append(pool.submit(runs.append, None))

    submitters = [threading.Thread(target=submit_until_refused) for _ in range(3)]
    for submitter in submitters:
        submitter.start()
    eventually(lambda: len(futures) > 100)
    pool.shutdown(cancel_futures=cancel_futures)
    for submitter in submitters:
        submitter.join()
    assert all(future.done() for future in futures)
    assert len(runs) == sum(not future.cancelled() for future in futures)
