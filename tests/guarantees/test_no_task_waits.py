"""No task waits while a worker that may run it sleeps, or while the pool could grow."""

import queue
import threading

import pytest
from harness import OnDelete, size
from support import PATIENCE, eventually

import tpool

WORKERS = 6

POOLS = {
    "standard": dict,
    "queue_first": lambda: {"core_workers": WORKERS},
    "handoff": lambda: {"core_workers": 0, "queue": 0},
    "retiring": lambda: {"keep_alive": 1e-4, "allow_core_timeout": True},
    "priority": lambda: {"queue": tpool.PriorityBlockingQueue()},
    "delay": lambda: {"queue": tpool.DelayQueue()},
}

WAYS_IN = {
    "submit": lambda pool, fn, items: [f.result() for f in [pool.submit(fn, x) for x in items]],
    "map": lambda pool, fn, items: pool.map(fn, items),
    "map of an iterator": lambda pool, fn, items: pool.map(fn, iter(items)),
    "map_unordered": lambda pool, fn, items: pool.map_unordered(fn, items),
}


@pytest.mark.usefixtures("eager_switching")
@pytest.mark.parametrize("way_in", WAYS_IN)
@pytest.mark.parametrize("options", POOLS)
def test_tasks_that_need_each_other_finish(make_pool, options, way_in):
    pool = make_pool(WORKERS, **POOLS[options]())
    meeting = threading.Barrier(WORKERS)
    for quick_tasks in range(size(5, 100)):
        for _ in range(quick_tasks):  # they leave workers idle, waking and finishing
            pool.submit(int).result(PATIENCE)
        arrivals = WAYS_IN[way_in](pool, meeting.wait, [PATIENCE] * WORKERS)
        assert sorted(arrivals) == list(range(WORKERS))


def test_first_item_of_a_map_can_wait_for_the_last(make_pool, gate):
    calls = [lambda: gate.wait(PATIENCE), *[int] * 1000, gate.set]
    assert next(make_pool(2).map(lambda call: call(), calls))


def after_callback(pool, gate, action):
    pool.submit(gate.wait).add_done_callback(lambda _: action())


def after_freeing_result(pool, gate, action):
    pool.submit(lambda: gate.wait() and OnDelete(action))


def after_freeing_argument(pool, gate, action):
    pool.submit(lambda _: gate.wait(), OnDelete(action))


@pytest.mark.parametrize("after", [after_callback, after_freeing_result, after_freeing_argument])
def test_task_does_not_wait_behind_code_that_follows_another(make_pool, gate, after):
    pool, seen = make_pool(2), queue.SimpleQueue()

    def wait_for_a_new_task():
        ran = threading.Event()
        pool.submit(ran.set)
        seen.put(ran.wait(PATIENCE))

    after(pool, gate, wait_for_a_new_task)
    gate.set()
    assert seen.get(timeout=2 * PATIENCE)


def test_task_does_not_wait_for_an_initializer_while_a_worker_is_free(make_pool, gate):
    initializers = iter([int, lambda: gate.wait(PATIENCE)])
    pool = make_pool(2, initializer=lambda: next(initializers)())
    first = pool.submit(threading.current_thread).result(PATIENCE)
    pool.prestart()
    assert pool.submit(threading.current_thread).result(PATIENCE) is first


def test_last_worker_to_retire_strands_no_task(make_pool):
    pool = make_pool(1, keep_alive=1e-6, allow_core_timeout=True)
    for number in range(size(200, 20_000)):
        assert pool.submit(abs, number).result(PATIENCE) == number
    eventually(lambda: pool.stats().workers == 0)
