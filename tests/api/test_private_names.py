"""The private names of the standard pool and future that real programs rely on."""

import concurrent.futures
import queue
import threading

import pytest
from calls import MOMENT, Failure, await_stats, fail, results
from support import PATIENCE, eventually, occupy

import tpool


def test_a_future_cannot_finish_while_another_thread_holds_its_condition(make_either, gate):
    returning = threading.Event()
    future = make_either(1).submit(lambda: gate.wait(PATIENCE) and returning.set())
    with future._condition, future._condition:
        gate.set()
        assert returning.wait(PATIENCE)
        threading.Event().wait(MOMENT)
        assert future._state == "RUNNING"
    assert future.result(PATIENCE) is None


def test_the_holder_of_the_condition_can_still_use_the_future(make_either, gate):
    pool = make_either(1)
    occupy(pool, gate)
    future = pool.submit(int)
    with future._condition:
        assert not future.done()
        assert future.cancel()


def test_finishing_notifies_the_condition(make_either, gate):
    [future] = occupy(make_either(1), gate)
    with future._condition:
        gate.set()
        assert future._condition.wait(PATIENCE)
        assert future._state == "FINISHED"


@pytest.mark.parametrize(
    ("fn", "method"), [(int, "add_result"), (fail, "add_exception")], ids=["result", "exception"]
)
def test_waiters_are_told_of_the_outcome(make_either, gate, fn, method):
    told = queue.SimpleQueue()
    pool = make_either(1)
    occupy(pool, gate)
    future = pool.submit(fn)
    future._waiters.append(type("Waiter", (), {method: told.put})())
    gate.set()
    assert told.get(timeout=PATIENCE) is future


def test_a_futures_fields_can_be_written():
    succeeded, failed, error = tpool.Future(), tpool.Future(), Failure()
    succeeded._state, succeeded._result, succeeded._exception = "FINISHED", 42, None
    failed._state, failed._exception, failed._result = "FINISHED", error, None
    assert succeeded.result(0) == 42
    assert failed.exception(0) is error


def test_done_callbacks_is_the_live_list():
    future, calls = tpool.Future(), []
    future.add_done_callback(fail)
    assert future._done_callbacks == [fail]
    future._done_callbacks[:] = [calls.append]
    future.set_result(1)
    assert calls == [future]


def test_a_snapshot_is_done_cancelled_result_and_exception():
    pending, cancelled, succeeded, failed = futures = [tpool.Future() for _ in range(4)]
    cancelled.cancel()
    succeeded.set_result(1)
    failed.set_exception(error := Failure())
    assert {future: future._get_snapshot() for future in futures} == {
        pending: (False, False, None, None),
        cancelled: (True, True, None, None),
        succeeded: (True, False, 1, None),
        failed: (True, False, None, error),
    }


def test_the_pools_fields_are_live(make_either, gate):
    pool = make_either(1, "named")
    work_queue = pool._work_queue
    assert (pool._max_workers, pool._thread_name_prefix) == (1, "named")
    assert (pool._shutdown, pool._broken, pool._threads) == (False, False, set())
    assert work_queue.empty()
    occupy(pool, gate)
    pool.submit(int), pool.submit(int)
    assert (work_queue.qsize(), work_queue.empty()) == (2, False)
    pool.shutdown(wait=False)
    assert pool._shutdown is True


def test_the_old_recipe_for_cancelling_the_backlog_works(make_either, gate):
    pool = make_either(1)
    occupy(pool, gate)
    futures = [pool.submit(int) for _ in range(3)]
    with pytest.raises(queue.Empty):
        while True:
            pool._work_queue.get_nowait().future.cancel()
    assert all(future.cancelled() for future in futures)


def test_threads_is_filled_before_submit_returns(make_either, gate):
    pool = make_either(8)
    for count in range(1, 9):
        pool.submit(gate.wait, PATIENCE)
        assert len(pool._threads) == count


def test_threads_forgets_a_worker_that_has_retired(make_pool):
    pool = make_pool(1, keep_alive=MOMENT, allow_core_timeout=True)
    pool.submit(int).result()
    eventually(lambda: not pool._threads)


def test_writing_max_workers_lets_the_pool_grow(make_either, gate):
    pool = make_either(1)
    pool._max_workers += 2
    occupy(pool, gate, 3)
    assert len(pool._threads) == pool._max_workers == 3


def test_writing_max_workers_below_the_core_lowers_that_too(make_pool):
    pool = make_pool(4, core_workers=3, queue=1)
    pool._max_workers = 2
    assert (pool.core_workers, pool.max_workers) == (2, 2)


def test_writing_the_prefix_names_later_workers(make_either):
    pool = make_either(1, "old")
    pool._thread_name_prefix = "new"
    assert pool.submit(threading.current_thread).result().name == "new_0"


def with_work_queue(work_queue):
    class Recipe(tpool.Executor):
        def __init__(self):
            super().__init__(1)
            self._work_queue = work_queue

    return Recipe


def test_assigning_a_bounded_work_queue_makes_submit_block(make_pool, gate, background):
    pool = make_pool(kind=with_work_queue(queue.Queue(2)))
    occupy(pool, gate)
    futures = [pool.submit(int, 1), pool.submit(int, 2)]
    blocked = background(pool.submit, int, 3)
    await_stats(pool, blocked_submitters=1, queued=2)
    assert (pool._work_queue.maxsize, pool._work_queue.full()) == (2, True)
    gate.set()
    assert results([*futures, blocked.result(PATIENCE)]) == [1, 2, 3]


@pytest.mark.parametrize("kind", [queue.Queue, queue.SimpleQueue])
def test_assigning_an_unbounded_work_queue_sets_no_bound(make_pool, kind):
    assert make_pool(kind=with_work_queue(kind())).capacity is None


@pytest.mark.parametrize("kind", [queue.PriorityQueue, queue.LifoQueue, list])
def test_any_other_work_queue_is_an_error_that_names_the_option(kind):
    with pytest.raises(TypeError, match=f"{kind.__name__}.*queue="):
        with_work_queue(kind())()


def test_overriding_adjust_thread_count_is_an_error_that_names_the_option():
    class Recipe(tpool.Executor):
        def _adjust_thread_count(self):
            pass

    class Derived(Recipe):
        pass

    with pytest.raises(TypeError, match="_adjust_thread_count.*daemon=.*thread_factory="):
        Derived()


def test_a_mixin_written_for_the_standard_pool_works_in_front_of_tpool(make_pool):
    class Doubling(concurrent.futures.ThreadPoolExecutor):
        def submit(self, fn, /, *args):
            return super().submit(lambda: 2 * fn(*args))

    class Joined(Doubling, tpool.Executor):
        pass

    assert list(make_pool(1, kind=Joined).map(abs, [-1, -2])) == [2, 4]
