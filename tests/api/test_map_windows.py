"""Both maps over input that is longer than their buffer, while things change around them."""

import concurrent.futures
import contextvars
import itertools
import operator

import pytest
from calls import MOMENT, Failure, Job, assert_stats, await_stats, fail, read_until
from support import PATIENCE, eventually

import tpool

WINDOW = 64  # from here up, a sequence is submitted in batches
ITEMS = range(5 * WINDOW + 3)


@pytest.fixture(params=["map", "map_unordered"])
def stream(request, given):
    """stream(pool, fn, items): either map of either kind of input, WINDOW items ahead."""

    def start(pool, fn, items=ITEMS, **options):
        return getattr(pool, request.param)(fn, given(items), buffersize=WINDOW, **options)

    return start


@pytest.fixture
def stuck_stream(stream, gate):
    """stuck_stream(pool): 0 and 1 are ready, 2 is running and the rest of the window is queued."""

    def start(pool, **options):
        job = Job(gate, hold=2)
        mapped = stream(pool, job, **options)
        eventually(lambda: job.started == [0, 1, 2])
        return mapped

    return start


@pytest.mark.parametrize("size", [WINDOW - 1, WINDOW, WINDOW + 1, 2 * WINDOW, 3000])
@pytest.mark.parametrize("growth", ["threads_first", "queue_first"])
def test_every_item_comes_once_and_the_window_holds(make_pool, stream, growth, size):
    pool, seen = make_pool(4, growth=growth), []
    mapped = stream(pool, abs, range(size))
    for result in mapped:
        seen.append(result)
        assert pool.stats().submitted <= len(seen) + WINDOW
        assert operator.length_hint(mapped, -1) == size - len(seen)
    assert sorted(seen) == list(range(size))
    assert_stats(pool, submitted=size, succeeded=size)


def test_the_window_is_full_whenever_the_reader_waits(make_pool, stream, gate, background):
    pool = make_pool(1)
    reading = background(list, stream(pool, Job(gate, hold=10)))
    eventually(lambda: pool.stats().submitted >= 10 + WINDOW)
    gate.set()
    assert reading.result(PATIENCE) == list(ITEMS)


@pytest.mark.parametrize("method", ["map", "map_unordered"])
def test_a_list_is_read_lazily_too(make_pool, method):
    items = list(ITEMS)
    mapped = getattr(make_pool(1), method)(abs, items, buffersize=WINDOW)
    items[WINDOW:] = [-1] * 1000
    assert list(mapped) == [*range(WINDOW), *[1] * 1000]


def test_an_exception_in_a_later_window_comes_in_its_place(make_pool, stream):
    mapped = stream(make_pool(1), lambda n: fail() if n == 200 else n)
    assert read_until(Failure, mapped) == list(range(200))


@pytest.mark.parametrize("read", [1, WINDOW - 1, WINDOW + 5])
def test_closing_cancels_all_that_is_queued(make_pool, stream, gate, read):
    pool = make_pool(1)
    mapped = stream(pool, Job(gate, hold=read))
    assert list(itertools.islice(mapped, read)) == list(range(read))
    await_stats(pool, running=1, succeeded=read)
    mapped.close()
    assert_stats(pool, queued=0, cancelled=pool.stats().submitted - read - 1)


def test_dropping_it_unstarted_runs_the_first_window(make_pool, stuck_stream, gate):
    with make_pool(1) as pool:
        stuck_stream(pool)
        gate.set()
    assert_stats(pool, submitted=WINDOW, succeeded=WINDOW)


def test_a_timeout_comes_after_the_ready_results(make_pool, stuck_stream):
    pool = make_pool(1)
    assert read_until(TimeoutError, stuck_stream(pool, timeout=MOMENT)) == [0, 1]
    assert_stats(pool, queued=0, running=1)


def test_shutdown_now_returns_the_window_and_ends_the_map(make_pool, stuck_stream, gate):
    pool = make_pool(1)
    mapped = stuck_stream(pool)
    assert [task.args for task in pool.shutdown_now()] == [(n,) for n in range(3, WINDOW)]
    gate.set()
    assert set(read_until((RuntimeError, tpool.CancelledError), mapped)) <= {0, 1, 2}


def test_items_that_are_drained_and_run_reach_the_reader(make_pool, stuck_stream, gate, background):
    pool = make_pool(1)
    mapped = stuck_stream(pool)
    tasks = pool.queue.drain()
    gate.set()
    reading = background(sorted, mapped)
    assert not tpool.wait([reading], MOMENT).done
    for task in reversed(tasks):
        task.run()
    assert reading.result(PATIENCE) == list(ITEMS)


def test_an_item_that_is_taken_and_dropped_ends_the_map(make_pool, stuck_stream, gate):
    pool = make_pool(1)
    mapped = stuck_stream(pool)
    pool.queue.take()
    gate.set()
    await_stats(pool, running=0, queued=0)
    assert set(read_until(tpool.CancelledError, mapped)) <= {0, 1, 2}


def test_closing_cancels_an_item_that_has_been_taken(make_pool, stuck_stream):
    pool = make_pool(1)
    mapped = stuck_stream(pool)
    next(mapped)
    task = pool.queue.take()
    mapped.close()
    assert task.future.cancelled()


def test_it_goes_on_while_the_pool_is_resized(make_pool, stream):
    pool, seen = make_pool(2, on_reject="block"), []
    sizes = itertools.cycle([(1, 5), (4, float("inf")), (2, 500), (3, float("inf"))])
    for result in stream(pool, abs, range(2000)):
        seen.append(result)
        if len(seen) % 50 == 0:
            workers, capacity = next(sizes)
            pool.resize(max_workers=workers, capacity=capacity)
    assert sorted(seen) == list(range(2000))


def test_a_patch_made_in_mid_map_wraps_the_later_items(make_pool, stream, monkeypatch):
    standard = concurrent.futures.ThreadPoolExecutor
    mapped, original = stream(make_pool(1), abs), standard.submit
    monkeypatch.setattr(standard, "submit", lambda pool, fn, n: original(pool, operator.neg, n))
    assert list(mapped) == [n if n < WINDOW else -n for n in ITEMS]


def test_later_items_run_in_the_context_of_the_reader(make_pool, stream):
    where = contextvars.ContextVar("where", default="reader")
    pool, caller = make_pool(1, propagate_context=True), contextvars.Context()
    caller.run(where.set, "caller")
    mapped = caller.run(stream, pool, lambda _: where.get())
    assert list(mapped) == ["caller"] * WINDOW + ["reader"] * (len(ITEMS) - WINDOW)
