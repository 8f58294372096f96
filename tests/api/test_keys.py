"""key, limit and rate."""

import asyncio
import collections
import itertools
import math
import operator
import threading
import time
import weakref

import pytest
from calls import (
    AGES,
    MOMENT,
    Failure,
    assert_stats,
    await_stats,
    fail,
    options_for,
    results,
    time_out,
)
from support import PATIENCE, eventually, occupy

import tpool


class Key:
    """All have one hash, so that the pool has to compare them."""

    def __init__(self, name):
        self.name = name

    def __hash__(self):
        return 1

    def __eq__(self, other):
        time.sleep(0)
        return self.name == other.name


class Ledger:
    """A task that notes the order of its calls, and how many of one key overlap."""

    def __init__(self):
        self.order, self.inside = collections.defaultdict(list), collections.defaultdict(list)
        self.overlaps = set()

    def __call__(self, key, number):
        self.inside[key].append(number)
        self.order[key].append(number)
        time.sleep(0)
        self.overlaps.add(len(self.inside[key]))
        self.inside[key].remove(number)


def test_each_key_runs_in_order_with_every_queue_and_policy(make_pool, setup):
    ledger = Ledger()
    with make_pool(4, **options_for(setup, 300)) as pool:
        for number, key in itertools.product(range(100), "abc"):
            pool.options(key=key).execute(ledger, key, number)
    assert ledger.order == {key: list(range(100)) for key in "abc"}
    assert ledger.overlaps == {1}


def test_a_held_task_takes_no_worker_however_it_is_submitted(
    make_pool, any_submit, stuck, door, background
):
    pool = make_pool(2, kind=any_submit)
    stuck.start_on(pool.options(key="key"))
    held = background(door, pool.options(key="key"), lambda: stuck.has_returned)
    await_stats(pool, queued=1, running=1)
    assert len(pool.queue) == 1
    assert door(pool.options(key="other"), lambda: 7) == door(pool, lambda: 7) == 7
    stuck.released.set()
    assert held.result(PATIENCE) is True


@pytest.mark.parametrize(
    ("first", "second", "are_equal"),
    [
        (1, 1.0, True),
        (0, False, True),
        ("", "", True),
        (("host", 80), ("host", int("80")), True),
        (math.nan, math.nan, True),
        (Key("a"), Key("a"), True),
        (Key("a"), Key("b"), False),
        (-1, -2, False),
    ],
)
def test_keys_are_compared_as_in_a_dict(make_pool, stuck, first, second, are_equal):
    pool = make_pool(2)
    stuck.start_on(pool.options(key=first))
    future = pool.options(key=second).submit(lambda: stuck.has_returned)
    tpool.wait([future], 2 * MOMENT if are_equal else PATIENCE)
    stuck.released.set()
    assert future.result(PATIENCE) is are_equal


def test_threads_that_bring_equal_keys_at_once_share_one(make_pool, background):
    def feed(name):
        for number in range(200):
            pool.options(key=Key(number % 3)).submit(ledger, number % 3, (name, number)).result()

    pool, ledger = make_pool(4), Ledger()
    results([background(feed, name) for name in range(4)])
    assert ledger.overlaps == {1}


def test_an_error_in_comparing_keys_comes_out_of_submit(make_pool, gate):
    pool = make_pool(2)
    occupy(pool.options(key=1), gate)
    with pytest.raises(AttributeError, match="name"):
        pool.options(key=Key("a")).submit(int)
    gate.set()
    assert pool.options(key=1).submit(abs, -7).result(PATIENCE) == 7
    assert_stats(pool, submitted=2)


def test_keys_belong_to_their_pool(make_pool, gate):
    occupy(make_pool(1).options(key="key"), gate)
    assert make_pool(1).options(key="key").submit(abs, -7).result(PATIENCE) == 7


@pytest.mark.parametrize(
    ("queue", "late", "early"),
    [
        (tpool.PriorityBlockingQueue, {"priority": 9}, {"priority": 0}),
        (tpool.LinkedBlockingDeque, {}, {"front": True}),
        (tpool.DelayQueue, {"delay": 2 * MOMENT}, {}),
    ],
)
def test_the_order_of_a_key_beats_the_queues(make_pool, gate, queue, late, early):
    pool, order = make_pool(1, queue=queue()), []
    occupy(pool, gate)
    pool.options(key="key", **late).submit(order.append, "first")
    pool.options(key="key", **early).submit(order.append, "second")
    gate.set()
    pool.shutdown()
    assert order == ["first", "second"]


@pytest.mark.parametrize("ending", ["fails", "is cancelled", "expires", "is taken"])
def test_a_key_goes_on_after_a_task_that(make_pool, gate, ending):
    pool = make_pool(1, log_unread_errors=False)
    occupy(pool, gate)
    view = pool.options(key="key")
    first = view.options(queue_timeout=MOMENT if ending == "expires" else None).submit(fail)
    second = view.submit(abs, -7)
    if ending == "is cancelled":
        assert first.cancel()
    elif ending == "expires":
        assert isinstance(first.exception(PATIENCE), tpool.QueueTimeout)
    elif ending == "is taken":
        assert pool.queue.take().future is first
    gate.set()
    assert second.result(PATIENCE) == 7


def test_a_held_task_can_be_cancelled_or_expire(make_pool, gate):
    pool = make_pool(2)
    view = pool.options(key="key")
    occupy(view, gate)
    cancelled, expired = view.submit(fail), view.options(queue_timeout=MOMENT).submit(fail)
    last = view.submit(abs, -7)
    assert cancelled.cancel()
    assert isinstance(expired.exception(PATIENCE), tpool.QueueTimeout)
    assert (len(pool.queue), last.done()) == (1, False)
    gate.set()
    assert last.result(PATIENCE) == 7


def test_a_key_stays_taken_until_a_task_that_timed_out_has_returned(make_pool, stuck):
    view = make_pool(2).options(key="key")
    time_out(view, stuck)
    following = view.submit(lambda: stuck.has_returned)
    assert not tpool.wait([following], 2 * MOMENT).done
    stuck.released.set()
    assert following.result(PATIENCE) is True


@pytest.mark.parametrize("rate", [None, 1 / MOMENT])
def test_an_idle_key_is_forgotten(make_pool, rate):
    pool, key = make_pool(1), threading.Event()
    future = pool.options(key=key, rate=rate).submit(int)
    key = weakref.ref(key)
    future.result(PATIENCE)
    eventually(lambda: key() is None)


def test_a_keys_destructor_can_use_the_pool(make_pool):
    class Submits:
        def __del__(self):
            pool.options(key="other").submit(ran.set)

    pool, ran = make_pool(1), threading.Event()
    pool.options(key=Submits()).submit(time.sleep, MOMENT)
    assert ran.wait(PATIENCE)


# limit


@pytest.mark.parametrize(("limit", "running"), [(None, 1), (1, 1), (3, 3), (math.inf, 5)])
def test_at_most_limit_run_at_a_time(make_pool, gate, limit, running):
    pool = make_pool(6)
    view = pool.options(key="key", limit=limit)
    futures = [view.submit(gate.wait, PATIENCE) for _ in range(5)]
    await_stats(pool, running=running, queued=5 - running)
    pool.submit(int).result(PATIENCE)
    eventually(futures[running - 1].running)
    eventually(lambda: [f.running() for f in futures] == [n < running for n in range(5)])
    gate.set()
    assert all(results(futures))


def test_each_task_is_judged_by_its_own_limit(make_pool, gate):
    pool = make_pool(4)
    shared, alone = pool.options(key="key", limit=9), pool.options(key="key")
    occupy(shared, gate, 2)
    writer, reader = alone.submit(int), shared.submit(int)
    assert not tpool.wait([writer, reader], 2 * MOMENT).done
    assert writer.cancel()
    assert reader.result(PATIENCE) == 0


# rate


def test_starts_are_at_least_an_interval_apart_with_every_queue_and_policy(make_pool, setup):
    view = make_pool(4, **options_for(setup, 4)).options(key="key", limit=4, rate=1 / MOMENT)
    start = time.monotonic()
    times = sorted(results([view.submit(time.monotonic) for _ in range(4)]))
    assert all(moment - start >= n * MOMENT for n, moment in enumerate(times))


def test_a_rate_outlasts_its_last_task_and_holds_back_only_its_key(make_pool):
    pool = make_pool(1)
    pool.options(key="key", rate=1 / AGES).submit(int).result(PATIENCE)
    held = pool.options(key="key").submit(int)
    assert pool.options(key="other", rate=1 / AGES).submit(abs, -7).result(PATIENCE) == 7
    assert not tpool.wait([held], 2 * MOMENT).done
    assert held.cancel()
    pool.shutdown()


def test_infinity_lifts_a_rate_and_none_leaves_it(make_pool):
    view = make_pool(1).options(key="key", rate=1 / AGES)
    assert results([view.options(rate=math.inf).submit(int) for _ in range(3)]) == [0] * 3
    futures = [view.options(key=None, rate=None).submit(int) for _ in range(2)]
    assert futures[0].result(PATIENCE) == 0
    assert not tpool.wait(futures[1:], 2 * MOMENT).done


def test_a_task_that_a_rate_holds_outlives_every_worker(make_pool):
    pool = make_pool(1, keep_alive=1e-4, allow_core_timeout=True)
    view = pool.options(key="key", rate=0.5 / MOMENT)
    assert results([view.submit(abs, n) for n in range(4)]) == [0, 1, 2, 3]


# The queue


def test_held_tasks_count_in_the_capacity_under_every_policy(make_pool, gate, background, setup):
    pool, policy = make_pool(3, **options_for(setup, 2)), setup[1]
    view, order = pool.options(key="key"), []
    occupy(view, gate)
    held = [view.submit(order.append, n) for n in range(2)]
    extra = background(view.submit, order.append, 2)
    if policy in ("block", "caller_runs"):
        await_stats(pool, blocked_submitters=1)
    elif policy == "abort":
        assert isinstance(extra.exception(PATIENCE), tpool.RejectedError)
    else:
        dropped = held[0] if policy == "discard_oldest" else extra.result(PATIENCE)
        eventually(dropped.cancelled)
    assert (len(pool.queue), order) == (2, [])
    gate.set()
    extra.exception(PATIENCE)
    pool.shutdown()
    expected = {"block": [0, 1, 2], "caller_runs": [0, 1, 2], "discard_oldest": [1, 2]}
    assert order == expected.get(policy, [0, 1])


def test_other_keys_reach_a_free_worker_past_a_full_queue(make_pool, gate, background):
    pool = make_pool(2, queue=1, on_reject="block", block_timeout=PATIENCE)
    view = pool.options(key="key")
    occupy(view, gate)
    view.submit(int)
    background(view.submit, int)
    await_stats(pool, blocked_submitters=1)
    assert pool.options(key="other").submit(abs, -7).result(PATIENCE) == 7


def test_without_a_queue_a_task_whose_key_is_taken_has_no_room(make_pool, gate):
    pool = make_pool(2, queue=0)
    occupy(pool.options(key="key"), gate)
    with pytest.raises(tpool.RejectedError):
        pool.options(key="key").submit(int)
    assert pool.options(key="other").submit(abs, -7).result(PATIENCE) == 7


@pytest.mark.parametrize("capacity", [0, 2])
def test_awaitables_that_wait_for_room_keep_their_order(make_pool, capacity):
    async def main():
        await asyncio.gather(
            *(pool.options(key=key).run(ledger, key, n) for n in range(50) for key in "ab")
        )

    pool, ledger = make_pool(3, queue=capacity, on_reject="block"), Ledger()
    asyncio.run(main())
    assert ledger.order == {key: list(range(50)) for key in "ab"}


@pytest.mark.parametrize("method", ["map", "map_unordered"])
def test_the_items_of_a_map_share_its_key(make_pool, given, method):
    view, ledger = make_pool(4).options(key="key"), Ledger()
    list(getattr(view, method)(ledger, given(["key"] * 200), given(range(200))))
    assert (ledger.order["key"], ledger.overlaps) == (list(range(200)), {1})


def test_poll_skips_held_tasks_and_drain_includes_them(make_pool, gate):
    pool = make_pool(1)
    occupy(pool.options(key="key"), gate)
    held, free = [pool.options(key="key").submit(int) for _ in range(2)], pool.submit(int)
    assert pool.queue.poll().future is free
    assert pool.queue.poll() is None
    assert [task.future for task in pool.queue.drain()] == held


# Shutdown


@pytest.mark.parametrize("rate", [None, 1 / MOMENT])
def test_shutdown_runs_the_held_tasks(make_pool, gate, rate):
    pool, order = make_pool(3), []
    view = pool.options(key="key", rate=rate)
    occupy(view, gate)
    for number in range(5):
        view.execute(order.append, number)
    pool.shutdown(wait=False)
    gate.set()
    assert pool.await_termination(PATIENCE)
    assert order == list(range(5))


@pytest.mark.parametrize("ending", ["cancel_futures", "shutdown_now"])
def test_stopping_cancels_the_held_tasks(make_pool, ending):
    pool = make_pool(2)
    view = pool.options(key="key", rate=1 / AGES)
    view.submit(int).result(PATIENCE)
    held = [view.submit(fail, Failure) for _ in range(3)]
    if ending == "shutdown_now":
        assert [task.future for task in pool.shutdown_now()] == held
    pool.shutdown(cancel_futures=True)
    assert all(map(operator.methodcaller("cancelled"), held))
    assert_stats(pool, cancelled=3, queued=0)
