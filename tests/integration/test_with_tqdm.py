"""Progress bars over a pool."""

import concurrent.futures
import io
import operator

import pytest

import tpool

tqdm = pytest.importorskip("tqdm").tqdm
thread_map = pytest.importorskip("tqdm.contrib.concurrent").thread_map


@pytest.fixture
def screen(monkeypatch):
    monkeypatch.setattr(tqdm, "monitor_interval", 0)  # its thread would outlive the test
    return io.StringIO()


def test_thread_map_works_with_the_class_swapped_in(monkeypatch, screen):
    pools = []

    class Recorded(tpool.ThreadPoolExecutor):
        def terminated(self):
            pools.append(self)

    monkeypatch.setattr(concurrent.futures, "ThreadPoolExecutor", Recorded)
    assert thread_map(str, range(50), max_workers=3, file=screen) == list(map(str, range(50)))
    assert "50/50" in screen.getvalue()
    assert [pool.stats().succeeded for pool in pools] == [50]


@pytest.mark.parametrize("buffersize", [None, 4])
@pytest.mark.parametrize("method", ["map", "map_unordered"])
def test_a_bar_over_results_takes_its_total_from_the_length_hint(
    make_pool, screen, method, buffersize
):
    results = getattr(make_pool(3), method)(abs, range(200), buffersize=buffersize)
    bar = tqdm(results, total=operator.length_hint(results), file=screen)
    assert sorted(bar) == list(range(200))
    assert "200/200" in screen.getvalue()
