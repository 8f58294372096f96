"""A future keeps its only callback without a list, and nobody can tell."""

import concurrent.futures
import gc
import threading
import weakref

import pytest
from support import PATIENCE

import tpool


@pytest.fixture(params=[concurrent.futures.Future, tpool.Future], ids=["standard", "tpool"])
def kind(request):
    return request.param


class Callback:
    def __init__(self):
        self.futures = []

    def __call__(self, future):
        self.futures.append(future)


@pytest.mark.parametrize("end", [lambda f: f.set_result(1), lambda f: f.cancel()])
def test_it_is_called_once(kind, end):
    future, callback = kind(), Callback()
    future.add_done_callback(callback)
    end(future)
    future.cancel()
    assert callback.futures == [future]


@pytest.mark.parametrize("count", [1, 2])
def test_a_callback_that_is_a_list_is_not_taken_for_several(kind, count):
    class Collector(list):
        __call__ = list.append

    future, collector = kind(), Collector()
    for _ in range(count):
        future.add_done_callback(collector)
    future.set_result(1)
    assert collector == [future] * count


def test_the_list_that_was_read_gets_later_callbacks(kind):
    future, first, second = kind(), Callback(), Callback()
    future.add_done_callback(first)
    listed = future._done_callbacks
    future.add_done_callback(second)
    assert listed == [first, second]
    assert future._done_callbacks is listed


def test_replacing_the_list_drops_it(kind):
    future, old, new = kind(), Callback(), Callback()
    future.add_done_callback(old)
    future._done_callbacks = replacement = []
    future.add_done_callback(new)
    assert replacement == [new]
    future.set_result(1)
    assert (old.futures, new.futures) == ([], [future])


def test_invoke_callbacks_finds_it(kind):
    future, callback = kind(), Callback()
    future.add_done_callback(callback)
    with future._condition:
        future._state, future._result = "FINISHED", 1
    future._invoke_callbacks()
    assert callback.futures == [future]


def test_it_may_add_another(kind):
    future, inner = kind(), Callback()
    future.add_done_callback(lambda done: done.add_done_callback(inner))
    future.set_result(1)
    assert inner.futures == [future]


def test_a_cycle_through_it_is_collected(kind):
    future, callback = kind(), Callback()
    callback.futures.append(future)
    future.add_done_callback(callback)
    reference = weakref.ref(callback)
    del future, callback
    gc.collect()
    assert reference() is None


def test_each_is_called_once_although_threads_add_list_and_finish_at_once(make_pool):
    futures = [tpool.Future() for _ in range(5000)]
    first, second = Callback(), Callback()
    steps = [
        lambda future: future.add_done_callback(first),
        lambda future: future.add_done_callback(second),
        lambda future: future._done_callbacks,
        lambda future: future.set_result(1),
    ]
    together = threading.Barrier(len(steps), timeout=PATIENCE)

    def apply(step):
        for number, future in enumerate(futures):
            if number % 20 == 0:
                together.wait()
            step(future)

    list(make_pool(len(steps)).map(apply, steps))
    for callback in (first, second):
        assert sorted(callback.futures, key=id) == sorted(futures, key=id)
