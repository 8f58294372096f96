"""Errors that nobody reads are logged: one traceback for those that are alike, and a count."""

import asyncio
import concurrent.futures
import gc
import re
import weakref

import pytest
from support import run_python

from tpool._support import unread


def fail(kind=ValueError):
    raise kind("unread")


def caught(kind=ValueError):
    try:
        fail(kind)
    except Exception as error:
        return error


@pytest.fixture
def logged(caplog):
    """logged(): the number of tracebacks, and the sum of the counts."""
    gc.collect()
    caplog.clear()

    def summarize():
        counts = [record.args[0] for record in caplog.records if not record.exc_info]
        return len(caplog.records) - len(counts), sum(counts)

    return summarize


def test_the_count_is_logged_when_the_pool_terminates(make_pool, logged):
    with make_pool(4) as pool:
        for _ in range(500):
            pool.submit(fail)
    assert logged() == (1, 499)


def test_futures_that_outlive_the_pool_are_counted_too(make_pool, logged):
    with make_pool(2) as pool:
        futures = [pool.submit(fail) for _ in range(50)]
    futures[0].exception()
    del futures
    assert logged() == (1, 48)


def test_other_types_and_places_get_their_own_traceback(make_pool, logged):
    with make_pool(1) as pool:
        for _ in range(3):
            pool.submit(fail)
            pool.submit(fail, KeyError)
            pool.submit(lambda: int("elsewhere"))
    assert logged() == (3, 6)


def test_an_error_that_asyncio_took_over_counts_as_read(make_pool, logged):
    async def read(pool):
        futures = pool.run(fail), asyncio.wrap_future(pool.submit(fail))
        await asyncio.gather(*futures, return_exceptions=True)

    with make_pool(1) as pool:
        asyncio.run(read(pool))
    gc.collect()
    assert logged() == (0, 0)


def test_a_pool_that_lives_on_reports_again_after_each_interval(logged, monkeypatch):
    log = unread.UnreadLog("pool")
    log.report([caught()] * 5)
    assert logged() == (1, 0)
    later = unread.time.monotonic() + unread._INTERVAL
    monkeypatch.setattr(unread.time, "monotonic", lambda: later)
    log.report([caught()])
    assert logged() == (2, 4)


def test_no_count_is_lost_when_the_log_and_its_errors_are_collected_together(logged):
    log = unread.UnreadLog("pool")
    log.report([caught()] * 2)
    cycle = [log, *(log.hold(caught()) for _ in range(5))]
    cycle.append(cycle)
    del log, cycle
    gc.collect()
    assert logged() == (1, 6)


def test_the_log_is_bounded_and_keeps_no_exception(monkeypatch):
    monkeypatch.setattr(unread.LOGGER, "disabled", True)  # captured records would keep them
    log = unread.UnreadLog("pool")
    kinds = [type(f"Error{n}", (Exception,), {}) for n in range(2 * unread._MAX_KINDS + 1)]
    log.report(map(caught, kinds))
    last = weakref.ref(kinds.pop())
    gc.collect()
    assert last() is None
    assert len(log._reporter._repeats) <= unread._MAX_KINDS


@pytest.mark.parametrize("daemon", [False, True])
@pytest.mark.parametrize("ending", ["", "del futures"])
def test_no_count_is_lost_at_exit(daemon, ending):
    done = run_python(f"""
        import tpool
        pool = tpool.Executor(1, daemon={daemon})
        futures = [pool.submit(int, "unread") for _ in range(20)]
        pool.submit(int).result()
        {ending}
    """)
    assert done.stderr.count("invalid literal") == 1, done.stderr
    assert sum(map(int, re.findall(r"(\d+) more like it", done.stderr))) == 19, done.stderr


def test_an_error_that_was_read_through_a_standard_future_is_not_logged(make_pool, logged):
    with make_pool(1) as pool:
        future = concurrent.futures.ThreadPoolExecutor.submit(pool, fail)
        assert isinstance(future.exception(), ValueError)
    del future
    gc.collect()
    assert logged() == (0, 0)
