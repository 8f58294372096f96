"""Real jobs on a warm pool of 4 workers, beside doing them with no pool."""

from multiprocessing.pool import ThreadPool

import pytest
from work import each
from workloads import prepared


@pytest.mark.parametrize("workload", ["checksum", "sqlite_one", "http"])
def test_warm_pool(race, pair, stack, workload):
    fn, items = stack.enter_context(prepared(workload))
    pools = pair() | {"ThreadPool": stack.enter_context(ThreadPool(4))}
    contenders = each(pools, lambda pool: list(pool.map(fn, items)))
    contenders["serial"] = lambda: list(map(fn, items))
    race(f"{workload} on a warm pool", len(items), contenders, rounds=25)
