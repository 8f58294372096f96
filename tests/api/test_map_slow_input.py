"""map_unordered() over an input that may block, with and without live=True."""

import itertools
import queue
import threading
import time

import pytest
from calls import MOMENT, Failure, read_until
from support import PATIENCE, assert_exits_cleanly, eventually

import tpool


class Inbox:
    """An input that is quiet until something is put into it. None ends it."""

    def __init__(self):
        self.items = queue.SimpleQueue()
        self.put = self.items.put
        self.readers = []

    def __iter__(self):
        while True:
            self.readers.append(threading.current_thread())
            item = self.items.get(timeout=2 * PATIENCE)
            if item is None:
                return
            if isinstance(item, Exception):
                raise item
            yield item


@pytest.fixture
def inbox(make_pool):
    """It asks for make_pool so that it ends before the pools are stopped."""
    inbox = Inbox()
    yield inbox
    inbox.put(None)


@pytest.mark.parametrize("buffersize", [None, 8])
def test_generator_is_not_read_while_a_result_waits(make_pool, buffersize):
    pool, seen, unread = make_pool(1), [], []

    def source():
        """By the end of each read, all of the items before that one have finished."""
        for n in range(20):
            unread.extend(set(range(n - 1)) - set(seen))
            pool.submit(int).result(PATIENCE)
            yield n

    for result in pool.map_unordered(abs, source(), buffersize=buffersize):
        seen.append(result)
    assert sorted(seen) == list(range(20))
    assert unread == []


def test_generator_is_read_ahead_while_no_result_waits(make_pool):
    meeting = threading.Barrier(4)
    mapped = make_pool(4).map_unordered(meeting.wait, (PATIENCE for _ in range(4)))
    assert sorted(mapped) == [0, 1, 2, 3]


def test_input_is_read_by_the_reader_unless_it_is_live(make_pool):
    source = (threading.current_thread() for _ in range(100))
    assert set(make_pool(2).map_unordered(lambda t: t, source)) == {threading.current_thread()}


@pytest.mark.parametrize("size", [0, 1, 500])
@pytest.mark.parametrize("buffersize", [None, 1, 7])
def test_live_map_gives_every_result_once(make_pool, given, size, buffersize):
    mapped = make_pool(3).map_unordered(abs, given(range(size)), buffersize=buffersize, live=True)
    assert sorted(mapped) == list(range(size))


def test_results_come_while_a_live_input_is_quiet(make_pool, inbox):
    mapped = make_pool(2).map_unordered(abs, inbox, live=True)
    for n in range(1, 20):
        inbox.put(-n)
        assert next(mapped) == n
    inbox.put(None)
    assert list(mapped) == []


def test_live_input_is_read_on_one_thread_that_is_no_worker(make_pool, inbox):
    mapped = make_pool(1).map_unordered(lambda _: threading.current_thread(), inbox, live=True)
    for item in 1, 2, None:
        inbox.put(item)
    workers = set(mapped)
    [reader] = set(inbox.readers)
    assert reader not in {threading.current_thread(), *workers}
    eventually(lambda: reader not in threading.enumerate())


def test_live_input_is_read_only_so_far_ahead(make_pool):
    pool = make_pool(2)
    mapped = pool.map_unordered(abs, itertools.count(), buffersize=5, live=True)
    for read in range(1, 4):
        next(mapped)
        time.sleep(MOMENT)  # for a thread that would wrongly read on
        assert pool.stats().submitted <= read + 5
    mapped.close()


def test_timeout_comes_while_a_live_input_is_quiet(make_pool, inbox):
    mapped = make_pool(1).map_unordered(abs, inbox, timeout=MOMENT, live=True)
    assert read_until(TimeoutError, mapped) == []


def test_ctrl_c_comes_while_a_live_input_is_quiet_and_the_process_exits():
    source = """
        import os, signal, threading, tpool

        reading = threading.Event()

        def quiet():
            yield 1
            reading.wait()
            os.kill(os.getpid(), signal.SIGINT)
            threading.Event().wait()

        with tpool.Executor(1) as pool:
            try:
                for result in pool.map_unordered(abs, quiet(), live=True):
                    reading.set()
            except KeyboardInterrupt:
                print("interrupted")
    """
    assert assert_exits_cleanly(source, timeout=PATIENCE) == "interrupted\n"


@pytest.mark.parametrize("return_exceptions", [False, True])
def test_error_of_a_live_input_reaches_the_reader(make_pool, inbox, return_exceptions):
    pool = make_pool(1)
    mapped = pool.map_unordered(abs, inbox, return_exceptions=return_exceptions, live=True)
    inbox.put(-7)
    assert next(mapped) == 7
    inbox.put(Failure())
    assert read_until(Failure, mapped) == []


def test_refusal_of_a_live_item_reaches_the_reader(make_pool, inbox):
    pool = make_pool(1)
    mapped = pool.map_unordered(abs, inbox, live=True)
    pool.shutdown()
    inbox.put(-7)
    with pytest.raises(RuntimeError, match="after shutdown"):
        next(mapped)


@pytest.mark.parametrize("ending", ["closed", "dropped"])
def test_ending_a_live_map_does_not_wait_for_its_input_and_runs_no_more(make_pool, inbox, ending):
    pool, ran = make_pool(1), []
    mapped = pool.map_unordered(ran.append, inbox, live=True)
    inbox.put("first")
    next(mapped)
    eventually(lambda: len(inbox.readers) == 2)
    if ending == "closed":
        mapped.close()
        assert list(mapped) == []
    else:
        del mapped
    assert inbox.readers[0].is_alive()
    inbox.put("too late")
    eventually(lambda: inbox.readers[0] not in threading.enumerate())
    pool.shutdown()
    assert ran == ["first"]
    assert len(inbox.readers) == 2


@pytest.mark.parametrize("workers", [1, 2])
def test_worker_can_read_a_live_map_of_its_own_pool(make_pool, inbox, workers):
    pool = make_pool(workers)
    outer = pool.submit(lambda: sorted(pool.map_unordered(abs, inbox, live=True)))
    eventually(lambda: inbox.readers)
    assert not tpool.wait([outer], 2 * MOMENT).done  # a quiet input is no deadlock
    for item in -1, -2, None:
        inbox.put(item)
    assert outer.result(PATIENCE) == [1, 2]


def test_worker_can_be_interrupted_while_a_live_input_is_quiet(make_pool, inbox):
    pool = make_pool(2)
    outer = pool.submit(lambda: list(pool.map_unordered(abs, inbox, live=True)))
    eventually(lambda: inbox.readers)
    outer.interrupt()
    assert isinstance(outer.exception(PATIENCE), tpool.Interrupted)
