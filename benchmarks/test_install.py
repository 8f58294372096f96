"""Programs that never name tpool, with tpool.install() and without.

It cannot be undone, so each side is a process of its own, and the two take turns. The libraries
are in the `libraries` extra, and the rows with a server need wrk.
"""

import contextlib
import importlib.util
import re
import shutil
import socket
import statistics
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest
from race import duration

HERE = Path(__file__).parent
PYTHON = {"standard": [sys.executable], "tpool": [sys.executable, "-m", "tpool", "run"]}

# The title, the package, calls in a round, and (floor, goal) for one caller and for 40.
WORK = {
    "to_thread": ("asyncio.to_thread", "asyncio", 2000, (6, 15), (5, 12)),
    "anyio_run_sync": ("anyio.to_thread.run_sync", "anyio", 1200, (5, 12), (4, 10)),
    "anyio_in_scope": ("the same in a cancel scope", "anyio", 1200, (None, None), (None, None)),
    "aiofiles_read": ("aiofiles: open, read, close", "aiofiles", 600, (4, 8), (2.5, 6)),
    "sync_to_async": ("Django's sync_to_async", "asgiref", 1200, (3, 6), (2, 4)),
    "fastapi_request": ("FastAPI with a query, in process", "fastapi", 400, (1.8, 3), (1.8, 3)),
}


def require(*packages):
    for package in packages:
        if importlib.util.find_spec(package) is None:
            pytest.skip(f"{package} is not installed")


@contextlib.contextmanager
def started(command, **options):
    with subprocess.Popen(command, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


class Side:
    """A contender that measures itself. Each round gives wall, CPU and 99th-percentile seconds."""

    def __init__(self, one_round):
        self.one_round = one_round
        self.rounds = []

    def __call__(self):
        self.rounds.append(self.one_round())
        return self.rounds[-1][0]

    def median(self, column):
        return statistics.median(each[column] for each in self.rounds[1:] or self.rounds)


@pytest.fixture
def compare(race, note):
    def run(title, calls, sides, **targets):
        row = race(title, calls, sides, **targets)
        row.cpu_seconds = {name: side.median(1) / calls for name, side in sides.items()}
        without, with_it = (sides[name].median(2) for name in PYTHON)
        if without:
            worse = " WORSE" if with_it > without else ""
            note(f"{title}, p99: {duration(with_it)} against {duration(without)}{worse}")

    return run


@pytest.fixture
def programs(stack):
    def start(python, arguments):
        command = [*python, HERE / "unaware.py", *map(str, arguments)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        process = stack.enter_context(started(command, **pipes))

        def one_round():
            print(file=process.stdin, flush=True)
            return [float(word) for word in process.stdout.readline().split()]

        return Side(one_round)

    return lambda *arguments: {name: start(python, arguments) for name, python in PYTHON.items()}


@pytest.mark.parametrize("callers", [1, 40])
@pytest.mark.parametrize("loop", ["asyncio", "uvloop"])
@pytest.mark.parametrize("work", WORK)
def test_awaiting(compare, programs, work, loop, callers):
    title, package, calls, *targets = WORK[work]
    require(package, loop)
    floor, goal = targets[callers > 1]
    sides = programs(work, loop, callers, calls)
    compare(f"{title}, {callers} at once, {loop}", calls, sides, floor=floor, goal=goal)


@pytest.mark.parametrize(
    ("library", "package", "floor"),
    [("OpenTelemetry", "opentelemetry", 2.3), ("Sentry", "sentry_sdk", 1.6)],
)
def test_patched_submit(compare, programs, library, package, floor):
    require(package)
    sides = programs(library.lower(), "none", 4, 50_000)
    compare(f"50,000 submits under {library}'s patch", 50_000, sides, floor=floor, rounds=5)


def cpu_seconds_of(process):
    tasks = Path(f"/proc/{process.pid}/task").glob("*/schedstat")
    return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9


def under_wrk(stack, python, loop, connections):
    """A round's times are for one request."""
    listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    url, descriptor = f"http://127.0.0.1:{listener.getsockname()[1]}/plain", listener.fileno()
    command = [*python, "-m", "uvicorn", "--factory", "unaware:make_app", "--app-dir", HERE]
    command += ["--fd", str(descriptor), "--loop", loop, "--log-level", "warning"]
    server = stack.enter_context(started(command, pass_fds=[descriptor]))
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=60).close()

    def one_round():
        before = cpu_seconds_of(server)
        wrk = ["wrk", "-t1", f"-c{connections}", "-d1s", "--latency", url]
        report = subprocess.check_output(wrk, text=True)
        assert "Non-2xx" not in report
        requests = int(re.search(r"(\d+) requests in", report)[1])
        rate = float(re.search(r"Requests/sec: +([\d.]+)", report)[1])
        number, unit = re.search(r"99% +([\d.]+)(\w+)", report).groups()
        latency = float(number) * {"us": 1e-6, "ms": 1e-3, "s": 1}[unit]
        return 1 / rate, (cpu_seconds_of(server) - before) / requests, latency

    return Side(one_round)


@pytest.mark.parametrize(("connections", "floor", "goal"), [(1, 1.4, 2), (40, 1.5, 2.5)])
@pytest.mark.parametrize("loop", ["asyncio", "uvloop"])
def test_serving(compare, stack, loop, connections, floor, goal):
    require("fastapi", "uvicorn", loop)
    if sys.platform != "linux" or shutil.which("wrk") is None:
        pytest.skip("it needs Linux and wrk")
    sides = {name: under_wrk(stack, python, loop, connections) for name, python in PYTHON.items()}
    title = f"FastAPI under uvicorn and wrk, {connections} at once, {loop}"
    compare(title, 1, sides, floor=floor, goal=goal, rounds=3)
