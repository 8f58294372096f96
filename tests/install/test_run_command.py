"""python -m tpool run starts a program as python does."""

import py_compile
import signal
import subprocess
import sys
import zipapp

import pytest

LOOK = """
import atexit, pickle, sys
class Mine: pass
atexit.register(lambda: print(len(pickle.dumps(Mine)) > 0, sys.argv))
print(__name__, __file__, __package__, __spec__ and __spec__.name, sys.argv, sys.path[:2])
"""
RUN = [sys.executable, "-m", "tpool", "run"]


@pytest.fixture
def run(tmp_path):
    def run(*words, command=RUN):
        options = {"capture_output": True, "text": True, "timeout": 60, "input": "typed"}
        done = subprocess.run([*command, *words], cwd=tmp_path, **options)
        return done.returncode, done.stdout, done.stderr

    return run


@pytest.mark.parametrize(
    "target",
    [
        "app/look.py",
        "look.pyc",
        "app",
        "app.pyz",
        "-m app",
        "-m app.look",
        "-mapp",
        "-- app/look.py",
    ],
)
def test_the_program_sees_what_python_would_show_it(run, tmp_path, target):
    (tmp_path / "app").mkdir()
    for name in ("look.py", "__main__.py"):
        (tmp_path / "app" / name).write_text(LOOK)
    zipapp.create_archive(tmp_path / "app")
    py_compile.compile(tmp_path / "app/look.py", tmp_path / "look.pyc")
    words = [*target.split(), "--help", "-m", "two words"]
    expected = run(*words, command=[sys.executable])
    assert expected[0] == 0
    assert run(*words) == expected


@pytest.mark.parametrize(
    "source", ["raise SystemExit(7)", "raise SystemExit('why')", "1 / 0", "def", "print(input())"]
)
def test_the_status_and_the_output_are_the_programs(run, tmp_path, source):
    (tmp_path / "app.py").write_text(source + "\n")
    assert run("app.py") == run("app.py", command=[sys.executable])


def test_the_program_runs_on_tpool(run, tmp_path):
    (tmp_path / "app.py").write_text(
        "from concurrent.futures import *; print(type(ThreadPoolExecutor().submit(int)).__module__)"
    )
    assert run("app.py") == (0, "tpool\n", "")


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_so_do_the_processes_that_multiprocessing_starts(run, tmp_path, method):
    (tmp_path / "app.py").write_text(f"""
import concurrent.futures, multiprocessing
def descend(depth):
    print(type(concurrent.futures.ThreadPoolExecutor().submit(int)).__module__, flush=True)
    if depth:
        child = multiprocessing.get_context({method!r}).Process(target=descend, args=[depth - 1])
        child.start()
        child.join()
if __name__ == "__main__":
    descend(2)
""")
    assert run("app.py") == (0, "tpool\n" * 3, "")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_it_as_it_would_python(tmp_path, number):
    (tmp_path / "app.py").write_text("import time\nprint(flush=True)\nwhile True: time.sleep(0.01)")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*RUN, "app.py"], cwd=tmp_path, **pipes) as process:
        process.stdout.readline()
        process.send_signal(number)
    assert process.returncode == -number


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "needs a script"),
        (["-m"], "needs a script"),
        (["--fast", "app.py"], "no option --fast"),
        (["missing.py"], "cannot run 'missing.py': No such file"),
        (["python", "app.py"], "Leave out 'python'"),
        (["uvicorn", "app:app"], "use `run -m uvicorn`"),
        (["."], "no __main__.py in '.'"),
        (["-m", "missing"], "no module named 'missing'"),
        (["-m", "missing.too"], "no module named 'missing.too'"),
        (["-m", "os.path.join"], "no module named 'os.path.join'"),
        (["-m", ".relative"], "no module named '.relative'"),
        (["-m", "email"], "no module named 'email.__main__'"),
        (["-m", "sys"], "no Python code"),
    ],
)
def test_a_bad_target_gets_one_line(run, words, message):
    status, output, errors = run(*words)
    assert (status, output, len(errors.splitlines())) == (2, "", 1)
    assert errors.startswith("tpool: ")
    assert message in errors


def test_help_names_the_commands_and_an_unknown_one_is_refused(run):
    assert "-m MODULE" in run("--help")[1]
    assert {"run", "tune"} <= set(run("--help", command=RUN[:-1])[1].split())
    assert run("walk", command=RUN[:-1])[::2] == (
        2,
        "tpool: the command must be run or tune, not 'walk'\n",
    )
