"""Stopping a pool need not wait for tasks that are due far in the future."""

import pytest
from calls import AGES, MOMENT, assert_stats, results, start_sleeper
from support import PATIENCE, eventually, occupy

import tpool


@pytest.fixture(params=["ScheduledExecutor", "DelayQueue"])
def pool(request, make_pool):
    if request.param == "DelayQueue":
        return make_pool(1, queue=tpool.DelayQueue())
    return make_pool(1, kind=tpool.ScheduledExecutor)


def after(pool, delay):
    return pool.options(delay=delay).submit(abs, -7)


def test_cancel_delayed_cancels_what_is_not_due_and_runs_the_rest(pool, gate):
    occupy(pool, gate)
    far, due = after(pool, AGES), [pool.submit(abs, -7), after(pool, 1e-9)]
    pool.shutdown(wait=False, cancel_delayed=True)
    assert far.cancelled()
    gate.set()
    assert results(due) == [7, 7]
    assert pool.await_termination(PATIENCE)
    assert_stats(pool, submitted=4, succeeded=3, cancelled=1)


def test_cancel_delayed_wakes_a_worker_that_sleeps_until_the_timer(pool, background):
    far = after(pool, AGES)
    background(pool.shutdown, cancel_delayed=True).result(PATIENCE)
    assert far.cancelled()
    assert pool.is_terminated


def test_cancel_delayed_ends_an_earlier_shutdowns_wait(pool, background):
    far = after(pool, AGES)
    closing = background(pool.shutdown)
    eventually(lambda: pool.is_shutdown)
    assert not far.cancelled()
    pool.shutdown(wait=False, cancel_delayed=True)
    closing.result(PATIENCE)


def test_cancel_delayed_cancels_the_items_of_a_delayed_map(pool, given):
    mapped = pool.options(delay=AGES).map(abs, given(range(5)))
    pool.shutdown(wait=False, cancel_delayed=True)
    assert pool.await_termination(PATIENCE)
    with pytest.raises(tpool.CancelledError):
        next(mapped)


def test_cancel_futures_still_cancels_everything_beside_it(pool, gate):
    occupy(pool, gate)
    futures = [after(pool, AGES), pool.submit(int)]
    pool.shutdown(wait=False, cancel_futures=True, cancel_delayed=True)
    assert all(future.cancelled() for future in futures)


def test_cancel_delayed_cancels_nothing_in_another_queue(make_pool, gate):
    pool = make_pool(1)
    occupy(pool, gate)
    queued = pool.submit(abs, -7)
    pool.shutdown(wait=False, cancel_delayed=True)
    gate.set()
    assert queued.result(PATIENCE) == 7


def test_plain_shutdown_still_runs_delayed_tasks(pool):
    soon = after(pool, MOMENT)
    pool.shutdown()
    assert soon.result(0) == 7


def test_grace_is_not_sat_out_for_a_timer_beyond_it(pool, background):
    far = [after(pool, AGES), after(pool, 2 * AGES)]
    within = [pool.submit(abs, -7), after(pool, MOMENT)]
    left = background(pool.shutdown_now, grace=AGES / 2).result(PATIENCE)
    assert results(within) == [7, 7]
    assert [task.future for task in left] == far
    assert all(future.cancelled() for future in far)
    assert pool.await_termination(PATIENCE)


def test_grace_still_covers_a_running_task(pool, background, gate):
    [running], far = occupy(pool, gate), after(pool, AGES)
    stopping = background(pool.shutdown_now, grace=AGES / 2)
    assert not tpool.wait([stopping], 2 * MOMENT).done
    gate.set()
    assert [task.future for task in stopping.result(PATIENCE)] == [far]
    assert running.result(0)


def test_far_timers_are_returned_with_the_backlog_when_the_grace_runs_out(pool):
    running = start_sleeper(pool)
    queued = {after(pool, AGES), pool.submit(int)}
    left = pool.shutdown_now(grace=MOMENT)
    assert len(left) == 2
    assert {task.future for task in left} == queued
    assert isinstance(running.exception(PATIENCE), tpool.Interrupted)
