"""pool.trace(). Each file is held against the rules of the Trace Event Format."""

import collections
import functools
import itertools
import json
import os
import threading
import time
import weakref

import pytest
from support import PATIENCE, assert_exits_cleanly, eventually, occupy

import tpool

REQUIRED = {
    "M": {"name", "pid", "args"},
    "X": {"name", "pid", "tid", "ts", "dur"},
    "C": {"name", "pid", "ts", "args"},
    "i": {"name", "pid", "tid", "ts", "s"},
}


class Trace:
    def __init__(self, path):
        document = json.loads(path.read_bytes())
        self.dropped = document["otherData"]["dropped_events"]
        self.events = collections.defaultdict(list)
        for event in document["traceEvents"]:
            assert REQUIRED[event["ph"]] <= event.keys()
            assert min(event.get("ts", 0), event.get("dur", 0)) >= 0
            self.events[event["ph"]].append(event)
        process, *threads = self.events["M"]
        assert [process["name"], *{each["name"] for each in threads}] in (
            ["process_name"],
            ["process_name", "thread_name"],
        )
        self.pool = process["args"]["name"]
        self.tracks = {each["tid"]: each["args"]["name"] for each in threads}
        self.slices = sorted(self.events["X"], key=lambda event: (event["tid"], event["ts"]))
        self.names = [event["name"] for event in self.slices]
        assert {event["tid"] for event in self.slices} <= self.tracks.keys()
        for a, b in itertools.pairwise(self.slices):
            assert a["tid"] != b["tid"] or round(a["ts"] + a["dur"], 3) <= b["ts"]

    def counter(self, name):
        events = [event for event in self.events["C"] if event["name"] == name]
        assert [event["ts"] for event in events] == sorted(event["ts"] for event in events)
        return [event["args"]["tasks"] for event in events]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "trace.json"


def work(*args):
    pass


def test_each_worker_has_a_track_and_each_task_a_slice(make_pool, path):
    pool, barrier = make_pool(3, "db"), threading.Barrier(3)
    pool.submit(int).result()
    start = time.monotonic()
    with pool.trace(path):
        tpool.wait([pool.submit(barrier.wait, PATIENCE) for _ in range(3)])
        pool.submit(time.sleep, 0.02).result()
    elapsed = time.monotonic() - start
    pool.submit(int).result()
    trace = Trace(path)
    assert (trace.pool, sorted(trace.tracks.values())) == ("db", ["db_0", "db_1", "db_2"])
    assert sorted(trace.names) == ["Barrier.wait"] * 3 + ["sleep"]
    (sleep,) = (event for event in trace.slices if event["name"] == "sleep")
    assert 20_000 <= sleep["dur"] <= sleep["ts"] + sleep["dur"] <= elapsed * 1e6
    assert (sleep["pid"], trace.dropped) == (os.getpid(), 0)


def test_every_way_of_submitting_is_traced(make_pool, door, path):
    pool = make_pool(1)
    with pool.trace(path), pool:
        door(pool, work)
    assert len(Trace(path).slices) == 1


@pytest.mark.parametrize("workers", [1, 4])
def test_each_call_of_a_map_is_a_slice(make_pool, given, path, workers):
    pool = make_pool(workers)
    with pool.trace(path):
        assert list(pool.map(functools.partial(abs), given(range(5000)))) == list(range(5000))
    assert Trace(path).names == ["abs"] * 5000


def test_a_trace_may_start_in_the_middle_of_a_map(make_pool, mid_map, gate, path):
    pool = make_pool(1)
    mapped, _ = mid_map(pool)
    with pool.trace(path):
        gate.set()
        list(mapped)
    assert Trace(path).names == ["Job"] * 8


def test_each_run_of_a_periodic_task_is_a_slice(make_pool, path):
    pool, runs = make_pool(1, kind=tpool.ScheduledExecutor), []
    with pool.trace(path), pool:
        pool.schedule_at_fixed_rate(0, 0.001, runs.append, None)
        eventually(lambda: len(runs) >= 3)
    assert Trace(path).names == ["list.append"] * len(runs)


def test_the_counters_keep_their_peaks_and_last_values(make_pool, gate, path):
    pool = make_pool(1, adaptive=False)
    occupy(pool, gate)
    with pool.trace(path):
        futures = [pool.submit(int) for _ in range(500)]
        gate.set()
        tpool.wait(futures)
        pool.resize(max_workers=3)
    trace = Trace(path)
    queued = trace.counter("queued")
    assert (queued[0], max(queued), queued[-1]) == (0, 500, 0)
    assert trace.counter("concurrency") == [1, 3]


def test_a_task_that_runs_through_the_whole_trace_is_shown_and_not_waited_for(
    make_pool, gate, path
):
    pool = make_pool(1, "db")
    pool.submit(gate.wait, PATIENCE)
    eventually(pool.running_tasks)
    eventually(pool.running_tasks()[0].stack)
    with pool.trace(path):
        time.sleep(0.01)
    (event,) = Trace(path).slices
    assert (event["name"], event["ts"]) == ("Event.wait", 0)
    assert event["args"] == {"begun_earlier": True, "unfinished": True}
    assert event["dur"] >= 10_000


def test_workers_that_have_gone_keep_their_tracks(make_pool, gate, path):
    pool = make_pool(1, "db", abandon_after=0.01)
    with pool.trace(path), pool:
        occupy(pool, gate)[0].interrupt()
        pool.submit(work)
    trace = Trace(path)
    assert [trace.tracks[event["tid"]] for event in trace.slices] == ["db_0", "db_1"]


def test_past_the_limit_the_oldest_events_are_dropped(make_pool, path):
    pool = make_pool(1)
    with pool.trace(path, max_events=50):
        list(pool.map(abs, range(1000)))
        pool.submit(work).result()
    trace = Trace(path)
    assert len(trace.slices) + len(trace.events["C"]) == 50 + 2  # and each counter's first value
    assert (trace.names[-1], trace.counter("concurrency")) == ("work", [1])
    assert trace.dropped > 950
    assert trace.events["i"][0]["name"] == f"{trace.dropped} earlier events were dropped"


def test_endless_names_take_no_endless_memory(make_pool, path):
    def named(number):
        def task():
            pass

        task.__qualname__ = str(number)
        return task

    pool = make_pool(1)
    with pool.trace(path), pool:
        for number in range(10_100):
            pool.execute(named(number))
    names = Trace(path).names
    assert (len(names), names[0], names[-1]) == (10_100, "0", "(unnamed)")


def test_it_keeps_no_function_or_argument_alive_and_writes_none(make_pool, path):
    pool, event = make_pool(1), threading.Event()
    reference = weakref.ref(event)
    with pool.trace(path):
        pool.options(key="hunter2").submit(functools.partial(event.wait, 0)).result()
        pool.submit(functools.partial(work, "hunter2"), "hunter2").result()
        del event
        eventually(lambda: reference() is None)
    assert "hunter2" not in path.read_text()


@pytest.mark.parametrize("name", ['"},{"ph":"X', "a\nb\\", "\x1b\0", "größe 池 🧵", "a\udc80"])
def test_any_name_stays_text(make_pool, path, name):
    def task():
        pass

    task.__qualname__ = name
    pool = make_pool(1, name, thread_factory=lambda target, name: threading.Thread(target=target))
    pool.submit(threading.current_thread).result().name = name
    with pool.trace(path):
        pool.submit(task).result()
    trace, shown = Trace(path), name.replace("\udc80", r"\udc80")
    assert [trace.pool, *trace.tracks.values(), *trace.names] == [shown] * 3


def test_the_file_is_written_although_the_block_raises(make_pool, path):
    pool = make_pool(1)
    with pytest.raises(ZeroDivisionError), pool.trace(path):
        pool.submit(divmod, 1, 0).result()
    assert Trace(path).names == ["divmod"]


def test_a_bad_path_fails_on_entering_and_leaves_the_pool_untraced(make_pool, path):
    pool = make_pool(1)
    with pytest.raises(FileNotFoundError), pool.trace(path / "trace.json"):
        pytest.fail("the block was entered")
    with pool.trace(str(path)):
        pass
    assert Trace(path).slices == []


def test_a_second_trace_is_refused_and_harms_neither_its_file_nor_the_first(make_pool, path):
    pool, other = make_pool(1, "db"), path.with_name("other.json")
    other.write_text("kept")
    with pool.trace(path):
        with pytest.raises(RuntimeError, match="'db' is being traced already"), pool.trace(other):
            pass
        pool.submit(work).result()
    assert (Trace(path).names, other.read_text()) == (["work"], "kept")


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({"path": 1}, TypeError),
        ({"max_events": 1.5}, TypeError),
        ({"max_events": 0}, ValueError),
        ({"max_events": 2**80}, ValueError),
    ],
)
def test_a_bad_argument_is_named(make_pool, path, arguments, error):
    with pytest.raises(error, match=f"^{next(iter(arguments))} must be"):
        make_pool(1).trace(**{"path": path, **arguments})


def test_a_forked_child_leaves_its_parents_trace_alone_and_may_make_its_own(path):
    childs = path.with_name("child.json")
    program = f"""
        import os, tpool
        pool = tpool.Executor(1)
        with pool.trace({str(path)!r}):
            pool.submit(abs, 1).result()
            if child := os.fork():
                os.wait()
            else:
                with pool.trace({str(childs)!r}):
                    pool.submit(int).result()
    """
    assert_exits_cleanly(program, "-W", "ignore::DeprecationWarning")
    assert (Trace(path).names, Trace(childs).names) == (["abs"], ["int"])
