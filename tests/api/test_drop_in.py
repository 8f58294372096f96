"""With the standard arguments, tpool does what the standard pool does."""

import asyncio
import concurrent.futures
import re
import threading
import weakref

import pytest
from calls import Failure, echo, fail, results
from support import PATIENCE, eventually, occupy

import tpool

NEW_NAMES = sorted(
    name
    for name in set(dir(tpool.Executor)) - set(dir(concurrent.futures.ThreadPoolExecutor))
    if not name.startswith("_")
)


def test_the_class_has_the_standard_name_and_base():
    assert tpool.Executor is tpool.ThreadPoolExecutor
    assert tpool.Executor.__name__ == "ThreadPoolExecutor"
    assert issubclass(tpool.Executor, concurrent.futures.ThreadPoolExecutor)


@pytest.mark.parametrize(
    "name",
    [
        "ALL_COMPLETED",
        "FIRST_COMPLETED",
        "FIRST_EXCEPTION",
        "BrokenExecutor",
        "CancelledError",
        "InvalidStateError",
        "TimeoutError",
    ],
)
def test_the_standard_constants_and_exceptions_are_exported(name):
    assert getattr(tpool, name) is getattr(concurrent.futures, name)


@pytest.mark.parametrize("positional", [0, 1, 2, 3, 4, 5, 40])
@pytest.mark.parametrize("kwargs", [{}, {"a": 1}, {"fn": 1, "self": 2, "timeout": 3}], ids=len)
def test_arguments_reach_the_function(make_either, positional, kwargs):
    args = tuple(range(positional))
    assert make_either(1).submit(echo, *args, **kwargs).result() == (args, kwargs)


def test_the_function_cannot_be_given_by_name(make_either):
    with pytest.raises(TypeError, match="fn"):
        make_either(1).submit(fn=int)


def test_something_uncallable_fails_its_future_and_not_submit(make_either):
    error = make_either(1).submit(3).exception()
    assert repr(error) == """TypeError("'int' object is not callable")"""


@pytest.mark.parametrize("kind", [Failure, SystemExit, KeyboardInterrupt, StopIteration])
def test_result_raises_the_very_exception_with_its_traceback(make_either, kind):
    error = kind("why")
    future = make_either(1).submit(fail, error)
    with pytest.raises(kind) as caught:
        future.result()
    assert caught.value is error is future.exception()
    assert caught.traceback[-1].name == "fail"


def test_an_exception_that_is_returned_is_a_result(make_either):
    future = make_either(1).submit(Failure)
    assert isinstance(future.result(), Failure)
    assert future.exception() is None


def test_a_task_does_not_inherit_the_exception_of_the_one_before(make_either):
    pool = make_either(1)
    pool.submit(fail)
    assert pool.submit(fail).exception().__context__ is None


def test_one_worker_runs_tasks_in_order(make_either):
    order = []
    with make_either(1) as pool:
        for n in range(200):
            pool.submit(order.append, n)
    assert order == list(range(200))


def test_the_default_size_is_the_standard_one(make_pool):
    assert make_pool().max_workers == concurrent.futures.ThreadPoolExecutor()._max_workers


@pytest.mark.parametrize("max_workers", [0, -1, -0.5])
def test_max_workers_must_be_positive(either_class, max_workers):
    with pytest.raises(ValueError, match="^max_workers must be greater than 0$"):
        either_class(max_workers)


@pytest.mark.parametrize(("max_workers", "threads"), [(True, 1), (0.5, 1), (2.5, 3), (3, 3)])
def test_the_pool_grows_to_max_workers_and_no_further(make_either, gate, max_workers, threads):
    pool = make_either(max_workers)
    occupy(pool, gate, threads)
    extra = pool.submit(int)
    assert len(pool._threads) == threads
    assert extra.cancel()


def test_an_initializer_must_be_callable(either_class):
    with pytest.raises(TypeError, match="^initializer must be a callable$"):
        either_class(initializer=3)


def test_workers_are_threads_named_after_the_prefix(make_either, gate):
    pool = make_either(3, "reader")
    occupy(pool, gate, 3)
    assert {thread.name for thread in pool._threads} == {"reader_0", "reader_1", "reader_2"}
    assert pool._threads <= set(threading.enumerate())


def test_unnamed_pools_of_both_kinds_share_one_numbering(make_either):
    with concurrent.futures.ThreadPoolExecutor(1) as earlier:
        number = int(earlier._thread_name_prefix.rpartition("-")[2])
    worker = make_either(1).submit(threading.current_thread).result()
    assert type(worker) is threading.Thread
    assert worker.name == f"ThreadPoolExecutor-{number + 1}_0"
    assert not worker.daemon


def test_each_worker_is_initialized_once_and_keeps_its_thread_locals(make_either):
    local, initialized, both = threading.local(), [], threading.Barrier(2, timeout=PATIENCE)

    def initialize(*initargs):
        local.value = initargs
        initialized.append(threading.current_thread())

    def read():
        both.wait()
        return local.value

    pool = make_either(2, "", initialize, (1, 2))
    assert results([pool.submit(read) for _ in range(6)]) == [(1, 2)] * 6
    assert len(initialized) == len(set(initialized)) == 2


def test_a_failed_initializer_breaks_the_pool(make_either, gate, caplog):
    pool = make_either(1, initializer=lambda: gate.wait(PATIENCE) and fail())
    futures = [pool.submit(int) for _ in range(3)]
    gate.set()
    message = "A thread initializer failed, the thread pool is not usable anymore"
    for future in futures:
        with pytest.raises(tpool.BrokenThreadPool, match=f"^{message}$"):
            future.result(PATIENCE)
    with pytest.raises(tpool.BrokenThreadPool, match=f"^{message}$"):
        pool.submit(int)
    assert pool._broken == message
    assert caplog.record_tuples == [("concurrent.futures", 50, "Exception in initializer:")]


@pytest.mark.parametrize("install", [threading.settrace, threading.setprofile])
def test_debuggers_and_profilers_see_tasks(make_either, install):
    seen = set()
    previous = threading.gettrace() if install is threading.settrace else threading.getprofile()
    install(lambda frame, event, arg: seen.add(frame.f_code))
    try:
        make_either(1).submit(echo).result()
    finally:
        install(previous)
    assert echo.__code__ in seen


def test_leaving_the_with_block_finishes_the_tasks_and_joins_the_workers(either_class):
    with pytest.raises(Failure), either_class(2) as pool:
        futures = [pool.submit(abs, -n) for n in range(50)]
        fail()
    assert [future.result(0) for future in futures] == list(range(50))
    assert not any(thread.is_alive() for thread in pool._threads)


def test_shutdown_without_waiting_refuses_new_tasks_and_runs_the_backlog(make_either, gate):
    pool = make_either(1)
    occupy(pool, gate)
    queued = pool.submit(int, 7)
    pool.shutdown(wait=False)
    with pytest.raises(RuntimeError, match="^cannot schedule new futures after shutdown$") as error:
        pool.submit(int)
    assert error.type is RuntimeError
    gate.set()
    assert queued.result(PATIENCE) == 7


@pytest.mark.parametrize("earlier_shutdowns", [0, 1])
def test_cancel_futures_spares_only_the_running_tasks(make_either, gate, earlier_shutdowns):
    pool = make_either(1)
    [running] = occupy(pool, gate)
    queued = [pool.submit(int) for _ in range(3)]
    for _ in range(earlier_shutdowns):
        pool.shutdown(wait=False)
    pool.shutdown(wait=False, cancel_futures=True)
    assert all(future.cancelled() for future in queued)
    gate.set()
    assert running.result(PATIENCE) is True


def test_a_forgotten_pool_finishes_its_tasks_and_ends_its_workers(either_class, gate):
    pool = either_class(2)
    futures = [*occupy(pool, gate, 2), pool.submit(bool, 1)]
    threads, reference = set(pool._threads), weakref.ref(pool)
    del pool
    eventually(lambda: reference() is None)
    gate.set()
    assert results(futures) == [True] * 3
    eventually(lambda: not any(thread.is_alive() for thread in threads))


def test_it_serves_as_the_default_executor_of_asyncio(make_either):
    async def main():
        asyncio.get_running_loop().set_default_executor(make_either(1, "default"))
        return await asyncio.to_thread(threading.current_thread)

    worker = asyncio.run(main())
    assert re.fullmatch(r"default_\d", worker.name)
    assert not worker.is_alive()


@pytest.mark.parametrize(
    "when", ["before __init__", "after __init__", "in the class", "in a later base"]
)
def test_a_subclass_may_use_every_new_name_for_itself(make_either, either_class, when):
    own = {name: [name] for name in NEW_NAMES}

    def assign(pool, now):
        for name, value in own.items() if when == now else ():
            setattr(pool, name, value)

    class Subclass(either_class, type("Mixin", (), own if when == "in a later base" else {})):
        def __init__(self):
            assign(self, "before __init__")
            super().__init__(2)
            assign(self, "after __init__")

    assign(Subclass, "in the class")
    with make_either(kind=Subclass) as pool:
        assert pool.submit(abs, -1).result() == 1
        assert list(pool.map(abs, [-1, -2])) == [1, 2]
        assert "Subclass" in repr(pool)
        assert pool._max_workers == 2
    assert {"max_workers", "queue", "stats", "name", "run", "terminated"} <= own.keys()
    assert {name: getattr(pool, name) for name in own} == own


def test_a_subclass_may_have_its_own_constructor_and_mixins(make_either, either_class):
    class Tagged:
        def __init__(self, *, tag, **options):
            super().__init__(**options)
            self.tag = tag

    class Subclass(Tagged, either_class):
        pass

    pool = make_either(kind=Subclass, tag="mine", max_workers=1)
    assert pool.submit(getattr, pool, "tag").result() == "mine"


def test_the_with_block_calls_an_overridden_shutdown(either_class):
    calls = []

    class Subclass(either_class):
        def shutdown(self, wait=True):
            calls.append(wait)
            super().shutdown(wait)

    with Subclass(1):
        pass
    assert calls == [True]


def test_a_mixin_after_the_pool_can_itself_be_overridden(either_class):
    mixin = type("Mixin", (), {"run": "mixin", "__aenter__": "mixin"})
    refined = type("Refined", (mixin,), {"run": "refined"})
    diamond = type("Diamond", (type("Pool", (either_class, mixin), {}), refined), {})
    assert (diamond.run, diamond.__aenter__) == ("refined", "mixin")


@pytest.mark.parametrize(
    "name", ["name", "queue", "state", "is_shutdown", "stats", "_threads", "_broken", "other"]
)
def test_an_attribute_can_be_assigned_without_affecting_the_pool(make_either, name):
    pool, value = make_either(1), set()
    setattr(pool, name, value)
    assert getattr(pool, name) is value
    assert pool.submit(abs, -7).result() == 7
