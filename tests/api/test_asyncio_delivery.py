"""Results share their loop's handles, yet each is delivered once and in the standard order."""

import asyncio
import contextlib
import random
import sys
import threading

import pytest
from calls import MOMENT
from support import PATIENCE


async def run_burst(pool, rng):
    """Await some results, with no other traffic that could make up for a lost delivery."""
    loop, messages, delivered = asyncio.get_running_loop(), set(), []

    def task(number, sends):
        if sends:
            loop.call_soon_threadsafe(messages.add, number)
        return number, sends

    def note(future):
        number, sends = future.result()
        delivered.append((number, sends == (number in messages)))

    count, share = rng.choice([1, 2, 3, 8, 40]), rng.choice([0, 0.3, 1])
    futures = []
    for number in range(count):
        futures.append(pool.run(task, number, rng.random() < share))
        futures[-1].add_done_callback(note)
        if rng.random() < 0.1:
            await asyncio.sleep(0)
    while len(delivered) < count:
        pending = [future for future in futures if not future.done()]
        await (pending[0] if pending else asyncio.sleep(0))
    assert sorted(delivered) == [(number, True) for number in range(count)]


@pytest.mark.usefixtures("eager_switching")
@pytest.mark.parametrize(("workers", "callers"), [(1, 1), (2, 1), (16, 1), (16, 4)])
def test_each_result_comes_once_and_after_its_tasks_message(loop, make_pool, workers, callers):
    pool, reports = make_pool(workers, adaptive=False), []
    loop.set_exception_handler(lambda _, report: reports.append(report))

    async def call(seed):
        rng = random.Random(seed)
        for _ in range(200 // callers):
            await run_burst(pool, rng)

    async def main():
        await asyncio.gather(*map(call, range(callers)))

    loop.run_until_complete(main())
    assert not reports


def test_a_result_does_not_rely_on_a_handle_that_ctrl_c_has_dropped(make_pool, gate):
    pool, run = make_pool(1), asyncio.Handle._run

    def interrupt_a_handle(frame, event, _):
        if event == "call" and frame.f_code is run.__code__:
            raise KeyboardInterrupt

    async def main():
        future = pool.run(gate.wait, PATIENCE)
        sys.setprofile(interrupt_a_handle)
        return await future

    with contextlib.closing(asyncio.new_event_loop()) as loop:
        task = loop.create_task(main())
        with pytest.raises(KeyboardInterrupt) as caught:
            loop.run_forever()
        gate.set()
        pool.shutdown()
        loop.call_later(PATIENCE, loop.stop)
        assert loop.run_until_complete(task)
        del caught  # its traceback has kept the handle alive


def test_a_destructor_of_a_result_may_run_the_loop_for_another(make_pool):
    """As nest_asyncio lets it."""
    seen = []

    class Result:
        def __del__(self):
            future, deadline = other.run(gate.wait, PATIENCE), loop.time() + PATIENCE
            gate.set()
            other.shutdown()
            while not future.done() and loop.time() < deadline:
                loop.call_soon(int)
                loop._run_once()
            seen.append(future.done())

    async def main():
        with make_pool(1) as pool:
            pool.run(Result)
        await asyncio.sleep(MOMENT)

    other, gate = make_pool(1), threading.Event()
    other.submit(int).result()
    with contextlib.closing(asyncio.new_event_loop()) as loop:
        loop.run_until_complete(main())
    assert seen == [True]


def test_a_patch_that_blocks_a_wake_up_holds_up_no_other_task(loop, make_pool, gate):
    pool, wake = make_pool(2), loop.call_soon_threadsafe
    is_waking, may_wake = threading.Event(), threading.Event()

    def blocking_wake(*args):
        is_waking.set()
        may_wake.wait(2 * PATIENCE)
        return wake(*args)

    async def main():
        future = pool.run(gate.wait, PATIENCE)
        await asyncio.sleep(0)
        loop.call_soon_threadsafe = blocking_wake
        gate.set()
        try:
            assert is_waking.wait(PATIENCE)
            assert pool.submit(abs, -1).result(PATIENCE) == 1
        finally:
            may_wake.set()
        await future

    loop.run_until_complete(main())
