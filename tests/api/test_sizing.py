"""How a pool grows and shrinks."""

import math
import threading
import time
from datetime import timedelta

import pytest
from calls import AGES, MOMENT, assert_stats, await_stats, fill, results
from support import PATIENCE, eventually, occupy

import tpool

SETTINGS = [
    "core_workers",
    "max_workers",
    "keep_alive",
    "allow_core_timeout",
    "capacity",
    "on_reject",
]


def settings(pool):
    return {name: getattr(pool, name) for name in SETTINGS}


def shapes(pool, gate, tasks):
    """(workers, queued) after each of that many blocking tasks."""
    seen = []
    for _ in range(tasks):
        pool.submit(gate.wait, PATIENCE)
        stats = pool.stats()
        seen.append((stats.workers, stats.queued))
    return seen


def test_the_defaults(make_pool):
    pool = make_pool(3, "named")
    assert list(settings(pool).values()) == [3, 3, 60.0, False, None, "abort"]
    assert pool.name == "named"
    assert_stats(pool, workers=0)


@pytest.mark.parametrize(
    "options", [{}, {"growth": "threads_first", "core_workers": 1}], ids=["default", "with a core"]
)
def test_threads_first_reaches_the_maximum_before_it_queues(make_pool, gate, options):
    pool = make_pool(3, queue=2, **options)
    assert shapes(pool, gate, 5) == [(1, 0), (2, 0), (3, 0), (3, 1), (3, 2)]


def test_queue_first_passes_the_core_only_when_the_queue_is_full(make_pool, gate):
    pool = make_pool(3, core_workers=1, queue=2)
    assert shapes(pool, gate, 5) == [(1, 0), (1, 1), (1, 2), (2, 2), (3, 2)]


@pytest.mark.parametrize(("growth", "workers"), [("threads_first", 1), ("queue_first", 3)])
def test_only_queue_first_starts_core_workers_while_others_are_idle(make_pool, growth, workers):
    pool = make_pool(3, growth=growth)
    for _ in range(20):
        pool.submit(int).result()
    assert_stats(pool, workers=workers)


def test_a_pool_without_a_core_starts_one_worker_for_its_queue(make_pool, gate):
    pool = make_pool(3, core_workers=0, queue=5)
    assert shapes(pool, gate, 3) == [(1, 0), (1, 1), (1, 2)]


def test_a_burst_at_one_idle_worker_still_grows_the_pool(make_pool):
    pool, everyone = make_pool(4), threading.Barrier(4, timeout=PATIENCE)
    pool.submit(int).result()
    assert sorted(results([pool.submit(everyone.wait) for _ in range(4)])) == [0, 1, 2, 3]


@pytest.mark.parametrize("core", [0, 1, 40])
def test_core_workers_alone_makes_a_working_pool(make_pool, core):
    pool = make_pool(core_workers=core)
    assert pool.submit(abs, -1).result() == 1
    assert (pool.core_workers, pool.max_workers) == (core, max(core, 1))


@pytest.mark.parametrize("keep_alive", [0, MOMENT, timedelta(seconds=MOMENT)], ids=repr)
def test_idle_workers_retire_down_to_the_core(make_pool, gate, keep_alive):
    pool = make_pool(4, core_workers=2, queue=0, keep_alive=keep_alive)
    occupy(pool, gate, 4)
    gate.set()
    await_stats(pool, workers=2, idle_workers=2, largest_workers=4)
    time.sleep(3 * MOMENT)
    assert_stats(pool, workers=2)


def test_no_worker_retires_before_keep_alive_has_passed(make_pool):
    pool = make_pool(1, core_workers=0, keep_alive=5 * MOMENT)
    last_busy = pool.submit(time.monotonic).result()
    await_stats(pool, workers=0)
    assert time.monotonic() - last_busy >= 5 * MOMENT


def test_the_first_worker_may_be_the_one_to_retire(make_pool, gate):
    pool, release_first = make_pool(2, core_workers=1, queue=0, keep_alive=0), threading.Event()
    occupy(pool, release_first)
    [first] = pool._threads
    occupy(pool, gate)
    release_first.set()
    eventually(lambda: not first.is_alive())
    assert_stats(pool, workers=1, running=1)


def test_with_core_timeout_every_worker_retires_and_the_pool_still_works(make_pool):
    pool = make_pool(2, keep_alive=MOMENT, allow_core_timeout=True)
    for n in range(2):
        assert pool.submit(int, n).result(PATIENCE) == n
        await_stats(pool, workers=0)


def test_a_trickle_of_tasks_lets_the_spare_workers_retire(make_pool, gate):
    pool = make_pool(4, core_workers=1, queue=0, keep_alive=3 * MOMENT)
    occupy(pool, gate, 4)
    gate.set()
    await_stats(pool, running=0)
    eventually(lambda: pool.submit(int).result() == 0 and pool.stats().workers == 1)


def test_the_last_worker_never_leaves_a_task_queued(make_pool):
    pool = make_pool(1, core_workers=0, keep_alive=0)
    assert [pool.submit(int, n).result(PATIENCE) for n in range(100)] == list(range(100))


def test_prestart_starts_missing_core_workers_and_counts_them(make_pool):
    pool = make_pool(6, core_workers=4, queue=1)
    assert [pool.prestart(0), pool.prestart(1), pool.prestart(), pool.prestart(9)] == [0, 1, 3, 0]
    await_stats(pool, workers=4, idle_workers=4, submitted=0)


def test_prestart_starts_nothing_after_shutdown(make_pool):
    pool = make_pool(2)
    pool.shutdown()
    assert pool.prestart() == 0


def test_resize_changes_everything_in_one_step(make_pool):
    pool = make_pool(2, core_workers=1, queue=1)
    wanted = dict(zip(SETTINGS, [5, 8, 7.0, True, 9, print], strict=True))
    pool.resize(**wanted)
    assert settings(pool) == wanted
    pool.resize()
    assert settings(pool) == wanted


@pytest.mark.parametrize(
    "changes",
    [
        {"core_workers": 9},
        {"max_workers": 1},
        {"capacity": math.inf},
        {"keep_alive": 0, "allow_core_timeout": True},
    ],
    ids=str,
)
def test_an_invalid_resize_changes_nothing(make_pool, changes):
    pool = make_pool(4, core_workers=2, queue=3, on_reject=print)
    before = settings(pool)
    with pytest.raises(ValueError, match="|".join(SETTINGS)):
        pool.resize(**{"on_reject": repr, "keep_alive": 5, "capacity": 7} | changes)
    assert settings(pool) == before


def test_the_core_follows_the_maximum_unless_it_was_given(make_pool):
    following, given = make_pool(2), make_pool(2, core_workers=2, queue=1)
    for pool in following, given:
        pool.resize(max_workers=5)
    assert (following.core_workers, given.core_workers) == (5, 2)


@pytest.mark.parametrize(
    ("options", "changes"),
    [
        ({}, {"max_workers": 3}),
        ({"growth": "queue_first"}, {"max_workers": 3}),
        ({"core_workers": 1, "queue": 9}, {"core_workers": 3, "max_workers": 5}),
    ],
    ids=["threads_first", "queue_first", "core"],
)
def test_growing_starts_workers_for_the_backlog(make_pool, gate, options, changes):
    pool = make_pool(1, **options)
    shapes(pool, gate, 5)
    pool.resize(**changes)
    await_stats(pool, workers=3, running=3, queued=2)


def test_growing_without_a_backlog_starts_nothing(make_pool):
    pool = make_pool(1)
    pool.resize(max_workers=9)
    assert_stats(pool, workers=0)


def test_shrinking_drops_no_task_and_interrupts_none(make_pool, gate):
    pool = make_pool(3, queue=3)
    futures = [pool.submit(lambda: gate.wait(PATIENCE) and tpool.interrupted()) for _ in range(6)]
    pool.resize(max_workers=1, capacity=1)
    assert pool.queue.remaining_capacity == 0
    with pytest.raises(tpool.RejectedError):
        pool.submit(int)
    gate.set()
    assert results(futures) == [False] * 6
    await_stats(pool, workers=1)


@pytest.mark.parametrize(
    ("changes", "left"),
    [
        ({"max_workers": 2, "core_workers": 2}, 2),
        ({"core_workers": 1, "keep_alive": MOMENT}, 1),
        ({"allow_core_timeout": True, "keep_alive": MOMENT}, 0),
    ],
    ids=str,
)
def test_sleeping_workers_obey_a_resize(make_pool, changes, left):
    pool = make_pool(3, core_workers=3, queue=1, keep_alive=AGES)
    pool.prestart()
    await_stats(pool, idle_workers=3)
    pool.resize(**changes)
    await_stats(pool, workers=left)


@pytest.mark.parametrize("capacity", [2, math.inf])
def test_more_capacity_is_room_at_once(make_pool, gate, capacity):
    pool = make_pool(1, queue=1)
    fill(pool, gate)
    pool.resize(capacity=capacity)
    pool.submit(int)
    assert len(pool.queue) == 2


def test_concurrent_resizes_lose_no_change(make_pool, background):
    pool = make_pool(1, queue=1)

    def count_up(name):
        for value in range(1, 300):
            pool.resize(**{name: value})
            assert getattr(pool, name) == value

    results([background(count_up, name) for name in ("max_workers", "capacity", "keep_alive")])


@pytest.mark.parametrize("name", SETTINGS)
@pytest.mark.parametrize("kind", [tpool.Executor, tpool.ScheduledExecutor])
def test_assigning_a_setting_is_an_error_that_points_to_resize(make_pool, kind, name):
    with pytest.raises(AttributeError, match=rf"{name}.*resize\(\)"):
        setattr(make_pool(1, kind=kind), name, 2)
