"""pool.group()."""

import asyncio
import concurrent.futures
import contextlib
import gc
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
    logged_errors,
    options_for,
    results,
    start_sleeper,
)
from support import PATIENCE, eventually, occupy

import tpool


@contextlib.contextmanager
def raises_group(*types):
    """The block must raise an exception group of exactly these, in any order."""
    with pytest.raises(BaseExceptionGroup) as caught:
        yield
    found = [type(error) for error in caught.value.exceptions]
    assert sorted(found, key=repr) == sorted(types, key=repr)


def release_soon(stuck):
    """Late enough for a group that does not wait to have been left."""
    threading.Timer(5 * MOMENT, stuck.released.set).start()


def fail_once_interrupted(started, error):
    started.set()
    eventually(tpool.interrupted)
    raise error


def grow_tree(group, leaves, depth):
    time.sleep(0)
    if not depth:
        leaves.append(None)
    for _ in range(2 if depth else 0):
        group.execute(grow_tree, group, leaves, depth - 1)


# Leaving


def test_leaving_waits_for_tasks_and_their_tasks_with_every_queue_and_policy(make_pool, setup):
    leaves = []
    with make_pool(3, **options_for(setup, 64)).group() as group:
        group.submit(grow_tree, group, leaves, 5)
    assert len(leaves) == 32


@pytest.mark.parametrize("policy", ["block", "caller_runs"])
@pytest.mark.parametrize("capacity", [0, 1])
def test_a_tree_of_tasks_finishes_on_a_full_pool(make_pool, any_submit, policy, capacity):
    leaves = []
    with make_pool(2, kind=any_submit, queue=capacity, on_reject=policy).group() as group:
        group.submit(grow_tree, group, leaves, 5)
    assert len(leaves) == 32


def test_every_way_of_submitting_works_in_the_block_and_raises_outside(make_pool, any_submit, door):
    group = make_pool(1, kind=any_submit).group()
    with pytest.raises(RuntimeError, match="only inside its `with` block"):
        door(group, int)
    with group:
        assert door(group, lambda: 7) == 7
    with pytest.raises(RuntimeError, match="only inside its `with` block"):
        door(group, int)


def test_a_group_has_one_block(make_pool):
    with make_pool(1).group() as group:
        pass
    with pytest.raises(RuntimeError, match="only one `with` block"), group:
        pass


def test_leaving_does_not_wait_for_the_pools_other_users(make_pool, gate):
    pool = make_pool(2)
    [other] = occupy(pool, gate)
    with pool.group() as group:
        group.submit(int)
    assert other.running()


def test_options_apply_before_and_after_group(make_pool):
    pool, order = make_pool(4, queue=tpool.DelayQueue()), []
    with pool.options(key="key").group() as group:
        group.options(delay=2 * MOMENT).submit(order.append, "first")
        group.submit(order.append, "second")
    assert order == ["first", "second"]


def test_it_keeps_no_finished_task(make_pool):
    with make_pool(1).group() as group:
        future = weakref.ref(group.submit(threading.Event))
        eventually(lambda: future() is None)


def test_a_rejection_is_the_submitters_to_handle(make_pool, gate):
    pool = make_pool(1, queue=0)
    occupy(pool, gate)
    with pool.group() as group, pytest.raises(tpool.RejectedError):
        group.submit(int)
    assert not group.cancelled


def test_a_worker_that_leaves_a_group_sees_a_task_that_was_still_being_submitted(
    make_pool, stuck, background
):
    class Slow(tpool.Executor):
        def submit(self, fn, /, *args):
            if fn is abs:
                stuck()
            return super().submit(fn, *args)

    def task():
        with pool.group() as group:
            submission = background(group.submit, abs, -7)
            assert stuck.started.wait(PATIENCE)
            release_soon(stuck)
        return submission.result().result(0)

    pool = make_pool(1, kind=Slow)
    assert pool.submit(task).result(PATIENCE) == 7


# Failure


def test_a_failure_stops_the_others_with_every_queue_and_policy(make_pool, gate, setup, log):
    pool = make_pool(3, **options_for(setup, 4))
    bystander = start_sleeper(pool)
    with raises_group(Failure), pool.group() as group:
        running = start_sleeper(group.options(key="key"))
        held = group.options(key="key").submit(int)
        group.submit(fail)
    assert isinstance(running.exception(0), tpool.Interrupted)
    assert (held.cancelled(), group.cancelled, bystander.running()) == (True, True, True)
    assert pool.submit(abs, -7).result(PATIENCE) == 7
    del running, group
    gc.collect()
    assert log.records == []


SUBMISSIONS = {
    "submit": lambda group: group.submit(fail),
    "execute": lambda group: group.execute(fail),
    "options": lambda group: group.options(task_timeout=AGES).submit(fail),
    "result": lambda group: group.submit(fail).result(),
    "map": lambda group: group.map(fail, [Failure]),
    "read map": lambda group: list(group.map(fail, iter([Failure]))),
    "read map_unordered": lambda group: list(group.map_unordered(fail, [Failure])),
}


@pytest.mark.parametrize("way", SUBMISSIONS)
def test_a_failure_comes_out_once_and_nowhere_else(make_pool, any_submit, way, log, uncaught):
    with make_pool(1, kind=any_submit) as pool, raises_group(Failure), pool.group() as group:
        SUBMISSIONS[way](group)
    del group
    gc.collect()
    assert (log.records, uncaught) == ([], [])


def test_a_failure_stops_the_others_before_the_block_is_left(make_pool):
    with raises_group(Failure), make_pool(2).group() as group:
        sleeper = start_sleeper(group)
        group.submit(fail)
        assert isinstance(sleeper.exception(PATIENCE / 2), tpool.Interrupted)
        assert group.submit(fail).cancelled()
        sleeper.result()  # which is only a consequence of the failure


def test_every_failure_comes_out_with_the_blocks_own(make_pool):
    with raises_group(KeyError, OSError, Failure), make_pool(2).group() as group:
        for error in (KeyError, OSError):
            group.submit(fail_once_interrupted, started := threading.Event(), error)
            assert started.wait(PATIENCE)
        fail()


def test_without_cancel_on_error_the_others_go_on_and_every_failure_comes_out(make_pool):
    with raises_group(Failure, KeyError), make_pool(1).group(cancel_on_error=False) as group:
        group.submit(fail), group.execute(fail, KeyError)
        last = group.submit(abs, -7)
    assert (last.result(0), group.cancelled) == (7, False)


def test_the_failure_of_a_task_that_the_caller_runs_counts(make_pool, gate):
    pool = make_pool(1, queue=0, on_reject="caller_runs")
    occupy(pool, gate)
    with raises_group(Failure), pool.group() as group:
        assert group.submit(fail).done()


def test_a_tasks_system_exit_is_a_failure_like_any_other(make_pool):
    with raises_group(SystemExit), make_pool(1).group() as group:
        group.submit(fail, SystemExit)


@pytest.mark.parametrize("error", [Failure, KeyboardInterrupt])
def test_the_blocks_exception_stops_the_tasks_and_comes_out_as_it_is(make_pool, error):
    with pytest.raises(error), make_pool(1).group() as group:
        running, queued = start_sleeper(group), group.submit(int)
        fail(error)
    assert isinstance(running.exception(0), tpool.Interrupted)
    assert queued.cancelled()


@pytest.mark.parametrize("logs", [True, False])
def test_failures_that_ctrl_c_displaces_are_logged(make_pool, log, logs):
    pool = make_pool(1, log_unread_errors=logs)
    with contextlib.suppress(KeyboardInterrupt), pool, pool.group() as group:
        tpool.wait([group.submit(fail)])
        raise KeyboardInterrupt
    gc.collect()
    assert logged_errors(log) == [("tpool", Failure)] * logs


def test_calls_that_report_errors_themselves_do_not_fail_the_group(make_pool):
    with make_pool(1).group() as group:
        assert isinstance(group.invoke_all([fail])[0].exception(), Failure)
        assert group.invoke_any([fail, lambda: 7]) == 7
        [error] = group.map_unordered(fail, [Failure], return_exceptions=True)
    assert (type(error), group.cancelled) == (Failure, False)


def test_leaving_waits_for_the_calls_that_invoke_any_has_given_up(make_pool, stuck):
    with make_pool(2).group() as group:
        assert group.invoke_any([stuck, lambda: stuck.started.wait(PATIENCE)])
        release_soon(stuck)
    assert stuck.has_returned


def test_an_expired_task_is_a_failure(make_pool, gate):
    pool = make_pool(1)
    occupy(pool, gate)
    with raises_group(tpool.QueueTimeout), pool.group() as group:
        group.options(queue_timeout=MOMENT).submit(int)


@pytest.mark.parametrize("block", [int, fail])
def test_leaving_waits_until_a_call_that_timed_out_has_returned(make_pool, stuck, block):
    while not stuck.started.is_set():  # a deadline can come before the call
        with pytest.raises(ExceptionGroup) as caught, make_pool(1).group() as group:
            group.options(task_timeout=2 * MOMENT).submit(stuck).exception(PATIENCE)
            if stuck.started.wait(10 * MOMENT):
                release_soon(stuck)
            block()
    assert stuck.has_returned
    assert isinstance(caught.value.exceptions[0], tpool.TaskTimeout)


def test_leaving_does_not_wait_for_an_abandoned_call(make_pool, stuck):
    pool = make_pool(1, abandon_after=2 * MOMENT)
    with raises_group(tpool.TaskTimeout), pool.group() as group:
        group.options(task_timeout=MOMENT).submit(stuck)
    assert not stuck.has_returned


@pytest.mark.parametrize("state", ["running", "queued"])
def test_stopping_the_pool_does_not_pass_for_success(make_pool, gate, state):
    pool = make_pool(1)
    error = tpool.Interrupted if state == "running" else tpool.CancelledError
    with pytest.raises(ExceptionGroup) as caught, pool.group() as group:
        if state == "running":
            start_sleeper(group)
        else:
            occupy(pool, gate), group.submit(int), group.submit(int)
        pool.shutdown_now()
    assert [isinstance(each, error) for each in caught.value.exceptions] == [True]


# Cancelling


def test_cancel_stops_the_tasks_and_is_no_failure(make_pool, any_submit):
    with make_pool(1, kind=any_submit).group() as group:
        running, queued = start_sleeper(group), group.submit(fail)
        group.cancel()
        late = group.submit(fail)
    assert isinstance(running.exception(0), tpool.Interrupted)
    assert (queued.cancelled(), late.cancelled(), group.cancelled) == (True, True, True)
    assert concurrent.futures.wait([queued, late], 0).not_done == set()


def test_a_task_that_is_stopped_singly_is_no_failure(make_pool):
    with make_pool(1).group() as group:
        running, queued, last = start_sleeper(group), group.submit(fail), group.submit(abs, -7)
        queued.cancel(), running.interrupt()
    assert (last.result(0), group.cancelled) == (7, False)


@pytest.mark.parametrize("is_nested", [False, True])
def test_cancel_ends_its_own_submitters_waits_for_room(make_pool, gate, background, is_nested):
    pool = make_pool(1, queue=0, on_reject="block")
    occupy(pool, gate)
    with pool.group() as outer, (outer if is_nested else pool).group() as inner:
        own, other = (
            background((inner if is_nested else outer).submit, int),
            background(pool.submit, int),
        )
        await_stats(pool, blocked_submitters=2)
        outer.cancel()
        try:
            assert own.result(PATIENCE / 2).cancelled()
            assert not other.done()
        finally:
            gate.set()


def test_no_task_that_races_with_cancel_escapes(make_pool):
    def spread(group):
        group.submit(spread, group), group.submit(spread, group)
        tpool.sleep(PATIENCE if len(pool.queue) % 5 == 4 else 0)

    pool = make_pool(4)
    for _ in range(200):
        with pool.group() as group:
            group.submit(spread, group)
            time.sleep(0)
            group.cancel()
        assert_stats(pool, running=0, queued=0)


def test_no_failure_that_races_with_leaving_is_lost(make_pool):
    pool = make_pool(2)
    for _ in range(1000):
        with raises_group(Failure), pool.group() as group:
            group.submit(int), group.submit(fail)


def test_a_failure_is_not_lost_at_whichever_moment_of_leaving_it_comes(make_pool):
    pool = make_pool(1)
    for turn in range(20_000):
        with raises_group(Failure), pool.group() as group:
            group.submit(fail)
            for _ in range(turn % 300):
                pass


def test_leaving_ends_when_an_overrides_own_future_is_cancelled(make_pool):
    class Deferring(tpool.Executor):
        def submit(self, fn, /):
            return concurrent.futures.Future()

    def task():
        with make_pool(1, kind=Deferring).group() as group:
            group.submit(int)
            threading.Timer(2 * MOMENT, group.cancel).start()

    outer = make_pool(1, abandon_after=0)
    assert outer.submit(task).result(PATIENCE / 2) is None


# Nesting


def test_an_inner_failure_reaches_the_outer_group_only_through_its_block(make_pool):
    with make_pool(2).group() as outer:
        sleeper = start_sleeper(outer)
        with raises_group(Failure), outer.group() as inner:
            inner.submit(fail)
        assert (sleeper.running(), outer.cancelled) == (True, False)
        sleeper.interrupt()


def test_cancelling_a_group_cancels_those_made_from_it(make_pool):
    with make_pool(1).group() as outer, outer.group() as inner:
        sleeper = start_sleeper(inner)
        outer.cancel()
        with inner.group() as later:
            assert (inner.cancelled, later.cancelled) == (True, True)
            assert later.submit(fail).cancelled()
    assert isinstance(sleeper.exception(0), tpool.Interrupted)


def test_interrupting_a_task_stops_its_group_and_waits_for_that(make_pool, stuck):
    def task():
        with pool.group() as group:
            children.append(start_sleeper(group))
            stuck.start_on(group)

    pool, children = make_pool(3), []
    parent = pool.submit(task)
    assert stuck.started.wait(PATIENCE)
    parent.interrupt()
    assert isinstance(children[0].exception(PATIENCE / 2), tpool.Interrupted)
    release_soon(stuck)
    assert isinstance(parent.exception(PATIENCE), tpool.Interrupted)
    assert stuck.has_returned


def test_tasks_that_have_groups_of_their_own_finish_on_one_worker(make_pool):
    def count_leaves(depth):
        with pool.group() as group:
            children = [group.submit(count_leaves, depth - 1) for _ in range(2 if depth else 0)]
        return sum(results(children)) or 1

    pool = make_pool(1)
    assert pool.submit(count_leaves, 5).result(PATIENCE) == 32


# async with


def test_async_with_waits_without_blocking_the_loop(make_pool, any_submit, gate):
    async def main():
        async with make_pool(2, kind=any_submit).group() as group:
            asyncio.get_running_loop().call_later(MOMENT, gate.set)
            awaitable = group.run(gate.wait, PATIENCE)
            group.submit(grow_tree, group, leaves, 4)
        return awaitable.result(), len(leaves)

    leaves = []
    assert asyncio.run(main()) == (True, 16)


@pytest.mark.parametrize("awaited", [None, "failure", "sibling", "queued"])
def test_a_failure_comes_out_of_async_with_once(make_pool, log, awaited):
    async def main():
        async with make_pool(2).group() as group:
            awaitables = {
                "sibling": group.options(key="key").run(tpool.sleep, PATIENCE),
                "queued": group.options(key="key").run(int),
                "failure": group.run(fail),
            }
            if awaited:
                await awaitables[awaited]

    with raises_group(Failure):
        asyncio.run(main())
    gc.collect()
    assert log.records == []


@pytest.mark.parametrize("where", ["in the block", "while leaving"])
def test_cancelling_the_coroutine_stops_the_tasks_and_waits_for_them(make_pool, stuck, where):
    async def main():
        async with asyncio.timeout(MOMENT), make_pool(2).group() as group:
            futures.append(start_sleeper(group))
            futures[0].add_done_callback(lambda _: release_soon(stuck))
            stuck.start_on(group)
            await asyncio.sleep(AGES if where == "in the block" else 0)

    futures = []
    with pytest.raises(TimeoutError):
        asyncio.run(main())
    assert isinstance(futures[0].exception(0), tpool.Interrupted)
    assert stuck.has_returned


def test_leaving_ends_although_the_coroutine_is_cancelled_at_every_turn(make_pool):
    """As in a cancel scope of AnyIO's."""

    async def use():
        async with make_pool(1).group() as group:
            start_sleeper(group)
            await asyncio.sleep(AGES)

    async def main():
        task, deadline = asyncio.create_task(use()), time.monotonic() + PATIENCE / 2
        while not task.done() and time.monotonic() < deadline:
            await asyncio.sleep(0)
            task.cancel()
        return task.cancelled()

    assert asyncio.run(main())


def test_failures_that_a_cancellation_displaces_are_logged(make_pool, log):
    async def main():
        async with make_pool(1).group() as group:
            await asyncio.wait([group.run(fail)])
            asyncio.current_task().cancel()
            await asyncio.sleep(AGES)

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(main())
    gc.collect()
    assert logged_errors(log) == [("tpool", Failure)]


def test_async_with_waits_until_a_call_that_timed_out_has_returned(make_pool, stuck):
    async def main():
        async with make_pool(1).group() as group:
            call = group.options(task_timeout=2 * MOMENT).run(operator.call, stuck)
            await asyncio.wait([call])
            if stuck.started.wait(10 * MOMENT):
                release_soon(stuck)
            await call

    while not stuck.started.is_set():
        with raises_group(tpool.TaskTimeout):
            asyncio.run(main())
    assert stuck.has_returned
