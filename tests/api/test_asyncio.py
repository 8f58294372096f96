"""await pool.run(), and async with."""

import asyncio
import concurrent.futures
import contextvars
import functools
import threading
import traceback
import weakref

import pytest
from calls import (
    MOMENT,
    Failure,
    assert_stats,
    await_stats,
    echo,
    fail,
    fill,
    results,
    sleep_after,
    start_sleeper,
)
from support import PATIENCE, occupy

import tpool

request_id = contextvars.ContextVar("request_id", default="unset")


@pytest.fixture(params=["1", ""], ids=["debug", "normal"], autouse=True)
def loop_mode(request, monkeypatch):
    """In debug mode a loop refuses calls from other threads, and each callback has a handle."""
    monkeypatch.setenv("PYTHONASYNCIODEBUG", request.param)


def on_a_loop(test):
    @functools.wraps(test)
    def run(**fixtures):
        asyncio.run(asyncio.wait_for(test(**fixtures), PATIENCE))

    return run


@pytest.fixture(params=["to_thread", "run"])
def run(request, make_pool):
    return asyncio.to_thread if request.param == "to_thread" else make_pool(2).run


@on_a_loop
async def test_the_call_is_made_on_another_thread(run):
    assert await run(echo, 1, fn=2) == ((1,), {"fn": 2})
    assert await run(threading.current_thread) is not threading.current_thread()


@pytest.mark.parametrize(
    ("raised", "seen"),
    [
        (Failure, Failure),
        (TimeoutError, TimeoutError),
        (concurrent.futures.CancelledError, asyncio.CancelledError),
    ],
)
@on_a_loop
async def test_its_exception_is_raised(run, raised, seen):
    with pytest.raises(seen):
        await run(fail, raised)


@on_a_loop
async def test_it_runs_in_a_copy_of_the_context(run):
    request_id.set("the caller's")
    assert (await run(request_id.set, "the task's")).old_value == "the caller's"
    assert request_id.get() == "the caller's"


@on_a_loop
async def test_stop_iteration_becomes_runtime_error(make_pool):
    with pytest.raises(RuntimeError, match="StopIteration"):
        await make_pool(1).run(fail, StopIteration)


@on_a_loop
async def test_it_returns_an_asyncio_future_and_starts_without_being_awaited(make_pool):
    ran = threading.Event()
    future = make_pool(1).run(ran.set)
    assert isinstance(future, asyncio.Future)
    assert future.get_loop() is asyncio.get_running_loop()
    assert ran.wait(PATIENCE)
    await future


def test_without_a_running_loop_it_submits_nothing(make_pool):
    pool = make_pool(1)
    with pytest.raises(RuntimeError, match="no running event loop"):
        pool.run(int)
    assert_stats(pool, submitted=0)


@on_a_loop
async def test_a_slow_call_holds_up_neither_the_loop_nor_other_results(make_pool, gate):
    pool = make_pool(2)
    slow = pool.run(gate.wait, PATIENCE)
    assert await pool.run(abs, -1) == 1
    await asyncio.sleep(MOMENT)
    gate.set()
    assert await slow is True


@on_a_loop
async def test_a_batch_of_results_wakes_the_loop_once(make_pool, gate, monkeypatch):
    loop, wakes, pool = asyncio.get_running_loop(), [], make_pool(1)
    wake = loop.call_soon_threadsafe
    await pool.run(int)  # a loop that is patched from the start is woken for each result
    monkeypatch.setattr(loop, "call_soon_threadsafe", lambda *args: wakes.append(1) or wake(*args))
    occupy(pool, gate)
    futures = [pool.run(int, n) for n in range(50)]
    await asyncio.sleep(0)
    gate.set()
    pool.shutdown()
    assert await asyncio.gather(*futures) == list(range(50))
    assert len(wakes) == 1


@pytest.mark.parametrize("workers", [1, 4])
@on_a_loop
async def test_on_a_busy_loop_no_result_is_lost_or_overtakes_a_message(make_pool, workers):
    loop, pool = asyncio.get_running_loop(), make_pool(workers, adaptive=False)

    async def call(number):
        for turn in range(50):
            if (number + turn) % 3:
                assert await pool.run(int, turn) == turn
            else:
                message = loop.create_future()
                future = pool.run(loop.call_soon_threadsafe, message.set_result, None)
                while not future.done():
                    await asyncio.sleep(0)
                assert message.done()

    await asyncio.gather(*map(call, range(workers * 2)))


@pytest.mark.parametrize("end", ["cancel", "set_result", "set_exception"])
@on_a_loop
async def test_ending_it_early_cancels_a_queued_task(make_pool, gate, end):
    pool = make_pool(1)
    occupy(pool, gate)
    future = pool.run(int)
    getattr(future, end)(Failure())
    await asyncio.gather(future, return_exceptions=True)
    assert_stats(pool, queued=0, cancelled=1)


@on_a_loop
async def test_a_timeout_interrupts_a_running_task(make_pool, caplog):
    pool, started = make_pool(1, log_unread_errors=True), threading.Event()
    future = pool.run(sleep_after, started.set)
    assert started.wait(PATIENCE)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(future, MOMENT)
    assert await pool.run(tpool.interrupted) is False
    assert_stats(pool, failed=1)
    assert [record for record in caplog.records if record.exc_info] == []


@on_a_loop
async def test_a_result_that_comes_too_late_for_a_cancellation_is_dropped(make_pool, caplog):
    with make_pool(1) as pool:
        future = pool.run(int)
    future.cancel()
    await asyncio.sleep(MOMENT)
    assert future.cancelled()
    assert [record for record in caplog.records if record.exc_info] == []


@on_a_loop
async def test_a_task_that_the_pool_cancels_cancels_the_await(make_pool, gate):
    pool = make_pool(1, queue=1, on_reject="discard")
    occupy(pool, gate)
    stopped, discarded = pool.run(int), pool.run(int)
    pool.shutdown_now()
    await asyncio.wait([stopped, discarded])
    assert (stopped.cancelled(), discarded.cancelled()) == (True, True)


@pytest.mark.parametrize("policy", ["block", "caller_runs"])
@on_a_loop
async def test_it_waits_for_room_in_order_without_holding_up_the_loop(make_pool, gate, policy):
    pool, order = make_pool(1, "worker", queue=1, on_reject=policy), []
    fill(pool, gate)

    def note(n):
        order.append((n, threading.current_thread().name))

    futures = [pool.run(note, n) for n in range(5)]
    await asyncio.sleep(MOMENT)
    assert_stats(pool, queued=1, blocked_submitters=5, submitted=2)
    gate.set()
    await asyncio.gather(*futures)
    assert order == [(n, "worker_0") for n in range(5)]


@on_a_loop
async def test_cancelling_gives_up_the_wait_for_room(make_pool, gate):
    pool, ran = make_pool(1, queue=0, on_reject="block"), []
    occupy(pool, gate)
    abandoned, kept = pool.run(ran.append, "abandoned"), pool.run(ran.append, "kept")
    abandoned.cancel()
    await asyncio.sleep(0)
    assert_stats(pool, blocked_submitters=1)
    gate.set()
    await kept
    assert ran == ["kept"]


@on_a_loop
async def test_block_timeout_does_not_limit_a_task_that_found_room(make_pool, gate):
    pool = make_pool(1, queue=1, on_reject="block", block_timeout=MOMENT)
    [queued] = fill(pool, gate)
    future = pool.run(abs, -1)
    queued.cancel()
    await asyncio.sleep(2 * MOMENT)
    gate.set()
    assert await future == 1


def test_several_loops_share_one_pool(make_pool, background):
    pool = make_pool(2, queue=4, on_reject="block")

    async def main(start):
        one_by_one = [await pool.run(int, n) for n in range(start, start + 50)]
        return one_by_one + await asyncio.gather(*[pool.run(int, n + 50) for n in one_by_one])

    loops = [background(asyncio.run, main(start)) for start in (0, 100, 200, 300)]
    assert [n for numbers in results(loops) for n in numbers] == list(range(400))


def test_a_loop_that_has_closed_harms_neither_the_pool_nor_the_next_loop(make_pool, gate, caplog):
    pool = make_pool(1)

    async def abandon():
        pool.run(gate.wait, PATIENCE)

    async def main():
        future = pool.run(abs, -1)
        gate.set()
        return await future

    asyncio.run(abandon())
    assert asyncio.run(main()) == 1
    assert caplog.records == []


@on_a_loop
async def test_async_with_waits_for_the_tasks_without_holding_up_the_loop(make_pool, gate):
    async with make_pool(1) as pool:
        futures = [*occupy(pool, gate), pool.submit(bool, 1)]
        asyncio.get_running_loop().call_later(MOMENT, gate.set)
    assert [future.result(0) for future in futures] == [True, True]
    assert pool.is_terminated
    assert not any(thread.is_alive() for thread in pool._threads)


@on_a_loop
async def test_async_with_obeys_cancel_on_exit_error(make_pool):
    with pytest.raises(Failure):
        async with make_pool(1, cancel_on_exit_error=True) as pool:
            running, queued = start_sleeper(pool), pool.submit(int)
            fail()
    assert isinstance(running.exception(0), tpool.Interrupted)
    assert queued.cancelled()


@pytest.mark.parametrize(("stops", "state"), [(False, "SHUTDOWN"), (True, "STOP")])
@on_a_loop
async def test_the_wait_at_the_end_of_async_with_can_be_cancelled(make_pool, gate, stops, state):
    with pytest.raises(TimeoutError):
        async with asyncio.timeout(MOMENT), make_pool(1, cancel_on_exit_error=stops) as pool:
            occupy(pool, gate)
    await_stats(pool, state=tpool.State[state])


@on_a_loop
async def test_calls_that_wait_for_room_keep_their_pool_alive(gate):
    pool = tpool.Executor(1, queue=1, on_reject="block")
    calls = [pool.run(gate.wait, PATIENCE) for _ in range(4)]
    del pool
    gate.set()
    assert await asyncio.gather(*calls) == [True] * 4


@on_a_loop
async def test_block_timeout_does_not_keep_a_result_alive(make_pool, gate):
    pool = make_pool(1, queue=0, on_reject="block", block_timeout=3600)
    occupy(pool, gate)
    call = pool.run(set)
    gate.set()
    result = weakref.ref(await call)
    del call
    async with asyncio.timeout(PATIENCE):
        while result() is not None:
            await asyncio.sleep(0.001)


@on_a_loop
async def test_a_delivery_that_the_loop_loses_is_made_up_for(make_pool, monkeypatch, gate):
    pool = make_pool(2)
    with monkeypatch.context() as patch:  # as when Ctrl-C lands just before a callback
        patch.setattr(asyncio.get_running_loop(), "call_soon", lambda *args: None)
        first = pool.run(gate.wait, PATIENCE)
    await asyncio.sleep(0.05)
    assert await asyncio.wait_for(pool.run(abs, -2), PATIENCE / 4) == 2
    gate.set()
    assert await first


@pytest.mark.parametrize(
    "kind", [tpool.CancelledError, tpool.InvalidStateError, TimeoutError, tpool.BrokenExecutor]
)
def test_exceptions_are_converted_as_by_to_thread(make_pool, kind):
    async def outcome_of(run):
        error = kind("why")
        try:
            await run(fail, error)
        except BaseException as caught:
            innermost = traceback.extract_tb(caught.__traceback__)[-1].name
            return type(caught), caught.args, caught is error, innermost == "fail"

    assert asyncio.run(outcome_of(make_pool(1).run)) == asyncio.run(outcome_of(asyncio.to_thread))
