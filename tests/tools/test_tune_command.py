"""python -m tpool tune."""

import json
import signal
import subprocess
import sys

import pytest

import tpool
from tpool._tune import words

JOBS = """
import os, sys, threading

PAIRS = [(1, 2)]
seen = set()
local = threading.local()

def show(value):
    if repr(value) not in seen:
        seen.add(repr(value))
        print("saw", repr(value))

class Client:
    get = staticmethod(show)

def noisy():
    if not seen:
        show("Python")
        os.write(1, b"saw C\\n")

def broken_inputs():
    yield 1
    raise KeyError("no more")

def connect():
    local.connection = "connection"

def query():
    local.connection

def disconnect():
    show(local.connection)

def stuck():
    print("stuck", flush=True)
    threading.Event().wait()
"""
COMMAND = [sys.executable, "-W", "error", "-m", "tpool", "tune"]
QUICK = ["--workers=1", "--duration=5ms", "--repeats=1"]


@pytest.fixture(autouse=True)
def _project(tmp_path, monkeypatch):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/__init__.py").touch()
    (tmp_path / "app/relative.py").write_text("from .jobs import show")
    (tmp_path / "app/jobs.py").write_text(JOBS)
    (tmp_path / "crashes.py").write_text("raise RuntimeError('no\\nsettings')")
    (tmp_path / "lines.txt").write_bytes("\ufeffcafé au lait\r\n\r\n7\r\n".encode())
    (tmp_path / "wide.txt").write_text("4\r\n9\r\n", encoding="utf-16")
    monkeypatch.chdir(tmp_path)


def run(*arguments, status=0, stdin=""):
    command = [*COMMAND, *QUICK, *arguments]
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=60)
    assert done.returncode == status, done.stderr
    return done


def seen_by_task(done):
    return {line[4:] for line in done.stderr.splitlines() if line.startswith("saw ")}


def test_the_report_goes_to_stdout_and_the_warning_and_progress_to_stderr():
    done = run("time:sleep", "0.001", "--workers", "1,2")
    assert "many times" in done.stderr
    assert "2 workers: " in done.stderr
    assert done.stdout.startswith("sleep on ")
    assert "Use max_workers=" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--version"], f"tpool {tpool.__version__}\n"),
        (["help", "tune"], "usage: python -m tpool COMMAND"),
        (["rnu", "app.py", "tune"], "tpool: the command must be run or tune, not 'rnu'"),
        ([*QUICK, "tune", "time:time"], "time on "),
    ],
)
def test_only_options_may_come_before_the_command(arguments, expected):
    done = subprocess.run([*COMMAND[:-1], *arguments], capture_output=True, text=True, timeout=60)
    assert (done.stdout or done.stderr).startswith(expected)


def test_json_stays_valid_whatever_the_task_prints():
    done = run("app.jobs:noisy", "--json", "--workers", "1-2")
    assert [trial["workers"] for trial in json.loads(done.stdout)["trials"]] == [1, 2]
    assert seen_by_task(done) == {"'Python'", "C"}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["app.jobs.show", "-3", "--quiet", "a b"], {"-3", "'a b'"}),
        (["app.jobs:show", "2", "--workers", "1", "0.5"], {"2", "0.5"}),
        (["app.jobs:Client.get", "--text", "42"], {"'42'"}),
        (["./app/relative.py:show()", "--inputs-file", "lines.txt"], {"'café au lait'", "7"}),
        (["app/jobs:show", "--inputs-file", "-"], {"'piped'"}),
        (["app/jobs.py::show", "--inputs-from", "app.jobs:PAIRS"], {"(1, 2)"}),
    ],
)
def test_targets_and_inputs_work_as_people_type_them(arguments, expected):
    assert seen_by_task(run(*arguments, stdin="piped\n")) == expected


def test_workers_can_be_set_up_and_cleaned_up():
    hooks = ["--initializer=app.jobs:connect", "--finalizer=app.jobs:disconnect"]
    assert seen_by_task(run("app.jobs:query", *hooks)) == {"'connection'"}


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["math:sqrt", "-1"], 1, "sqrt(-1) raised ValueError"),
        ([], 2, "required: TARGET"),
        (["crashes.py"], 2, "expected module:name or file.py:name"),
        (["missing:f"], 2, "No module named 'missing'"),
        (["missing.py:f"], 2, "No such file"),
        (["app.jobs:missing"], 2, "no attribute 'missing'"),
        (["app.jobs:PAIRS"], 2, "is not a function"),
        (["crashes:f"], 2, "RuntimeError: no settings"),
        (["asyncio:sleep"], 2, "an async or generator function"),
        (["math:sqrt", "--inputs-file=missing.txt"], 2, "No such file"),
        (["math:sqrt", "--inputs-file=wide.txt"], 2, "wide.txt is not UTF-8 text: it is UTF-16"),
        (["math:sqrt", "--inputs-from=app.jobs:broken_inputs"], 2, "raised KeyError"),
        (["math:sqrt", "1", "--inputs-file=lines.txt"], 2, "in one way"),
        (["math:sqrt", "--workers", "1", "2", "4"], 2, "one word, such as 1,2,4, not '1 2'"),
        (["math:sqrt", "--workers", "1,", "2,", "4"], 2, "one word, such as 1,2,4"),
        (["math:sqrt", "--duration", "500", "ms"], 2, "one word, such as 500ms"),
        (["time:time", "--plot=out.txt"], 2, "use .png, .svg or .pdf"),
        (["time:time", "--plot=missing/out.png"], 2, "existing directory"),
    ],
)
def test_an_error_is_one_line_that_names_the_cause(arguments, status, cause):
    done = run(*arguments, "--quiet", status=status)
    (line,) = done.stderr.splitlines()
    assert cause in line
    assert done.stdout == ""


@pytest.mark.parametrize(
    ("text", "encoding", "cause"),
    [
        ("\ufeffone\ntwo\n", "utf-16-le", "it is UTF-16"),
        ("\ufeffone\ntwo\n", "utf-16-be", "it is UTF-16"),
        ("\ufeffone\ntwo\n", "utf-32-le", "it is UTF-32"),
        ("\ufeffone\ntwo\n", "utf-32-be", "it is UTF-32"),
        ("one\ntwo\n", "utf-16-le", "it has NUL bytes, as UTF-16"),
        ("one", "utf-16-be", "it has NUL bytes, as UTF-16"),
        ("東京\n大阪", "utf-16-le", "it has NUL bytes, as UTF-16"),
        ("one\r\ncafé\r\n", "cp1252", "line 2 has the byte 0xe9"),
    ],
)
def test_inputs_that_are_not_utf8_are_refused(tmp_path, text, encoding, cause):
    (tmp_path / "inputs.txt").write_bytes(text.encode(encoding))
    with pytest.raises(ValueError, match=f"inputs.txt is not UTF-8 text: {cause}"):
        words.lines_of("inputs.txt")


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_utf8_is_read_with_any_line_end_and_with_or_without_its_mark(tmp_path, encoding, newline):
    (tmp_path / "inputs.txt").write_text("café\n東京", encoding=encoding, newline=newline)
    assert words.lines_of("inputs.txt") == ["café", "東京"]


def test_standard_input_must_be_utf8_too():
    done = run("app.jobs:show", "--inputs-file=-", stdin="4\0\n\0", status=2)
    assert done.stderr.startswith("tpool: standard input is not UTF-8 text")


def test_ctrl_c_ends_it_even_when_the_task_is_stuck():
    command = [*COMMAND, "app.jobs:stuck", "--quiet"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr.readline() == "stuck\n"
            process.send_signal(signal.SIGINT)
            assert process.stderr.read() == "tpool: interrupted\n"
            assert process.wait() == 130
        finally:
            process.kill()


@pytest.mark.parametrize("value", [42, -0.5, None, "quoted", b"bytes", [1, 2], (1, 2), {"a": 1}])
def test_an_input_that_is_a_literal_becomes_its_value(value):
    assert words.value_of(repr(value)) == value


@pytest.mark.parametrize(
    "word",
    ["", "a.jpg", "007", "2024-01-05", "10.0.0.1", "1,2", "1 #2", "...", "{[]}", "exit()"],
)
def test_any_other_input_stays_text(word):
    assert words.value_of(word) == word


@pytest.mark.parametrize("text", ["1,2,3", "1, 2, 3,", "1 2 3", "1-3", "1..3", "[1, 2 - 3]"])
def test_counts_can_be_written_in_the_usual_ways(text):
    assert words.counts_of(text) == [1, 2, 3]


@pytest.mark.parametrize("text", ["1.5", "1.5s", "1.5 S", "1500ms", ".025m"])
def test_a_duration_can_have_a_unit(text):
    assert words.seconds_of(text) == pytest.approx(1.5)


@pytest.mark.parametrize("read", [words.counts_of, words.seconds_of])
@pytest.mark.parametrize("text", ["many", "-1", "8-1", "2h"])
def test_a_bad_count_or_duration_is_refused_with_an_example(read, text):
    with pytest.raises(ValueError, match="such as"):
        read(text)
