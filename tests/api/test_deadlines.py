"""task_timeout and queue_timeout."""

import asyncio
import collections
import gc
import math
import queue
import threading
import time
import weakref
from datetime import timedelta

import pytest
from calls import (
    AGES,
    DOORS_FOR_ERRORS,
    MOMENT,
    Failure,
    assert_stats,
    await_stats,
    error_through,
    fail,
    logged_errors,
    options_for,
    results,
    thread_names,
    time_out,
)
from support import PATIENCE, eventually, occupy

import tpool


def sleep_for_ages():
    tpool.sleep(AGES)


def test_both_errors_are_timeout_errors():
    assert issubclass(tpool.TaskTimeout, TimeoutError)
    assert issubclass(tpool.QueueTimeout, TimeoutError)


# task_timeout


@pytest.mark.parametrize("where", ["pool", "options"])
@pytest.mark.parametrize("name", DOORS_FOR_ERRORS)
def test_a_task_times_out_however_it_is_submitted(make_pool, any_submit, name, where):
    pool = make_pool(1, kind=any_submit, task_timeout=MOMENT if where == "pool" else None)
    view = pool if where == "pool" else pool.options(task_timeout=timedelta(seconds=MOMENT))
    error = error_through(name, view, sleep_for_ages)
    assert type(error) is tpool.TaskTimeout
    assert "task_timeout of 0.01 s" in str(error)
    await_stats(pool, running=0, failed=1, timed_out=1, expired=0, succeeded=0)


def test_a_task_times_out_with_every_queue_and_policy(make_pool, setup):
    pool = make_pool(1, **options_for(setup, 2))
    late = pool.options(task_timeout=MOMENT).submit(sleep_for_ages)
    assert pool.submit(tpool.interrupted).result(PATIENCE) is False
    assert isinstance(late.exception(PATIENCE), tpool.TaskTimeout)


def test_the_future_fails_while_the_call_goes_on_and_keeps_its_worker(make_pool, stuck):
    pool = make_pool(1)
    future, following = time_out(pool, stuck), pool.submit(int)
    assert (future.running(), future.cancel(), future.interrupt()) == (False, False, False)
    assert_stats(pool, running=1, queued=1)
    stuck.released.set()
    assert following.result(PATIENCE) == 0
    assert isinstance(future.exception(0), tpool.TaskTimeout)
    assert_stats(pool, succeeded=1)


def test_a_timeout_never_comes_early(make_pool):
    start = time.monotonic()
    make_pool(1, task_timeout=5 * MOMENT).submit(sleep_for_ages).exception(PATIENCE)
    assert time.monotonic() - start >= 5 * MOMENT


def test_the_timeout_counts_from_the_start(make_pool, gate):
    pool = make_pool(1)
    occupy(pool, gate)
    queued = pool.options(task_timeout=MOMENT).submit(sleep_for_ages)
    assert not tpool.wait([queued], 5 * MOMENT).done
    gate.set()
    assert isinstance(queued.exception(PATIENCE), tpool.TaskTimeout)


def test_a_task_that_ends_in_time_keeps_its_outcome(make_pool):
    pool = make_pool(1, task_timeout=AGES, queue_timeout=AGES)
    assert pool.submit(abs, -7).result(PATIENCE) == 7
    assert isinstance(pool.submit(fail).exception(PATIENCE), Failure)
    pool.shutdown()
    assert_stats(pool, succeeded=1, failed=1, timed_out=0, expired=0)


@pytest.mark.parametrize("own", [AGES, math.inf])
def test_a_tasks_own_timeouts_replace_the_pools(make_pool, gate, own):
    pool = make_pool(1, task_timeout=MOMENT, queue_timeout=MOMENT)
    view = pool.options(task_timeout=own, queue_timeout=own)
    futures = [*occupy(view, gate), view.options(task_timeout=None, queue_timeout=None).submit(int)]
    assert isinstance(pool.submit(int).exception(PATIENCE), tpool.QueueTimeout)
    gate.set()
    assert results(futures) == [True, 0]


@pytest.mark.parametrize("option", ["task_timeout", "queue_timeout"])
def test_the_shortest_timeout_is_not_taken_for_none(make_pool, gate, option):
    pool = make_pool(1)
    occupy(pool, gate, option == "queue_timeout")
    future = pool.options(**{option: 1e-300}).submit(sleep_for_ages)
    assert isinstance(future.exception(PATIENCE), TimeoutError)


def test_an_earlier_deadline_fires_although_a_later_one_came_first(make_pool, gate):
    pool = make_pool(2)
    occupy(pool.options(task_timeout=AGES), gate)
    future = pool.options(task_timeout=MOMENT).submit(sleep_for_ages)
    assert isinstance(future.exception(PATIENCE), tpool.TaskTimeout)


def test_a_task_on_a_spare_times_out(make_pool):
    pool = make_pool(1)
    parent = pool.submit(lambda: pool.options(task_timeout=MOMENT).submit(sleep_for_ages).result())
    assert isinstance(parent.exception(PATIENCE), tpool.TaskTimeout)


def test_caller_runs_waits_for_room_since_a_caller_cannot_be_interrupted(
    make_pool, gate, background
):
    pool = make_pool(1, queue=0, on_reject="caller_runs")
    occupy(pool, gate)
    submission = background(pool.options(task_timeout=AGES).submit, threading.current_thread)
    await_stats(pool, blocked_submitters=1)
    gate.set()
    assert submission.result(PATIENCE).result(PATIENCE).name.startswith(pool.name)


def test_map_unordered_can_yield_a_timeout_and_go_on(make_pool):
    view = make_pool(1).options(task_timeout=MOMENT)
    outcomes = view.map_unordered(tpool.sleep, [AGES] * 3, return_exceptions=True)
    assert [type(each) for each in outcomes] == [tpool.TaskTimeout] * 3


def test_an_unread_timeout_is_logged_and_what_the_call_raises_later_is_not(make_pool, log):
    def task():
        eventually(tpool.interrupted)
        fail()

    with make_pool(1, task_timeout=MOMENT) as pool:
        pool.submit(task)
    gc.collect()
    assert logged_errors(log) == [("tpool", tpool.TaskTimeout)]


@pytest.mark.parametrize("call", [int, fail])
@pytest.mark.parametrize("option", ["task_timeout", "queue_timeout"])
def test_a_deadline_that_races_with_its_task_gives_one_outcome(make_pool, option, call):
    """The timeout closes in on the point at which either side can win."""
    pool, timeout = make_pool(1, log_unread_errors=False), 1e-4
    outcomes, callbacks, runs = collections.Counter(), [], []

    def task(number):
        runs.append(number)
        time.sleep(0)
        return call()

    for number in range(1000):
        future = pool.options(**{option: timeout}).submit(task, number)
        future.add_done_callback(callbacks.append)
        following = pool.submit(tpool.interrupted)
        error = future.exception(PATIENCE)
        assert following.result(PATIENCE) is False
        assert future.exception(0) is error
        is_late = isinstance(error, TimeoutError)
        assert (runs[-1:] == [number]) is not is_late or option == "task_timeout"
        outcomes[type(error)] += 1
        timeout *= 1.2 if is_late else 0.8
    pool.shutdown()
    assert len(outcomes) == 2
    assert len(set(callbacks)) == len(callbacks) == 1000
    assert_stats(
        pool,
        timed_out=outcomes[tpool.TaskTimeout],
        expired=outcomes[tpool.QueueTimeout],
        failed=1000 - outcomes[type(None)],
        succeeded=1000 + outcomes[type(None)],
    )


# queue_timeout


@pytest.mark.parametrize("where", ["pool", "options"])
@pytest.mark.parametrize("name", DOORS_FOR_ERRORS)
def test_a_task_expires_however_it_is_submitted(make_pool, any_submit, gate, name, where):
    pool = make_pool(1, kind=any_submit, queue_timeout=MOMENT if where == "pool" else None)
    occupy(pool.options(queue_timeout=math.inf), gate)
    view, runs = pool if where == "pool" else pool.options(queue_timeout=MOMENT), []
    error = error_through(name, view, lambda: runs.append(1))
    assert type(error) is tpool.QueueTimeout
    assert "queue_timeout of 0.01 s" in str(error)
    gate.set()
    pool.shutdown()
    assert runs == []
    assert_stats(pool, failed=1, expired=1, timed_out=0, succeeded=1)


def test_an_expired_task_frees_its_place_with_every_queue_and_policy(make_pool, gate, setup):
    pool = make_pool(1, **options_for(setup, 3))
    occupy(pool, gate)
    first = pool.submit(abs, -1)
    stale, last = pool.options(queue_timeout=MOMENT).submit(fail), pool.submit(abs, -2)
    assert isinstance(stale.exception(PATIENCE), tpool.QueueTimeout)
    assert len(pool.queue) == 2
    newcomer = pool.submit(abs, -3)
    gate.set()
    assert results([first, last, newcomer]) == [1, 2, 3]
    assert_stats(pool, rejected=0, cancelled=0, expired=1)


def test_an_expired_task_lets_a_blocked_submitter_in(make_pool, gate):
    pool = make_pool(1, queue=1, on_reject="block", block_timeout=PATIENCE)
    occupy(pool, gate)
    stale = pool.options(queue_timeout=MOMENT).submit(int)
    assert not pool.submit(int).done()
    assert isinstance(stale.exception(PATIENCE), tpool.QueueTimeout)


def test_a_task_expires_while_it_waits_for_room(make_pool, gate):
    async def through_run():
        return await view.run(int)

    pool = make_pool(1, queue=0, on_reject="block")
    view = pool.options(queue_timeout=MOMENT)
    occupy(pool, gate)
    assert isinstance(view.submit(int).exception(PATIENCE), tpool.QueueTimeout)
    with pytest.raises(tpool.QueueTimeout):
        asyncio.run(through_run())
    assert_stats(pool, blocked_submitters=0, submitted=3, expired=2, failed=2)


def test_a_delayed_task_expires_only_after_it_is_due(make_pool, gate):
    pool = make_pool(1, kind=tpool.ScheduledExecutor, queue_timeout=MOMENT)
    occupy(pool.options(queue_timeout=math.inf), gate)
    distant, near = pool.schedule(AGES, int), pool.schedule(3 * MOMENT, int)
    assert isinstance(near.exception(PATIENCE), tpool.QueueTimeout)
    assert (near.delay(), distant.done()) == (0, False)


def test_a_started_task_does_not_expire(make_pool, gate):
    pool, future = make_pool(1), None
    while future is None or future.done():
        future = pool.options(queue_timeout=5 * MOMENT).submit(gate.wait, PATIENCE)
        eventually(lambda future=future: future.running() or future.done())
    pool.options(queue_timeout=5 * MOMENT).submit(int).exception(PATIENCE)
    gate.set()
    assert future.result(PATIENCE) is True


@pytest.mark.parametrize("way", ["cancelled", "taken"])
def test_a_task_that_has_left_the_queue_does_not_expire(make_pool, gate, way):
    pool = make_pool(1)
    occupy(pool, gate)
    view, gone = pool.options(queue_timeout=5 * MOMENT), None
    while not gone:
        future = view.submit(int)
        gone = future.cancel() if way == "cancelled" else pool.queue.poll()
    expired = pool.stats().expired
    view.submit(int).exception(PATIENCE)
    assert_stats(pool, expired=expired + 1)
    assert future.cancelled() if way == "cancelled" else not future.done()


def test_an_expired_task_lets_go_of_its_arguments(make_pool, gate):
    pool, argument = make_pool(1), threading.Event()
    occupy(pool, gate)
    future = pool.options(queue_timeout=MOMENT).submit(id, argument)
    argument = weakref.ref(argument)
    future.exception(PATIENCE)
    eventually(lambda: argument() is None)


def test_deadlines_still_fire_after_shutdown(make_pool, gate):
    pool = make_pool(1)
    occupy(pool, gate)
    stale = pool.options(queue_timeout=2 * MOMENT).submit(int)
    slow = pool.options(task_timeout=MOMENT).submit(sleep_for_ages)
    pool.shutdown(wait=False)
    assert isinstance(stale.exception(PATIENCE), tpool.QueueTimeout)
    gate.set()
    assert pool.await_termination(PATIENCE)
    assert isinstance(slow.exception(0), tpool.TaskTimeout)


# The timer thread


def test_a_pool_that_needs_no_timer_has_no_extra_thread(make_pool):
    pool = make_pool(1, "untimed", task_timeout=math.inf, abandon_after=math.inf)
    with pool.options(key=1, limit=2, rate=math.inf, queue_timeout=math.inf).group() as group:
        group.submit(int)
    assert thread_names(pool) == ["untimed_0"]


def test_one_thread_serves_every_timer_from_first_use_until_shutdown(make_pool):
    made = []

    def factory(**arguments):
        made.append(arguments["name"])
        return threading.Thread(**arguments)

    pool = make_pool(1, "timed", task_timeout=AGES, abandon_after=AGES, thread_factory=factory)
    assert thread_names(pool) == []
    results([pool.options(queue_timeout=AGES, key=n, rate=1 / AGES).submit(int) for n in range(9)])
    assert (thread_names(pool), made) == (["timed-timer", "timed_0"], ["timed_0"])
    pool.shutdown()
    assert thread_names(pool) == []


def test_a_submission_fails_if_the_timer_thread_cannot_start(make_pool, monkeypatch):
    pool, runs = make_pool(1), []
    pool.prestart()
    view = pool.options(task_timeout=MOMENT, key="key")
    with monkeypatch.context() as patch:
        patch.setattr(threading.Thread, "start", lambda _: fail(RuntimeError("no more threads")))
        with pytest.raises(RuntimeError, match="no more threads"):
            view.submit(runs.append, 1)
    assert isinstance(view.submit(sleep_for_ages).exception(PATIENCE), tpool.TaskTimeout)
    assert runs == []


def is_on_timer_thread():
    return threading.current_thread().name.endswith("-timer")


class BlocksWhenFreed:
    def __init__(self, block):
        self.block = block

    def __del__(self):
        self.block()


@pytest.mark.parametrize("culprit", ["callback", "argument", "attribute"])
def test_users_code_that_blocks_holds_up_no_other_deadline(make_pool, gate, stuck, culprit):
    pool = make_pool(1, log_unread_errors=False)
    occupy(pool, gate)
    view, attempts = pool.options(queue_timeout=5 * MOMENT), queue.SimpleQueue()

    def block(*_):
        is_too_late = not is_on_timer_thread()
        attempts.put(not is_too_late)
        return is_too_late or stuck()

    def attempt():
        future = view.submit(id, BlocksWhenFreed(block) if culprit == "argument" else None)
        if culprit == "callback":
            future.add_done_callback(block)
        elif culprit == "attribute":
            future.note = BlocksWhenFreed(block)

    while True:
        # Without the GIL, an object is left to the thread that made it, unless that has ended.
        threading.Thread(target=attempt).start()
        if attempts.get(timeout=PATIENCE):
            break
    assert isinstance(view.submit(int).exception(PATIENCE), tpool.QueueTimeout)


def test_a_keys_destructor_that_blocks_holds_up_no_deadline(make_pool, gate, stuck):
    def block():
        is_on_timer = is_on_timer_thread()
        attempts.put(is_on_timer)
        return is_on_timer and stuck()

    pool, attempts = make_pool(1), queue.SimpleQueue()
    while True:  # the key outlasts its task, until the rate's timer fires
        pool.options(key=BlocksWhenFreed(block), rate=1 / (5 * MOMENT)).submit(int)
        if attempts.get(timeout=PATIENCE):
            break
    late = pool.options(task_timeout=MOMENT).submit(sleep_for_ages)
    assert isinstance(late.exception(PATIENCE), tpool.TaskTimeout)


def test_a_thread_factory_that_blocks_holds_up_no_deadline(make_pool, make_stuck):
    def factory(**arguments):
        if hung.started.is_set():
            slow_start()
        return threading.Thread(**arguments)

    hung, slow_start = make_stuck(), make_stuck()
    pool = make_pool(1, abandon_after=5 * MOMENT, thread_factory=factory)
    abandoned = hung.start_on(pool)
    pool.submit(int)
    abandoned.interrupt()
    assert slow_start.started.wait(PATIENCE)
    stale = pool.options(queue_timeout=MOMENT).submit(int)
    assert isinstance(stale.exception(PATIENCE), tpool.QueueTimeout)


def test_a_callback_of_a_timeout_can_submit_and_shut_down(make_pool):
    pool, retries = make_pool(1), queue.SimpleQueue()

    def retry(_):
        retries.put(pool.submit(abs, -7).result())
        pool.shutdown()

    pool.options(task_timeout=2 * MOMENT).submit(sleep_for_ages).add_done_callback(retry)
    assert retries.get(timeout=PATIENCE) == 7
    assert pool.await_termination(PATIENCE)


# Periodic tasks


def messages(log):
    return [record.getMessage() for record in log.records]


def test_a_periodic_run_that_times_out_is_logged_and_the_schedule_goes_on(make_pool, log):
    pool = make_pool(1, kind=tpool.ScheduledExecutor, task_timeout=MOMENT)
    runs = threading.Semaphore(0)

    def tick():
        runs.release()
        sleep_for_ages()

    future = pool.schedule_with_fixed_delay(0, MOMENT, tick)
    assert all(runs.acquire(timeout=PATIENCE) for _ in range(3))
    assert not future.done()
    pool.shutdown()
    assert len(log.records) >= 3
    assert all("task_timeout" in message for message in messages(log))
    assert "tick" in messages(log)[0]
    assert_stats(pool, timed_out=0, failed=0)


def test_with_stop_on_error_a_timeout_ends_the_schedule(make_pool):
    pool = make_pool(1, kind=tpool.ScheduledExecutor, task_timeout=MOMENT, stop_on_error=True)
    future = pool.schedule_at_fixed_rate(0, AGES, eventually, tpool.interrupted)
    assert isinstance(future.exception(PATIENCE), tpool.TaskTimeout)
    await_stats(pool, running=0, queued=0, timed_out=1, failed=1)


def test_a_periodic_task_does_not_expire(make_pool, gate):
    pool, ran = make_pool(1, kind=tpool.ScheduledExecutor, queue_timeout=MOMENT), threading.Event()
    occupy(pool.options(queue_timeout=math.inf), gate)
    pool.schedule_at_fixed_rate(0, AGES, ran.set)
    assert isinstance(pool.submit(int).exception(PATIENCE), tpool.QueueTimeout)
    gate.set()
    assert ran.wait(PATIENCE)


@pytest.mark.parametrize(
    ("method", "warnings"), [("schedule_at_fixed_rate", 1), ("schedule_with_fixed_delay", 0)]
)
def test_runs_that_make_others_be_missed_are_logged_once(make_pool, log, method, warnings):
    runs = threading.Semaphore(0)

    def slow():
        time.sleep(MOMENT)
        runs.release()

    with make_pool(1, kind=tpool.ScheduledExecutor) as pool:
        getattr(pool, method)(0, MOMENT / 4, slow)
        assert all(runs.acquire(timeout=PATIENCE) for _ in range(4))
    assert len(log.records) == warnings
    assert all("slow" in message and "missed" in message for message in messages(log))
