"""A reader of many results gets each one without waiting for later tasks."""

import itertools
import threading
import time

import pytest
from calls import MOMENT, read_until
from support import PATIENCE

import tpool

ITEMS = range(300)


def completed(pool, fn, items, timeout=None):
    futures = [pool.submit(fn, item) for item in items]
    return (future.result() for future in tpool.as_completed(futures, timeout))


@pytest.fixture(params=[tpool.Executor.map, tpool.Executor.map_unordered, completed])
def stream(request):
    return request.param


def test_tasks_may_wait_for_the_reader_to_see_the_last_result(make_pool, stream, given):
    turn, seen = threading.Semaphore(), []
    for result in stream(
        make_pool(1), lambda n: turn.acquire(timeout=PATIENCE) and n, given(ITEMS)
    ):
        seen.append(result)
        turn.release()
    assert seen == list(ITEMS)


def stuck_from(gate, first_stuck):
    def task(n):
        time.sleep(0.0001)
        return n if n < first_stuck else gate.wait(PATIENCE)

    return task


def test_results_come_although_all_later_tasks_are_stuck(make_pool, stream, given, gate):
    results = stream(make_pool(1), stuck_from(gate, 100), given(ITEMS))
    assert list(itertools.islice(results, 100)) == list(range(100))


def test_the_timeout_still_ends_the_wait(make_pool, stream, given, gate):
    results = stream(make_pool(1), stuck_from(gate, 20), given(ITEMS), timeout=MOMENT)
    seen = read_until(TimeoutError, results)
    assert seen == list(range(len(seen)))
