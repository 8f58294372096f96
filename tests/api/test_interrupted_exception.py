"""Interrupted passes `except Exception` in its task, and is an Exception to the task's readers."""

import contextlib
import pickle
import threading
import traceback

import pytest
from calls import DOORS
from support import PATIENCE

import tpool


def end_by_interruption():
    error = tpool.Interrupted("why")
    error.add_note("a note")
    raise error from KeyError("the cause")


def test_a_retry_loop_does_not_swallow_it(make_pool):
    started = threading.Event()

    def retry():
        started.set()
        for _ in range(3):
            with contextlib.suppress(Exception):
                tpool.sleep(PATIENCE)

    future = make_pool(1).submit(retry)
    assert started.wait(PATIENCE)
    future.interrupt()
    assert isinstance(future.exception(PATIENCE), tpool.Interrupted)


def test_a_reader_gets_an_exception_with_all_the_details(make_pool):
    error = make_pool(1).submit(end_by_interruption).exception(PATIENCE)
    assert isinstance(error, Exception)
    assert (error.args, error.__notes__, type(error.__cause__)) == (("why",), ["a note"], KeyError)
    assert traceback.extract_tb(error.__traceback__)[-1].name == "end_by_interruption"
    assert type(pickle.loads(pickle.dumps(error))) is type(error)


@pytest.mark.parametrize("way", [name for name in DOORS if name != "execute"])
def test_it_is_an_exception_however_the_task_was_submitted(make_pool, way):
    with pytest.raises(Exception, match="why|all of the callables failed"):
        DOORS[way](make_pool(1), end_by_interruption)


def test_excepthook_gets_it_from_execute_as_an_exception(make_pool, uncaught):
    with make_pool(1) as pool:
        pool.execute(end_by_interruption)
    [call] = uncaught
    assert isinstance(call.exc_value, Exception)
    assert isinstance(call.exc_value, tpool.Interrupted)


def test_the_hook_and_the_future_see_the_same_exception(make_pool):
    class Hooked(tpool.Executor):
        def after_execute(self, task, exception):
            self.seen = exception

    pool = make_pool(1, kind=Hooked)
    assert pool.submit(end_by_interruption).exception(PATIENCE) is pool.seen
