"""A bad argument raises TypeError or ValueError that names it."""

import math
from datetime import timedelta

import pytest
from harness import assert_usable
from support import PATIENCE, occupy

import tpool

# Each is given an idle pool, a future that is done, and the time.
TIMED_CALLS = {
    "result": lambda pool, done, time: done.result(time),
    "exception": lambda pool, done, time: done.exception(time),
    "wait": lambda pool, done, time: tpool.wait([done], time),
    "as_completed": lambda pool, done, time: list(tpool.as_completed([done], time)),
    "map": lambda pool, done, time: list(pool.map(abs, [1], timeout=time)),
    "map_unordered": lambda pool, done, time: list(pool.map_unordered(abs, [1], timeout=time)),
    "invoke_all": lambda pool, done, time: pool.invoke_all([int], time),
    "invoke_any": lambda pool, done, time: pool.invoke_any([int], time),
    "poll": lambda pool, done, time: pool.shutdown() or pool.queue.poll(time),
    "await_termination": lambda pool, done, time: pool.shutdown(0) or pool.await_termination(time),
    "grace": lambda pool, done, time: pool.shutdown_now(time),
    "keep_alive": lambda pool, done, time: pool.resize(keep_alive=time),
    "delay": lambda pool, done, time: pool.schedule(time, int),
    "period": lambda pool, done, time: pool.schedule_at_fixed_rate(0, time, int),
}
NAMED_OTHERWISE = ("grace", "keep_alive", "delay", "period")
HUGE_TIMES = [1e10, 1e300, 2**1024, math.inf, timedelta.max]


@pytest.mark.parametrize(("time", "error"), [(math.nan, ValueError), ("1", TypeError)])
@pytest.mark.parametrize("call", TIMED_CALLS)
def test_bad_time_is_named(make_pool, call, time, error):
    pool = make_pool(1, kind=tpool.ScheduledExecutor)
    done = pool.invoke_all([int])[0]
    with pytest.raises(error, match=f"{call if call in NAMED_OTHERWISE else 'timeout'} must be"):
        TIMED_CALLS[call](pool, done, time)


@pytest.mark.parametrize("call", TIMED_CALLS)
def test_huge_time_does_not_wrap_round(make_pool, call):
    for time in HUGE_TIMES:
        pool = make_pool(1, kind=tpool.ScheduledExecutor)
        answer = TIMED_CALLS[call](pool, pool.invoke_all([int])[0], time)
        if not pool.is_shutdown:
            assert_usable(pool)
        assert answer is not False
        assert not (isinstance(answer, tpool.Future) and answer.done())


@pytest.mark.parametrize("time", [-1, -1e300, -(2**1024), -math.inf, timedelta.min])
def test_negative_timeout_has_passed(make_pool, gate, time):
    [held] = occupy(make_pool(1), gate)
    with pytest.raises(TimeoutError):
        held.result(time)


@pytest.mark.parametrize(
    "option",
    [
        "max_workers",
        "initializer",
        "core_workers",
        "keep_alive",
        "allow_core_timeout",
        "growth",
        "queue",
        "on_reject",
        "block_timeout",
        "thread_factory",
        "finalizer",
        "daemon",
        "propagate_context",
        "cancel_on_exit_error",
        "log_unread_errors",
        "timings",
    ],
)
def test_junk_for_an_option_is_named(option):
    for junk in (object(), "junk", b"1", [1], -1, math.nan, 1j):
        with pytest.raises((TypeError, ValueError), match=option):
            tpool.Executor(**{option: junk})


@pytest.mark.parametrize("capacity", [2**26 + 1, 2**64])
def test_ring_that_is_too_large_is_refused_at_once(capacity):
    with pytest.raises(ValueError, match=f"capacity.*{2**26}"):
        tpool.ArrayBlockingQueue(capacity)


@pytest.mark.parametrize("max_workers", [0.1, 2.5, 2**29, 2**64, 2**1024, math.inf])
def test_max_workers_takes_any_positive_number(make_pool, max_workers):
    pool = make_pool(max_workers)
    assert list(pool.map_unordered(abs, [-7], timeout=PATIENCE)) == [7]
