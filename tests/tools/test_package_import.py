"""What `import tpool` loads, and what it says when it cannot."""

import shutil
import sys
from pathlib import Path

from support import assert_exits_cleanly, run_python

import tpool


def test_it_loads_no_third_party_package_and_no_tool():
    loaded = assert_exits_cleanly("""
        import sys
        before = set(sys.modules)
        import tpool
        print(*set(sys.modules) - before)
    """).split()
    # The standard library's list leaves out the private modules that its build generates.
    packages = {name.partition(".")[0] for name in loaded if not name.startswith("_")}
    assert packages - sys.stdlib_module_names == {"tpool"}
    assert not {"asyncio", "argparse", "tpool._tune"} & set(loaded)


def test_every_public_name_is_there_and_listed():
    assert all(hasattr(tpool, name) for name in tpool.__all__)
    assert set(tpool.__all__) <= set(dir(tpool))
    assert not hasattr(tpool, "missing")


def test_a_checkout_that_is_not_built_says_what_to_do(tmp_path):
    package = Path(tpool.__file__).parent
    shutil.copytree(package, tmp_path / "tpool", ignore=shutil.ignore_patterns("*.so", "*.pyc"))
    # -S: an editable install's import hook would find the extension in the real checkout.
    done = run_python("import sys; sys.path.insert(0, '.'); import tpool", "-S", cwd=tmp_path)
    last_line = done.stderr.splitlines()[-1]
    assert last_line.startswith("ImportError: tpool's C extension is not built")
    assert "pip install -e ." in last_line


def test_plotting_without_matplotlib_is_refused_before_the_load_test():
    done = run_python("""
        import runpy, sys
        sys.modules["matplotlib"] = None
        sys.argv[1:] = ["tune", "time:time", "--plot", "unused.png"]
        runpy.run_module("tpool", run_name="__main__")
    """)
    assert done.stderr == "tpool: --plot needs matplotlib: pip install matplotlib\n"
