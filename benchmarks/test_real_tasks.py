"""Real tasks from a cold start, whatever max_workers is, against the best fixed size."""

import concurrent.futures
import math
from functools import partial

import pytest
from cold import WAYS, BetaPool, ThreadPoolAsExecutor, fixed, time_cold
from shares import WAYS_IN, RealRow
from workloads import HELD_OUT, TUNING, prepared

import tpool

FIXED_SIZES = (256, 32, 6, 2, 1)


def sizes_in_contention(time_with, workers):
    """Leave out the sizes that are far too small: a job that blocks takes seconds on those."""
    sizes, best = [], math.inf
    for size in (size for size in FIXED_SIZES if size <= workers):
        seconds = time_with(size)
        if seconds > 4 * best:
            break
        sizes.append(size)
        best = min(best, seconds)
    return sizes


@pytest.fixture
def race_cold(measure, real_rows, peer, pytestconfig):
    rounds = 5 if pytestconfig.option.all else 3
    kinds = {
        "standard": concurrent.futures.ThreadPoolExecutor,
        "tpool": tpool.Executor,
        "ThreadPool": ThreadPoolAsExecutor,
    }
    if betapool := peer("betapool"):
        kinds["betapool"] = partial(BetaPool, betapool)

    def run(workload, way, workers):
        with prepared(workload) as job:
            timer = partial(time_cold, WAYS[way], job=job)
            contenders = {name: partial(timer, kind, workers) for name, kind in kinds.items()}
            for size in sizes_in_contention(partial(timer, fixed), workers):
                contenders[f"fixed {size}"] = partial(timer, fixed, size)
            title = f"{workload}, {way}, {workers} workers"
            row = measure(title, len(job[1]), contenders, rounds=rounds)
        real_rows.append(RealRow(workload, way, workers, row))

    return run


def ways_and_sizes(main=None):
    return [
        pytest.param(way, workers, marks=[pytest.mark.main] if (way, workers) == main else [])
        for way in WAYS_IN
        for workers in (6, 32, 256)
    ]


@pytest.mark.parametrize(("way", "workers"), ways_and_sizes(main=("map", 32)))
@pytest.mark.parametrize("workload", TUNING)
def test_tuning(race_cold, workload, way, workers):
    race_cold(workload, way, workers)


@pytest.mark.parametrize(("way", "workers"), ways_and_sizes())
@pytest.mark.parametrize("workload", HELD_OUT)
def test_held_out(race_cold, workload, way, workers):
    race_cold(workload, way, workers)


@pytest.mark.parametrize("way", ["busy_producer", "two_pools", "beside_sleepers"])
@pytest.mark.parametrize("workload", ["stat", "json", "sqlite_one", "sleep", "json_and_sleeps"])
def test_competition(race_cold, workload, way):
    race_cold(workload, way, 32)
