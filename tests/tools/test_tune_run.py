"""What tune() does with a task. Only bounds that no load on the machine can break are asserted."""

import functools
import itertools
import math
import threading
import time
from datetime import timedelta

import pytest
from support import PATIENCE

import tpool

tune = functools.partial(tpool.tune, workers=[1], duration=0.005, repeats=1, progress=False)


def test_measures_each_count_in_rising_order():
    report = tune(time.sleep, [0.002], workers=(3, 1, 3), duration=timedelta(milliseconds=20))
    assert report.task == "sleep"
    assert [trial.workers for trial in report.trials] == [1, 3]
    for trial in report.trials:
        assert 0.00199 <= trial.median <= trial.p99
        assert 0 < trial.throughput <= trial.calls / 0.02
        assert trial.cpu > 0


def test_a_task_slower_than_the_duration_is_still_measured():
    (trial,) = tune(time.sleep, [0.02], duration=0.001).trials
    assert trial.calls == 1
    assert trial.throughput <= 50


def test_memory_is_in_bytes_and_includes_what_the_workers_hold():
    held, size = [], 64 * 2**20
    report = tune(int, initializer=lambda: held.append(b"x" * size))
    assert size < report.trials[0].memory < 500 * size


def test_all_the_workers_call_at_once():
    threads, all_inside = set(), threading.Event()

    def meet():
        threads.add(threading.current_thread())
        if len(threads) == 5:
            all_inside.set()
        assert all_inside.wait(PATIENCE)

    tune(meet, workers=[5])
    assert len(threads) == 5
    assert not any(thread.is_alive() for thread in threads)


def test_by_default_it_climbs_from_one_and_repeats_the_same_counts():
    starts, lock = [], threading.Lock()

    def one_at_a_time():
        with lock:
            time.sleep(0.0005)

    report = tune(one_at_a_time, workers=None, repeats=2, initializer=lambda: starts.append(1))
    counts = [trial.workers for trial in report.trials]
    assert counts[:4] == [1, 2, 3, 4]
    assert len(starts) == 2 * sum(counts)


@pytest.mark.parametrize("kind", [list, set, iter, dict.fromkeys])
def test_inputs_go_round_and_round(kind):
    seen, inputs = [], [(1, 2), None, "three"]
    tune(seen.append, kind(inputs), repeats=3)
    assert set(seen[:3]) == set(inputs)
    assert seen[3:6] == seen[:3]


def test_endless_inputs_are_cut_short_and_long_ones_are_sampled():
    endless, long = [], []
    tune(endless.append, itertools.count())
    tune(long.append, range(10**12))
    assert max(endless) < 10_000 < max(long)


def test_each_worker_is_set_up_before_its_calls_and_cleaned_up_after():
    local, closed = threading.local(), []
    tune(
        lambda: local.connection,
        workers=[1, 2],
        initializer=setattr,
        initargs=(local, "connection", "open"),
        finalizer=lambda: closed.append(local.connection),
    )
    assert closed == ["open"] * 3


def test_the_warning_comes_before_the_first_call_and_progress_after_each_count(capsys):
    before = []
    tune(int, workers=[1, 2], progress=True, initializer=lambda: before.append(capsys.readouterr()))
    assert "int will really be called, many times, on up to 2 threads" in before[0].err
    assert "pass 1 of 1, 1 worker: " in before[1].err + before[2].err
    assert "pass 1 of 1, 2 workers: " in capsys.readouterr().err


def test_without_progress_it_is_silent(capsys):
    tune(int)
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("error", [OSError("two\nlines"), SystemExit("two lines")])
@pytest.mark.parametrize("role", ["fn", "initializer", "finalizer"])
def test_a_failure_ends_the_test_with_one_line_and_its_cause(role, error):
    def fail():
        raise error

    with pytest.raises(tpool.TuneError) as caught:
        tune(**{"fn": int, role: fail}, workers=[3])
    culprit = "fail()" if role == "fn" else role
    assert str(caught.value).startswith("with 3 workers, ")
    assert str(caught.value).endswith(f"{culprit} raised {type(error).__name__}: two lines")
    assert caught.value.__cause__ is error


def test_a_failure_names_its_input_and_interrupts_the_other_calls():
    with pytest.raises(tpool.TuneError, match=r"sleep\('soon'\) raised TypeError"):
        tune(tpool.sleep, [3600, "soon"], workers=[2])


@pytest.mark.parametrize("allowed", [0, 2])
def test_running_out_of_threads_is_an_error_and_not_a_hang(monkeypatch, allowed):
    start, attempts = threading.Thread.start, itertools.count()

    def start_few(thread):
        if next(attempts) >= allowed:
            raise RuntimeError("can't start new thread")
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", start_few)
    with pytest.raises(tpool.TuneError, match="cannot start 4 workers: RuntimeError"):
        tune(int, workers=[4])


async def coroutine():
    pass


def generator():
    yield


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("fn", "module:function", TypeError),
        ("fn", coroutine, TypeError),
        ("fn", functools.partial(generator), TypeError),
        ("inputs", "one.txt", TypeError),
        ("inputs", 5, TypeError),
        ("inputs", iter([]), ValueError),
        ("workers", 4, TypeError),
        ("workers", [1.5], TypeError),
        ("workers", [0], ValueError),
        ("workers", [], ValueError),
        ("duration", "1", TypeError),
        ("duration", 0, ValueError),
        ("duration", math.inf, ValueError),
        ("duration", math.nan, ValueError),
        ("repeats", 0, ValueError),
        ("initializer", 1, TypeError),
        ("finalizer", 1, TypeError),
    ],
)
def test_a_bad_argument_is_named_before_anything_runs(name, value, error):
    with pytest.raises(error, match=f"{name} must"):
        tune(**{"fn": pytest.fail, name: value})
