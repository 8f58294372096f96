"""Under an overridden submit, options reach their own task and no other, or the call raises."""

import concurrent.futures
import contextlib
import threading

import pytest
from calls import AGES, MOMENT, results
from support import PATIENCE, eventually, occupy

import tpool

# An override is called as override(submit, call, helper). `submit` is that of the base class,
# `call` holds the function and its arguments, and `helper` is a task of the override's own.


def plainly(submit, call, helper):
    return submit(*call)


def helper_before(submit, call, helper):
    submit(helper)
    return submit(*call)


def helper_after(submit, call, helper):
    future = submit(*call)
    submit(helper)
    return future


def awaited_helper_before(submit, call, helper):
    submit(helper).result(PATIENCE)
    return submit(*call)


def awaited_helper_after(submit, call, helper):
    future = submit(*call)
    submit(helper).result(PATIENCE)
    return future


def on_another_thread(submit, call, helper):
    with concurrent.futures.ThreadPoolExecutor(1) as other:
        return other.submit(submit, *call).result(PATIENCE)


def wrapping(override):
    def wrap_first(submit, call, helper):
        return override(submit, [lambda: call[0](*call[1:])], helper)

    wrap_first.__name__ = f"wrapping_{override.__name__}"
    return wrap_first


WITH_HELPERS = [helper_before, helper_after, awaited_helper_before, awaited_helper_after]
KEEPING = [plainly, wrapping(plainly), on_another_thread, *WITH_HELPERS]


@pytest.fixture
def helped():
    """One item for each run of a helper."""
    return []


@pytest.fixture
def overridden(make_pool, helped):
    """overridden(override, base, **options): a pool of one worker with that submit."""

    def make(override, base=tpool.ScheduledExecutor, **options):
        class Overriding(base):
            def submit(self, *call):
                return override(super().submit, call, lambda: helped.append(True))

        return make_pool(1, kind=Overriding, **options)

    return make


def run_what_is_due(pool):
    tpool.Executor.submit(pool, int).result(PATIENCE)


@pytest.mark.parametrize("override", KEEPING)
def test_delay_reaches_its_own_task_only(overridden, helped, override):
    pool, ran = overridden(override), []
    future = pool.schedule(AGES, ran.append, "early")
    run_what_is_due(pool)
    assert ran == []
    assert len(helped) == (override in WITH_HELPERS)
    assert future.delay() > AGES / 2
    assert [task.future for task in pool.shutdown_now()] == [future]


@pytest.mark.parametrize("override", KEEPING)
def test_delayed_task_runs_when_it_is_due(overridden, override):
    assert overridden(override).options(delay=MOMENT).submit(abs, -7).result(PATIENCE) == 7


@pytest.mark.parametrize("override", KEEPING)
@pytest.mark.parametrize("method", ["schedule_at_fixed_rate", "schedule_with_fixed_delay"])
def test_period_reaches_its_own_task_only(overridden, helped, override, method):
    pool, runs = overridden(override), []
    future = getattr(pool, method)(0, 0.001, runs.append, True)
    eventually(lambda: len(runs) >= 5)
    future.cancel()
    run_what_is_due(pool)
    assert len(helped) == (override in WITH_HELPERS)
    assert len(pool.queue) == 0


@pytest.mark.parametrize("override", [helper_before, helper_after, on_another_thread])
@pytest.mark.parametrize(
    ("queue", "option"),
    [(tpool.PriorityBlockingQueue, {"priority": -1}), (tpool.LinkedBlockingDeque, {"front": True})],
)
def test_place_in_the_queue_goes_to_its_own_task(overridden, helped, gate, override, queue, option):
    pool = overridden(override, tpool.Executor, queue=queue())
    occupy(pool, gate)
    run_after = tpool.Executor.submit(pool, helped.append, "ordinary")
    urgent = pool.options(**option).submit(helped.append, "urgent")
    expected = [urgent, run_after]
    futures = [task.future for task in pool.queue.drain()]
    assert futures[0] is urgent
    assert [future for future in futures if future in expected] == expected
    assert override is on_another_thread or futures[-1] not in expected


@pytest.mark.parametrize("override", [wrapping(override) for override in WITH_HELPERS])
def test_wrapped_task_among_helpers_keeps_its_delay_or_is_refused(overridden, override):
    pool, ran = overridden(override), []
    with contextlib.suppress(RuntimeError):
        assert pool.schedule(AGES, ran.append, "early").delay() > AGES / 2
    run_what_is_due(pool)
    assert ran == []


def test_task_that_is_wrapped_and_passed_to_another_thread_is_refused(overridden):
    pool, ran = overridden(wrapping(on_another_thread), log_unread_errors=False), []
    with pytest.raises(RuntimeError):
        pool.schedule(AGES, ran.append, "early")
    run_what_is_due(pool)
    assert ran == []


def test_task_from_another_thread_takes_no_options_meanwhile(overridden, background, gate):
    inside, ran = threading.Event(), []

    def pause_first(submit, call, helper):
        if not inside.is_set():
            inside.set()
            gate.wait(PATIENCE)
        return submit(*call)

    pool = overridden(pause_first)
    scheduling = background(pool.schedule, AGES, ran.append, "delayed")
    assert inside.wait(PATIENCE)
    results([pool.submit(ran.append, "at once")])
    gate.set()
    assert scheduling.result(PATIENCE).delay() > AGES / 2
    assert ran == ["at once"]


def test_override_that_raises_leaves_no_options_behind(overridden):
    def refuse_abs(submit, call, helper):
        if call[0] == abs:
            raise PermissionError
        return submit(*call)

    pool = overridden(refuse_abs)
    with pytest.raises(PermissionError):
        pool.schedule(AGES, abs, -7)
    assert pool.submit(int, "7").result(PATIENCE) == 7
