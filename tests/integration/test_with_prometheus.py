"""tpool.prometheus, read the way that a scrape reads it."""

import concurrent.futures
import math
import weakref

import pytest
from support import PATIENCE, eventually, occupy

import tpool

prometheus_client = pytest.importorskip("prometheus_client")
parser = pytest.importorskip("prometheus_client.parser")
PoolCollector = pytest.importorskip("tpool.prometheus").PoolCollector


def scrape(collector):
    """Return {pool label: {(sample name, its other labels...): value}}, through the text format."""
    registry = prometheus_client.CollectorRegistry()
    registry.register(collector)
    text = prometheus_client.generate_latest(registry).decode()
    pools = {}
    for family in parser.text_string_to_metric_families(text):
        for sample in family.samples:
            series = pools.setdefault(sample.labels.pop("pool"), {})
            key = " ".join([sample.name.removeprefix("tpool_"), *sample.labels.values()])
            assert key not in series
            series[key] = sample.value
    return pools


def test_it_reports_workers_queue_outcomes_and_rejections(make_pool, gate):
    pool = make_pool(2, "db", queue=3)
    tpool.wait([pool.submit(int, "not a number")])
    occupy(pool, gate, 2)
    for _ in range(4):
        pool.submit(int).cancel()
    for _ in range(3):
        pool.submit(int)
    with pytest.raises(tpool.RejectedError):
        pool.submit(int)
    collector = PoolCollector(pool)
    assert scrape(collector)["db"] == {
        "max_workers": 2,
        "concurrency": 2,
        "queue_capacity": 3,
        "workers": 2,
        "idle_workers": 0,
        "largest_workers": 2,
        "running_tasks": 2,
        "queued_tasks": 3,
        "blocked_submitters": 0,
        "submitted_tasks_total": 10,
        "rejected_tasks_total": 1,
        "timed_out_tasks_total": 0,
        "expired_tasks_total": 0,
        "abandoned_tasks_total": 0,
        "finished_tasks_total succeeded": 0,
        "finished_tasks_total failed": 1,
        "finished_tasks_total cancelled": 4,
    }
    gate.set()
    pool.shutdown()
    ended = scrape(collector)["db"]
    assert (ended["finished_tasks_total succeeded"], ended["workers"]) == (5, 0)


def test_it_reports_timeouts_expiries_and_abandonment(make_pool, gate):
    pool = make_pool(1, "db", abandon_after=1)
    hurried = pool.options(task_timeout=0.01)
    tpool.wait([hurried.submit(tpool.sleep, PATIENCE) for _ in range(3)])
    (stuck,) = occupy(pool, gate)
    tpool.wait([pool.options(queue_timeout=0.01).submit(int) for _ in range(2)])
    stuck.interrupt()
    tpool.wait([stuck])
    series = scrape(PoolCollector(pool))["db"]
    counts = [series[f"{name}_tasks_total"] for name in ("timed_out", "expired", "abandoned")]
    assert counts == [3, 2, 1]
    assert series["finished_tasks_total failed"] == 6


def test_without_a_pool_it_follows_all_that_are_live(make_pool):
    first, collector = make_pool(1, "any"), PoolCollector()

    def sizes():
        return {key: each["max_workers"] for key, each in scrape(collector).items() if "any" in key}

    second, third = make_pool(2, "any"), make_pool(3, "any\udc80")
    assert sizes() == {"any": 1, "any#2": 2, "any\\udc80": 3}
    first.shutdown()
    collector.remove(third)
    assert sizes() == {"any#2": 2}
    assert collector.add(second, "any other") == "any other"
    make_pool(4, "any")
    assert list(scrape(collector)) == ["any other"]


def test_following_all_pools_keeps_none_alive():
    pool, collector = tpool.Executor(1, "brief"), PoolCollector()
    assert "brief" in scrape(collector)
    reference = weakref.ref(pool)
    del pool
    assert reference() is None
    assert "brief" not in scrape(collector)


def test_limits_follow_a_resize_and_may_be_infinite(make_pool):
    pool = make_pool(2, "db", queue=3)
    collector = PoolCollector(pool)
    pool.resize(max_workers=math.inf, capacity=math.inf)
    series = scrape(collector)["db"]
    assert series["max_workers"] == series["queue_capacity"] == math.inf


@pytest.mark.parametrize("field", ["queue_wait", "run_time"])
def test_histograms_are_reported_for_pools_with_timings(make_pool, field):
    pool = make_pool(2, "timed", timings=True)
    collector = PoolCollector(pool, untimed := make_pool(2, "untimed"))
    list(pool.map(tpool.sleep, [0, 0.001, 0.003]))
    pool.shutdown()
    durations, pools = getattr(pool.stats(), field), scrape(collector)
    series, name = pools["timed"], f"{field}_seconds"
    buckets = [(float(key.split()[1]), n) for key, n in series.items() if f"{name}_bucket" in key]
    assert tuple(buckets) == durations.buckets
    assert series[f"{name}_count"] == series[f"{name}_bucket +Inf"] == 3
    assert series[f"{name}_sum"] == durations.total
    assert f"{name}_count" not in pools[untimed.name]


def test_it_keeps_neither_a_pool_nor_its_workers_alive():
    pool = tpool.Executor(1, "brief")
    pool.submit(int).result()
    collector, reference, (worker,) = PoolCollector(pool), weakref.ref(pool), pool._threads
    assert list(scrape(collector)) == ["brief"]
    del pool
    eventually(lambda: reference() is None and not worker.is_alive())
    assert scrape(collector) == {}


def test_pools_with_one_name_get_labels_that_differ_and_stay_put(make_pool):
    first, second, third = (make_pool(size, "db") for size in (1, 2, 3))
    collector = PoolCollector(first, second, first)

    def sizes():
        return {label: series["max_workers"] for label, series in scrape(collector).items()}

    assert sizes() == {"db": 1, "db#2": 2}
    collector.remove(first)
    collector.remove(first)
    assert (collector.add(second), collector.add(third)) == ("db#2", "db")
    assert sizes() == {"db#2": 2, "db": 3}


@pytest.mark.parametrize("name", ['a"} 1\nforged{pool="b', "back\\slash", "größe 池"])
def test_any_name_stays_text(make_pool, name):
    pool, collector = make_pool(), PoolCollector()
    assert collector.add(pool, name) == name
    assert list(scrape(collector)) == [name]


def test_a_subclass_may_reuse_the_public_names_and_define_equality(make_pool):
    class Legacy(tpool.Executor):
        def __init__(self, *args):
            super().__init__(*args)
            self.stats = self.name = self.max_workers = self.capacity = self.queue = []

        def __eq__(self, other):
            return True

        def __len__(self):
            return 0

    pools = [make_pool(size, name, kind=Legacy) for name, size in [("a", 1), ("b", 2)]]
    scraped = scrape(PoolCollector(*pools))
    assert (scraped["a"]["max_workers"], scraped["b"]["max_workers"]) == (1, 2)


def test_a_registry_refuses_a_second_collector():
    registry = prometheus_client.CollectorRegistry()
    registry.register(PoolCollector())
    with pytest.raises(ValueError, match="tpool_workers"):
        registry.register(PoolCollector())


def test_a_bad_argument_is_refused_at_once_and_not_at_the_scrape(make_pool):
    with pytest.raises(TypeError, match="pool must be a tpool.Executor, not a concurrent"):
        PoolCollector(concurrent.futures.ThreadPoolExecutor())
    with pytest.raises(TypeError, match="name must be a string"):
        PoolCollector().add(make_pool(), 7)
