"""Monitoring reads the counts of tasks as counters, so none of them ever falls."""

import contextlib
import itertools
import threading

import pytest
from harness import FailingFactory, assert_balanced, size
from support import PATIENCE, occupy

import tpool

COUNTS = ("submitted", "succeeded", "failed", "cancelled", "rejected")

WAYS_IN = {
    "submit": lambda pool: pool.submit(int),
    "execute": lambda pool: pool.execute(int),
    "map": lambda pool: list(pool.map(int, "123")),
    "map of an iterator": lambda pool: list(pool.map(int, iter("123"))),
    "invoke_all": lambda pool: pool.invoke_all([int, int]),
}


def assert_never_fall(snapshots):
    for before, after in itertools.pairwise(snapshots):
        assert all(getattr(before, name) <= getattr(after, name) for name in COUNTS), (
            before,
            after,
        )


@pytest.mark.parametrize("way_in", WAYS_IN)
@pytest.mark.parametrize("busy_workers", [0, 1])
@pytest.mark.parametrize("growth", ["threads_first", "queue_first"])
def test_no_count_falls_when_a_worker_cannot_start(make_pool, gate, growth, busy_workers, way_in):
    failing, snapshots = FailingFactory(range(busy_workers, 100)), []

    def factory(**options):
        snapshots.append(pool.stats())
        return failing(**options)

    pool = make_pool(4, core_workers=0, queue=0, growth=growth, thread_factory=factory)
    occupy(pool, gate, busy_workers)
    with pytest.raises(RuntimeError):
        WAYS_IN[way_in](pool)
    assert_never_fall([*snapshots, pool.stats()])
    gate.set()
    assert_balanced(pool)


@pytest.mark.parametrize("way_in", WAYS_IN)
@pytest.mark.parametrize("policy", ["abort", "discard", "discard_oldest", "caller_runs"])
def test_another_thread_never_sees_a_count_fall(make_pool, policy, way_in):
    factory, finished = FailingFactory(range(0, 10**6, 2)), threading.Event()
    pool = make_pool(
        2,
        queue=1,
        on_reject=policy,
        keep_alive=1e-5,
        allow_core_timeout=True,
        thread_factory=factory,
    )

    def snapshots():
        while not finished.wait(1e-5):
            yield pool.stats()

    watcher = make_pool(1).submit(assert_never_fall, snapshots())
    try:
        for _ in range(size(200, 5000)):
            with contextlib.suppress(RuntimeError, tpool.CancelledError):
                WAYS_IN[way_in](pool)
    finally:
        finished.set()
    watcher.result(PATIENCE)
