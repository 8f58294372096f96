"""map() has the standard semantics, whether its input is a sequence or has to be iterated."""

import concurrent.futures
import itertools
import operator
import threading
import weakref

import pytest
from calls import MOMENT, Failure, Job, echo, fail, read_until
from support import PATIENCE, eventually, occupy

import tpool


@pytest.mark.parametrize("workers", [1, 4])
@pytest.mark.parametrize(
    "make_iterables",
    [
        list,
        lambda: [[]],
        lambda: [[None]],
        lambda: [range(3000)],
        lambda: [range(2**70, 0, -(2**67))],
        lambda: [[1, 2, 3], (4, 5), range(9)],
        lambda: [[1, 2], []],
        lambda: [range(2**70), [1, 2]],
        lambda: [itertools.count(), "abc", {1: 2, 3: 4}],
        lambda: [iter(range(7))] * 2,
        lambda: [range(3)] * 20,
    ],
)
def test_the_results_are_those_of_the_zipped_input_in_order(make_either, workers, make_iterables):
    expected = [(args, {}) for args in zip(*make_iterables(), strict=False)]
    assert list(make_either(workers).map(echo, *make_iterables(), chunksize=7)) == expected


def test_the_order_is_the_inputs_although_later_items_finish_first(make_either, given):
    events = [threading.Event() for _ in range(4)]

    def after_the_next(n):
        assert n == 3 or events[n + 1].wait(PATIENCE)
        events[n].set()
        return n

    assert list(make_either(4).map(after_the_next, given(range(4)))) == [0, 1, 2, 3]


def test_a_slow_item_holds_up_no_other(make_either, given, gate):
    job = Job(gate, hold=99)
    make_either(2).map(job, given(range(99, -1, -1)))
    eventually(lambda: len(job.started) == 100)


def test_the_input_is_read_at_the_call(make_either, gate):
    pool, items = make_either(1), [1, 2, 3]
    occupy(pool, gate)
    mapped = pool.map(str, items)
    items[:] = [9]
    gate.set()
    assert list(mapped) == ["1", "2", "3"]


def test_items_run_while_the_input_is_still_blocked(make_either):
    ran = threading.Event()

    def source():
        yield ran.set
        assert ran.wait(PATIENCE)
        yield int

    assert list(make_either(1).map(operator.call, source())) == [None, 0]


def test_an_error_in_the_input_comes_out_of_the_call_and_earlier_items_run(make_either):
    ran = []
    with make_either(1) as pool, pytest.raises(Failure):
        pool.map(ran.append, (n if n < 2 else fail() for n in range(5)))
    assert ran == [0, 1]


def test_an_input_that_is_not_iterable_is_an_error_at_the_call(make_either):
    with pytest.raises(TypeError, match="not iterable"):
        make_either(1).map(echo, [1], 2)


@pytest.mark.parametrize("error", [Failure, SystemExit, TimeoutError, GeneratorExit])
def test_an_exception_comes_in_its_items_place(make_either, given, error):
    mapped = make_either(2).map(lambda n: fail(error) if n == 2 else n, given(range(5)))
    assert read_until(error, mapped) == [0, 1]


def test_an_exception_cancels_the_rest_once_it_is_read(make_either, given, gate):
    job = Job(gate, hold=1)
    with make_either(1) as pool:
        mapped = pool.map(lambda n: job(n) or fail(), given(range(9)))
        eventually(lambda: job.started == [0, 1])
        assert read_until(Failure, mapped) == []
        gate.set()
    assert job.started == [0, 1]


def test_stop_iteration_becomes_runtime_error(make_either, given):
    with pytest.raises(RuntimeError, match="^generator raised StopIteration$") as caught:
        list(make_either(1).map(fail, given([StopIteration])))
    assert isinstance(caught.value.__cause__, StopIteration)


@pytest.mark.parametrize("close", [False, True])
def test_giving_up_an_unstarted_iterator_cancels_nothing(make_either, given, gate, close):
    job = Job(gate, hold=0)
    with make_either(1) as pool:
        mapped = pool.map(job, given(range(5)))
        if close:
            mapped.close()
            assert list(mapped) == []
        del mapped
        gate.set()
    assert job.started == list(range(5))


@pytest.mark.parametrize("close", [False, True])
def test_giving_up_a_started_iterator_cancels_the_rest(make_either, mid_map, gate, close):
    with make_either(1) as pool:
        mapped, started = mid_map(pool)
        if close:
            mapped.close()
            assert list(mapped) == []
        del mapped
        gate.set()
    assert started == [0, 1, 2]


@pytest.mark.parametrize("timeout", [-1, 0, MOMENT])
def test_a_timeout_cancels_the_rest(make_either, given, gate, timeout):
    job = Job(gate, hold=0)
    with make_either(1) as pool:
        mapped = pool.map(job, given(range(5)), timeout=timeout)
        eventually(lambda: job.started)
        assert read_until(TimeoutError, mapped) == []
        gate.set()
    assert job.started == [0]


def test_results_that_are_ready_outlast_the_timeout(make_either, given):
    with make_either(1) as pool:
        mapped = pool.map(str, given(range(3)), timeout=0)
    assert list(mapped) == ["0", "1", "2"]


def test_a_result_that_has_been_read_is_not_kept(make_either, given):
    with make_either(1) as pool:
        mapped = pool.map(Failure, given(range(3)))
    for _ in range(3):
        reference = weakref.ref(next(mapped))
        eventually(lambda reference=reference: reference() is None)


def test_a_map_keeps_its_place_among_other_tasks(make_either, given, gate):
    order = []
    with make_either(1) as pool:
        occupy(pool, gate)
        pool.submit(order.append, 0)
        pool.map(order.append, given([1, 2]))
        pool.submit(order.append, 3)
        pool.map(order.append, given([4, 5]))
        gate.set()
    assert order == list(range(6))


def test_after_shutdown_only_an_empty_map_is_accepted(make_either, given):
    pool = make_either(1)
    pool.shutdown()
    assert list(pool.map(int, given([]))) == []
    with pytest.raises(RuntimeError, match="^cannot schedule new futures after shutdown$"):
        pool.map(int, given([1]))


def test_shutdown_in_mid_map_lets_it_finish(make_either, mid_map, gate):
    pool = make_either(1)
    mapped, _ = mid_map(pool)
    pool.shutdown(wait=False)
    gate.set()
    assert list(mapped) == list(range(1, 10))


def test_cancel_futures_in_mid_map_ends_it_after_the_running_item(make_either, mid_map, gate):
    pool = make_either(1)
    mapped, _ = mid_map(pool)
    pool.shutdown(wait=False, cancel_futures=True)
    gate.set()
    assert read_until(concurrent.futures.CancelledError, mapped) == [1, 2]


def test_a_failed_initializer_breaks_a_map(make_either, given, gate):
    pool = make_either(1, initializer=lambda: gate.wait(PATIENCE) and fail())
    mapped = pool.map(int, given(range(3)))
    gate.set()
    assert read_until(tpool.BrokenThreadPool, mapped) == []


def test_a_map_outlives_its_pool(either_class, given):
    assert list(either_class(2).map(abs, given(range(100)))) == list(range(100))


def test_a_range_too_long_to_count_can_be_mapped(make_pool):
    assert list(make_pool(1).map(max, [1, 2, 3], range(10**30), buffersize=1)) == [1, 2, 3]
