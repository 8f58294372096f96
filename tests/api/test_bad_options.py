"""A bad option or combination raises at once, and the message names it and what is accepted."""

import math
import queue
from datetime import timedelta

import pytest
from calls import assert_stats

import tpool

# The option, a bad value, the error, and words that say what is accepted.
RESIZABLE = [
    ("max_workers", 0, ValueError, "greater than 0"),
    ("max_workers", math.nan, ValueError, "greater than 0"),
    ("max_workers", "4", TypeError, "number"),
    ("core_workers", -1, ValueError, "0 or more"),
    ("core_workers", 3, ValueError, "0 to max_workers"),
    ("core_workers", 1.5, TypeError, "integer"),
    ("core_workers", True, TypeError, "integer"),
    ("keep_alive", -1, ValueError, "0 seconds or more"),
    ("keep_alive", timedelta(seconds=-1), ValueError, "0 seconds or more"),
    ("keep_alive", math.nan, ValueError, "number of seconds"),
    ("keep_alive", "1s", TypeError, "seconds or a timedelta"),
    ("allow_core_timeout", "no", TypeError, "True or False"),
    ("on_reject", "drop", ValueError, "'abort'.*'block'.*handler"),
    ("on_reject", 3, TypeError, "'abort'.*'block'.*handler"),
]
FLAGS = ["daemon", "propagate_context", "cancel_on_exit_error", "log_unread_errors", "timings"]
TIMEOUTS = [
    (name, *case)
    for name in ("task_timeout", "queue_timeout")
    for case in [
        (0, ValueError, "more than 0"),
        (-1.0, ValueError, "more than 0"),
        (timedelta(0), ValueError, "more than 0"),
        (math.nan, ValueError, "number of seconds"),
        ("1s", TypeError, "seconds or a timedelta"),
    ]
]
FIXED = [
    ("growth", "eager", ValueError, "'threads_first', 'queue_first'"),
    ("growth", True, TypeError, "'threads_first', 'queue_first'"),
    ("queue", -1, ValueError, "0 or more"),
    ("queue", 2.5, TypeError, "integer"),
    ("queue", True, TypeError, "integer"),
    ("queue", queue.Queue(), TypeError, "LinkedBlockingQueue"),
    ("queue", tpool.LinkedBlockingQueue, TypeError, r"LinkedBlockingQueue\(\)"),
    ("block_timeout", -1, ValueError, "0 seconds or more"),
    ("block_timeout", "1s", TypeError, "seconds or a timedelta"),
    ("block_timeout", 1, ValueError, "on_reject='block'"),
    *TIMEOUTS,
    ("abandon_after", -1, ValueError, "0 seconds or more"),
    ("abandon_after", math.nan, ValueError, "number of seconds"),
    ("abandon_after", "1s", TypeError, "seconds or a timedelta"),
    *[(name, 3, TypeError, "callable") for name in ("initializer", "thread_factory", "finalizer")],
    *[(name, "no", TypeError, "True or False") for name in FLAGS],
]
COLUMNS = "option", "value", "error", "accepted"


@pytest.mark.parametrize(COLUMNS, RESIZABLE + FIXED)
def test_a_bad_option(option, value, error, accepted):
    with pytest.raises(error, match=f"{option}.*{accepted}"):
        tpool.Executor(**{"max_workers": 2, option: value})


@pytest.mark.parametrize(
    COLUMNS,
    [
        *RESIZABLE,
        ("capacity", -1, ValueError, "1 or more"),
        ("capacity", "1", TypeError, "integer"),
    ],
)
def test_a_bad_option_of_resize(make_pool, option, value, error, accepted):
    with pytest.raises(error, match=f"{option}.*{accepted}"):
        make_pool(2).resize(**{option: value})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"core_workers": 1}, "max_workers.*bound the queue.*growth='threads_first'"),
        ({"core_workers": 0}, "max_workers.*bound the queue.*growth='threads_first'"),
        ({"core_workers": 1, "queue": tpool.DelayQueue(5)}, "core_workers.*'threads_first'"),
        ({"keep_alive": 0, "allow_core_timeout": True}, "keep_alive.*more than 0"),
        ({"on_reject": "caller_runs", "queue": tpool.DelayQueue(1)}, "caller_runs.*DelayQueue"),
        *[
            ({"on_reject": "discard_oldest", "queue": each}, "discard_oldest.*LinkedBlockingQueue")
            for each in (0, tpool.PriorityBlockingQueue(1), tpool.DelayQueue(1))
        ],
    ],
)
def test_a_bad_combination(options, message):
    with pytest.raises(ValueError, match=message):
        tpool.Executor(2, **options)


@pytest.mark.parametrize(
    COLUMNS,
    [
        *TIMEOUTS,
        ("key", [], TypeError, "hashable"),
        ("key", ([],), TypeError, "hashable"),
        ("limit", 0, ValueError, "1 or more"),
        ("limit", -math.inf, TypeError, "integer"),
        ("limit", 1.5, TypeError, "integer"),
        ("limit", True, TypeError, "integer"),
        ("rate", 0, ValueError, "more than 0"),
        ("rate", -0.5, ValueError, "more than 0"),
        ("rate", math.nan, ValueError, "more than 0"),
        ("rate", "5/s", TypeError, "tasks a second"),
        ("rate", timedelta(seconds=1), TypeError, "tasks a second"),
        ("rate", True, TypeError, "tasks a second"),
    ],
)
def test_a_bad_option_of_a_task(make_pool, option, value, error, accepted):
    with pytest.raises(error, match=f"{option}.*{accepted}"):
        make_pool(1).options(**{"key": "key", option: value})


@pytest.mark.parametrize("option", ["limit", "rate"])
def test_a_limit_or_rate_needs_a_key(make_pool, option):
    with pytest.raises(ValueError, match=f"{option}.*key="):
        make_pool(1).options(**{option: 2})


def test_a_bad_option_of_a_group(make_pool):
    with pytest.raises(TypeError, match=r"cancel_on_error.*True or False"):
        make_pool(1).group(cancel_on_error="no")


def test_an_option_in_the_wrong_place(make_pool):
    with pytest.raises(TypeError, match=r"task_timeout.*not 'abandon_after'"):
        make_pool(1).options(abandon_after=1)
    with pytest.raises(TypeError, match="key"):
        tpool.Executor(key="key")
    with pytest.raises(TypeError, match=r"pool\.group\(\)"):
        tpool.TaskGroup()


@pytest.mark.parametrize("huge", [2**63 - 1, 10**400])
def test_a_huge_value_is_no_limit(make_pool, huge):
    pool = make_pool(1, task_timeout=huge, queue_timeout=huge, abandon_after=huge)
    view = pool.options(key="key", limit=huge, rate=huge, task_timeout=huge, queue_timeout=huge)
    assert list(view.map(abs, [-1, -2])) == [1, 2]


def test_a_queue_serves_one_pool_and_a_failed_construction_does_not_use_it_up(make_pool):
    shared = tpool.LinkedBlockingQueue(3)
    with pytest.raises(TypeError, match="timings"):
        tpool.Executor(queue=shared, timings="no")
    owner = make_pool(1, queue=shared)
    with pytest.raises(ValueError, match="queue.*another pool"):
        tpool.Executor(queue=shared)
    assert owner.submit(abs, -1).result() == 1


@pytest.mark.parametrize(
    "kind",
    [
        tpool.LinkedBlockingQueue,
        tpool.ArrayBlockingQueue,
        tpool.LinkedBlockingDeque,
        tpool.PriorityBlockingQueue,
        tpool.DelayQueue,
    ],
)
@pytest.mark.parametrize(("capacity", "error"), [(0, ValueError), (1.5, TypeError)])
def test_a_bad_capacity(kind, capacity, error):
    with pytest.raises(error, match="capacity.*1 or more"):
        kind(capacity)


def test_a_huge_ring_is_refused():
    with pytest.raises(ValueError, match=f"capacity.*at most {2**26}"):
        tpool.ArrayBlockingQueue(2**26 + 1)


@pytest.mark.parametrize(
    "make_queue", [lambda: tpool.ArrayBlockingQueue(2), tpool.SynchronousQueue]
)
def test_a_fixed_capacity_cannot_be_resized(make_pool, make_queue):
    with pytest.raises(ValueError, match="capacity.*LinkedBlockingQueue"):
        make_pool(1, queue=make_queue()).resize(capacity=3)


@pytest.mark.parametrize(
    ("option", "needs"),
    [("priority", "PriorityBlockingQueue"), ("delay", "DelayQueue"), ("front", "BlockingDeque")],
)
def test_an_option_that_the_queue_cannot_honour(make_pool, option, needs):
    with pytest.raises(ValueError, match=f"{option}.*{needs}"):
        make_pool(1).options(**{option: 1})


@pytest.mark.parametrize(("priority", "error"), [("high", TypeError), (math.nan, ValueError)])
def test_a_bad_priority(make_pool, priority, error):
    with pytest.raises(error, match="priority.*number"):
        make_pool(1, queue=tpool.PriorityBlockingQueue()).options(priority=priority)


TIMES = [
    ("timeout", lambda pool, time: tpool.Future().result(time)),
    ("timeout", lambda pool, time: tpool.wait([tpool.Future()], time)),
    ("timeout", lambda pool, time: tpool.as_completed([tpool.Future()], time)),
    ("timeout", lambda pool, time: pool.map(int, [1], timeout=time)),
    ("timeout", lambda pool, time: pool.map_unordered(int, [1], timeout=time)),
    ("timeout", lambda pool, time: pool.invoke_all([int], time)),
    ("timeout", lambda pool, time: pool.invoke_any([int], time)),
    ("timeout", lambda pool, time: pool.await_termination(time)),
    ("timeout", lambda pool, time: pool.queue.poll(time)),
    ("grace", lambda pool, time: pool.shutdown_now(time)),
    ("seconds", lambda pool, time: tpool.sleep(time)),
    ("delay", lambda pool, time: pool.options(delay=time)),
    ("delay", lambda pool, time: pool.schedule(time, int)),
    ("initial_delay", lambda pool, time: pool.schedule_at_fixed_rate(time, 1, int)),
    ("period", lambda pool, time: pool.schedule_at_fixed_rate(1, time, int)),
    ("delay", lambda pool, time: pool.schedule_with_fixed_delay(1, time, int)),
]


@pytest.mark.parametrize(("time", "error"), [("1s", TypeError), (math.nan, ValueError)])
@pytest.mark.parametrize(("name", "call"), TIMES)
def test_a_bad_time_is_named_and_changes_nothing(make_pool, name, call, time, error):
    pool = make_pool(1, kind=tpool.ScheduledExecutor)
    with pytest.raises(error, match=f"^{name} must be a number of seconds"):
        call(pool, time)
    assert_stats(pool, submitted=0, state=tpool.State.RUNNING)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda pool: pool.map(int, [1], buffersize=0), ValueError, "buffersize.*None or > 0"),
        (lambda pool: pool.map(int, [1], buffersize=1.0), TypeError, "buffersize.*integer or None"),
        (lambda pool: pool.map_unordered(int, [1], buffersize=-1), ValueError, "buffersize.*> 0"),
        (lambda pool: pool.options(urgent=True), TypeError, "priority, delay, front.*rate.*urgent"),
        (lambda pool: pool.prestart(-1), ValueError, "count.*0 or more"),
        (lambda pool: pool.shutdown_now(-1), ValueError, "grace.*0 seconds or more"),
        (lambda pool: pool.invoke_any([]), ValueError, "callables.*at least one"),
        (lambda pool: pool.invoke_all(int), TypeError, "callables.*iterable"),
        (lambda pool: pool.schedule(1), TypeError, "schedule.*fn"),
        (lambda pool: pool.schedule(int, 1), TypeError, "delay.*seconds"),
        (lambda pool: pool.schedule_at_fixed_rate(0, 0, int), ValueError, "period.*more than 0"),
        (lambda pool: pool.schedule_with_fixed_delay(0, -1, int), ValueError, "delay.*more than 0"),
        (lambda pool: pool.stats().run_time.quantile(99), ValueError, "q.*0 to 1"),
        (lambda pool: tpool.sleep(-1), ValueError, "seconds.*0 seconds or more"),
        (lambda pool: tpool.wait([3]), TypeError, "Future"),
        (lambda pool: tpool.scheduled(1, stop_on_error="no"), TypeError, "stop_on_error.*True"),
        (lambda pool: tpool.scheduled(1, queue=pool.queue), ValueError, "queue.*another pool"),
        (lambda pool: tpool.scheduled(1, queue=0), ValueError, "queue.*1 or more"),
        (lambda pool: tpool.Executor(1, "", int, 3), TypeError, "initargs.*tuple"),
        (lambda pool: tpool.Executor(max_worker=1), TypeError, "max_worker"),
    ],
)
def test_a_bad_argument(make_pool, call, error, message):
    with pytest.raises(error, match=message):
        call(make_pool(1, kind=tpool.ScheduledExecutor, timings=True))


def test_a_flag_of_a_method_must_be_a_bool(make_pool):
    pool = make_pool(1, queue=tpool.LinkedBlockingDeque())
    with pytest.raises(TypeError, match="front.*True or False"):
        pool.options(front="no")
    with pytest.raises(TypeError, match="return_exceptions.*True or False"):
        pool.map_unordered(int, [1], return_exceptions="no")
