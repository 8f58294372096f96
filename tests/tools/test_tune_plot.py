"""The latency axis of a load test's plot."""

from xml.etree import ElementTree

import pytest

import tpool

pytest.importorskip("matplotlib")


def labels_of(path, median, p99s):
    trials = tuple(
        tpool.Trial(2**n, 100, 200, 0, median, p99, 0.1, 2**25, 0) for n, p99 in enumerate(p99s)
    )
    tpool.TuneReport("query", trials, 2, 0.005).plot(path)
    return set(ElementTree.parse(path).getroot().itertext())


def test_one_huge_latency_leaves_the_small_ones_readable(tmp_path):
    labels = labels_of(tmp_path / "plot.svg", 0.005, [0.007, 0.008, 5.6])
    assert {"Latency (logarithmic)", "1 ms", "10 ms", "100 ms", "1 s", "10 s"} <= labels


def test_latencies_of_one_size_keep_a_linear_axis(tmp_path):
    labels = labels_of(tmp_path / "plot.svg", 0.005, [0.007, 0.008, 0.009])
    assert {"Latency", "2 ms", "4 ms", "6 ms", "8 ms"} <= labels


@pytest.mark.parametrize(
    ("p99s", "title"), [([0], "Latency"), ([1e-6, 1], "Latency (logarithmic)")]
)
def test_a_latency_of_zero_can_be_drawn(tmp_path, p99s, title):
    assert title in labels_of(tmp_path / "plot.svg", 0, p99s)
