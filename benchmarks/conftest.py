"""`pytest benchmarks` ends with a table of ratios. Nothing here asserts a time."""

import concurrent.futures
import contextlib
import importlib
import sys

import pytest
from race import Row, draw_chart, run_interleaved, table

import tpool

WORKERS = 4
ROWS, NOTES, MISSING = [], [], set()


def pytest_addoption(parser):
    parser.addoption("--chart", metavar="FILE", help="draw the ratios into this file")
    parser.addoption("--rounds", type=int, default=9, help="timed rounds of each contender")


@pytest.fixture
def race(benchmark, request):
    """race(title, tasks, contenders): time the named functions in turn, and add a row."""

    def run(title, tasks, contenders, *, baseline="standard", floor=None, goal=None, rounds=None):
        row = Row(title, baseline, floor, goal)
        run_interleaved(benchmark, row, tasks, contenders, rounds or request.config.option.rounds)
        ROWS.append(row)
        return row

    return run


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
def pools(pair, peer, stack):
    """The standard pool, tpool, and every installed peer that returns futures."""
    found = pair()
    if threadlet := peer("threadlet"):
        found["threadlet"] = stack.enter_context(threadlet.SimpleThreadPoolExecutor(WORKERS))
    if futurist := peer("futurist"):
        found["futurist"] = stack.enter_context(futurist.ThreadPoolExecutor(WORKERS))
    if pebble := peer("pebble"):
        found["Pebble"] = PebbleExecutor(stack.enter_context(pebble.ThreadPool(WORKERS)))
    return found


@pytest.hookimpl(wrapper=True)
def pytest_terminal_summary(terminalreporter, config):
    yield
    terminalreporter.section(f"ratios on Python {sys.version.split()[0]}{sys.abiflags}")
    for line in (*table(ROWS), *NOTES):
        terminalreporter.line(line)
    if MISSING:
        terminalreporter.line(f"skipped, not installed: {', '.join(sorted(MISSING))}")
    if config.option.chart:
        draw_chart(ROWS, config.option.chart)
