"""stats(), running_tasks(), timings, and what repr() and help() show."""

import dataclasses
import inspect
import math
import pydoc
import threading
import time

import pytest
from calls import MOMENT, assert_stats, await_stats, fail, fill, results
from support import PATIENCE, eventually, occupy

import tpool

PUBLIC_CLASSES = [tpool.Executor, tpool.ScheduledExecutor, tpool.ScheduledFuture, tpool.DelayQueue]


def test_a_new_pool_has_counted_nothing(make_pool):
    *fields, concurrency, timed_out, expired, abandoned = dataclasses.astuple(make_pool(1).stats())
    assert tuple(fields) == (tpool.State.RUNNING, *[0] * 11, None, None)
    assert timed_out == expired == abandoned == 0
    assert concurrency == 1


def test_every_outcome_is_counted(make_pool, gate):
    pool = make_pool(1, queue=3)
    tpool.wait([pool.submit(int), pool.submit(fail), pool.submit(fail)])
    fill(pool, gate)[0].cancel()
    pool.submit(int)
    with pytest.raises(tpool.RejectedError):
        pool.submit(int)
    assert_stats(pool, workers=1, idle_workers=0, running=1, queued=3, submitted=8, rejected=1)
    gate.set()
    await_stats(pool, idle_workers=1, running=0, queued=0)
    pool.shutdown()
    assert_stats(pool, submitted=8, succeeded=5, failed=2, cancelled=1)
    assert_stats(pool, workers=0, idle_workers=0, largest_workers=1)


def test_a_task_is_counted_by_the_time_its_result_shows(make_pool):
    pool = make_pool(2)
    for count in range(1, 300):
        pool.submit(int).result()
        assert_stats(pool, succeeded=count, running=0)


@pytest.mark.parametrize("queue", [None, 8])
@pytest.mark.parametrize(("fn", "count"), [(time.sleep, 500), (abs, 30_000)])
def test_a_snapshot_is_consistent_while_the_pool_works(
    make_pool, background, given, queue, fn, count
):
    pool = make_pool(3, queue=queue, on_reject="block")
    working = background(lambda: list(pool.map(fn, given([0] * count))))
    while not working.done():
        now = pool.stats()
        handed = now.submitted - now.succeeded - now.running - now.queued
        assert 0 <= handed <= now.workers - now.running
        assert now.idle_workers + now.running <= now.workers <= now.largest_workers <= 3
        time.sleep(0)
    assert len(working.result()) == count


@pytest.mark.parametrize("timings", [False, True])
def test_running_tasks_shows_what_each_busy_worker_is_stuck_on(make_pool, gate, timings):
    pool, start, threads = make_pool(3, timings=timings), time.monotonic(), []

    def stuck():
        threads.append(threading.current_thread())
        gate.wait(PATIENCE)

    pool.prestart()
    futures = [pool.submit(stuck), pool.submit(stuck)]
    eventually(lambda: len(threads) == 2)
    time.sleep(MOMENT)
    tasks = pool.running_tasks()
    assert {(task.thread, task.fn) for task in tasks} == {(thread, stuck) for thread in threads}
    for task in tasks:
        assert (task.elapsed is not None) is timings
        assert not timings or MOMENT <= task.elapsed <= time.monotonic() - start
    gate.set()
    results(futures)
    assert pool.running_tasks() == []


def test_timings_record_queue_wait_and_run_time(make_pool, gate):
    pool, start = make_pool(1, timings=True), time.monotonic()
    occupy(pool, gate)
    waiting = pool.submit(int)
    pool.submit(int).cancel()
    time.sleep(MOMENT)
    gate.set()
    waiting.result()
    stats, elapsed = pool.stats(), time.monotonic() - start
    for histogram in stats.queue_wait, stats.run_time:
        bounds, counts = zip(*histogram.buckets, strict=True)
        assert MOMENT <= histogram.total <= elapsed
        assert (histogram.count, counts[-1], bounds[-1]) == (2, 2, math.inf)
        assert (list(bounds), list(counts)) == (sorted(set(bounds)), sorted(counts))
        assert all(count < 2 for bound, count in histogram.buckets if bound < MOMENT)
        assert histogram.quantile(1) >= MOMENT


def test_timings_cover_every_way_of_submitting(make_pool, door):
    with make_pool(1, timings=True) as pool:
        door(pool, int)
    assert pool.stats().queue_wait.count == pool.stats().run_time.count == 1


@pytest.mark.parametrize(("q", "seconds"), [(0, 1), (0.25, 1.5), (0.5, 2), (0.75, 4), (1, 4)])
def test_a_quantile_is_interpolated_within_its_bucket(q, seconds):
    histogram = tpool.Histogram(8, 30.0, ((1, 0), (2, 4), (4, 6), (math.inf, 8)))
    assert histogram.quantile(q) == seconds


def test_a_quantile_of_nothing_is_nan(make_pool):
    assert math.isnan(make_pool(1, timings=True).stats().run_time.quantile(0.5))


def test_stats_print_in_a_line_without_the_counts_that_are_0(make_pool, gate):
    pool = make_pool(1, queue=2)
    fill(pool, gate)
    expected = "workers=1 largest_workers=1 queued=2 running=1 submitted=3 concurrency=1"
    assert str(pool.stats()) == repr(pool.stats()) == f"<Stats RUNNING {expected}>"


def test_timings_print_on_a_second_line_as_quantiles(make_pool):
    waits = tpool.Histogram(100, 9.0, ((1e-5, 0), (2e-5, 50), (0.04, 90), (2000, 99), (2001, 100)))
    stats = dataclasses.replace(make_pool(1, timings=True).stats(), queue_wait=waits)
    assert str(stats).splitlines()[1:] == [
        " queue_wait: count=100 p50=20us p90=40ms p99=2000s; run_time: count=0>"
    ]
    assert repr(waits) == "<Histogram count=100 p50=20us p90=40ms p99=2000s>"


def test_repr_shows_state_workers_and_backlog(make_pool, gate):
    pool = make_pool(1, "named", queue=2)
    fill(pool, gate)
    assert repr(pool) == "<ThreadPoolExecutor 'named' RUNNING workers=1/1 running=1 queued=2/2>"


def public_callables():
    yield from ((name, getattr(tpool, name)) for name in tpool.__all__ if name.islower())
    for cls in [*PUBLIC_CLASSES, tpool.Task]:
        members = inspect.getmembers(cls, inspect.isroutine)
        yield from ((name, value) for name, value in members if is_documented(name))


def is_documented(name):
    return not name.startswith("_") and name != "prepare_context"  # the standard pool's own


def test_every_public_call_has_a_signature_and_a_docstring():
    for name, function in public_callables():
        assert function.__doc__, name
        assert list(inspect.signature(function).parameters)[:1] != ["args"], name


@pytest.mark.parametrize(
    "text",
    [
        "submit(self, fn, /, *args, **kwargs)",
        "schedule(self, delay, fn, /, *args, **kwargs)",
        "core_workers: int | None = None",
        "How many workers stay when idle.",
    ],
)
def test_help_shows_signatures_and_attributes(text):
    assert text in pydoc.render_doc(tpool.ScheduledExecutor, renderer=pydoc.plaintext)


def test_the_constructors_signature_begins_with_the_standard_arguments():
    names = list(inspect.signature(tpool.Executor).parameters)
    assert names[:4] == ["max_workers", "thread_name_prefix", "initializer", "initargs"]


@pytest.mark.parametrize("cls", [tpool.Future, tpool.ScheduledExecutor, tpool.SynchronousQueue])
def test_every_public_class_that_users_make_has_a_signature(cls):
    assert "args" not in inspect.signature(cls).parameters
