"""Every task goes through an overridden submit(), and through a patch on the standard one."""

import asyncio
import concurrent.futures
import contextvars
import functools
import threading
import types

import pytest
from calls import AGES, MOMENT, Failure, fail, fill, results
from support import PATIENCE, assert_exits_cleanly, eventually, occupy

import tpool

Standard = concurrent.futures.ThreadPoolExecutor
user = contextvars.ContextVar("user", default=None)


def tracing(submit):
    """What a tracing library makes of submit(): the task sees its submitter's context."""

    @functools.wraps(submit)
    def traced(self, fn, /, *args, **kwargs):
        return submit(self, contextvars.copy_context().run, fn, *args, **kwargs)

    return traced


@pytest.fixture(params=["subclass", "instance", "standard method", "standard code"])
def make_traced(request, make_pool, monkeypatch):
    """Like make_pool. The pool has already run a task when it is patched."""

    def make(*args, kind=tpool.Executor, **options):
        if request.param == "subclass":
            kind = type("Traced", (kind,), {"submit": tracing(kind.submit)})
        pool = make_pool(*args, kind=kind, propagate_context=False, **options)
        pool.submit(int).result()
        if request.param == "instance":
            pool.submit = types.MethodType(tracing(kind.submit), pool)
        elif request.param == "standard method":
            monkeypatch.setattr(Standard, "submit", tracing(Standard.submit))
        elif request.param == "standard code":
            swap_standard_code(monkeypatch)
        return pool

    return make


def swap_standard_code(monkeypatch):
    def trampoline(self, fn, /, *args, **kwargs):
        return self.traced_submit(fn, *args, **kwargs)

    original = types.FunctionType(Standard.submit.__code__, Standard.submit.__globals__)
    monkeypatch.setattr(Standard, "traced_submit", tracing(original), raising=False)
    monkeypatch.setattr(Standard.submit, "__code__", trampoline.__code__)


def as_user(name, call, *args):
    context = contextvars.Context()
    context.run(user.set, name)
    return context.run(call, *args)


def test_each_task_sees_its_own_submitter(make_traced, door):
    pool = make_traced(1)
    assert [as_user(name, door, pool, user.get) for name in "ab"] == ["a", "b"]


def test_each_task_is_wrapped_exactly_once(make_pool, monkeypatch, door):
    layers, original = [], Standard.submit

    def patch(self, fn, /, *args):
        layers.append("patch")
        return original(self, fn, *args)

    class Subclass(tpool.Executor):
        def submit(self, fn, /, *args):
            layers.append("override")
            return super().submit(fn, *args)

    monkeypatch.setattr(Standard, "submit", patch)
    assert door(make_pool(1, kind=Subclass), int) == 0
    assert layers == ["override", "patch"]


def test_callers_get_a_tpool_future_that_can_be_cancelled(make_traced, gate):
    pool = make_traced(1)
    occupy(pool, gate)
    future = pool.submit(int)
    assert type(future) is tpool.Future
    assert future.cancel()
    assert len(pool.queue) == 0


def test_options_survive_the_wrapping(make_traced, gate):
    pool, order = make_traced(1, queue=tpool.PriorityBlockingQueue()), []
    occupy(pool, gate)
    futures = [pool.options(priority=n).submit(order.append, n) for n in (2, 0, 1)]
    gate.set()
    results(futures)
    assert order == [0, 1, 2]


def test_schedules_survive_the_wrapping(make_traced):
    pool, seen = make_traced(1, kind=tpool.ScheduledExecutor), []
    assert pool.schedule(AGES, int).delay() > AGES / 2
    as_user("a", pool.schedule_at_fixed_rate, 0, MOMENT, lambda: seen.append(user.get()))
    eventually(lambda: len(seen) >= 2)
    assert set(seen) == {"a"}


def test_rejection_and_shutdown_still_raise(make_traced, gate):
    pool = make_traced(1, queue=1)
    fill(pool, gate)
    with pytest.raises(tpool.RejectedError):
        pool.submit(int)
    pool.shutdown(wait=False)
    with pytest.raises(RuntimeError, match="^cannot schedule new futures after shutdown$"):
        pool.submit(int)


def test_a_blocked_submitter_holds_up_no_other_pool(make_traced, gate):
    pool = make_traced(1, queue=1, on_reject="block")
    fill(pool, gate)
    blocked = threading.Thread(target=pool.submit, args=[int])
    blocked.start()
    eventually(lambda: pool.stats().blocked_submitters == 1)
    with Standard(1) as other:
        assert other.submit(abs, -1).result(PATIENCE) == 1
    assert blocked.is_alive()
    gate.set()
    blocked.join()


def test_execute_still_reports_its_exception(make_traced, uncaught):
    with make_traced(1) as pool:
        pool.execute(fail)
    assert [call.exc_type for call in uncaught] == [Failure]


def test_a_callback_that_the_patch_adds_hears_the_result(make_pool, monkeypatch):
    heard, original = [], Standard.submit

    def patch(self, fn, /, *args):
        future = original(self, fn, *args)
        future.add_done_callback(lambda done: heard.append(done.result()))
        return future

    monkeypatch.setattr(Standard, "submit", patch)
    with make_pool(1) as pool:
        pool.submit(abs, -3)
    assert heard == [3]


def test_a_patch_that_is_removed_stops_wrapping(make_pool, monkeypatch):
    pool = make_pool(1, propagate_context=False)
    with monkeypatch.context() as patched:
        patched.setattr(Standard, "submit", tracing(Standard.submit))
        assert as_user("a", pool.submit, user.get).result() == "a"
    assert as_user("b", pool.submit, user.get).result() is None


def test_an_override_may_return_a_standard_future(make_pool, door):
    class Inline(tpool.Executor):
        def submit(self, fn, /, *args):
            future = concurrent.futures.Future()
            future.set_result(fn(*args))
            return future

    assert door(make_pool(1, kind=Inline), threading.current_thread) is threading.current_thread()


def test_a_patch_made_before_the_import_wraps_tasks_too():
    output = assert_exits_cleanly("""
        from concurrent.futures import ThreadPoolExecutor as Standard
        original = Standard.submit
        Standard.submit = lambda self, fn, *args: original(self, lambda: -fn(*args))

        import tpool
        with tpool.Executor(1) as pool:
            future = pool.submit(int, 1)
            print(type(future) is tpool.Future, future.result(), *pool.map(int, [2, 3]))
    """)
    assert output == "True -1 -2 -3\n"


def test_what_a_patch_notes_on_the_future_reaches_the_caller(make_pool, monkeypatch):
    def patch(self, fn, /, *args):
        future = submit(self, fn, *args)
        future.span = "noted"
        return future

    submit = Standard.submit
    monkeypatch.setattr(Standard, "submit", patch)
    assert make_pool(1).submit(int).span == "noted"


@pytest.fixture(params=["function", "code"])
def patch_with(request, monkeypatch):
    """patch_with(patch) has patch(original, pool, fn, *args) called for each submit."""

    def apply(patch):
        if request.param == "function":
            original = Standard.submit
            monkeypatch.setattr(Standard, "submit", lambda *call: patch(original, *call))
        else:
            swap_standard_code(monkeypatch)
            original = Standard.traced_submit.__wrapped__
            monkeypatch.setattr(Standard, "traced_submit", lambda *call: patch(original, *call))

    yield apply
    monkeypatch.undo()
    with tpool.Executor(1) as pool:  # which notices that the patch is gone
        pool.submit(int)


@pytest.mark.parametrize("way", ["original", "method"])
def test_options_do_not_reach_tasks_that_the_patch_adds(make_pool, patch_with, way):
    pool, added = make_pool(1, kind=tpool.ScheduledExecutor), []

    def patch(original, self, fn):
        assert self is pool
        if fn is str:
            return original(self, fn)
        add = functools.partial(original, self) if way == "original" else self.submit
        added.append(add(str))
        future = original(self, fn)
        added.append(add(str))
        return future

    patch_with(patch)
    assert pool.schedule(AGES, int).delay() > AGES / 2
    assert [future.result(PATIENCE) for future in added] == ["", ""]


def test_options_reach_the_task_of_a_patch_that_returns_its_own_future(make_pool, patch_with):
    pool = make_pool(1, kind=tpool.ScheduledExecutor)
    patch_with(lambda original, *call: [original(*call), concurrent.futures.Future()][1])
    pool.schedule(AGES, int)
    assert [task.future.delay() > AGES / 2 for task in pool.shutdown_now()] == [True]


def test_greenlets_that_take_turns_in_the_patch_keep_their_options(make_pool, patch_with):
    greenlet = pytest.importorskip("greenlet")
    pool, main = make_pool(1, kind=tpool.ScheduledExecutor), greenlet.getcurrent()
    patch_with(lambda original, *call: [main.switch(), original(*call)][1])
    late, soon = greenlet.greenlet(pool.schedule), greenlet.greenlet(pool.schedule)
    late.switch(AGES, int)
    soon.switch(0, int)
    assert late.switch().delay() > AGES / 2
    assert soon.switch().result(PATIENCE) == 0


def test_a_direct_call_of_the_patched_method_is_wrapped_once(make_pool, patch_with):
    pool = make_pool(1)
    patch_with(lambda original, self, fn: original(self, lambda: [fn()]))
    assert pool.submit(int).result(PATIENCE) == [0]
    assert Standard.submit(pool, int).result(PATIENCE) == [0]


def test_standard_pools_behave_as_before_once_a_tpool_has_met_the_patch(make_pool, patch_with):
    patch_with(lambda original, *call: original(*call))
    make_pool(1).submit(int)
    with Standard(1) as standard:
        future = standard.submit(abs, -1)
    assert (type(future), future.result()) == (concurrent.futures.Future, 1)
    with pytest.raises(RuntimeError, match="after shutdown"):
        standard.submit(int)


def test_the_standard_method_is_as_it_was_once_the_patch_is_gone():
    assert_exits_cleanly("""
        from concurrent.futures import ThreadPoolExecutor as Standard
        import tpool

        original, body, pool = Standard.submit, Standard.submit.__code__, tpool.Executor(1)
        for submit in (lambda *call: original(*call), original):
            Standard.submit = submit
            assert pool.submit(int).result() == 0
        assert original.__code__ is body
    """)


@pytest.mark.parametrize("priority", [None, 1])
def test_the_future_that_a_patch_gets_follows_the_task(make_pool, patch_with, priority):
    def patch(original, *call):
        future = original(*call)
        future.span = "noted"
        future.add_done_callback(lambda done: heard.append(done.result()))
        return future

    heard = []
    patch_with(patch)
    with make_pool(1, queue=tpool.PriorityBlockingQueue()) as pool:
        assert pool.options(priority=priority).submit(abs, -3).span == "noted"
    assert heard == [3]


def test_options_reach_a_task_that_the_patch_submits_on_another_thread(make_pool, patch_with):
    def patch(original, *call):
        futures = []
        thread = threading.Thread(target=lambda: futures.append(original(*call)))
        thread.start()
        thread.join()
        return futures[0]

    pool = make_pool(1, kind=tpool.ScheduledExecutor)
    patch_with(patch)
    pool.schedule(AGES, int)
    assert [(task.fn, task.future.delay() > AGES / 2) for task in pool.shutdown_now()] == [
        (int, True)
    ]


def test_a_task_that_the_patch_submits_during_a_later_call_keeps_its_options(make_pool, patch_with):
    def patch(original, *call):
        kept.append(call)
        return [original(*each) for each in kept][-1] if kept[1:] else concurrent.futures.Future()

    pool, kept = make_pool(1, kind=tpool.ScheduledExecutor), []
    patch_with(patch)
    pool.schedule(AGES, int)
    assert pool.submit(str).result(PATIENCE) == ""
    assert [task.future.delay() > AGES / 2 for task in pool.shutdown_now()] == [True]


@pytest.mark.parametrize("adds_a_task", [False, True])
def test_a_task_that_the_patch_wraps_and_submits_later_never_runs_early(
    make_pool, patch_with, adds_a_task
):
    def patch(original, self, fn):
        later.append(lambda: original(self, lambda: fn()))
        if adds_a_task:
            original(self, str)
        return concurrent.futures.Future()

    pool, later, runs = make_pool(1, kind=tpool.ScheduledExecutor), [], []
    patch_with(patch)
    pool.schedule(AGES, lambda: runs.append(1))
    with pytest.raises(RuntimeError, match="which task the options are for"):
        later[0]().result(PATIENCE)
    assert not runs
    pool.shutdown_now()


def test_an_override_may_run_one_call_twice_at_once(make_pool):
    class Hedging(tpool.Executor):
        def submit(self, fn, /, *args):
            futures.extend([super().submit(fn, *args), super().submit(fn, *args)])
            return futures[0]

    async def main():
        await make_pool(2, kind=Hedging).run(threading.Barrier(2).wait, PATIENCE)

    futures = []
    asyncio.run(main())
    assert sorted(results(futures)) == [0, 1]
