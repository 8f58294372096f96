"""Greenlets that switch inside an overridden submit do not get each other's options."""

import pytest
from support import PATIENCE

import tpool

greenlet = pytest.importorskip("greenlet")

HOUR = 3600


class Switching(tpool.ScheduledExecutor):
    """Like an override that waits for a gevent lock or socket before it submits."""

    def submit(self, fn, /, *args):
        if parent := greenlet.getcurrent().parent:
            parent.switch()
        return super().submit(fn, *args)


class SwitchingAndWrapping(Switching):
    def submit(self, fn, /, *args):
        return super().submit(lambda: fn(*args))


either_override = pytest.mark.parametrize("kind", [Switching, SwitchingAndWrapping])


def paused_in_submit(pool, delay):
    """Return a greenlet that gives the future when it is switched to."""
    caller = greenlet.greenlet(pool.schedule)
    caller.switch(delay, int)
    return caller


@either_override
@pytest.mark.parametrize("order", [(1, 2, 3), (3, 2, 1), (2, 3, 1)])
def test_each_greenlet_keeps_its_own_delay(make_pool, kind, order):
    pool = make_pool(1, kind=kind)
    callers = {hours: paused_in_submit(pool, hours * HOUR) for hours in (1, 2, 3)}
    for hours in order:
        assert round(callers[hours].switch().delay() / HOUR) == hours


@either_override
def test_plain_submit_takes_no_delay_from_a_paused_greenlet(make_pool, kind):
    pool = make_pool(1, kind=kind)
    caller = paused_in_submit(pool, HOUR)
    assert pool.submit(abs, -7).result(PATIENCE) == 7
    assert round(caller.switch().delay() / HOUR) == 1
