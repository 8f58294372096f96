"""Each example, run as its reader would run it."""

import contextlib
import http.client
import json
import os
import re
import runpy
import signal
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@contextlib.contextmanager
def started(name, *arguments):
    command = [sys.executable, "-W", "error", EXAMPLES / f"{name}.py", *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def finish(process, status=0):
    output, errors = process.communicate(timeout=90)
    assert process.returncode == status, errors
    assert "Traceback" not in errors
    return output


def run(name, *arguments, status=0):
    with started(name, *arguments) as process:
        return finish(process, status)


def numbers_in(line):
    return [int(digits) for digits in re.findall(r"\d+", line)]


def test_hash_files_compares_the_pools_on_every_regular_file(tmp_path):
    (tmp_path / "site-packages").mkdir()
    for name in ("one", "site-packages/two"):
        (tmp_path / name).write_text(name)
    (tmp_path / "dangling").symlink_to("nowhere")
    os.mkfifo(tmp_path / "pipe")
    output = run("hash_files", tmp_path)
    assert "All 2 digests agree" in output
    assert re.findall(r"^(\w+) +[\d.,]+ ms +[\d,]+ ns$", output, re.M) == ["standard", "tpool"]


def test_hash_files_notices_a_wrong_result_and_a_missing_directory(tmp_path):
    race = runpy.run_path(str(EXAMPLES / "hash_files.py"))["race"]
    with pytest.raises(SystemExit, match="results differ"):
        race(abs, [-1], [-1])
    assert run("hash_files", tmp_path / "missing", status=2) == ""


def test_fan_out_answers_or_sheds_each_request_and_does_not_wait_for_the_stuck_backend():
    *answers, summary = run("fan_out").splitlines()
    statuses = dict(numbers_in(answer) for answer in answers)
    assert sorted(statuses) == list(range(10))
    assert numbers_in(summary) == [list(statuses.values()).count(code) for code in (200, 503)]
    assert not any("stuck" in answer for answer in answers)


def test_stream_works_through_a_given_count():
    pytest.importorskip("tqdm")
    assert run("stream", "100") == "finished 100 records, 190 bytes\n"


def test_an_endless_stream_ends_cleanly_on_ctrl_c():
    pytest.importorskip("tqdm")
    with started("stream") as process:
        next(line for line in process.stderr if re.match(r"[1-9]\d* records", line))
        process.send_signal(signal.SIGINT)
        assert finish(process, 130).startswith("stopped after ")


def test_sqlite_asyncio_answers_each_query():
    expected = [f"{10_000 // factor} multiples of {factor}" for factor in range(2, 10)]
    assert run("sqlite_asyncio").splitlines() == expected


def test_periodic_jobs_go_on_after_a_failure():
    lines = run("periodic_jobs").splitlines()
    events = ["jobs: poll 1", "ConnectionError: no answer", "jobs: poll 4", "jobs: clean up"]
    assert [line for line in lines if line in events] == events
    assert "jobs: heartbeat" in lines


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGINT])
def test_graceful_stop_accounts_for_every_job(signal_number):
    with started("graceful_stop") as process:
        assert process.stdout.readline().startswith("busy")
        process.send_signal(signal_number)
        handed_back, summary = finish(process).splitlines()
    accepted, finished, interrupted, never_started = numbers_in(summary)
    assert accepted == finished + interrupted + never_started
    assert json.loads(handed_back.partition(": ")[2]) == list(
        range(accepted - never_started, accepted)
    )


def test_dask_cluster_uses_a_pool_on_one_machine_and_on_a_cluster():
    pytest.importorskip("distributed")
    assert run("dask_cluster") == "sum of squares: 328350\ntasks ran on: database\n"


def test_web_service_answers_on_tpool_and_sheds_what_is_over_its_limit():
    pytest.importorskip("fastapi")
    pytest.importorskip("uvicorn")
    with started("web_service", "0") as process, contextlib.ExitStack() as stack:
        port = numbers_in(process.stdout.readline())[-1]

        def get(path):
            connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
            stack.callback(connection.close)
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read()

        assert get("/primes/100") == (200, b'{"count":25}')
        assert "anyio" in json.loads(get("/threads")[1])["on_tpool"]
        assert 503 in (get("/primes/10")[0] for _ in range(200))  # each connection stays open
