"""A reference cycle through a future is freed, however it was made."""

import gc
import weakref

import pytest
from harness import Payload
from support import PATIENCE, occupy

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
