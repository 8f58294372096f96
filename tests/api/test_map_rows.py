"""Both maps over an iterator, which may run any code between one row and the next."""

import concurrent.futures
import contextvars
import operator

import pytest
from calls import assert_stats
from support import PATIENCE, eventually, occupy

import tpool

ROWS = 50


@pytest.fixture(params=["map", "map_unordered"])
def start(request):
    return lambda pool, fn, items: getattr(pool, request.param)(fn, items)


def rows_with(action, at=ROWS // 2):
    for n in range(ROWS):
        if n == at:
            action()
        yield n


def test_each_row_runs_before_the_next_is_read(make_pool, start):
    ran = []

    def in_step():
        for n in range(ROWS):
            yield n
            eventually(lambda n=n: n in ran)

    assert len(list(start(make_pool(2), ran.append, in_step()))) == ROWS


@pytest.mark.parametrize("at", range(1, 14))
def test_a_task_submitted_between_rows_keeps_its_turn(make_pool, start, gate, at):
    pool, ran = make_pool(1), []
    occupy(pool, gate)
    mapped = start(pool, ran.append, rows_with(lambda: pool.submit(ran.append, "task"), at))
    gate.set()
    list(mapped)
    assert ran == [*range(at), "task", *range(at, ROWS)]


def test_each_row_runs_in_the_context_that_it_was_read_in(make_pool, start):
    value = contextvars.ContextVar("value")

    def setting():
        for n in range(ROWS):
            value.set(1.0 if n % 3 else 1)  # equal, and yet not the same
            yield n

    pool = make_pool(1, propagate_context=True)
    mapped = contextvars.Context().run(start, pool, lambda _: type(value.get()), setting())
    assert list(mapped) == [float if n % 3 else int for n in range(ROWS)]


def test_a_shutdown_between_rows_refuses_the_next(make_pool, start, gate):
    pool = make_pool(1)
    with pytest.raises(RuntimeError, match="after shutdown"):
        start(pool, lambda _: gate.wait(PATIENCE), rows_with(lambda: pool.shutdown(wait=False)))
    gate.set()
    assert pool.await_termination(PATIENCE)
    assert_stats(pool, submitted=ROWS // 2, succeeded=ROWS // 2, rejected=1)


def test_a_bound_set_between_rows_holds_for_the_next(make_pool, start, gate):
    pool = make_pool(1)
    occupy(pool, gate)
    with pytest.raises(tpool.RejectedError):
        start(pool, abs, rows_with(lambda: pool.resize(capacity=ROWS // 2 + 1)))
    assert_stats(pool, queued=ROWS // 2 + 1)


def test_a_patch_made_between_rows_wraps_the_next(make_pool, start, monkeypatch):
    standard = concurrent.futures.ThreadPoolExecutor
    original = standard.submit

    def patch():
        monkeypatch.setattr(standard, "submit", lambda pool, fn, n: original(pool, operator.neg, n))

    mapped = start(make_pool(1), abs, rows_with(patch))
    assert list(mapped) == [n if n < ROWS // 2 else -n for n in range(ROWS)]


def test_rows_after_a_drain_still_run(make_pool, start, gate):
    pool, drained = make_pool(1), []
    occupy(pool, gate)
    mapped = start(pool, abs, rows_with(lambda: drained.extend(pool.queue.drain())))
    assert [task.args for task in drained] == [(n,) for n in range(ROWS // 2)]
    for task in drained:
        task.run()
    gate.set()
    assert list(mapped) == list(range(ROWS))
