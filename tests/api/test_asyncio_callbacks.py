"""The callbacks of run()'s futures share a handle, and behave as if each had its own."""

import asyncio
import contextlib
import contextvars
import gc
import selectors
import sys
import weakref

import pytest
from calls import MOMENT, Failure, fail
from support import PATIENCE

user = contextvars.ContextVar("user", default=None)
lone_and_batch = pytest.mark.parametrize("count", [1, 5])


@pytest.fixture(params=["plain", "run"])
def finished(request, make_pool):
    """finished(count): futures that the loop's next turn ends together. Plain ones are a model."""

    def plain(count, fn=int):
        futures = [asyncio.Future() for _ in range(count)]
        pairs = [(future, fn(number)) for number, future in enumerate(futures)]
        asyncio.get_running_loop().call_soon(lambda: [f.set_result(value) for f, value in pairs])
        return futures

    def run(count, fn=int):
        with make_pool(1) as pool:
            return [pool.run(fn, number) for number in range(count)]

    return plain if request.param == "plain" else run


async def start_and_settle(start):
    """Waits without adding a callback to any future, or a handle to the loop's next turns."""
    await start()
    await asyncio.sleep(MOMENT)


@lone_and_batch
def test_they_run_in_order_each_in_its_context_and_in_no_task(loop, finished, count):
    seen = []

    def note(future):
        seen.append((future.result(), user.get(), asyncio.current_task()))

    async def main():
        futures = finished(count)
        for name in "ab":
            user.set(name)
            for future in futures:
                future.add_done_callback(note)
        await futures[-1]

    loop.run_until_complete(main())
    assert seen == [(number, name, None) for number in range(count) for name in "ab"]


@lone_and_batch
def test_what_was_scheduled_before_the_results_came_runs_first(loop, finished, count):
    seen = []

    async def main():
        futures = finished(count)
        loop.call_soon(seen.append, "earlier")
        for future in futures:
            future.add_done_callback(lambda _: loop.call_soon(seen.append, "later"))
            future.add_done_callback(seen.append)
        await asyncio.gather(*futures)
        return futures

    futures = loop.run_until_complete(main())
    assert seen == ["earlier", *futures, *["later"] * count]


@pytest.mark.parametrize("finished", ["run"], indirect=True)
def test_on_an_idle_loop_a_result_takes_one_turn_and_never_none(finished):
    turns = []

    class Selector(selectors.DefaultSelector):
        def select(self, timeout=None):
            turns.append(timeout)
            return super().select(timeout)

    async def main():
        turns.clear()
        await finished(1)[0]
        return len(turns)

    with contextlib.closing(asyncio.SelectorEventLoop(Selector())) as loop:
        loop.set_debug(False)
        assert loop.run_until_complete(main()) == 1


@lone_and_batch
def test_none_runs_once_the_loop_has_been_told_to_stop(finished, count):
    async def main():
        loop.call_soon(loop.stop)
        await finished(count)[0]

    with contextlib.closing(asyncio.new_event_loop()) as loop:
        loop.set_debug(False)
        task = loop.create_task(main())
        loop.run_forever()
        assert not task.done()
        loop.run_until_complete(task)


@lone_and_batch
def test_a_callback_that_fails_is_reported_and_the_rest_run(loop, finished, count):
    reports, error = [], Failure()
    loop.set_exception_handler(lambda _, report: reports.append(report))

    def broken(future):
        raise error

    async def main():
        futures = finished(count)
        futures[0].add_done_callback(broken)
        return await asyncio.gather(*futures)

    assert loop.run_until_complete(main()) == list(range(count))
    (report,) = reports
    assert report["exception"] is error
    assert report["message"].startswith("Exception in callback")
    assert "broken" in report["message"]


def test_the_exception_handler_sees_the_exception_and_no_other_callers_context(loop, finished):
    seen, error = [], Failure()
    loop.set_exception_handler(lambda *_: seen.append((sys.exception(), user.get())))

    async def main():
        user.set("another")
        (future,) = finished(1)
        future.add_done_callback(lambda _: fail(error), context=contextvars.Context())

    loop.run_until_complete(start_and_settle(main))
    assert seen == [(error, None)]


@pytest.mark.parametrize("kind", [SystemExit, KeyboardInterrupt])
def test_a_callback_that_exits_leaves_the_rest_for_the_next_run(loop, finished, kind):
    seen = []

    async def main():
        futures = finished(4)
        for future in futures:
            future.add_done_callback(lambda done: seen.append(done.result()))
        futures[0].add_done_callback(lambda _: fail(kind()))
        await futures[-1]

    task = loop.create_task(main())
    with pytest.raises(kind):
        loop.run_forever()
    if isinstance(loop, asyncio.BaseEventLoop):  # uvloop takes another turn before it stops
        assert seen == [0]
    loop.run_until_complete(task)
    assert seen == [0, 1, 2, 3]


@pytest.mark.parametrize("finished", ["run"], indirect=True)
def test_a_callback_may_run_the_loop_until_later_ones_have_run(finished, make_pool):
    """As nest_asyncio lets it."""
    seen = []

    def nest(_):
        loop, fresh = asyncio.get_running_loop(), make_pool(1).run(str, "fresh")
        deadline = loop.time() + PATIENCE
        while not (fresh.done() and len(seen) == 2) and loop.time() < deadline:
            loop.call_soon(int)
            loop._run_once()
        seen.append(fresh.result())

    async def main():
        first, *others = finished(3)
        first.add_done_callback(nest)
        for future in others:
            future.add_done_callback(lambda done: seen.append(done.result()))
        while len(seen) < 3:
            await asyncio.sleep(0.001)

    asyncio.run(main(), debug=False)
    assert seen == [1, 2, "fresh"]


def test_a_callback_that_was_given_no_context_keeps_its_place(loop, finished):
    seen = []

    async def main():
        (future,) = finished(1)
        future.add_done_callback(lambda _: seen.append(1))
        future.add_done_callback(lambda _: seen.append(2), context=None)
        future.add_done_callback(lambda _: seen.append(3))
        await future

    loop.run_until_complete(main())
    assert seen == [1, 2, 3]


@pytest.mark.parametrize("options", [{}, {"context": None}], ids=["two", "no context"])
def test_futures_keep_their_order_whatever_callbacks_each_has(loop, finished, options):
    seen = []

    async def main():
        futures = finished(4)
        for future in futures:
            future.add_done_callback(lambda done: seen.append(done.result()))
        futures[1].add_done_callback(id, **options)
        await futures[-1]

    loop.run_until_complete(main())
    assert seen == [0, 1, 2, 3]


def test_callbacks_are_not_compared(loop, finished):
    """That would run users' code, and take quadratic time for a future that many tasks await."""
    seen = []

    class Callback:
        def __call__(self, future):
            seen.append("called")

        def __eq__(self, other):
            seen.append("compared")

    async def main():
        (future,) = finished(1)
        future.add_done_callback(Callback())
        future.add_done_callback(Callback())
        await future

    loop.run_until_complete(main())
    assert seen == ["called", "called"]


def test_ctrl_c_while_an_outcome_is_copied_does_not_lose_it(loop, make_pool, monkeypatch):
    convert = asyncio.futures._convert_future_exc

    def interrupted(error):
        monkeypatch.setattr(asyncio.futures, "_convert_future_exc", convert)
        raise KeyboardInterrupt

    async def main():
        with make_pool(1) as pool:
            future = pool.run(fail, Failure())
        with pytest.raises(Failure):
            await future

    monkeypatch.setattr(asyncio.futures, "_convert_future_exc", interrupted)
    task = loop.create_task(main())
    with pytest.raises(KeyboardInterrupt):
        loop.run_forever()
    loop.run_until_complete(task)


def test_a_result_is_freed_once_its_own_callbacks_have_run(loop, finished):
    references, alive = [], []

    async def main():
        first, second = finished(2, lambda _: Failure())
        first.add_done_callback(lambda done: references.append(weakref.ref(done.result())))
        second.add_done_callback(lambda _: alive.append(references[0]()))
        del first
        await second

    loop.run_until_complete(main())
    assert alive == [None]


def test_a_closed_loop_is_not_kept_alive(make_pool):
    async def main():
        await pool.run(int)
        return weakref.ref(asyncio.get_running_loop())

    with make_pool(1) as pool:  # its worker may still be waking the loop
        reference = asyncio.run(main(), debug=False)
    gc.collect()
    assert reference() is None


@pytest.mark.parametrize("earlier_calls", [0, 1])
def test_a_monitor_that_patches_handles_sees_each_callback(finished, monkeypatch, earlier_calls):
    run, watched = asyncio.Handle._run, []

    def watch(handle):
        watched.append(handle._callback)
        run(handle)

    async def main():
        for future in finished(earlier_calls):
            await future
        monkeypatch.setattr(asyncio.Handle, "_run", watch)
        for future in finished(3):
            future.add_done_callback(id)

    asyncio.run(start_and_settle(main), debug=False)
    assert watched.count(id) == 3


def test_a_later_patch_on_call_soon_sees_each_callback(loop, finished):
    call_soon, watched = loop.call_soon, []

    def watch(callback, *args, **options):
        watched.append(callback)
        return call_soon(callback, *args, **options)

    async def main():
        await finished(1)[0]
        loop.call_soon = watch
        for future in finished(3):
            future.add_done_callback(id)

    loop.run_until_complete(start_and_settle(main))
    assert watched.count(id) == 3


def test_debug_mode_names_a_slow_callback(loop, finished, caplog):
    def sluggish(future):
        pass

    async def main():
        (future,) = finished(1)
        future.add_done_callback(sluggish)
        await future

    loop.set_debug(True)
    loop.slow_callback_duration = -1
    loop.run_until_complete(main())
    assert any("sluggish" in message.partition("(")[0] for message in caplog.messages)
