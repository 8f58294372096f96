"""An error in a map that its reader never sees is logged."""

import gc
import uuid

import pytest
from calls import await_stats, fail
from support import PATIENCE, eventually


@pytest.fixture(params=["map", "map_unordered"])
def method(request):
    return request.param


@pytest.fixture
def error():
    """A new class, so that it is never counted with an earlier test's errors as one alike."""
    return type(f"Failure{uuid.uuid4().hex}", (Exception,), {})


@pytest.fixture
def loggers(caplog, error):
    """loggers(pool): when the pool has ended, the logger of each traceback of the error."""

    def collect(pool):
        pool.shutdown()
        gc.collect()
        return [r.name for r in caplog.records if r.exc_info and r.exc_info[0] is error]

    return collect


def fail_on(error, *failing):
    return lambda n: fail(error) if n in failing else n


def test_error_is_logged_if_the_map_is_dropped_at_once(
    make_pool, method, given, gate, error, loggers
):
    pool = make_pool(1)
    pool.submit(gate.wait, PATIENCE)
    getattr(pool, method)(fail_on(error, 1), given(range(3)))
    gate.set()
    assert loggers(pool) == ["tpool"]


@pytest.mark.parametrize("ending", ["dropped", "closed"])
def test_error_is_logged_if_the_reader_stops_before_it(
    make_pool, method, given, error, loggers, ending
):
    pool = make_pool(1)
    mapped = getattr(pool, method)(fail_on(error, 2), given(range(3)))
    await_stats(pool, failed=1)
    assert next(mapped) == 0
    if ending == "closed":
        mapped.close()
    del mapped
    assert loggers(pool) == ["tpool"]


def test_many_errors_alike_give_one_traceback(make_pool, method, given, error, loggers):
    pool = make_pool(2)
    getattr(pool, method)(fail, given([error] * 50))
    assert loggers(pool) == ["tpool"]


def test_nothing_is_logged_while_the_error_can_still_be_read(
    make_pool, method, given, error, loggers
):
    pool = make_pool(1)
    mapped = getattr(pool, method)(fail, given([error]))
    assert loggers(pool) == []
    with pytest.raises(error):
        next(mapped)


def test_other_errors_count_as_read_once_the_map_has_raised(
    make_pool, method, given, error, loggers
):
    pool = make_pool(1)
    mapped = getattr(pool, method)(fail, given([error] * 5))
    await_stats(pool, failed=5)
    with pytest.raises(error):
        next(mapped)
    del mapped
    assert loggers(pool) == []


def test_error_that_comes_after_the_map_has_raised_counts_as_read(
    make_pool, method, given, gate, error, loggers
):
    pool, started = make_pool(2), []

    def task(is_late):
        started.append(is_late)
        eventually(gate.is_set if is_late else lambda: len(started) == 2)
        raise error

    mapped = getattr(pool, method)(task, given([False, True]))
    with pytest.raises(error):
        next(mapped)
    del mapped
    gate.set()
    assert loggers(pool) == []


def test_returned_exceptions_count_as_read(make_pool, given, error, loggers):
    pool = make_pool(2)
    assert len(list(pool.map_unordered(fail, given([error] * 5), return_exceptions=True))) == 5
    assert loggers(pool) == []


def test_logging_can_be_turned_off(make_pool, method, given, error, loggers):
    pool = make_pool(1, log_unread_errors=False)
    getattr(pool, method)(fail, given([error]))
    assert loggers(pool) == []
