"""In an interrupted task, closing a pool still waits, so nothing is torn down under its tasks."""

import threading

import pytest
from calls import MOMENT
from support import PATIENCE, eventually, occupy

import tpool


def leave_with(pool):
    with pool:
        pass


CLOSES = {"with": leave_with, "shutdown": lambda pool: pool.shutdown(wait=True)}


def assert_waits_for_the_gate(future, gate):
    assert not tpool.wait([future], 5 * MOMENT).done
    gate.set()


@pytest.mark.parametrize("close", CLOSES)
@pytest.mark.parametrize("when", ["before", "during"])
@pytest.mark.parametrize("cancel_on_exit_error", [False, True])
def test_closing_waits_and_keeps_the_flag(make_pool, gate, close, when, cancel_on_exit_error):
    inner, started = make_pool(1, cancel_on_exit_error=cancel_on_exit_error), threading.Event()
    occupy(inner, gate)
    queued = inner.submit(abs, -7)

    def task():
        started.set()
        if when == "before":
            eventually(tpool.interrupted)
        CLOSES[close](inner)
        return inner.is_terminated, tpool.interrupted()

    outer = make_pool(1).submit(task)
    eventually(lambda: inner.is_shutdown if when == "during" else started.is_set())
    assert outer.interrupt()
    assert_waits_for_the_gate(outer, gate)
    assert outer.result(PATIENCE) == (True, True)
    assert queued.result(0) == 7


def test_interruption_inside_the_block_comes_out_after_the_wait(make_pool, gate):
    inner, started = make_pool(1), threading.Event()
    occupy(inner, gate)

    def task():
        with inner:
            started.set()
            tpool.sleep(PATIENCE)

    outer = make_pool(1).submit(task)
    assert started.wait(PATIENCE)
    outer.interrupt()
    assert_waits_for_the_gate(outer, gate)
    assert isinstance(outer.exception(PATIENCE), tpool.Interrupted)
    assert inner.is_terminated


@pytest.mark.parametrize("close", CLOSES)
def test_stopping_the_outer_pool_does_not_cut_the_wait_short(make_pool, gate, close):
    inner, pool = make_pool(1), make_pool(1)
    occupy(inner, gate)
    outer = pool.submit(CLOSES[close], inner)
    eventually(lambda: inner.is_shutdown)
    pool.shutdown_now()
    assert_waits_for_the_gate(outer, gate)
    assert outer.exception(PATIENCE) is None
    assert inner.is_terminated
