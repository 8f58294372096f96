"""invoke_all() and invoke_any()."""

import functools
import threading
from datetime import timedelta

import pytest
from calls import MOMENT, Failure, assert_stats, await_stats, fail, sleep_after
from support import PATIENCE, occupy

import tpool

METHODS = ["invoke_all", "invoke_any"]
sleep = functools.partial(tpool.sleep, PATIENCE)


def assert_all_were_stopped(pool):
    """For a pool of tasks that would sleep for long: each was cancelled or interrupted."""
    pool.shutdown(wait=False)
    assert pool.await_termination(PATIENCE / 2)


def test_invoke_all_returns_finished_futures_in_order(make_pool):
    last_ran = threading.Event()
    calls = [lambda: last_ran.wait(PATIENCE), fail, last_ran.set]
    first, second, third = make_pool(3).invoke_all(iter(calls))
    assert (first.result(0), third.result(0)) == (True, None)
    assert isinstance(second.exception(0), Failure)


def test_invoke_all_of_nothing_is_empty(make_pool):
    assert make_pool(1).invoke_all([]) == []


@pytest.mark.parametrize("timeout", [0, MOMENT, timedelta(seconds=MOMENT)], ids=repr)
def test_invoke_all_stops_the_rest_at_the_timeout_and_returns(make_pool, timeout):
    pool = make_pool(1)
    first, second = pool.invoke_all([sleep, sleep], timeout)
    assert first.cancelled() or isinstance(first.exception(PATIENCE), tpool.Interrupted)
    assert second.cancelled()


def test_invoke_all_does_not_wait_for_a_task_that_ignores_the_interruption(make_pool, gate):
    [future] = make_pool(1).invoke_all([lambda: gate.wait(PATIENCE)], MOMENT)
    assert future.running() or future.cancelled()


def test_the_timeout_of_invoke_all_covers_waiting_for_room(make_pool, gate):
    pool = make_pool(1, queue=1, on_reject="block")
    occupy(pool, gate)
    futures = pool.invoke_all([int] * 3, MOMENT)
    assert [future.cancelled() for future in futures] == [True] * 3
    assert tpool.wait(futures, 0).not_done == set()
    assert_stats(pool, queued=0, blocked_submitters=0)


def test_invoke_all_returns_when_the_pool_is_stopped(make_pool, background):
    pool = make_pool(1)
    invoking = background(pool.invoke_all, [sleep, sleep])
    await_stats(pool, running=1, queued=1)
    pool.shutdown_now()
    first, second = invoking.result(PATIENCE)
    assert isinstance(first.exception(0), tpool.Interrupted)
    assert second.cancelled()


def test_invoke_any_returns_the_first_success_and_stops_the_rest(make_pool):
    pool, sleeping = make_pool(2), threading.Event()
    calls = [fail, lambda: sleep_after(sleeping.set), lambda: sleeping.wait(PATIENCE) and "won"]
    assert pool.invoke_any([*calls, sleep, sleep]) == "won"
    assert_all_were_stopped(pool)


def test_none_is_a_successful_result(make_pool):
    assert make_pool(1).invoke_any([fail, lambda: None, fail]) is None


@pytest.mark.parametrize(
    ("last", "group"), [(KeyError, ExceptionGroup), (SystemExit, BaseExceptionGroup)]
)
def test_invoke_any_raises_a_group_if_all_fail(make_pool, last, group):
    errors = Failure(), TimeoutError(), last()
    with pytest.raises(group) as caught:
        make_pool(2).invoke_any([functools.partial(fail, error) for error in errors])
    assert caught.value.exceptions == errors


def test_invoke_any_counts_a_discarded_call_as_failed(make_pool, gate):
    pool = make_pool(1, queue=0, on_reject="discard")
    occupy(pool, gate)
    with pytest.raises(BaseExceptionGroup) as caught:
        pool.invoke_any([int])
    assert caught.group_contains(tpool.CancelledError)


@pytest.mark.parametrize("timeout", [0, MOMENT])
@pytest.mark.parametrize("queue", [None, 0], ids=["for a result", "for room"])
def test_invoke_any_times_out_waiting(make_pool, queue, timeout):
    pool = make_pool(1, queue=queue, on_reject="block")
    with pytest.raises(TimeoutError):
        pool.invoke_any([sleep] * 3, timeout)
    assert_all_were_stopped(pool)


def test_invoke_any_does_not_wait_for_room_once_it_has_a_result(make_pool, gate, background):
    pool, may_win = make_pool(1, queue=0, on_reject="block"), threading.Event()
    invoking = background(pool.invoke_any, [lambda: may_win.wait(PATIENCE), sleep, sleep])
    await_stats(pool, blocked_submitters=1)
    may_win.set()
    assert invoking.result(PATIENCE / 4) is True


def test_invoke_any_returns_a_result_that_makes_no_room(make_pool, gate, background):
    pool, may_win = make_pool(2, queue=0, on_reject="block"), threading.Event()
    occupy(pool, gate)
    invoking = background(pool.invoke_any, [lambda: may_win.wait(PATIENCE), sleep])
    # A worker that had yet to start its task would retire at the resize, and leave the task queued.
    await_stats(pool, blocked_submitters=1, running=2)
    pool.resize(max_workers=1)
    may_win.set()
    assert invoking.result(PATIENCE / 4) is True
    assert_stats(pool, blocked_submitters=0)


def test_invoke_any_runs_no_more_in_the_caller_once_it_has_a_result(make_pool, gate):
    pool, ran = make_pool(1, queue=0, on_reject="caller_runs"), []
    occupy(pool, gate)
    pool.invoke_any([functools.partial(ran.append, n) for n in range(3)])
    assert ran == [0]


@pytest.mark.parametrize("method", METHODS)
def test_a_rejection_stops_those_already_submitted(make_pool, method):
    pool = make_pool(1, queue=1)
    with pytest.raises(tpool.RejectedError):
        getattr(pool, method)([sleep] * 3)
    assert_all_were_stopped(pool)


@pytest.mark.parametrize("method", METHODS)
def test_a_bad_callable_is_found_before_any_is_submitted(make_pool, method):
    pool = make_pool(1)
    with pytest.raises(TypeError, match="callables"):
        getattr(pool, method)([int, 3])
    assert_stats(pool, submitted=0)
