"""map_unordered()."""

import itertools
import operator
import threading
import weakref

import pytest
from calls import MOMENT, Failure, Job, assert_stats, await_stats, fail, read_until
from support import PATIENCE, eventually

import tpool


def test_results_come_in_order_of_completion(make_pool, given):
    pool, events = make_pool(4), [threading.Event() for _ in range(4)]
    mapped = pool.map_unordered(lambda n: events[n].wait(PATIENCE) and n, given(range(4)))
    for n in 2, 0, 3, 1:
        events[n].set()
        assert next(mapped) == n
    assert list(mapped) == []


@pytest.mark.parametrize("size", [0, 1, 1000])
@pytest.mark.parametrize("buffersize", [None, 1, 7])
def test_every_item_of_the_zipped_input_comes_once(make_pool, given, size, buffersize):
    inputs = given(range(size)), itertools.count()
    mapped = make_pool(3).map_unordered(operator.add, *inputs, buffersize=buffersize)
    assert sorted(mapped) == list(range(0, 2 * size, 2))


@pytest.mark.parametrize(
    ("workers", "buffersize", "ahead"), [(1, None, 64), (16, None, 64), (17, None, 68), (2, 5, 5)]
)
def test_the_input_is_read_only_so_far_ahead(make_pool, given, workers, buffersize, ahead):
    pool = make_pool(workers)
    mapped = pool.map_unordered(abs, given(range(500)), buffersize=buffersize)
    assert_stats(pool, submitted=ahead)
    for read, _ in enumerate(mapped, 1):
        assert pool.stats().submitted <= read + ahead


@pytest.mark.parametrize("policy", ["abort", "discard", "discard_oldest", "block"])
@pytest.mark.parametrize("capacity", [1, 4])
def test_by_default_it_does_not_overfill_a_bounded_pool(make_pool, given, policy, capacity):
    pool = make_pool(2, queue=capacity, on_reject=policy)
    assert sorted(pool.map_unordered(abs, given(range(300)))) == list(range(300))
    assert_stats(pool, rejected=0)


def test_endless_input_runs_in_constant_memory(make_pool):
    alive = weakref.WeakSet()

    def source():
        while True:
            alive.add(item := Failure())
            yield item

    mapped = make_pool(2).map_unordered(lambda item: item, source(), buffersize=8)
    assert max(len(alive) for _ in itertools.islice(mapped, 2000)) <= 16


def test_a_slow_item_does_not_stop_the_stream(make_pool, gate):
    source = itertools.chain([1], itertools.repeat(0))
    mapped = make_pool(2).map_unordered(Job(gate, hold=1), source, buffersize=2)
    assert list(itertools.islice(mapped, 200)) == [0] * 200


def test_an_exception_is_raised_and_cancels_the_rest(make_pool, given, gate):
    pool, job = make_pool(1), Job(gate, hold=1)
    mapped = pool.map_unordered(lambda n: job(n) or fail(), given(range(9)))
    eventually(lambda: job.started == [0, 1])
    assert read_until(Failure, mapped) == []
    assert_stats(pool, failed=1, running=1, cancelled=7)


def test_stop_iteration_becomes_runtime_error(make_pool):
    assert read_until(RuntimeError, make_pool(1).map_unordered(fail, [StopIteration])) == []


def test_return_exceptions_yields_them_and_goes_on(make_pool, given):
    errors = [Failure(), StopIteration(), TimeoutError(), SystemExit()]
    assert list(make_pool(1).map_unordered(fail, given(errors), return_exceptions=True)) == errors


def test_return_exceptions_yields_a_cancellation_too(make_pool, gate):
    pool = make_pool(1, queue=0, on_reject="discard")
    mapped = pool.map_unordered(gate.wait, [PATIENCE] * 2, buffersize=2, return_exceptions=True)
    assert isinstance(next(mapped), tpool.CancelledError)
    gate.set()
    assert list(mapped) == [True]


def test_an_error_in_the_input_is_raised_even_with_return_exceptions(make_pool):
    source = (n if n < 3 else fail() for n in range(9))
    mapped = make_pool(1).map_unordered(abs, source, buffersize=1, return_exceptions=True)
    assert read_until(Failure, mapped) == [0, 1, 2]


@pytest.mark.parametrize("return_exceptions", [False, True])
def test_a_timeout_is_raised_and_cancels_the_rest(make_pool, given, gate, return_exceptions):
    pool = make_pool(1)
    mapped = pool.map_unordered(
        gate.wait, given([PATIENCE] * 4), timeout=MOMENT, return_exceptions=return_exceptions
    )
    await_stats(pool, running=1)
    assert read_until(TimeoutError, mapped) == []
    assert_stats(pool, cancelled=3)


@pytest.mark.parametrize("method", ["map", "map_unordered"])
def test_the_timeout_covers_waiting_for_room(make_pool, given, gate, method):
    pool = make_pool(1, queue=1, on_reject="block")
    with pytest.raises(TimeoutError):
        list(getattr(pool, method)(gate.wait, given([PATIENCE] * 4), timeout=MOMENT))


def test_closing_cancels_the_rest_and_reads_no_more(make_pool, given, gate):
    pool = make_pool(1)
    mapped = pool.map_unordered(Job(gate, hold=1), given(range(100)), buffersize=5)
    assert next(mapped) == 0
    await_stats(pool, running=1)
    mapped.close()
    assert list(mapped) == []
    assert_stats(pool, submitted=5, running=1, cancelled=3)


def test_shutdown_now_ends_it(make_pool, given, gate):
    pool = make_pool(1)
    mapped = pool.map_unordered(gate.wait, given([PATIENCE] * 4))
    pool.shutdown_now()
    assert read_until(tpool.CancelledError, mapped) == []


def test_shutdown_with_input_left_is_an_error_and_not_a_short_result(make_pool, given):
    with make_pool(1) as pool:
        mapped = pool.map_unordered(abs, given(range(100)))
    with pytest.raises(RuntimeError, match="after shutdown"):
        list(mapped)


def test_the_length_hint_counts_down(make_pool, given):
    mapped = make_pool(2).map_unordered(abs, given(range(100)))
    assert [operator.length_hint(mapped, -1) for _ in mapped] == list(range(99, -1, -1))


@pytest.mark.parametrize("method", ["map", "map_unordered"])
def test_there_is_no_length_hint_for_input_of_unknown_length(make_pool, method):
    mapped = getattr(make_pool(1), method)(abs, itertools.count(), buffersize=2)
    assert operator.length_hint(mapped, -1) == -1
