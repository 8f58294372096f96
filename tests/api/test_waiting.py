"""wait() and as_completed(), the standard ones and tpool's, on any mix of futures."""

import concurrent.futures
import inspect
import itertools
import weakref
from datetime import timedelta

import pytest
from calls import MOMENT, Failure, results
from support import PATIENCE, eventually, occupy

import tpool

Standard = concurrent.futures.Future


@pytest.fixture(params=[concurrent.futures, tpool], ids=["standard", "tpool"])
def module(request):
    return request.param


@pytest.fixture(
    params=[[Standard], [tpool.Future], [Standard, tpool.Future], [tpool.Future, Standard]],
    ids=["theirs", "ours", "mixed", "mixed, ours first"],
)
def futures(request):
    """Four pending futures."""
    return [kind() for kind in itertools.islice(itertools.cycle(request.param), 4)]


def succeed(future):
    future.set_result(None)


def fail(future):
    future.set_exception(Failure())


def cancel(future):
    future.cancel()
    future.set_running_or_notify_cancel()


@pytest.mark.parametrize("name", ["wait", "as_completed"])
def test_the_signature_is_the_standard_one(name):
    ours, theirs = getattr(tpool, name), getattr(concurrent.futures, name)
    assert inspect.signature(ours) == inspect.signature(theirs)


@pytest.mark.parametrize("when", ["before", "during"])
@pytest.mark.parametrize(
    ("return_when", "endings"),
    [
        ("FIRST_COMPLETED", [succeed]),
        ("FIRST_COMPLETED", [fail]),
        ("FIRST_COMPLETED", [cancel]),
        ("FIRST_EXCEPTION", [succeed, cancel, fail]),
        ("FIRST_EXCEPTION", [succeed, cancel, succeed, succeed]),
        ("ALL_COMPLETED", [fail, cancel, succeed, succeed]),
    ],
)
def test_wait_returns_at_the_last_ending(module, futures, background, return_when, endings, when):
    *earlier, last = [(end, future) for end, future in zip(endings, futures, strict=False)]
    for end, future in earlier + [last] * (when == "before"):
        end(future)
    waiting = background(module.wait, futures, return_when=return_when)
    if when == "during":
        assert not concurrent.futures.wait([waiting], MOMENT / 5).done
        last[0](last[1])
    returned = waiting.result(PATIENCE)
    assert returned.done == set(futures[: len(endings)])
    assert returned.not_done == set(futures[len(endings) :])


@pytest.mark.parametrize("timeout", [-1, 0, MOMENT / 5])
def test_wait_returns_what_there_is_at_the_timeout(module, futures, timeout):
    succeed(futures[0])
    assert module.wait(iter(futures * 2), timeout) == ({futures[0]}, set(futures[1:]))
    assert not any(future._waiters for future in futures)


@pytest.mark.parametrize("return_when", ["FIRST_COMPLETED", "FIRST_EXCEPTION", "ALL_COMPLETED"])
def test_there_is_no_waiting_for_nothing(module, return_when):
    assert module.wait([], return_when=return_when) == (set(), set())
    assert list(module.as_completed([])) == []


def test_an_unknown_condition_is_an_error(module, futures):
    with pytest.raises(ValueError, match="^Invalid return condition: 'SOON'$"):
        module.wait(futures, return_when="SOON")


def test_as_completed_yields_the_finished_and_then_each_as_it_finishes(module, futures):
    succeed(futures[2])
    completed = module.as_completed(futures * 2)
    assert next(completed) is futures[2]
    for end, n in (fail, 3), (cancel, 0), (succeed, 1):
        end(futures[n])
        assert next(completed) is futures[n]
    assert list(completed) == []


def test_as_completed_counts_the_unfinished_at_the_timeout(module, futures):
    succeed(futures[1])
    completed = module.as_completed(futures, MOMENT / 5)
    assert next(completed) is futures[1]
    with pytest.raises(TimeoutError, match=r"^3 \(of 4\) futures unfinished$"):
        next(completed)
    assert not any(future._waiters for future in futures)


def test_closing_as_completed_cancels_nothing_and_leaves_nothing_behind(module, futures):
    succeed(futures[0])
    completed = module.as_completed(futures)
    next(completed)
    completed.close()
    assert list(completed) == []
    assert not any(future._waiters or future.cancelled() for future in futures)


def test_as_completed_lets_go_of_what_it_has_yielded(module, futures):
    for future in futures[:2]:
        succeed(future)
    completed = module.as_completed(futures)
    first = next(completed)
    futures.remove(first)
    reference = weakref.ref(first)
    del first, future
    eventually(lambda: reference() is None)


def test_a_task_cancelled_in_the_queue_ends_a_wait(module, make_pool, gate, background):
    pool = make_pool(1)
    occupy(pool, gate)
    future = pool.submit(int)
    waits = [background(module.wait, [future]), background(list, module.as_completed([future]))]
    future.cancel()
    assert results(waits) == [({future}, set()), [future]]


def test_many_threads_can_wait_on_the_futures_of_two_kinds_of_pool(module, make_pool, background):
    with concurrent.futures.ThreadPoolExecutor(2) as theirs:
        pools = [make_pool(2), theirs]
        for _ in range(10):
            futures = [pool.submit(int) for pool in pools * 20]
            waits = [
                background(lambda fs: module.wait(fs).done, futures),
                background(set, module.as_completed(futures)),
                background(set, tpool.as_completed(futures)),
            ]
            assert results(waits) == [set(futures)] * 3


def test_timeouts_may_be_timedeltas(futures):
    timeout = timedelta(seconds=MOMENT / 5)
    assert tpool.wait(futures, timeout).not_done == set(futures)
    with pytest.raises(TimeoutError):
        next(tpool.as_completed(futures, timeout))
