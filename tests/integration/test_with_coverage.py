"""coverage.py sees the code that runs only on workers."""

import pytest
from support import assert_exits_cleanly

coverage = pytest.importorskip("coverage")

PROGRAM = """\
import tpool

def initializer():
    pass
def finalizer():
    pass
def submitted():
    pass
def mapped(item):
    pass
def executed():
    pass
def never_called():
    pass

with tpool.Executor(2, initializer=initializer, finalizer=finalizer) as pool:
    pool.submit(submitted)
    list(pool.map(mapped, range(3)))
    pool.execute(executed)
"""


@pytest.mark.parametrize("flags", [[], ["--timid"]], ids=["default tracer", "Python tracer"])
def test_only_the_line_that_never_ran_is_missing(tmp_path, flags):
    program = tmp_path / "program.py"
    program.write_text(PROGRAM)
    assert_exits_cleanly(
        f"from coverage.cmdline import main; main(['run', *{flags}, 'program.py'])", cwd=tmp_path
    )
    measured = coverage.Coverage(data_file=tmp_path / ".coverage", config_file=False)
    measured.load()
    missing = measured.analysis(str(program))[2]
    measured.get_data().close()
    assert missing == [PROGRAM.splitlines().index("def never_called():") + 2]
