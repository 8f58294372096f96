"""RunningTask, iterating over a queue, and pools()."""

import functools
import gc
import math
import threading
import time
import weakref

import pytest
from support import PATIENCE, assert_exits_cleanly, eventually, occupy

import tpool


def only_running(pool):
    eventually(lambda: len(pool.running_tasks()) == 1)
    return pool.running_tasks()[0]


def functions_in(stack):
    return [frame.name for frame in stack]


def first_arguments(tasks):
    return [task.args[0] for task in tasks]


# RunningTask


@pytest.mark.parametrize("args", [(), (1,), (1, 2), (1, 2, 3)])
@pytest.mark.parametrize("kwargs", [{}, {"a": 4}, {"a": 4, "b": 5}])
def test_a_running_task_shows_its_call_and_future(make_pool, gate, args, kwargs):
    pool = make_pool(1)
    future = pool.submit(lambda *_, **__: gate.wait(PATIENCE), *args, **kwargs)
    task = only_running(pool)
    assert (task.args, task.kwargs, task.future) == (args, kwargs, future)


def test_its_future_interrupts_it(make_pool):
    pool = make_pool(1)
    future = pool.submit(tpool.sleep, PATIENCE)
    assert only_running(pool).future.interrupt()
    assert isinstance(future.exception(PATIENCE), tpool.Interrupted)


def test_one_from_execute_has_no_future(make_pool, gate):
    pool = make_pool(1)
    pool.execute(gate.wait, timeout=PATIENCE)
    task = only_running(pool)
    assert (task.kwargs, task.future) == ({"timeout": PATIENCE}, None)


def test_it_can_be_hashed_and_its_repr_has_no_argument(make_pool, gate):
    pool = make_pool(1)
    pool.submit(lambda *_, **__: gate.wait(PATIENCE), ["hunter2"], password="hunter2")
    assert len({only_running(pool), only_running(pool)}) == 1
    assert "hunter2" not in repr(only_running(pool))


def test_the_stack_is_where_the_task_is_now_and_never_a_later_tasks(make_pool, gate, given):
    pool, steps = make_pool(1), threading.Semaphore(0)

    def connect():
        steps.acquire(timeout=PATIENCE)

    def read():
        steps.acquire(timeout=PATIENCE)

    def fetch(number):
        connect()
        read()

    mapped = pool.map(fetch, given([0, 1]))
    task = only_running(pool)
    eventually(lambda: functions_in(task.stack())[:2] == ["fetch", "connect"])
    frame = task.stack()[0]
    assert (frame.filename, frame.line) == (__file__, "connect()")
    steps.release()
    eventually(lambda: functions_in(task.stack())[:2] == ["fetch", "read"])
    steps.release()
    next(mapped)
    eventually(lambda: [each.args for each in pool.running_tasks()] == [(1,)])
    assert (task.args, task.stack()) == ((0,), [])
    steps.release(2)


def test_a_task_that_has_ended_keeps_its_arguments_only_while_it_is_held(make_pool, gate):
    pool, argument = make_pool(1), threading.Event()
    future = pool.submit(lambda _: gate.wait(PATIENCE), argument)
    task, reference = only_running(pool), weakref.ref(argument)
    del argument
    gate.set()
    future.result()
    assert task.args == (reference(),)
    del task
    eventually(lambda: reference() is None)


def test_reading_a_stack_keeps_no_local_alive_while_the_reader_is_blocked(make_pool):
    pool, go, freed = make_pool(1), threading.Lock(), threading.Lock()

    class Local:
        def __del__(self):
            freed.release()

    def task():
        _ = Local()
        go.acquire(timeout=PATIENCE)
        time.sleep(0.05)  # until the reader runs no more code

    go.acquire()
    freed.acquire()
    pool.submit(task)
    eventually(only_running(pool).stack)
    go.release()
    assert freed.acquire(timeout=PATIENCE)


def test_an_abandoned_task_is_no_longer_running(make_pool, gate):
    pool = make_pool(1, abandon_after=0.01)
    (future,) = occupy(pool, gate)
    task = only_running(pool)
    future.interrupt()
    future.exception(PATIENCE)
    assert pool.running_tasks() == []
    eventually(lambda: functions_in(task.stack())[:2] == ["hold", "wait"])


# The queue

ORDERS = {
    "linked": (tpool.LinkedBlockingQueue, [{}] * 4, [0, 1, 2, 3]),
    "ring": (functools.partial(tpool.ArrayBlockingQueue, 4), [{}] * 4, [0, 1, 2, 3]),
    "deque": (tpool.LinkedBlockingDeque, [{"front": n % 2 == 1} for n in range(4)], [3, 1, 0, 2]),
    "priority": (
        tpool.PriorityBlockingQueue,
        [{"priority": priority} for priority in (5, 0.5, 5, -1, 0.25)],
        [3, 4, 1, 0, 2],
    ),
    "delay": (
        tpool.DelayQueue,
        [{"delay": delay} for delay in (900, math.inf, 0, 300)],
        [2, 3, 0, 1],
    ),
    "keys": (tpool.LinkedBlockingQueue, [{"key": key} for key in "aabbc"], [0, 2, 4, 1, 3]),
}


@pytest.mark.parametrize(("make_queue", "options", "order"), ORDERS.values(), ids=ORDERS)
def test_iterating_shows_the_queues_order_and_takes_nothing(
    make_pool, gate, make_queue, options, order
):
    pool = make_pool(1, queue=make_queue())
    occupy(pool, gate)
    futures = [pool.options(**each).submit(abs, number) for number, each in enumerate(options)]
    assert first_arguments(pool.queue) == order
    assert [task.future for task in pool.queue] == [futures[number] for number in order]
    for task in pool.queue:
        task.run()
    del task
    gc.collect()
    assert not any(future.done() for future in futures)
    assert first_arguments(pool.queue.drain()) == order


def test_a_ring_is_shown_across_its_holes_and_its_end(make_pool, gate):
    pool, waiting = make_pool(1, queue=tpool.ArrayBlockingQueue(5)), {}
    occupy(pool, gate)
    for number in range(40):
        waiting[number] = pool.submit(abs, number)
        assert first_arguments(pool.queue) == list(waiting)
        if len(waiting) == 5:
            waiting.pop(list(waiting)[number % 3]).cancel()


def test_a_workers_first_task_comes_first(make_pool, gate):
    pool = make_pool(1, initializer=gate.wait, initargs=[PATIENCE], growth="queue_first")
    futures = [pool.submit(abs, number) for number in range(3)]
    assert [task.future for task in pool.queue] == futures


def test_a_queue_with_no_pool_or_no_task_is_empty(make_pool, gate):
    pool = make_pool(1, queue=0)
    occupy(pool, gate)
    assert list(tpool.LinkedBlockingQueue()) == list(pool.queue) == []


def test_the_iterator_is_a_snapshot(make_pool, gate):
    pool = make_pool(1)
    occupy(pool, gate)
    future = pool.submit(int, "ff", base=16)
    tasks = iter(pool.queue)
    gate.set()
    assert future.result() == 255
    assert [(task.fn, task.args, task.kwargs) for task in tasks] == [(int, ("ff",), {"base": 16})]


def test_a_maps_calls_are_shown_one_by_one(make_pool, mid_map):
    pool = make_pool(1)
    mapped, _ = mid_map(pool)
    pool.submit(abs, 10)
    assert only_running(pool).args == (2,)
    assert first_arguments(pool.queue) == [3, 4, 5, 6, 7, 8, 9, 10]
    mapped.close()


@pytest.mark.parametrize("propagates", [False, True])
def test_a_map_over_several_inputs_shows_just_their_items(make_pool, gate, given, propagates):
    pool = make_pool(1, propagate_context=propagates)
    occupy(pool, gate)
    mapped = pool.map(pow, given([2, 3]), given([4, 5]))
    assert [(task.args, task.kwargs) for task in pool.queue] == [((2, 4), {}), ((3, 5), {})]
    gate.set()
    assert list(mapped) == [16, 243]


# pools()


def test_pools_lists_those_that_live_oldest_first(make_pool, gate):
    made = [make_pool(1) for _ in range(5)] + [make_pool(1, kind=tpool.ScheduledExecutor)]
    assert tpool.pools()[-6:] == made
    occupy(made[0], gate)
    made[0].shutdown(wait=False)
    made.pop(1).shutdown()
    assert tpool.pools()[-5:] == made


def test_pools_keeps_none_alive_and_runs_no_code_of_theirs():
    class Odd(tpool.Executor):
        __eq__ = __hash__ = __bool__ = None

    pool = Odd(1)
    assert tpool.pools()[-1] is pool
    reference = weakref.ref(pool)
    del pool
    assert reference() is None


def test_pools_has_those_that_libraries_make_after_install():
    program = """
        import asyncio, tpool
        tpool.install()
        async def main():
            await asyncio.to_thread(int)
            print([pool.name for pool in tpool.pools()])
        asyncio.run(main())
        print(tpool.pools())
    """
    assert assert_exits_cleanly(program) == "['asyncio']\n[]\n"
