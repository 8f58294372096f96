"""The context variables of an initializer, on a pool that propagates context."""

import contextvars
import sys

import pytest
from support import assert_exits_cleanly

import tpool

request = contextvars.ContextVar("request", default=None)
connection = contextvars.ContextVar("connection", default=None)


def look():
    return request.get(), connection.get()


@pytest.fixture(autouse=True)
def _reset_variables():
    yield
    request.set(None)
    connection.set(None)


def test_a_task_sees_the_initializers_variables_over_its_submitters(make_pool, door):
    request.set("the creator's")
    pool = make_pool(1, propagate_context=True, initializer=connection.set, initargs=["worker's"])
    request.set("the submitter's")
    connection.set("the submitter's")
    door(pool, lambda: connection.set("an earlier task's"))
    assert door(pool, look) == ("the submitter's", "worker's")
    assert connection.get() == "the submitter's"


def test_initializer_and_finalizer_share_a_copy_of_the_creators_context(make_pool):
    seen = []
    request.set("the creator's")
    pool = make_pool(
        1,
        propagate_context=True,
        initializer=lambda: (seen.append(look()), connection.set("open")),
        finalizer=lambda: seen.append(look()),
    )
    request.set("later")
    assert contextvars.Context().run(pool.submit, look).result() == (None, "open")
    pool.shutdown()
    assert seen == [("the creator's", None), ("the creator's", "open")]


def test_hooks_see_the_initializers_variables(make_pool):
    class Hooked(tpool.Executor):
        def before_execute(self, task):
            self.seen = connection.get()

    options = {"initializer": connection.set, "initargs": ["open"]}
    pool = make_pool(1, kind=Hooked, propagate_context=True, **options)
    pool.submit(int).result()
    assert pool.seen == "open"


@pytest.mark.skipif(sys.version_info < (3, 14), reason="the flag is new in 3.14")
def test_an_initializer_does_not_turn_the_default_off():
    program = """
        import contextvars, tpool
        var = contextvars.ContextVar("var")
        with tpool.Executor(1, initializer=int) as pool:
            print(*[var.set(value) and pool.submit(var.get).result() for value in "ab"])
    """
    assert assert_exits_cleanly(program, "-X", "thread_inherit_context=1") == "a b\n"
