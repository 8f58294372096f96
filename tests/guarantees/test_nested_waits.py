"""When every worker waits for its own pool, one runs the task that it waits for. Only then."""

import contextvars
import sys
import threading
import time

import pytest
from harness import assert_balanced, assert_usable, throw
from support import PATIENCE, eventually, occupy

import tpool

HELPING_WAITS = {
    "result": lambda pool, fn: pool.submit(fn).result(),
    "exception": lambda pool, fn: (future := pool.submit(fn)).exception() or future.result(0),
    "map": lambda pool, fn: next(pool.map(lambda call: call(), [fn])),
    "map of an iterator": lambda pool, fn: next(pool.map(lambda call: call(), iter([fn]))),
    "invoke_all": lambda pool, fn: pool.invoke_all([fn])[0].result(0),
}

OTHER_WAITS = {
    "result": lambda pool, fn: pool.submit(fn).result(PATIENCE),
    "map": lambda pool, fn: next(pool.map(lambda call: call(), [fn], timeout=PATIENCE)),
    "invoke_all": lambda pool, fn: pool.invoke_all([fn], PATIENCE)[0].result(0),
    "invoke_any": lambda pool, fn: pool.invoke_any([fn]),
    "map_unordered": lambda pool, fn: next(pool.map_unordered(lambda call: call(), [fn])),
    "wait": lambda pool, fn: tpool.wait([pool.submit(fn)]).done.pop().result(),
    "as_completed": lambda pool, fn: next(tpool.as_completed([pool.submit(fn)])).result(),
}

QUEUES = [tpool.LinkedBlockingQueue, tpool.PriorityBlockingQueue, tpool.DelayQueue]

variable = contextvars.ContextVar("variable", default="unset")


def assert_stays_queued(pool):
    eventually(lambda: len(pool.queue) == 1)
    time.sleep(0.01)  # for a waiter that would wrongly take it
    assert len(pool.queue) == 1


def runs_nested(wait, pool):
    return wait(pool, threading.get_ident) == threading.get_ident()


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("queue", QUEUES)
@pytest.mark.parametrize("wait", HELPING_WAITS)
def test_recursion_finishes(make_pool, wait, queue, workers):
    pool = make_pool(workers, queue=queue())

    def descend(depth):
        return depth and 1 + HELPING_WAITS[wait](pool, lambda: descend(depth - 1))

    assert list(pool.map(descend, [10] * 5, timeout=PATIENCE)) == [10] * 5
    assert_balanced(pool)


@pytest.mark.parametrize("workers", [1, 2, 4])
def test_tree_of_maps_finishes(make_pool, workers):
    pool = make_pool(workers)

    def leaves(depth):
        return sum(pool.map(leaves, [depth - 1] * 3)) if depth else 1

    assert pool.submit(leaves, 5).result(PATIENCE) == 3**5


def test_endless_recursion_is_an_error(make_pool):
    pool = make_pool(1, log_unread_errors=False)

    def descend():
        pool.submit(descend).result()

    assert isinstance(pool.submit(descend).exception(PATIENCE), RecursionError)
    assert_usable(pool)
    assert_balanced(pool)


def test_callback_can_wait_for_its_own_pool(make_pool, gate):
    pool, seen = make_pool(1), []
    [held] = occupy(pool, gate)
    held.add_done_callback(lambda _: seen.append(pool.submit(abs, -7).result()))
    gate.set()
    eventually(lambda: seen == [7])


def test_delayed_task_is_not_run_early(make_pool):
    pool = make_pool(1, kind=tpool.ScheduledExecutor)
    due = time.monotonic() + 0.03
    outer = pool.submit(lambda: pool.schedule(0.03, time.monotonic).result())
    assert outer.result(PATIENCE) >= due


def test_waiter_runs_only_the_task_that_it_waits_for(make_pool):
    pool, order = make_pool(1), []

    def outer():
        pool.submit(order.append, "other")
        pool.submit(order.append, "awaited").result()
        order.append("outer")

    pool.submit(outer).result(PATIENCE)
    pool.shutdown()
    assert order == ["awaited", "outer", "other"]


@pytest.mark.parametrize("wait", HELPING_WAITS)
def test_pool_that_can_grow_does_that_instead(make_pool, wait):
    pool = make_pool(2)
    assert not pool.submit(runs_nested, HELPING_WAITS[wait], pool).result(PATIENCE)


@pytest.mark.parametrize("wait", HELPING_WAITS)
def test_waiter_runs_nothing_while_another_worker_is_busy(make_pool, gate, wait):
    pool = make_pool(2)
    occupy(pool, gate)
    outer = pool.submit(runs_nested, HELPING_WAITS[wait], pool)
    assert_stays_queued(pool)
    gate.set()
    assert not outer.result(PATIENCE)


@pytest.mark.parametrize("wait", HELPING_WAITS)
def test_worker_of_another_pool_runs_nothing(make_pool, gate, wait):
    pool = make_pool(1)
    occupy(pool, gate)
    outer = make_pool(1).submit(runs_nested, HELPING_WAITS[wait], pool)
    assert_stays_queued(pool)
    gate.set()
    assert not outer.result(PATIENCE)


@pytest.mark.parametrize("wait", OTHER_WAITS)
def test_other_waits_run_nothing(make_pool, wait):
    pool = make_pool(1)
    outer = pool.submit(runs_nested, OTHER_WAITS[wait], pool)
    assert_stays_queued(pool)
    pool.resize(max_workers=2)
    assert not outer.result(PATIENCE)


def test_shrinking_can_be_what_leaves_only_waiters(make_pool, gate):
    pool = make_pool(2)
    occupy(pool, gate)
    outer = pool.submit(runs_nested, HELPING_WAITS["result"], pool)
    assert_stays_queued(pool)
    pool.resize(max_workers=1)
    gate.set()
    assert outer.result(PATIENCE)


@pytest.mark.parametrize("wait", HELPING_WAITS)
def test_nested_task_shares_no_state_with_its_waiter(make_pool, wait):
    pool = make_pool(1, propagate_context=False)

    def inner():
        seen = variable.get(), sys.exception()
        variable.set("inner")
        return seen

    def outer():
        variable.set("outer")
        try:
            throw(KeyError)
        except KeyError:
            return HELPING_WAITS[wait](pool, inner), variable.get(), type(sys.exception())

    assert pool.submit(outer).result(PATIENCE) == (("unset", None), "outer", KeyError)


def test_nested_call_leaves_no_handled_exception_in_a_generator(make_pool):
    def steps():
        pool.submit(int).result()
        yield
        yield sys.exception()

    def task():
        generator = steps()
        try:
            throw(KeyError())
        except KeyError:
            next(generator)
        return next(generator)

    pool = make_pool(1)
    assert pool.submit(task).result(PATIENCE) is None
