"""A cancelled task gives up its place and arguments at once, and a finished one holds none."""

import concurrent.futures
import weakref

import pytest
from harness import Payload
from support import PATIENCE, occupy

import tpool

CANCELLATIONS = {
    "cancel": lambda pool, future: future.cancel(),
    "interrupt": lambda pool, future: future.interrupt(),
    "drain": lambda pool, future: pool.queue.drain(),
    "shutdown": lambda pool, future: pool.shutdown(wait=False, cancel_futures=True),
    "shutdown_now": lambda pool, future: pool.shutdown_now(),
}

QUEUES = [
    tpool.LinkedBlockingQueue,
    tpool.ArrayBlockingQueue,
    tpool.LinkedBlockingDeque,
    tpool.PriorityBlockingQueue,
    tpool.DelayQueue,
]


class Ignore:
    def __call__(self, *args, **kwargs):
        pass


def submit_payloads(pool, count=1):
    """Return a future, and a set that holds its function and arguments while they live."""
    fn, args, keyword = Ignore(), [Payload() for _ in range(count)], Payload()
    return pool.submit(fn, *args, key=keyword), weakref.WeakSet([fn, *args, keyword])


@pytest.mark.parametrize("cancel", CANCELLATIONS)
@pytest.mark.parametrize("queue", QUEUES)
def test_cancelled_task_is_gone_at_once(make_pool, gate, queue, cancel):
    pool = make_pool(1, queue=queue(1))
    occupy(pool, gate)
    future, held = submit_payloads(pool)
    assert len(held) == 3
    CANCELLATIONS[cancel](pool, future)
    assert future.cancelled()
    assert not held
    assert pool.queue.remaining_capacity == 1
    for module in (tpool, concurrent.futures):
        assert module.wait([future], 0).done == {future}
        assert list(module.as_completed([future], 0)) == [future]


@pytest.mark.parametrize("count", [0, 1, 5])
def test_finished_task_holds_no_arguments(make_pool, gate, count):
    pool = make_pool(1)
    occupy(pool, gate)
    future, held = submit_payloads(pool, count)
    gate.set()
    future.result(PATIENCE)
    assert not held


@pytest.mark.parametrize("policy", ["discard", "caller_runs", lambda task, pool: None])
def test_rejected_task_holds_no_arguments(make_pool, gate, policy):
    pool = make_pool(1, queue=0, on_reject=policy)
    occupy(pool, gate)
    future, held = submit_payloads(pool)
    assert future.done()
    assert not held


@pytest.mark.parametrize("kind", [list, iter])
def test_closed_map_holds_no_arguments(make_pool, gate, kind):
    pool, items = make_pool(1), [Payload() for _ in range(3)]
    occupy(pool, gate)
    held, results = weakref.WeakSet(items), pool.map(id, kind(items), timeout=0)
    del items
    with pytest.raises(TimeoutError):
        next(results)
    assert not held
    assert len(pool.queue) == 0
