"""What map() adds to the standard one, and controlling a pool in the middle of a map."""

import itertools
import operator
import threading
from datetime import timedelta

import pytest
from calls import MOMENT, Job, assert_stats, await_stats, echo, read_until, results
from support import PATIENCE, occupy

import tpool


def test_a_timeout_may_be_a_timedelta(make_pool, given, gate):
    mapped = make_pool(1).map(gate.wait, given([PATIENCE]), timeout=timedelta(seconds=MOMENT))
    assert read_until(TimeoutError, mapped) == []


def test_buffersize_reads_that_far_ahead_of_the_results(make_pool):
    source = itertools.count()
    mapped = make_pool(2).map(str, source, buffersize=3)
    assert list(itertools.islice(mapped, 5)) == list("01234")
    assert next(source) == 5 + 3


def test_buffersize_limits_what_is_submitted_of_a_list(make_pool):
    pool = make_pool(2)
    mapped = pool.map(abs, list(range(50)), buffersize=3)
    assert_stats(pool, submitted=3)
    assert list(mapped) == list(range(50))


@pytest.mark.parametrize("buffersize", [None, 2])
def test_the_length_hint_counts_down(make_pool, given, buffersize):
    mapped = make_pool(2).map(echo, given(range(5)), range(9), buffersize=buffersize)
    assert operator.length_hint(mapped) == 5
    assert [operator.length_hint(mapped, -1) for _ in mapped] == [4, 3, 2, 1, 0]


def test_stats_count_items_as_tasks(make_pool, mid_map):
    pool = make_pool(1)
    mapped, _ = mid_map(pool)
    assert_stats(pool, submitted=10, succeeded=2, running=1, queued=7)
    assert len(pool.queue) == pool._work_queue.qsize() == 7
    assert [type(task.fn) for task in pool.running_tasks()] == [Job]
    mapped.close()
    assert_stats(pool, submitted=10, cancelled=7, running=1, queued=0)


def test_shutdown_now_in_mid_map_returns_the_queued_items(make_pool, mid_map, gate):
    pool = make_pool(1)
    mapped, _ = mid_map(pool)
    tasks = pool.shutdown_now()
    assert [(task.args, task.future.cancelled()) for task in tasks] == [
        ((n,), True) for n in range(3, 10)
    ]
    gate.set()
    assert read_until(tpool.CancelledError, mapped) == [1, 2]


def test_shutdown_now_interrupts_every_running_item(make_pool, given):
    def sleep(_):
        with pytest.raises(tpool.Interrupted):
            tpool.sleep(PATIENCE)
        return "interrupted"

    pool = make_pool(3)
    mapped = pool.map(sleep, given(range(5)))
    await_stats(pool, running=3)
    pool.shutdown_now()
    assert read_until(tpool.CancelledError, mapped) == ["interrupted"] * 3


@pytest.mark.parametrize(
    "take", [lambda queue: [queue.take(), queue.poll()], lambda queue: queue.drain()]
)
def test_items_that_are_taken_and_run_reach_the_reader(make_pool, mid_map, gate, take):
    pool = make_pool(1)
    mapped, started = mid_map(pool)
    tasks = take(pool.queue)
    assert [task.args for task in tasks[:2]] == [(3,), (4,)]
    assert len(pool.queue) == 7 - len(tasks)
    gate.set()
    for task in tasks:
        task.run()
    assert list(mapped) == list(range(1, 10))
    assert sorted(started) == list(range(10))


def test_an_item_that_is_taken_and_dropped_ends_the_map(make_pool, mid_map, gate):
    pool = make_pool(1)
    mapped, _ = mid_map(pool)
    pool.queue.take()
    gate.set()
    assert read_until(tpool.CancelledError, mapped) == [1, 2]


def test_closing_cancels_an_item_that_has_been_taken(make_pool, mid_map):
    pool = make_pool(1)
    mapped, _ = mid_map(pool)
    task = pool.queue.take()
    mapped.close()
    assert task.future.cancelled()


def test_stopping_the_pool_wakes_a_waiting_reader(make_pool, given, gate, background):
    pool = make_pool(1)
    occupy(pool, gate)
    reading = background(read_until, tpool.CancelledError, pool.map(int, given([1, 2])))
    assert not tpool.wait([reading], MOMENT).done
    pool.shutdown_now()
    assert reading.result(PATIENCE) == []


def test_growing_in_mid_map_puts_the_new_workers_on_it(make_pool, mid_map):
    pool = make_pool(1)
    _mapped, _ = mid_map(pool)
    pool.resize(max_workers=4)
    await_stats(pool, running=4, queued=4)


def test_shrinking_in_mid_map_takes_workers_off_it(make_pool, given, gate):
    pool, turns = make_pool(3), threading.Semaphore(0)
    pool.map(lambda _: turns.acquire(timeout=PATIENCE), given(range(10)))
    await_stats(pool, running=3)
    pool.resize(max_workers=1)
    turns.release(7)
    await_stats(pool, workers=1, running=1, succeeded=7)
    turns.release(3)


def test_a_bound_set_in_mid_map_counts_the_items_that_are_left(make_pool, mid_map):
    pool = make_pool(1)
    _mapped, _ = mid_map(pool)
    pool.resize(capacity=8)
    pool.submit(int)
    with pytest.raises(tpool.RejectedError, match="queued=8"):
        pool.submit(int)


def test_items_that_start_make_room_for_a_blocked_submitter(make_pool, given, background):
    pool, turns = make_pool(1), threading.Semaphore(0)
    pool.map(lambda _: turns.acquire(timeout=PATIENCE), given(range(10)))
    pool.resize(capacity=8, on_reject="block")
    blocked = background(pool.submit, int)
    await_stats(pool, blocked_submitters=1)
    turns.release(2)
    await_stats(pool, blocked_submitters=0, succeeded=2, queued=8)
    turns.release(8)
    assert blocked.result().result(PATIENCE) == 0


def test_discard_oldest_in_mid_map_drops_one_item(make_pool, mid_map, gate):
    pool = make_pool(1)
    mapped, _ = mid_map(pool)
    pool.resize(capacity=7, on_reject="discard_oldest")
    pool.submit(int)
    assert_stats(pool, cancelled=1, queued=7)
    gate.set()
    assert read_until(tpool.CancelledError, mapped) == [1, 2]


@pytest.mark.parametrize("policy", ["block", "caller_runs"])
def test_a_long_map_gets_through_a_short_queue(make_pool, given, policy):
    pool = make_pool(2, queue=2, on_reject=policy)
    assert list(pool.map(abs, given(range(500)))) == list(range(500))


def test_a_view_applies_its_options_to_every_item(make_pool, given, gate):
    pool = make_pool(1, queue=tpool.PriorityBlockingQueue())
    occupy(pool, gate)
    pool.map(str, given("cd"))
    pool.options(priority=-1).map(str, given("ab"))
    assert [task.args[0] for task in pool.queue.drain()] == list("abcd")


def test_several_threads_can_map_on_one_pool(make_pool, given, background):
    pool, spans = make_pool(3), [range(n, n + 2000) for n in range(4)]
    readers = [background(lambda span=span: list(pool.map(abs, given(span)))) for span in spans]
    assert results(readers) == [list(span) for span in spans]
    assert_stats(pool, submitted=8000, succeeded=8000, running=0)
