"""`pytest benchmarks` ends with a table of ratios. Nothing here asserts a time.

It runs the rows that are marked `main`. `--all` runs the others too, and `-k` chooses among them.
"""

import concurrent.futures
import contextlib
import importlib
import sys

import pytest
import shares
from race import Row, draw_chart, run_interleaved, table

import tpool

WORKERS = 4
ROWS, REAL_ROWS, NOTES, MISSING = [], [], [], set()
CHARTED = []


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="run every row, beside every peer")
    parser.addoption("--chart", metavar="FILE", help="draw the main rows into this file")
    parser.addoption("--rounds", type=int, help="timed rounds of each contender")


def pytest_collection_modifyitems(config, items):
    if not config.option.all:
        others = [item for item in items if not item.get_closest_marker("main")]
        config.hook.pytest_deselected(items=others)
        items[:] = [item for item in items if item not in others]


@pytest.fixture
def measure(benchmark, request):
    """measure(title, tasks, contenders): time the named functions in turn, and return the row."""
    option = request.config.option

    def run(title, tasks, contenders, *, baseline="standard", floor=None, goal=None, rounds=None):
        row = Row(title, baseline, floor, goal)
        rounds = option.rounds or rounds or (9 if option.all else 5)
        run_interleaved(benchmark, row, tasks, contenders, rounds)
        if request.node.get_closest_marker("main"):
            CHARTED.append(row)
        return row

    return run


@pytest.fixture
def race(measure):
    """Like measure, and adds the row to the table."""

    def run(*args, **options):
        ROWS.append(measure(*args, **options))
        return ROWS[-1]

    return run


@pytest.fixture
def real_rows():
    """The rows of the table of real tasks."""
    return REAL_ROWS


@pytest.fixture
def note():
    """note(text): a figure that is not a time per task."""
    return NOTES.append


@pytest.fixture
def peer():
    """peer(name): that module, or None if it is not installed."""

    def load(name):
        try:
            return importlib.import_module(name)
        except ImportError:
            MISSING.add(name)
            return None

    return load


@pytest.fixture
def slow_peer(peer, request):
    """Like peer, but None without --all: with tiny tasks the peers take most of the time."""
    return peer if request.config.option.all else lambda name: None


@pytest.fixture
def stack():
    with contextlib.ExitStack() as entered:
        yield entered


@pytest.fixture
def pair(stack):
    """pair(workers, **options): the standard pool, and a tpool with these options."""

    def make(workers=WORKERS, kind=tpool.Executor, **options):
        return {
            "standard": stack.enter_context(concurrent.futures.ThreadPoolExecutor(workers)),
            "tpool": stack.enter_context(kind(workers, **options)),
        }

    return make


class PebbleExecutor:
    def __init__(self, pool):
        self.submit = lambda fn, *args: pool.schedule(fn, args)


@pytest.fixture
def pools(pair, slow_peer, stack):
    """The standard pool, tpool, and with --all every installed peer that returns futures."""
    found = pair()
    if threadlet := slow_peer("threadlet"):
        found["threadlet"] = stack.enter_context(threadlet.SimpleThreadPoolExecutor(WORKERS))
    if futurist := slow_peer("futurist"):
        found["futurist"] = stack.enter_context(futurist.ThreadPoolExecutor(WORKERS))
    if pebble := slow_peer("pebble"):
        found["Pebble"] = PebbleExecutor(stack.enter_context(pebble.ThreadPool(WORKERS)))
    return found


@pytest.hookimpl(wrapper=True)
def pytest_terminal_summary(terminalreporter, config):
    yield
    terminalreporter.section(f"ratios on Python {sys.version.split()[0]}{sys.abiflags}")
    lines = [*table(ROWS), ""] if ROWS else []
    if REAL_ROWS:
        lines += [*shares.table(REAL_ROWS), "", *shares.summary(REAL_ROWS), ""]
    for line in (*lines, *NOTES):
        terminalreporter.line(line)
    if MISSING:
        terminalreporter.line(f"skipped, not installed: {', '.join(sorted(MISSING))}")
    if config.option.chart:
        draw_chart(CHARTED, config.option.chart)
