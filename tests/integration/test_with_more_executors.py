"""more-executors gives retries and chaining on top of a tpool."""

import itertools
import threading

import pytest

import tpool

more_executors = pytest.importorskip("more_executors")
from more_executors.futures import f_flat_map, f_map, f_sequence  # noqa: E402

PATIENCE = 60


def with_retry(executor, **options):
    return more_executors.Executors.with_retry(executor, sleep=0.001, **options)


def test_a_failed_task_is_retried_on_the_pool():
    attempts = itertools.count(1)

    def flaky():
        if next(attempts) < 3:
            raise ConnectionError
        return threading.current_thread().name

    pool = tpool.Executor(1, "mail")
    with with_retry(pool, max_attempts=3) as retrying:
        assert retrying.submit(flaky).result(PATIENCE) == "mail_0"
    assert (pool.stats().failed, pool.stats().succeeded, pool.is_terminated) == (2, 1, True)


def test_each_attempt_through_a_view_has_its_own_deadline():
    pauses = iter([3600, 0])
    with tpool.Executor(2) as pool:
        view = pool.options(task_timeout=1, key="host")
        with with_retry(view, exception_base=tpool.TaskTimeout) as retrying:
            assert retrying.submit(lambda: tpool.sleep(next(pauses))).result(PATIENCE) is None
        assert pool.stats().timed_out == 1


def test_futures_can_be_chained():
    with tpool.Executor(2) as pool:
        squares = [
            f_flat_map(pool.submit(abs, -n), lambda n: pool.submit(pow, n, 2)) for n in (3, 4)
        ]
        total = f_map(f_sequence(squares), sum)
        assert tpool.wait([total], PATIENCE).done == {total}
    assert total.result() == 25
