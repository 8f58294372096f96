"""The figures that are quoted for users are those that were measured."""

import re
from xml.etree import ElementTree

import pytest
from pages import ROOT, read


def ratios_in(text):
    return re.findall(r"[\d.]+\N{MULTIPLICATION SIGN}", text)


@pytest.mark.parametrize("page", ["README.md", "docs/performance.md"])
def test_each_ratio_is_in_the_full_tables(page):
    quoted = set(ratios_in(read(ROOT / page)))
    assert quoted
    assert quoted <= set(ratios_in(read(ROOT / "benchmarks/README.md")))


def test_the_chart_ends_with_the_ratios_of_its_table():
    table = ratios_in(read(ROOT / "docs/performance.md"))
    labels = ElementTree.parse(ROOT / "docs/performance.svg").getroot().itertext()
    assert ratios_in(" ".join(labels))[-len(table) :] == table, "run docs/draw_chart.py"
