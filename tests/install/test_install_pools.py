"""After install(), concurrent.futures runs on tpool."""

import concurrent.futures
import gc
import inspect
import os
import sys
import threading
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor, as_completed, wait

import pytest
from installed import before_install, in_a_new_process, with_and_without
from support import PATIENCE, assert_exits_cleanly, is_on_tpool, run_python

import tpool


@before_install
def test_a_name_that_was_imported_earlier_makes_a_tpool():
    with ThreadPoolExecutor(1) as earlier:
        tpool.install()
        assert not earlier.submit(is_on_tpool).result()
    with ThreadPoolExecutor(max_workers=1, thread_name_prefix="mine") as pool:
        assert isinstance(pool, ThreadPoolExecutor)
        assert concurrent.futures.ThreadPoolExecutor is ThreadPoolExecutor
        assert pool.submit(is_on_tpool).result()
        assert pool.submit(threading.current_thread).result().name == "mine_0"


@with_and_without
def test_a_subclass_stays_standard_and_keeps_its_bases():
    class Labelled:
        def __new__(cls, label):
            made = super().__new__(cls)
            made.label = label
            return made

    class Plain(ThreadPoolExecutor):
        pass

    class Mixed(ThreadPoolExecutor, Labelled):
        def __init__(self, label):
            super().__init__(1)

    with Plain(1) as plain, Mixed("mine") as mixed:
        assert (type(plain), mixed.label) == (Plain, "mine")
        assert not any(pool.submit(is_on_tpool).result() for pool in (plain, mixed))


@with_and_without
def test_the_class_keeps_its_arguments_and_takes_any_attribute():
    assert next(iter(inspect.signature(ThreadPoolExecutor).parameters)) == "max_workers"
    with pytest.raises(ValueError, match="max_workers must be greater than 0"):
        ThreadPoolExecutor(0)
    with pytest.raises(TypeError, match="queue"):
        ThreadPoolExecutor(queue=1)
    pool = ThreadPoolExecutor()
    pool.name = pool.state = pool.queue = "mine"
    assert pool.name == "mine"


@in_a_new_process
def test_a_patch_that_a_tpool_would_miss_keeps_new_pools_standard():
    calls, original = [], ThreadPoolExecutor.shutdown
    ThreadPoolExecutor.shutdown = lambda self, **how: calls.append(original(self, **how))
    with ThreadPoolExecutor(1) as pool:
        assert not pool.submit(is_on_tpool).result()
    assert len(calls) == 1


def test_an_unread_error_stays_silent_and_exit_waits_for_the_backlog():
    output = assert_exits_cleanly(
        """
        import threading, tpool
        from concurrent.futures import ThreadPoolExecutor
        tpool.install()
        pool = ThreadPoolExecutor(1)
        pool.submit(int, "not a number")
        for word in "ab":
            pool.submit(print, word)
        """,
        "-X",
        "dev",
    )
    assert output == "a\nb\n"


@before_install
def test_wait_and_as_completed_switch_under_their_earlier_names():
    tpool.install()
    future, seen = concurrent.futures.Future(), set()
    future.set_result(1)
    sys.setprofile(lambda frame, event, _: seen.add(frame.f_code))
    assert wait([future]).done == {future}
    assert list(as_completed(fs=[future], timeout=None)) == [future]
    sys.setprofile(None)
    assert {tpool.wait.__code__, tpool.as_completed.__code__} <= seen


@with_and_without
def test_as_completed_is_still_a_lazy_generator_that_lets_go():
    futures = []
    finished = as_completed(futures)
    assert inspect.isgenerator(finished)
    futures += [concurrent.futures.Future(), concurrent.futures.Future()]
    futures[0].set_result(1)
    first = weakref.ref(futures[0])
    del futures
    assert next(finished) is first()
    gc.collect()
    assert first() is None
    with pytest.raises(TimeoutError, match="1 .of 1. futures unfinished"):
        next(as_completed([concurrent.futures.Future()], 0))


@in_a_new_process
def test_a_forked_child_uses_the_parents_pool_and_makes_its_own():
    warnings.simplefilter("ignore", DeprecationWarning)
    pool = ThreadPoolExecutor(1)
    pool.submit(int).result()
    if (child := os.fork()) == 0:
        pools = pool, ThreadPoolExecutor(1)
        os._exit(0 if all(each.submit(is_on_tpool).result(PATIENCE) for each in pools) else 1)
    assert os.waitpid(child, 0)[1] == 0


def test_importing_tpool_patches_nothing_and_install_imports_no_library():
    assert_exits_cleanly("""
        import sys
        from concurrent.futures import ThreadPoolExecutor, as_completed, thread, wait

        def look():
            bodies = [each.__code__ for each in (ThreadPoolExecutor.submit, wait, as_completed)]
            return bodies, dict(vars(ThreadPoolExecutor)), list(sys.meta_path), set(vars(thread))

        before, modules = look(), set(sys.modules)
        import tpool
        tpool.Executor(1).submit(int).result()
        assert look() == before
        tpool.install()
        added = {name.partition(".")[0] for name in set(sys.modules) - modules if name[0] != "_"}
        assert added - sys.stdlib_module_names == {"tpool"}
        assert not added & {"asyncio", "ssl"}  # gevent must be able to patch before them
    """)


def test_the_report_follows_the_imports_and_a_second_call_changes_nothing():
    assert_exits_cleanly("""
        import tpool
        report = tpool.install()
        assert "ThreadPoolExecutor" in report.switched and "asyncio" in report.waiting
        import asyncio
        method = asyncio.BaseEventLoop.run_in_executor
        assert tpool.install() is report and asyncio.BaseEventLoop.run_in_executor is method
        assert "asyncio" in report.switched and "asyncio" not in report.waiting
        assert type(asyncio.__loader__) is type(asyncio.__spec__.loader) is type(tpool.__loader__)
        for line in ("switched    asyncio: ", "left alone  trio: ", "waiting     uvloop: "):
            assert line in str(report)
    """)


def test_a_library_that_is_not_recognised_still_imports_and_is_reported(tmp_path):
    (tmp_path / "uvloop.py").write_text("")
    done = run_python(f"""
        import sys, tpool
        sys.path.insert(0, {str(tmp_path)!r})
        report = tpool.install()
        import uvloop
        print(report.left_alone["uvloop"])
    """)
    assert done.stdout.startswith("this version is not recognised")


def test_a_later_import_hook_does_not_hide_a_library():
    assert_exits_cleanly("""
        import sys, tpool
        from importlib.machinery import PathFinder
        report = tpool.install()

        class Greedy:
            def find_spec(self, name, path, target=None):
                return PathFinder.find_spec(name, path) if name == "asyncio" else None

        sys.meta_path.insert(0, Greedy())
        import colorsys, asyncio
        assert "asyncio" in report.switched
    """)
