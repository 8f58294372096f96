"""The five states, and the ways of shutting down."""

import threading
import time
from datetime import timedelta

import pytest
from calls import AGES, MOMENT, Failure, assert_stats, echo, fail, results, start_sleeper
from support import PATIENCE, eventually, occupy

import tpool
from tpool import State


def standing(pool):
    assert pool.stats().state is pool.state
    return pool.state, pool.is_shutdown, pool.is_terminated


def test_the_states_are_ordered():
    assert State.RUNNING < State.SHUTDOWN < State.STOP < State.TIDYING < State.TERMINATED


def test_the_state_only_advances(make_pool, gate):
    pool = make_pool(1)
    occupy(pool, gate)
    assert standing(pool) == (State.RUNNING, False, False)
    pool.shutdown(wait=False)
    assert standing(pool) == (State.SHUTDOWN, True, False)
    pool.shutdown_now()
    assert standing(pool) == (State.STOP, True, False)
    pool.shutdown(wait=False)
    assert standing(pool) == (State.STOP, True, False)
    gate.set()
    pool.shutdown()
    assert standing(pool) == (State.TERMINATED, True, True)
    assert pool.shutdown_now() == []
    assert standing(pool) == (State.TERMINATED, True, True)


def test_a_pool_without_workers_terminates_at_once(make_pool):
    pool = make_pool(1)
    pool.shutdown(wait=False)
    assert pool.await_termination(0)


@pytest.mark.parametrize("cancel_futures", [False, True])
def test_shutdown_interrupts_nothing(make_pool, gate, cancel_futures):
    pool = make_pool(1)
    future = pool.submit(lambda: gate.wait(PATIENCE) and tpool.interrupted())
    eventually(future.running)
    pool.shutdown(wait=False, cancel_futures=cancel_futures)
    assert pool.state is State.SHUTDOWN
    gate.set()
    assert future.result(PATIENCE) is False


@pytest.mark.parametrize("timeout", [-1, 0, MOMENT, timedelta(seconds=MOMENT)], ids=repr)
def test_await_termination_is_false_at_the_timeout_and_shuts_nothing_down(make_pool, timeout):
    pool = make_pool(1)
    assert pool.await_termination(timeout) is False
    assert pool.state is State.RUNNING


def test_await_termination_wakes_every_waiter(make_pool, gate, background):
    pool = make_pool(1)
    occupy(pool, gate)
    waiters = [background(pool.await_termination) for _ in range(3)]
    pool.shutdown(wait=False)
    assert not tpool.wait(waiters, MOMENT).done
    gate.set()
    assert results(waiters) == [True] * 3


def test_shutdown_now_interrupts_the_running_and_returns_the_queued(make_pool):
    pool = make_pool(1)
    running = start_sleeper(pool)
    queued = pool.submit(echo, 1, key=2)
    pool.execute(print, 3)
    tasks = pool.shutdown_now()
    assert [(task.fn, task.args, task.kwargs, task.future) for task in tasks] == [
        (echo, (1,), {"key": 2}, queued),
        (print, (3,), {}, None),
    ]
    assert queued.cancelled()
    assert isinstance(running.exception(PATIENCE), tpool.Interrupted)
    assert pool.await_termination(PATIENCE)
    assert_stats(pool, submitted=3, failed=1, cancelled=2)


def test_the_tasks_from_shutdown_now_do_not_run(make_pool, gate):
    pool, ran = make_pool(1), []
    occupy(pool, gate)
    pool.submit(ran.append, "submitted")
    pool.execute(ran.append, "executed")
    for task in pool.shutdown_now():
        task.run()
    assert ran == []


def test_shutdown_now_waits_for_the_grace_and_no_longer(make_pool, gate):
    pool, start = make_pool(1), time.monotonic()
    [stubborn], queued = occupy(pool, gate), pool.submit(int)
    [task] = pool.shutdown_now(grace=timedelta(seconds=MOMENT))
    assert time.monotonic() - start >= MOMENT
    assert task.future is queued
    assert stubborn.running()


def test_the_backlog_runs_undisturbed_during_the_grace(make_pool, gate, background):
    pool = make_pool(1)
    futures = [pool.submit(lambda: gate.wait(PATIENCE) and tpool.interrupted()) for _ in range(3)]
    stopping = background(pool.shutdown_now, AGES)
    eventually(lambda: pool.state is State.SHUTDOWN)
    with pytest.raises(RuntimeError, match="after shutdown"):
        pool.submit(int)
    gate.set()
    assert stopping.result(PATIENCE) == []
    assert results(futures) == [False] * 3


def test_shutdown_now_cuts_short_a_shutdown_that_is_waiting(make_pool, background):
    pool = make_pool(1)
    start_sleeper(pool)
    waiting = background(pool.shutdown)
    eventually(lambda: pool.is_shutdown)
    pool.shutdown_now()
    waiting.result(PATIENCE)
    assert pool.is_terminated


@pytest.mark.parametrize("error", [Failure, KeyboardInterrupt])
def test_cancel_on_exit_error_stops_the_pool_before_it_waits(make_pool, error):
    with pytest.raises(error), make_pool(1, cancel_on_exit_error=True) as pool:
        running, queued = start_sleeper(pool), pool.submit(int)
        fail(error)
    assert pool.is_terminated
    assert isinstance(running.exception(0), tpool.Interrupted)
    assert queued.cancelled()


def test_cancel_on_exit_error_leaves_a_normal_exit_alone(make_pool):
    with make_pool(1, cancel_on_exit_error=True) as pool:
        futures = [pool.submit(tpool.sleep, MOMENT) for _ in range(2)]
    assert results(futures) == [None, None]


def test_a_task_may_stop_its_own_pool(make_pool):
    pool = make_pool(1)
    future = pool.submit(lambda: (pool.shutdown_now(), tpool.interrupted()))
    assert future.result(PATIENCE) == ([], True)
    assert pool.await_termination(PATIENCE)


def test_shutdown_waits_for_done_callbacks(make_either, gate):
    finished = threading.Event()
    with make_either(1) as pool:
        [future] = occupy(pool, gate)
        future.add_done_callback(lambda _: (time.sleep(MOMENT), finished.set()))
        gate.set()
    assert finished.is_set()
