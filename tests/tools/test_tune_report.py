"""What a report concludes from given measurements."""

import json
from collections import Counter

import pytest

import tpool
from tpool._tune.sweep import has_levelled_off
from tpool._tune.trial import Measurement, bucket_of, summarize

TYPICAL = {"spread": 0.01, "median": 0.002, "p99": 0.0305, "cpu": 0.1, "gil_wait": 0.0001}


def report_of(throughputs, cpus=8, switch_interval=0.005, **fields):
    """A report on 1, 2, 4... workers."""
    trials = tuple(
        tpool.Trial(2**n, calls=100, throughput=rate, memory=40 * 2**20, **TYPICAL | fields)
        for n, rate in enumerate(throughputs)
    )
    return tpool.TuneReport("fetch", trials, cpus, switch_interval)


@pytest.mark.parametrize(
    ("throughputs", "recommended", "best"),
    [
        ([100], 1, 1),
        ([100, 200, 400], 4, 4),
        ([100, 100, 100], 1, 1),
        ([100, 951, 1000], 2, 4),
        ([100, 949, 1000], 4, 4),
        ([100, 1000, 300], 2, 2),
        ([960, 500, 1000], 1, 4),
    ],
)
def test_recommends_the_fewest_workers_within_five_percent(throughputs, recommended, best):
    report = report_of(throughputs)
    assert (report.recommended.workers, report.best.workers) == (recommended, best)
    assert f"max_workers={recommended}," in report.advice


FLAT, RISING = [100, 101, 99], [100, 200, 400]
LIMITS = {
    "pure Python": (FLAT, {"cpu": 1.0, "gil_wait": 0.01}, "gil"),
    "pure Python on a crowded machine": (FLAT, {"cpu": 0.4, "gil_wait": 0.01}, "gil"),
    "pure Python on one CPU": (FLAT, {"cpu": 1.0, "gil_wait": 0.01, "cpus": 1}, "gil"),
    "pure Python, with noise": ([90, 92, 100], {"cpu": 1.0, "gil_wait": 0.01}, "gil"),
    "Python between system calls": (FLAT, {"cpu": 1.1}, "gil"),
    "a lock, without a GIL": (FLAT, {"cpu": 1.0, "switch_interval": None}, "other"),
    "native code": (FLAT, {"cpu": 7.8, "gil_wait": 0.01}, "cpu"),
    "native code on one CPU": (FLAT, {"cpu": 1.0, "cpus": 1}, "cpu"),
    "a service": (FLAT, {}, "other"),
    "a service, and late timers": (FLAT, {"gil_wait": 0.01}, "other"),
    "waiting": (RISING, {}, "not_reached"),
    "waiting, at one CPU by chance": (RISING, {"cpu": 1.0}, "not_reached"),
}


@pytest.mark.parametrize(("throughputs", "fields", "limit"), LIMITS.values(), ids=LIMITS)
def test_names_the_limit(throughputs, fields, limit):
    report = report_of(throughputs, **fields)
    assert report.limit == limit
    assert ("GIL" in report.advice) == (limit == "gil")


def test_owns_up_to_noise():
    assert "differed by up to 30%" in report_of(RISING, spread=0.3).advice
    assert "differed" not in report_of(RISING, spread=0.03).advice


def test_prints_a_table_that_marks_the_recommendation():
    assert str(report_of([0.5, 12345.6, 12000])).splitlines()[:6] == [
        "fetch on 8 CPUs",
        "",
        "workers   calls/s   median       p99   CPU   memory",
        "      1       0.5     2 ms   30.5 ms   10%   40 MiB",
        "      2    12,346     2 ms   30.5 ms   10%   40 MiB   <- recommended",
        "      4    12,000     2 ms   30.5 ms   10%   40 MiB",
    ]


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(8e-8, "80 ns"), (1.234e-5, "12.3 us"), (0.0009996, "1 ms"), (1500, "1500 s")],
)
def test_prints_a_latency_in_the_unit_that_suits_it(seconds, text):
    assert f" {text} " in str(report_of([1], median=seconds))


def test_as_dict_is_plain_json():
    data = report_of(FLAT).as_dict()
    assert json.loads(json.dumps(data, allow_nan=False)) == data
    assert (data["recommended_workers"], data["best_workers"], data["limit"]) == (1, 2, "other")
    assert [trial["throughput"] for trial in data["trials"]] == FLAT


@pytest.mark.parametrize(
    ("throughputs", "stops"),
    [
        ([100, 100, 100], False),
        ([100, 100, 104, 100], True),
        ([100, 100, 100, 110], False),
        ([100, 200, 150, 120], False),
        ([100, 200, 150, 120, 110], True),
    ],
)
def test_climbing_stops_after_three_counts_that_gain_nothing(throughputs, stops):
    assert has_levelled_off(throughputs) == stops


def test_one_disturbed_repeat_does_not_move_a_trial():
    usual = Counter({bucket_of(0.002): 98, bucket_of(0.05): 2})
    steady = Measurement(100, 0.5, 0.25, usual, memory=10, gil_wait=0.001)
    disturbed = Measurement(1, 0.5, 0.01, Counter([bucket_of(9)]), memory=99, gil_wait=0.3)
    trial = summarize(4, [steady, disturbed, steady])
    assert (trial.calls, trial.throughput, trial.spread) == (201, 200, 0.99)
    assert (trial.cpu, trial.memory, trial.gil_wait) == (0.5, 10, 0.001)
    assert (trial.median, trial.p99) == pytest.approx((0.002, 0.05), rel=0.005)
