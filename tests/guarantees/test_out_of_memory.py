"""When an allocation fails: MemoryError, no accepted task lost, and the pool still usable."""

import runpy
from pathlib import Path

import pytest
from harness import PRELUDE
from support import run_python

pytest.importorskip("_testcapi")

PROGRAM = str(Path(__file__).with_name("out_of_memory.py"))
SCENARIOS = list(runpy.run_path(PROGRAM)["SCENARIOS"])


def test_each_allocation_can_fail():
    done = run_python(
        f"{PRELUDE}import runpy; sys.argv[1:] = {SCENARIOS}\n"
        f"runpy.run_path({PROGRAM!r}, run_name='__main__')"
    )
    assert done.returncode == 0, done.stdout + done.stderr
    failures = dict(line.split() for line in done.stdout.splitlines())
    assert list(failures) == SCENARIOS
    assert "0" not in failures.values(), failures
