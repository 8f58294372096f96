"""The six queues, pool.queue, the tasks that come out of it, and pool.options()."""

import concurrent.futures
import math
import random
import threading
import time
from datetime import timedelta

import pytest
from calls import AGES, MOMENT, Failure, assert_stats, await_stats, echo, fail, fill, results
from support import PATIENCE, occupy

import tpool

STORING = [
    tpool.LinkedBlockingQueue,
    tpool.ArrayBlockingQueue,
    tpool.LinkedBlockingDeque,
    tpool.PriorityBlockingQueue,
    tpool.DelayQueue,
]


@pytest.fixture(params=STORING)
def kind(request):
    return request.param


@pytest.fixture
def busy_pool(make_pool, gate):
    """busy_pool(queue): a pool whose only worker waits on the gate."""

    def make(queue=None):
        pool = make_pool(1, queue=queue)
        occupy(pool, gate)
        return pool

    return make


@pytest.fixture(params=["run", "drain", "poll", "shutdown_now"])
def order_of(request, busy_pool, gate):
    """order_of(queue, options): the order in which tasks with those options leave, by each exit."""

    def order(queue, options):
        pool, seen = busy_pool(queue), []
        futures = [pool.options(**each).submit(seen.append, n) for n, each in enumerate(options)]
        if request.param == "run":
            gate.set()
            results(futures)
            return seen
        exits = {
            "drain": pool.queue.drain,
            "poll": lambda: [pool.queue.poll(PATIENCE) for _ in futures],
            "shutdown_now": pool.shutdown_now,
        }
        return [task.args[0] for task in exits[request.param]()]

    return order


def test_without_options_every_queue_is_first_in_first_out(order_of, kind):
    assert order_of(kind(50), [{}] * 50) == list(range(50))


def test_front_goes_to_the_head_of_a_deque(order_of):
    options = [{"front": front} for front in (False, True, False, True)]
    assert order_of(tpool.LinkedBlockingDeque(), options) == [3, 1, 0, 2]


def test_the_lowest_priority_goes_first_and_ties_go_in_order(order_of):
    values = [None, -math.inf, -(2**70), -1.5, -1, -1e-20, -1e-30, 0, 0.25, 1]
    values += [2**53, 2**53 + 1, 1e300, math.inf]
    priorities = random.Random(0).choices(values, k=200)
    expected = sorted(range(200), key=lambda n: priorities[n] or 0)
    options = [{"priority": priority} for priority in priorities]
    assert order_of(tpool.PriorityBlockingQueue(), options) == expected


def test_the_earliest_due_goes_first(order_of):
    delays = [0, MOMENT, 0, 2 * MOMENT]
    order = order_of(tpool.DelayQueue(), [{"delay": delay} for delay in delays])
    assert order[0] == 0
    assert order.index(1) < order.index(3)
    assert order.index(2) < order.index(3)


def test_drain_takes_delayed_tasks_by_due_time_and_poll_leaves_them(make_pool):
    pool = make_pool(1, queue=tpool.DelayQueue())
    for hours in 3, 1, math.inf, 2:
        pool.options(delay=hours * AGES).submit(int, hours)
    assert pool.queue.poll(MOMENT) is None
    assert [task.args[0] for task in pool.queue.drain()] == [1, 2, 3, math.inf]


@pytest.mark.parametrize("delay", [MOMENT, timedelta(seconds=MOMENT)], ids=repr)
def test_a_delayed_task_never_runs_early(make_pool, door, delay):
    view, start = make_pool(1, queue=tpool.DelayQueue()).options(delay=delay), time.monotonic()
    assert door(view, time.monotonic) - start >= MOMENT


def test_in_a_delay_queue_only_capacity_counts(make_pool):
    later = make_pool(4, queue=tpool.DelayQueue(2)).options(delay=AGES)
    later.submit(int), later.submit(int)
    with pytest.raises(tpool.RejectedError):
        later.submit(int)


def test_cancelling_anywhere_keeps_the_order_and_frees_the_place(busy_pool, kind):
    pool, chance, waiting = busy_pool(kind(7)), random.Random(0), {}
    for n in range(300):
        waiting[n] = pool.submit(int, n)
        if len(waiting) == 7:
            assert pool.queue.poll().future is waiting.pop(min(waiting))
            assert waiting.pop(chance.choice(list(waiting))).cancel()
        assert len(pool.queue) == len(waiting)
    assert [task.future for task in pool.queue.drain()] == list(waiting.values())


def test_length_and_capacity(busy_pool, kind):
    queue = kind(3)
    assert (len(queue), queue.capacity, queue.remaining_capacity) == (0, 3, 3)
    pool = busy_pool(queue)
    pool.submit(int)
    assert pool.queue is queue
    assert (len(queue), queue.capacity, queue.remaining_capacity) == (1, 3, 2)
    assert repr(queue) == f"<{kind.__name__} queued=1 capacity=3>"


@pytest.mark.parametrize(
    ("option", "expected", "capacity"),
    [
        (None, tpool.LinkedBlockingQueue, None),
        (5, tpool.LinkedBlockingQueue, 5),
        (0, tpool.SynchronousQueue, 0),
    ],
)
def test_a_number_is_the_capacity_of_a_queue(make_pool, option, expected, capacity):
    queue = make_pool(1, queue=option).queue
    assert (type(queue), queue.capacity, queue.remaining_capacity) == (expected, capacity, capacity)


def test_a_hand_off_stores_nothing(make_pool, gate):
    pool = make_pool(2, queue=tpool.SynchronousQueue())
    for _ in range(2):
        pool.submit(gate.wait, PATIENCE)
        assert len(pool.queue) == 0
    with pytest.raises(tpool.RejectedError):
        pool.submit(int)


@pytest.mark.parametrize("growth", ["threads_first", "queue_first"])
@pytest.mark.parametrize(
    "remove",
    [
        lambda pool, future: future.cancel(),
        lambda pool, future: pool.queue.poll(),
        lambda pool, future: pool.queue.drain(),
        lambda pool, future: pool.shutdown_now(),
        lambda pool, future: pool.shutdown(wait=False, cancel_futures=True),
    ],
    ids=["cancel", "poll", "drain", "shutdown_now", "cancel_futures"],
)
def test_a_task_handed_to_a_worker_is_queued_in_all_but_length(make_pool, gate, growth, remove):
    pool = make_pool(1, growth=growth, initializer=gate.wait, initargs=[PATIENCE])
    future = pool.submit(int)
    assert len(pool.queue) == 0
    remove(pool, future)
    assert future.cancelled()


@pytest.mark.parametrize("timeout", [(), (MOMENT,), (timedelta(seconds=MOMENT),)], ids=repr)
def test_an_empty_queue_gives_nothing(busy_pool, timeout):
    queue = busy_pool().queue
    assert queue.poll(*timeout) is None
    assert queue.drain() == []


def test_take_waits_for_a_task(busy_pool, kind, background):
    pool = busy_pool(kind(1))
    taking = background(pool.queue.take)
    assert not concurrent.futures.wait([taking], MOMENT).done
    future = pool.submit(int)
    assert taking.result(PATIENCE).future is future


def test_shutdown_ends_a_take_that_nothing_could_satisfy(busy_pool, background):
    pool = busy_pool()
    taking = background(pool.queue.take)
    pool.shutdown(wait=False)
    assert type(taking.exception(PATIENCE)) is RuntimeError


def test_taking_makes_room_for_a_blocked_submitter(make_pool, gate, background):
    pool = make_pool(1, queue=1, on_reject="block")
    fill(pool, gate)
    blocked = background(pool.submit, int)
    await_stats(pool, blocked_submitters=1)
    pool.queue.take()
    assert blocked.result(PATIENCE) is pool.queue.take().future


def test_a_taken_task_describes_its_call_and_runs_once_in_the_taker(busy_pool):
    pool, threads = busy_pool(), []

    def fn(*args, **kwargs):
        threads.append(threading.current_thread())
        return echo(*args, **kwargs)

    future = pool.submit(fn, 1, 2, key=3)
    task = pool.queue.take()
    assert isinstance(task, tpool.Task)
    assert (task.fn, task.args, task.kwargs, task.future) == (fn, (1, 2), {"key": 3}, future)
    assert not future.done()
    task.run()
    task.run()
    assert future.result(0) == ((1, 2), {"key": 3})
    assert threads == [threading.current_thread()]


def test_the_exception_of_a_taken_task_goes_where_it_would_have(busy_pool, uncaught):
    pool = busy_pool()
    future = pool.submit(fail)
    pool.execute(fail)
    for task in pool.queue.drain():
        task.run()
    assert isinstance(future.exception(0), Failure)
    assert [call.exc_type for call in uncaught] == [Failure]


def test_a_taken_task_does_nothing_once_its_future_is_cancelled(busy_pool):
    pool, ran = busy_pool(), []
    future = pool.submit(ran.append, 1)
    task = pool.queue.take()
    assert future.cancel()
    task.run()
    assert ran == []


def test_a_taken_task_that_is_dropped_cancels_its_future(busy_pool):
    pool = busy_pool()
    futures = [pool.submit(int) for _ in range(3)]
    tasks = pool.queue.drain()
    assert not any(future.done() for future in futures)
    del tasks
    assert concurrent.futures.wait(futures, 0).not_done == set()
    assert all(future.cancelled() for future in futures)
    assert_stats(pool, queued=0, cancelled=3)


def test_a_view_is_an_executor_whose_shutdown_does_nothing(make_pool):
    pool = make_pool(1, queue=tpool.PriorityBlockingQueue())
    with pool.options(priority=1) as view:
        assert isinstance(view, concurrent.futures.Executor)
    view.shutdown(cancel_futures=True)
    assert view.submit(abs, -1).result() == 1
    assert not pool.is_shutdown


def test_a_view_keeps_its_pool_alive():
    assert tpool.Executor(1).options().submit(abs, -1).result(PATIENCE) == 1


def test_a_view_changes_neither_its_pool_nor_the_view_it_came_from(busy_pool):
    pool = busy_pool(tpool.PriorityBlockingQueue())
    low = pool.options(priority=5)
    high = low.options(priority=-5)
    for name, executor in {"low": low, "plain": pool, "high": high}.items():
        executor.submit(str, name)
    assert [task.args[0] for task in pool.queue.drain()] == ["high", "plain", "low"]
