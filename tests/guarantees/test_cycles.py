"""A reference cycle through a future is freed, however it was made."""

import gc
import weakref

import pytest
from harness import Payload
from support import PATIENCE, assert_exits_cleanly, occupy

SETTERS = {
    "setattr": setattr,
    "object.__setattr__": object.__setattr__,
    "vars": lambda future, name, value: vars(future).update({name: value}),
}


def tie(future, setter):
    """Make a cycle through the future, and return a weak reference to its other member."""
    payload = Payload()
    payload.future = future
    SETTERS[setter](future, "payload", payload)
    return weakref.ref(payload)


@pytest.mark.parametrize("setter", SETTERS)
@pytest.mark.parametrize("state", ["queued", "cancelled", "running", "finished"])
def test_cycle_through_an_attribute_is_freed(make_pool, gate, setter, state):
    pool = make_pool(1)
    [future] = occupy(pool, gate)
    if state in ("queued", "cancelled"):
        future = pool.submit(int)
    if state == "cancelled":
        assert future.cancel()
    if state == "finished":
        gate.set()
        future.result(PATIENCE)
    payload = tie(future, setter)
    del future
    gate.set()
    pool.shutdown()
    gc.collect()
    assert payload() is None


@pytest.mark.parametrize("setter", SETTERS)
def test_cycle_is_kept_while_its_task_is_queued(make_pool, gate, setter):
    pool = make_pool(1)
    occupy(pool, gate)
    payload = tie(pool.submit(abs, -7), setter)
    gc.collect()
    future = payload().future
    gate.set()
    assert future.result(PATIENCE) == 7


def test_a_destructor_may_read_results_that_are_garbage_too():
    """The collector runs finalizers in any order. Each object's age here changes that order."""
    assert_exits_cleanly("""
        import gc, itertools, tpool

        class Reader:
            def __del__(self):
                list(self.results)

        def unordered(pool):
            return pool.map_unordered(abs, range(3))

        def completed(pool):
            return tpool.as_completed([pool.submit(int) for _ in range(3)])

        gc.disable()
        for start, generation in itertools.product((unordered, completed), range(3)):
            with tpool.Executor(1) as pool:
                reader = Reader()
                reader.cycle, reader.results = reader, start(pool)
            inner = [each for each in gc.get_referents(reader.results) if gc.is_tracked(each)]
            holder = [reader]
            del reader
            gc.collect(generation)
            del holder, inner
            gc.collect()
    """)
