"""A worker lets other threads have the GIL between calls that never release it themselves."""

import itertools
import operator
import time

import pytest
from support import PATIENCE, occupy

SLOW_CALLS = 24

WAYS_IN = {
    "submit": lambda pool, fn, items: [pool.submit(fn, item) for item in items],
    "execute": lambda pool, fn, items: [pool.execute(fn, item) for item in items],
    "map": lambda pool, fn, items: pool.map(fn, items),
    "map of an iterator": lambda pool, fn, items: pool.map(fn, iter(items)),
    "map_unordered": lambda pool, fn, items: pool.map_unordered(fn, items, buffersize=len(items)),
}


@pytest.mark.parametrize("way_in", WAYS_IN)
def test_other_threads_run_between_slow_c_calls_that_follow_quick_ones(make_pool, gate, way_in):
    """Each task is next(sums), which runs no bytecode. A slow one outlasts a switch interval."""
    slow = iter([range(1_500_000)] * SLOW_CALLS)
    sums = map(sum, itertools.chain([()] * 2000, slow))
    pool = make_pool(1)
    occupy(pool, gate)
    _results = WAYS_IN[way_in](pool, next, [sums] * (2000 + SLOW_CALLS))
    left, deadline = [SLOW_CALLS], time.monotonic() + PATIENCE
    gate.set()
    while left[-1] and time.monotonic() < deadline:
        time.sleep(0.001)
        left.append(operator.length_hint(slow))
    assert left[-1] == 0
    assert max(before - after for before, after in itertools.pairwise(left)) <= 6
