"""The plot of a load test."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest

import tpool

matplotlib = pytest.importorskip("matplotlib")


def report_on(task):
    trials = tuple(tpool.Trial(n, 9, min(n, 4), 0, 0.01, 0.02, 0.1, 2**25, 0) for n in (1, 4, 8))
    return tpool.TuneReport(task, trials, 2, 0.005)


@pytest.mark.parametrize("task", [r"cost in $\unknown{$", "<b>&main.<lambda>"])
def test_the_task_and_the_advice_appear_as_text(tmp_path, task):
    with matplotlib.rc_context({"text.usetex": True}):
        report_on(task).plot(tmp_path / "plot.svg")
        assert matplotlib.rcParams["text.usetex"]
    texts = list(ElementTree.parse(tmp_path / "plot.svg").getroot().itertext())
    assert f"{task} on 2 CPUs" in texts
    assert any(text.startswith("Use max_workers=4,") for text in texts)


@pytest.mark.parametrize(("name", "signature"), [("plot", b"\x89PNG"), ("plot.PDF", b"%PDF")])
def test_the_suffix_chooses_the_format(tmp_path, name, signature):
    report_on("task").plot(tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(signature)


def test_the_command_draws_a_single_count_and_still_prints_the_report(tmp_path):
    command = [sys.executable, "-W", "error", "-m", "tpool", "tune", "time:time"]
    options = ["--workers=2", "--duration=5ms", "--json", "--plot=out.png"]
    output = subprocess.check_output(command + options, cwd=tmp_path)
    assert json.loads(output)["recommended_workers"] == 2
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")
