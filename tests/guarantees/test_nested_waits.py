"""When every worker waits for its own pool, a spare worker runs an awaited task. Only then."""

import asyncio
import concurrent.futures
import contextvars
import operator
import sys
import threading
import time
from functools import partial

import pytest
from harness import FailingFactory, assert_balanced, assert_usable, throw
from support import PATIENCE, eventually, occupy

import tpool

MOST_SPARES = 1024


def through_exception(pool, fn, timeout=None):
    future = pool.submit(fn)
    future.exception(timeout)
    return future.result(0)


def through_wait(module, return_when, pool, fn, timeout=None):
    return module.wait([pool.submit(fn)], timeout, return_when).done.pop().result(0)


def through_as_completed(module, pool, fn, timeout=None):
    return next(module.as_completed([pool.submit(fn)], timeout)).result(0)


def through_map(method, kind, pool, fn, timeout=None):
    return next(getattr(pool, method)(operator.call, kind([fn]), timeout=timeout))


# Each is called as wait(pool, fn, timeout=None), and returns the result of fn().
WAITS = {
    "result": lambda pool, fn, timeout=None: pool.submit(fn).result(timeout),
    "exception": through_exception,
    "map": partial(through_map, "map", list),
    "map of an iterator": partial(through_map, "map", iter),
    "map_unordered": partial(through_map, "map_unordered", list),
    "map_unordered of an iterator": partial(through_map, "map_unordered", iter),
    "invoke_all": lambda pool, fn, timeout=None: pool.invoke_all([fn], timeout)[0].result(0),
    "invoke_any": lambda pool, fn, timeout=None: pool.invoke_any([fn], timeout),
    "wait": partial(through_wait, tpool, tpool.ALL_COMPLETED),
    "wait for the first": partial(through_wait, tpool, tpool.FIRST_COMPLETED),
    "wait for an exception": partial(through_wait, tpool, tpool.FIRST_EXCEPTION),
    "as_completed": partial(through_as_completed, tpool),
    "standard wait": partial(through_wait, concurrent.futures, tpool.ALL_COMPLETED),
    "standard wait for the first": partial(through_wait, concurrent.futures, tpool.FIRST_COMPLETED),
    "standard as_completed": partial(through_as_completed, concurrent.futures),
}

QUEUES = {
    "linked": tpool.LinkedBlockingQueue,
    "ring": tpool.ArrayBlockingQueue,
    "deque": tpool.LinkedBlockingDeque,
    "priority": tpool.PriorityBlockingQueue,
    "delay": tpool.DelayQueue,
    "handoff": lambda _: tpool.SynchronousQueue(),
}

either_module = pytest.mark.parametrize(
    "module", [tpool, concurrent.futures], ids=["tpool", "standard"]
)

variable = contextvars.ContextVar("variable", default="unset")


@pytest.fixture(params=WAITS)
def wait(request):
    return WAITS[request.param]


def assert_starts_no_spare(pool):
    """For a pool in which one task is queued and waited on."""
    eventually(lambda: len(pool.queue) == 1)
    time.sleep(0.02)  # for a spare that would wrongly start
    assert len(pool.queue) == 1
    assert pool.stats().largest_workers <= pool.max_workers


def descend(wait, pool, depth):
    return depth and 1 + wait(pool, partial(descend, wait, pool, depth - 1))


# Nested work finishes


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("queue", QUEUES)
def test_recursion_finishes(make_pool, wait, queue, workers):
    pool = make_pool(workers, queue=QUEUES[queue](64), on_reject="block")
    roots = [pool.submit(descend, wait, pool, 6) for _ in range(workers)]
    assert [root.result(PATIENCE) for root in roots] == [6] * workers
    assert_balanced(pool)


def test_recursion_finishes_behind_a_backlog(make_pool, wait):
    pool = make_pool(2)
    assert list(pool.map(partial(descend, wait, pool), [4] * 20, timeout=PATIENCE)) == [4] * 20


def sum_as_completed(module, pool, fn, items):
    return sum(done.result() for done in module.as_completed([pool.submit(fn, x) for x in items]))


SUMS = {
    "result": lambda pool, fn, items: sum(f.result() for f in [pool.submit(fn, x) for x in items]),
    "map": lambda pool, fn, items: sum(pool.map(fn, items)),
    "map_unordered": lambda pool, fn, items: sum(pool.map_unordered(fn, items)),
    "as_completed": partial(sum_as_completed, tpool),
    "standard as_completed": partial(sum_as_completed, concurrent.futures),
}


@pytest.mark.parametrize("workers", [1, 2, 4])
@pytest.mark.parametrize("total", SUMS)
def test_tree_needs_about_as_many_spares_as_it_is_deep(make_pool, total, workers):
    pool, depth = make_pool(workers), 5

    def leaves(levels):
        return SUMS[total](pool, leaves, [levels - 1] * 3) if levels else 1

    assert pool.submit(leaves, depth).result(PATIENCE) == 3**depth
    assert pool.stats().largest_workers <= workers + 2 * depth


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("queue", QUEUES)
def test_workers_that_wait_for_room_get_it(make_pool, queue, workers):
    pool = make_pool(workers, queue=QUEUES[queue](2), on_reject="block")
    together = threading.Barrier(workers)

    def upload():
        together.wait(PATIENCE)
        return SUMS["result"](pool, abs, [-1] * 8)

    uploads = [pool.submit(upload) for _ in range(workers)]
    assert [future.result(PATIENCE) for future in uploads] == [8] * workers
    assert pool.stats().rejected == 0


@pytest.mark.parametrize("capacity", [0, 2])
def test_live_map_inside_a_task_gets_room(make_pool, capacity):
    pool = make_pool(1, queue=capacity, on_reject="block")
    numbers = (-n for n in range(20))
    outer = pool.submit(lambda: sorted(pool.map_unordered(abs, numbers, live=True)))
    assert outer.result(PATIENCE) == list(range(20))


def test_callback_can_wait_for_its_own_pool(make_pool, gate, wait):
    pool, seen = make_pool(1), []
    [held] = occupy(pool, gate)
    held.add_done_callback(lambda _: seen.append(wait(pool, lambda: 7)))
    gate.set()
    eventually(lambda: seen == [7])


def test_task_that_another_thread_submitted_can_be_waited_on(make_pool, gate):
    pool, later = make_pool(1), []
    outer = pool.submit(lambda: gate.wait(PATIENCE) and later[0].result())
    later.append(pool.submit(abs, -7))
    gate.set()
    assert outer.result(PATIENCE) == 7


@either_module
def test_wait_for_all_gets_a_spare_although_it_includes_an_outside_future(make_pool, module):
    pool, outside = make_pool(1), concurrent.futures.Future()
    outer = pool.submit(lambda: module.wait([outside, pool.submit(outside.set_result, None)]))
    assert not outer.result(PATIENCE).not_done


def test_accepted_work_still_finishes_after_shutdown(make_pool, gate):
    pool = make_pool(1)

    def outer():
        inner = pool.submit(abs, -7)
        gate.wait(PATIENCE)
        return inner.result()

    future = pool.submit(outer)
    eventually(lambda: pool.stats().submitted == 2)
    pool.shutdown(wait=False)
    gate.set()
    assert future.result(PATIENCE) == 7
    assert pool.await_termination(PATIENCE)


def test_shrinking_can_be_what_leaves_only_waiters(make_pool, gate):
    pool = make_pool(2)
    occupy(pool, gate)
    outer = pool.submit(WAITS["result"], pool, lambda: 7)
    assert_starts_no_spare(pool)
    pool.resize(max_workers=1)
    gate.set()
    assert outer.result(PATIENCE) == 7


# What a spare is


def test_spare_is_an_ordinary_worker(make_pool):
    made, initialized, finalized = [], [], []

    def factory(**options):
        made.append(threading.Thread(**options))
        return made[-1]

    pool = make_pool(
        1,
        thread_factory=factory,
        initializer=lambda: initialized.append(threading.current_thread()),
        finalizer=lambda: finalized.append(threading.current_thread()),
    )
    outer = pool.submit(WAITS["result"], pool, threading.current_thread)
    assert outer.result(PATIENCE) is made[1]
    pool.shutdown()
    assert initialized == made
    assert sorted(finalized, key=made.index) == made
    assert not any(thread.is_alive() for thread in made)


def test_spare_is_counted(make_pool, wait):
    pool = make_pool(1)
    stats = pool.submit(wait, pool, pool.stats).result(PATIENCE)
    assert (stats.workers, stats.largest_workers, stats.running) == (2, 2, 2)
    assert pool.max_workers == 1


def test_spares_retire_whatever_keep_alive_is(make_pool):
    finalized = []
    pool = make_pool(1, keep_alive=3600, finalizer=lambda: finalized.append(True))
    assert pool.submit(descend, WAITS["result"], pool, 3).result(PATIENCE) == 3
    eventually(lambda: pool.stats().workers == 1 and len(finalized) == 3)
    assert_usable(pool)


def test_spare_runs_only_a_task_that_is_waited_on(make_pool, wait):
    pool, order = make_pool(1), []

    def outer():
        pool.submit(order.append, "earlier")
        wait(pool, lambda: order.append("awaited"))
        pool.submit(order.append, "later")
        time.sleep(0.02)  # for a spare that would wrongly go on
        order.append("outer")

    pool.submit(outer).result(PATIENCE)
    pool.shutdown()
    assert order == ["awaited", "outer", "earlier", "later"]


def test_delayed_task_is_not_run_early(make_pool, wait):
    pool = make_pool(1, kind=tpool.ScheduledExecutor)
    due = time.monotonic() + 0.03
    outer = pool.submit(wait, pool.options(delay=0.03), time.monotonic)
    assert outer.result(PATIENCE) >= due


# When there is none


def test_pool_that_can_grow_does_that_instead(make_pool, wait):
    pool = make_pool(2)
    assert pool.submit(wait, pool, lambda: 7).result(PATIENCE) == 7
    assert pool.stats().largest_workers == 2


def test_no_spare_while_another_worker_is_busy(make_pool, gate, wait):
    pool = make_pool(2)
    occupy(pool, gate)
    outer = pool.submit(wait, pool, lambda: 7)
    assert_starts_no_spare(pool)
    gate.set()
    assert outer.result(PATIENCE) == 7
    assert pool.stats().largest_workers == 2


def test_no_spare_for_a_wait_with_a_timeout(make_pool, wait):
    pool = make_pool(1)
    outer = pool.submit(wait, pool, lambda: 7, PATIENCE)
    assert_starts_no_spare(pool)
    pool.resize(max_workers=2)
    assert outer.result(PATIENCE) == 7


def test_no_spare_for_a_wait_on_another_pool(make_pool, gate, wait):
    pool, other = make_pool(1), make_pool(1)
    occupy(other, gate)
    outer = pool.submit(wait, other, lambda: 7)
    pool.submit(int)
    assert_starts_no_spare(other)
    assert_starts_no_spare(pool)
    gate.set()
    assert outer.result(PATIENCE) == 7


FIRSTS = {
    "wait": lambda module, futures: module.wait(futures, None, tpool.FIRST_COMPLETED).done.pop(),
    "as_completed": lambda module, futures: next(module.as_completed(futures)),
}


@either_module
@pytest.mark.parametrize("first", FIRSTS)
@pytest.mark.parametrize("origin", ["no pool", "another pool"])
def test_no_spare_while_an_outside_future_can_end_the_wait(make_pool, gate, module, first, origin):
    pool = make_pool(1)
    outside = tpool.Future() if origin == "no pool" else occupy(make_pool(1), gate)[0]
    outer = pool.submit(lambda: FIRSTS[first](module, [pool.submit(int), outside]))
    try:
        assert_starts_no_spare(pool)
    finally:
        gate.set()
        if origin == "no pool":
            outside.set_result(None)
    assert outer.result(PATIENCE) is outside


def test_wait_for_room_with_a_block_timeout_times_out(make_pool):
    pool = make_pool(1, queue=1, on_reject="block", block_timeout=0.02)
    outer = pool.submit(lambda: [pool.submit(int), pool.submit(int)])
    assert isinstance(outer.exception(PATIENCE), tpool.RejectedError)
    assert pool.stats().largest_workers == 1


# Where a spare cannot help


def test_deadlock_error_is_a_runtime_error():
    assert issubclass(tpool.DeadlockError, RuntimeError)


JOINS = {
    "result": lambda future: future.result(),
    "exception": lambda future: future.exception(),
    "wait": lambda future: tpool.wait([future]),
    "as_completed": lambda future: next(tpool.as_completed([future])),
    "standard wait": lambda future: concurrent.futures.wait([future]),
    "standard as_completed": lambda future: next(concurrent.futures.as_completed([future])),
}


@pytest.mark.parametrize(("workers", "length"), [(1, 1), (2, 2), (1, 3)])
@pytest.mark.parametrize("join", JOINS)
def test_cycle_is_an_error(make_pool, gate, join, workers, length):
    pool, ring = make_pool(workers), []

    def wait_for_next(position):
        gate.wait(PATIENCE)
        JOINS[join](ring[(position + 1) % length])

    ring.extend(pool.submit(wait_for_next, position) for position in range(length))
    gate.set()
    errors = [error for future in ring if (error := future.exception(PATIENCE))]
    assert {type(error) for error in errors} == {tpool.DeadlockError}
    assert_usable(pool)


def test_chain_may_use_every_spare(make_pool):
    pool = make_pool(1)
    assert pool.submit(descend, WAITS["result"], pool, MOST_SPARES).result(PATIENCE) == MOST_SPARES


@pytest.mark.parametrize(
    ("options", "error"),
    [({}, "DeadlockError"), ({"queue": 0, "on_reject": "block"}, "RejectedError")],
    ids=["for a result", "for room"],
)
def test_wait_past_the_last_spare_is_an_error(make_pool, options, error):
    pool = make_pool(1, log_unread_errors=False, **options)
    outer = pool.submit(descend, WAITS["result"], pool, MOST_SPARES + 1)
    assert isinstance(outer.exception(PATIENCE), getattr(tpool, error))
    assert pool.stats().largest_workers == 1 + MOST_SPARES
    assert_usable(pool)
    assert_balanced(pool)


def test_wait_is_an_error_if_the_spare_cannot_start(make_pool, wait):
    pool = make_pool(1, thread_factory=FailingFactory(range(1, sys.maxsize)))
    outer = pool.submit(wait, pool, int)
    assert isinstance(outer.exception(PATIENCE), tpool.DeadlockError)
    assert_usable(pool)
    assert_balanced(pool)


@pytest.mark.parametrize("capacity", [0, 1])
def test_wait_for_room_is_rejected_if_the_spare_cannot_start(make_pool, capacity):
    factory = FailingFactory(range(1, sys.maxsize))
    pool = make_pool(1, queue=capacity, on_reject="block", thread_factory=factory)
    outer = pool.submit(lambda: [pool.submit(int), pool.submit(int)])
    assert isinstance(outer.exception(PATIENCE), tpool.RejectedError)
    assert_usable(pool)
    assert_balanced(pool)


# A task shares nothing with its waiter


def test_task_does_not_see_its_waiters_thread_locals(make_pool, wait):
    pool, local = make_pool(1), threading.local()

    def outer():
        local.transaction = "open"
        return wait(pool, lambda: hasattr(local, "transaction"))

    assert pool.submit(outer).result(PATIENCE) is False


def test_task_cannot_enter_its_waiters_lock(make_pool, wait):
    pool, lock = make_pool(1), threading.RLock()

    def outer():
        with lock:
            return wait(pool, lambda: lock.acquire(blocking=False))

    assert pool.submit(outer).result(PATIENCE) is False


def test_task_can_run_an_event_loop_although_its_waiter_is_in_one(make_pool, wait):
    pool = make_pool(1)

    async def outer():
        return wait(pool, lambda: asyncio.run(asyncio.sleep(0, 7)))

    assert pool.submit(lambda: asyncio.run(outer())).result(PATIENCE) == 7


def test_task_shares_no_context_or_handled_exception_with_its_waiter(make_pool, wait):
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
            return wait(pool, inner), variable.get(), type(sys.exception())

    assert pool.submit(outer).result(PATIENCE) == (("unset", None), "outer", KeyError)


# Periodic tasks, keys and idle workers


@pytest.mark.parametrize("ender", ["itself", "another task"])
def test_wait_on_a_periodic_task_gets_a_spare(make_pool, ender):
    pool, runs = make_pool(1, kind=tpool.ScheduledExecutor, stop_on_error=True), []

    def tick():
        runs.append(None)
        if ender == "itself" and len(runs) == 3:
            raise StopIteration

    def task():
        periodic = pool.schedule_at_fixed_rate(0, 0.001, tick)
        if ender == "another task":
            pool.schedule(0.01, periodic.cancel)
        return tpool.wait([periodic]).not_done

    assert pool.submit(task).result(PATIENCE) == set()
    assert runs


@pytest.mark.parametrize("length", [1, 2])
def test_cycle_is_an_error_beside_idle_workers(make_pool, gate, length):
    pool, futures = make_pool(length + 2), []
    pool.prestart()

    def join(index):
        gate.wait(PATIENCE)
        return futures[(index + 1) % length].result()

    futures += [pool.submit(join, index) for index in range(length)]
    gate.set()
    assert {type(future.exception(PATIENCE)) for future in futures} == {tpool.DeadlockError}
    assert_usable(pool)


@pytest.mark.parametrize("workers", [1, 3])
def test_wait_on_the_tasks_own_key_is_an_error(make_pool, wait, workers):
    pool = make_pool(workers)
    pool.prestart()
    view = pool.options(key="key")
    assert isinstance(view.submit(wait, view, int).exception(PATIENCE), tpool.DeadlockError)
    assert_usable(view)


def test_leaving_a_group_on_the_tasks_own_key_is_an_error(make_pool):
    def task():
        with view.group() as group:
            group.submit(runs.append, None)

    view, runs = make_pool(2).options(key="key"), []
    assert isinstance(view.submit(task).exception(PATIENCE), tpool.DeadlockError)
    assert_usable(view)
    assert runs == []


def test_wait_for_room_behind_the_tasks_own_key_is_rejected(make_pool):
    view = make_pool(2, queue=0, on_reject="block").options(key="key")
    assert isinstance(view.submit(view.submit, int).exception(PATIENCE), tpool.RejectedError)


def test_tasks_that_wait_on_each_others_keys_get_an_error(make_pool):
    pool, meeting = make_pool(3), threading.Barrier(2)

    def task(other):
        meeting.wait(PATIENCE)
        return pool.options(key=other).submit(int).result()

    futures = [pool.options(key=own).submit(task, other) for own, other in ("ab", "ba")]
    errors = {type(future.exception(PATIENCE)) for future in futures}
    assert errors == {tpool.DeadlockError, type(None)}


@pytest.mark.parametrize("rate", [None, 200])
def test_spare_runs_the_tasks_that_are_ahead_in_the_awaited_key(make_pool, wait, rate):
    pool, order = make_pool(1), []
    view = pool.options(key="key", rate=rate)

    def task():
        view.execute(order.append, 1), view.execute(order.append, 2)
        wait(view, partial(order.append, 3))

    pool.submit(task).result(PATIENCE)
    assert order == [1, 2, 3]


def test_task_may_wait_on_its_own_key_within_the_limit(make_pool, wait):
    view = make_pool(1).options(key="key", limit=4)
    assert view.submit(descend, wait, view, 3).result(PATIENCE) == 3
