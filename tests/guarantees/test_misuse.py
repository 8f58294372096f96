"""Misuse from Python gives an exception, never a crash or a hang."""

import concurrent.futures
import contextlib
import copy
import functools
import gc
import pickle
import threading
import weakref

import pytest
from harness import assert_balanced, assert_usable, output_of
from support import PATIENCE, occupy

import tpool


class Forgetful(tpool.ScheduledExecutor):
    def __init__(self):
        pass


def poke(target):
    """Read every public attribute, and call every method with a few arguments."""
    for name in (name for name in dir(target) if not name.startswith("_")):
        for args in [(0,), (int, [0]), (0, 1, int)]:
            with contextlib.suppress(Exception):
                getattr(target, name)(*args)
    return repr(target)


@pytest.mark.parametrize(
    "make",
    [
        Forgetful,
        lambda: tpool.Executor.__new__(tpool.Executor),
        lambda: tpool.ExecutorView.__new__(tpool.ExecutorView),
    ],
)
def test_pool_that_was_never_initialized_says_so(make):
    pool = make()
    assert poke(pool)
    with pytest.raises(RuntimeError, match="__init__"):
        pool.submit(int)


def test_future_from_new_alone_is_pending():
    future = tpool.ScheduledFuture.__new__(tpool.ScheduledFuture)
    assert (future.done(), future.delay()) == (False, 0)
    assert "finished" in poke(future)


def test_second_init_changes_nothing(make_pool, gate):
    pool = make_pool(1)
    [held] = occupy(pool, gate)
    with pytest.raises(RuntimeError, match="already been called"):
        pool.__init__(2)
    held.__init__()
    assert (pool.max_workers, held.running()) == (1, True)
    gate.set()
    assert held.result(PATIENCE)


@pytest.fixture
def handed_out(make_pool, gate):
    """One of each kind of object that only a pool can make."""
    pool = make_pool(1)
    occupy(pool, gate)
    future = pool.submit(int)
    task = pool.queue.take()
    return [task, pool.map(abs, [1]), tpool.as_completed([future]), pool.options(), pool, future]


def test_types_that_only_a_pool_makes_cannot_be_made(handed_out):
    for instance in handed_out[:4]:
        for make in (type(instance), functools.partial(object.__new__, type(instance))):
            with pytest.raises(TypeError):
                make()


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_pickling_and_copying_are_refused(handed_out, protocol):
    for instance in handed_out:
        with pytest.raises((TypeError, pickle.PicklingError)):
            pickle.loads(pickle.dumps(instance, protocol))
        with pytest.raises(TypeError):
            copy.copy(instance)


def started(target, name):
    thread = threading.Thread(target=target)
    thread.start()
    return thread


class NeverStarts(threading.Thread):
    def start(self):
        pass


@pytest.mark.parametrize(
    "factory",
    [started, NeverStarts, lambda target, name: target(), lambda target, name: None, lambda: None],
)
def test_bad_thread_factory_fails_the_submit(make_pool, factory):
    pool, runs = make_pool(1, thread_factory=factory), []
    with pytest.raises((TypeError, RuntimeError), match="thread_factory|argument"):
        pool.submit(runs.append, 1)
    pool.shutdown()
    assert not runs


def test_thread_that_never_calls_its_target_fails_the_backlog(make_pool, gate):
    targets = []

    def factory(target, name):
        targets.append(target)
        return threading.Thread(target=gate.wait)

    pool = make_pool(1, thread_factory=factory)
    future = pool.submit(int)
    gate.set()
    assert "without calling its target" in str(future.exception(PATIENCE))
    targets[0]()
    assert pool.stats().workers == 0


@pytest.mark.parametrize("where", ["afterwards", "inside a task"])
def test_second_call_of_a_target_does_nothing(make_pool, where):
    targets, finalized = [], []

    def factory(target, name):
        targets.append(target)
        return threading.Thread(target=lambda: (target(), target()))

    pool = make_pool(1, thread_factory=factory, finalizer=lambda: finalized.append(1))
    assert_usable(pool)
    if where == "inside a task":
        pool.submit(targets[0]).result(PATIENCE)
    pool.shutdown()
    assert (finalized, pool.stats().largest_workers) == ([1], 1)


@pytest.mark.parametrize("setter", ["set_result", "set_exception"])
def test_future_that_is_set_from_outside_keeps_that_outcome(make_pool, gate, setter):
    pool, runs, value = make_pool(1), [], OSError()
    futures = [*occupy(pool, gate), pool.submit(runs.append, 1)]
    for future in futures:
        getattr(future, setter)(value)
    gate.set()
    pool.shutdown()
    for future in futures:
        assert (future.exception() or future.result()) is value
        with pytest.raises(tpool.InvalidStateError):
            getattr(future, setter)(value)
    assert not runs
    assert_balanced(pool)


@pytest.mark.parametrize(
    "name", ["_state", "_result", "_exception", "_condition", "_waiters", "_done_callbacks"]
)
def test_junk_in_a_futures_private_field_costs_no_worker(make_pool, gate, name):
    pool = make_pool(1)
    futures = occupy(pool, gate)
    for junk in (None, 1, [1], "FINISHED", "CANCELLED", "RUNNING"):
        futures.append(pool.submit(int))
        with contextlib.suppress(TypeError, ValueError):
            setattr(futures[-1], name, junk)
    gate.set()
    assert_usable(pool)
    assert not tpool.wait([future for future in futures if not future.cancelled()], 0).not_done
    assert_balanced(pool)


def test_weak_reference_to_a_waiter_dies_with_it():
    foreign = concurrent.futures.Future()
    completions = tpool.as_completed([foreign])
    reference = weakref.ref(foreign._waiters[0])
    del completions
    gc.collect()
    assert reference() is None


def test_map_that_reenters_itself_raises(make_pool):
    def items():
        yield 1
        yield next(results)

    results = make_pool(1).map(abs, items(), buffersize=1)
    with pytest.raises(ValueError, match="already executing"):
        list(results)


def test_override_that_returns_one_future_twice_does_not_hang_a_map(make_pool):
    pool = make_pool(1)
    pool.submit = functools.cache(pool.submit)
    assert list(pool.map_unordered(abs, [-7, -7], timeout=PATIENCE)) == [7, 7]


def test_second_copy_of_the_package_works_beside_the_first():
    assert output_of("""
        import contextlib, datetime, importlib
        first = tpool.Executor(1)
        del sys.modules["tpool._core"]
        with contextlib.suppress(Exception):  # the extension alone, which the package never set up
            bare = importlib.import_module("tpool._core")
            for call in (bare.FutureBase, lambda: bare.wait([0]), lambda: bare.sleep(None)):
                with contextlib.suppress(Exception):
                    call()
        for name in [name for name in sys.modules if name.startswith("tpool")]:
            del sys.modules[name]
        again = importlib.import_module("tpool")
        futures = [first.submit(abs, -7), again.Executor(1).submit(abs, -7)]
        print(*(future.result() for future in again.as_completed(futures)))
    """) == ["7", "7"]


@pytest.mark.parametrize("kind", ["shared", "isolated"])
def test_pool_works_in_a_subinterpreter(kind):
    pytest.importorskip("_testcapi" if kind == "shared" else "concurrent.interpreters")
    program = """
        source = f'''if True:
            import os, sys
            sys.path[:] = {sys.path}
            import tpool
            pool = tpool.Executor(2)
            assert pool.submit(lambda: sum(pool.map(abs, [-3, -4]))).result() == 7
            pool.submit(lambda: (tpool.sleep(0.01), os.write(1, b"finished ")))
        '''
        pool = tpool.Executor(1)
        for _ in range(2):
            if kind == "shared":
                import _testcapi
                assert _testcapi.run_in_subinterp(source) == 0
            else:
                from concurrent import interpreters
                interpreter = interpreters.create()
                interpreter.exec(source)
                interpreter.close()
        print(pool.submit(abs, -7).result())
    """
    assert output_of(program, kind=kind) == ["finished", "finished", "7"]
