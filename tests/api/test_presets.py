"""The six presets."""

import functools

import pytest
from calls import MOMENT, assert_stats, await_stats
from support import occupy

import tpool
from tpool._support.cpus import usable_cpu_count

CPUS = usable_cpu_count()
PRESETS = {
    "fixed": (functools.partial(tpool.fixed, 3), 3, 3, tpool.LinkedBlockingQueue),
    "single": (tpool.single, 1, 1, tpool.LinkedBlockingQueue),
    "cached": (tpool.cached, 0, 1024, tpool.SynchronousQueue),
    "scheduled": (functools.partial(tpool.scheduled, 3), 3, 3, tpool.DelayQueue),
    "cpu_bound": (tpool.cpu_bound, CPUS + 1, CPUS + 1, tpool.LinkedBlockingQueue),
    "io_bound": (tpool.io_bound, 2 * CPUS, 2 * CPUS, tpool.LinkedBlockingQueue),
}


@pytest.mark.parametrize(("preset", "core", "maximum", "queue"), PRESETS.values(), ids=PRESETS)
def test_a_preset_has_its_shape_and_grows_as_in_java(make_pool, preset, core, maximum, queue):
    pool = make_pool(kind=preset, thread_name_prefix="named", timings=True)
    assert (pool.core_workers, pool.max_workers, type(pool.queue)) == (core, maximum, queue)
    for submitted in range(1, core + 3):
        pool.submit(int).result()
        assert_stats(pool, workers=min(submitted, max(core, 1)))
    assert pool.name == "named"
    assert pool.stats().run_time.count == core + 2


def test_scheduled_can_schedule(make_pool):
    assert make_pool(1, kind=tpool.scheduled).schedule(0, abs, -1).result() == 1


def test_fixed_can_be_resized_and_single_cannot(make_pool):
    fixed, single = make_pool(1, kind=tpool.fixed), make_pool(kind=tpool.single)
    fixed.resize(max_workers=2)
    with pytest.raises(ValueError, match="cannot be resized"):
        single.resize(max_workers=2)
    assert (fixed.core_workers, single.max_workers) == (2, 1)


def test_cached_grows_to_its_ceiling_and_shrinks_to_nothing(make_pool, gate):
    pool = make_pool(kind=tpool.cached, max_workers=5, keep_alive=MOMENT)
    occupy(pool, gate, 5)
    with pytest.raises(tpool.RejectedError):
        pool.submit(int)
    gate.set()
    await_stats(pool, workers=0, largest_workers=5)
