"""What `import tpool` loads, and what it says when it cannot."""

import shutil
import sys
from pathlib import Path

import pytest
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


@pytest.mark.skipif(sys.version_info < (3, 15), reason="lazy imports are new in 3.15")
def test_it_works_with_every_import_lazy():
    program = """
        import asyncio, sys, types
        from tpool import Executor, ScheduledExecutor
        async def main():
            async with Executor(1) as pool:
                print(await pool.run(abs, -7))
        asyncio.run(main())
        left_open = ScheduledExecutor(1)
        left_open.schedule(0.01, print, "at exit")
        report = vars(sys.modules["tpool._support.unread"])
        assert not any(type(value) is types.LazyImportType for value in report.values())
    """
    assert assert_exits_cleanly(program, "-X", "lazy_imports=all") == "7\nat exit\n"


@pytest.mark.skipif(sys.version_info[:2] == (3, 12), reason="3.12 starts no thread at exit")
def test_it_can_be_imported_after_the_main_thread_has_returned():
    program = """
        import threading
        def serve():
            threading.main_thread().join()
            register = threading._register_atexit
            import concurrent.futures, tpool
            assert threading._register_atexit is register
            standard = concurrent.futures.ThreadPoolExecutor()
            for pool in (tpool.Executor(daemon=True), tpool.Executor(), standard):
                try:
                    print(pool.submit(abs, -7).result())
                except RuntimeError as error:
                    print(error)
        threading.Thread(target=serve).start()
    """
    refusal = "cannot schedule new futures after interpreter shutdown"
    assert assert_exits_cleanly(program).splitlines() == ["7", refusal, refusal]


@pytest.mark.skipif(sys.version_info < (3, 14), reason="concurrent.interpreters is new in 3.14")
def test_it_works_in_a_subinterpreter_which_allows_no_daemon_thread():
    inner = """if True:
        import asyncio, tpool
        async def main():
            async with tpool.Executor(2) as pool:
                assert await pool.run(abs, -7) == 7
        asyncio.run(main())
        tpool.tune(int, workers=[1], duration=0.01, repeats=1, progress=False)
    """
    assert_exits_cleanly(f"""
        from concurrent import interpreters
        interpreter = interpreters.create()
        interpreter.exec({inner!r})
        interpreter.close()
    """)
