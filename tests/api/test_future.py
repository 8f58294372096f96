"""tpool.Future has the whole interface of the standard one."""

import asyncio
import concurrent.futures
import contextlib
import gc
import itertools
import re
import threading
import typing
import weakref
from datetime import timedelta

import pytest
from calls import MOMENT, Failure, fail, logged_errors
from support import PATIENCE, eventually, occupy

import tpool

STEPS = {
    "cancel": lambda future: future.cancel(),
    "start": lambda future: future.set_running_or_notify_cancel(),
    "succeed": lambda future: future.set_result(3),
    "fail": lambda future: future.set_exception(Failure("why")),
}
QUESTIONS = [
    repr,
    lambda future: (future.running(), future.done(), future.cancelled()),
    lambda future: future.result(0),
    lambda future: future.exception(timeout=0),
    lambda future: (future._state, future._result, future._exception),
    lambda future: len(concurrent.futures.wait([future], 0).done),
    lambda future: len(tpool.wait([future], 0).done),
]


@pytest.fixture(params=[concurrent.futures.Future, tpool.Future], ids=["standard", "tpool"])
def future_class(request):
    return request.param


def outcome(call, future):
    try:
        text = f"returned {call(future)!r}"
    except Exception as error:
        text = f"raised {error!r}"
    return re.sub("0x[0-9a-f]+", "ADDRESS", text)


def transcript(future, steps):
    lines = []
    future.add_done_callback(lambda _: lines.append("called back"))
    for step in steps:
        for call in [STEPS[step], *QUESTIONS]:
            lines.append(outcome(call, future))
    return lines


@pytest.mark.parametrize("first", STEPS)
def test_every_sequence_of_steps_has_the_standard_results_and_messages(first):
    for rest in itertools.product(STEPS, repeat=2):
        steps = first, *rest
        assert transcript(tpool.Future(), steps) == transcript(concurrent.futures.Future(), steps)


def test_submit_returns_a_subclass_of_the_standard_future(make_pool):
    future = make_pool(1).submit(int)
    assert type(future) is tpool.Future
    assert isinstance(future, concurrent.futures.Future)


def test_it_is_generic(future_class):
    assert typing.get_origin(future_class[int]) is future_class
    assert typing.get_args(future_class[int]) == (int,)


def test_it_takes_attributes_and_weak_references(make_either):
    with make_either(1) as pool:
        future = pool.submit(int)
    future.url = "here"
    reference = weakref.ref(future)
    assert vars(reference())["url"] == "here"
    del future
    eventually(lambda: reference() is None)


def test_it_can_be_subclassed(future_class):
    class Doubling(future_class):
        def __init__(self, tag):
            super().__init__()
            self.tag = tag

        def result(self, timeout=None):
            return 2 * super().result(timeout)

    future = Doubling("mine")
    future.set_result(result=4)
    assert (future.tag, future.result()) == ("mine", 8)
    assert repr(future).startswith("<Doubling at 0x")


def test_its_state_follows_the_task(make_either, gate):
    pool = make_either(1)
    [running], queued = occupy(pool, gate), pool.submit(int)
    assert (queued.running(), queued.done(), queued._state) == (False, False, "PENDING")
    assert (running.running(), running.done(), running._state) == (True, False, "RUNNING")
    assert not running.cancel()
    gate.set()
    running.result()
    assert (running.running(), running.done(), running._state) == (False, True, "FINISHED")
    assert not running.cancel()


def test_a_cancelled_task_never_runs(make_either, gate):
    ran = []
    with make_either(1) as pool:
        occupy(pool, gate)
        future = pool.submit(ran.append, 1)
        assert future.cancel()
        assert future.cancel()
        gate.set()
    assert ran == []
    for read in future.result, future.exception:
        with pytest.raises(tpool.CancelledError):
            read()


@pytest.mark.parametrize("method", ["result", "exception"])
@pytest.mark.parametrize("timeout", [-1, 0, MOMENT])
def test_a_timeout_leaves_the_task_alone(make_either, gate, method, timeout):
    [future] = occupy(make_either(1), gate)
    with pytest.raises(TimeoutError, match="^$"):
        getattr(future, method)(timeout)
    gate.set()
    assert future.result() is True


def test_a_timeout_may_be_a_timedelta():
    with pytest.raises(TimeoutError):
        tpool.Future().result(timedelta(seconds=MOMENT))


@pytest.mark.parametrize("step", ["cancel", "succeed", "fail"])
def test_every_waiting_thread_is_woken(future_class, background, step):
    future, arrived = future_class(), threading.Barrier(5, timeout=PATIENCE)

    def read():
        arrived.wait()
        return outcome(future_class.result, future)

    readers = [background(read) for _ in range(4)]
    arrived.wait()
    STEPS[step](future)
    assert {each.result(PATIENCE) for each in readers} == {outcome(future_class.result, future)}


def test_callbacks_run_in_order_on_the_thread_that_ends_the_future(make_either, gate):
    calls, me = [], threading.current_thread()

    def note(label):
        return lambda future: calls.append((label, future, threading.current_thread()))

    with make_either(1) as pool:
        [running], queued = occupy(pool, gate), pool.submit(int)
        running.add_done_callback(note("first"))
        running.add_done_callback(fn=note("second"))
        queued.add_done_callback(note("cancelled"))
        queued.cancel()
        gate.set()
    running.add_done_callback(note("late"))
    [worker] = pool._threads
    assert calls == [
        ("cancelled", queued, me),
        ("first", running, worker),
        ("second", running, worker),
        ("late", running, me),
    ]


@pytest.mark.parametrize("is_done", [False, True])
def test_a_failing_callback_is_logged_and_the_next_one_runs(future_class, caplog, is_done):
    future, calls = future_class(), []
    if is_done:
        future.set_result(1)
    future.add_done_callback(lambda _: fail())
    future.add_done_callback(calls.append)
    with contextlib.suppress(tpool.InvalidStateError):
        future.set_result(1)
    assert calls == [future]
    assert logged_errors(caplog) == [("concurrent.futures", Failure)]
    assert caplog.messages == [f"exception calling callback for {future!r}"]


def test_asyncio_can_wrap_it(make_either, gate):
    async def main(pool):
        assert await asyncio.wrap_future(pool.submit(abs, -1)) == 1
        with pytest.raises(Failure):
            await asyncio.wrap_future(pool.submit(fail))
        occupy(pool, gate)
        ours, theirs = pool.submit(int), pool.submit(int)
        ours_wrapped = asyncio.wrap_future(ours)
        asyncio.wrap_future(theirs).cancel()
        ours.cancel()
        await asyncio.wait([ours_wrapped])
        assert ours_wrapped.cancelled()
        assert theirs.cancelled()

    asyncio.run(main(make_either(1)))


@pytest.mark.parametrize(
    ("enabled", "read", "is_logged"),
    [
        (True, tpool.Future.done, True),
        (True, lambda future: tpool.wait([future]), True),
        (True, tpool.Future.exception, False),
        (True, lambda future: outcome(tpool.Future.result, future), False),
        (False, tpool.Future.done, False),
    ],
    ids=["unread", "only waited for", "exception()", "result()", "off"],
)
def test_an_error_that_nobody_read_is_logged(make_pool, caplog, enabled, read, is_logged):
    with make_pool(1, log_unread_errors=enabled) as pool:
        future = pool.submit(fail)
    read(future)
    assert caplog.records == []
    del future
    gc.collect()
    assert logged_errors(caplog) == [("tpool", Failure)] * is_logged


def test_a_mixin_after_it_sees_attributes_being_set():
    class Doubling:
        def __setattr__(self, name, value):
            object.__setattr__(self, name, 2 * value)

    class Mixed(tpool.Future, Doubling):
        pass

    future = Mixed()
    future.number = 21
    assert vars(future) == {"number": 42}
