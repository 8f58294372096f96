"""A task never sees the context variables of an unrelated submitter."""

import contextvars
import threading

import pytest
from support import PATIENCE

user = contextvars.ContextVar("user", default=None)

WAYS_IN = {
    "submit": lambda pool: pool.submit(user.get).result(PATIENCE),
    "map": lambda pool: next(pool.map(lambda _: user.get(), [0])),
    "invoke_any": lambda pool: pool.invoke_any([user.get]),
}


def as_user(name, action, *args):
    def request():
        user.set(name)
        return action(*args)

    return contextvars.Context().run(request)


@pytest.mark.parametrize("factory", [None, threading.Thread])
@pytest.mark.parametrize("propagates", [False, True])
@pytest.mark.parametrize("way_in", WAYS_IN)
def test_worker_inherits_nothing_from_whoever_started_it(make_pool, way_in, propagates, factory):
    pool = make_pool(1, propagate_context=propagates, thread_factory=factory)
    for name in ("first", "second"):
        assert as_user(name, WAYS_IN[way_in], pool) == (name if propagates else None)


def test_initializer_sees_nothing_of_the_submitter(make_pool):
    seen = []
    pool = make_pool(1, initializer=lambda: seen.append(user.get()), propagate_context=True)
    assert as_user("first", WAYS_IN["submit"], pool) == "first"
    assert seen == [None]


def test_what_an_item_of_a_map_sets_does_not_reach_the_next(make_pool):
    pool = make_pool(1, propagate_context=True)
    seen = as_user("first", pool.map, lambda name: (user.get(), user.set(name))[0], ["a", "b"])
    assert list(seen) == ["first", "first"]
