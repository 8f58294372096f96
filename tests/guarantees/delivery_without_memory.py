"""Fails each allocation of a delivery to an event loop in turn, and prints how many there were."""

import _testcapi
import asyncio
import contextlib

import tpool

SUCCESSES_AT_THE_END = 20


def fails(handle, allocation):
    deliver, (place,) = handle._callback, handle._args
    _testcapi.set_nomemory(allocation, allocation + 1)
    try:
        deliver(place)
    except MemoryError:
        return True
    finally:
        _testcapi.remove_mem_hooks()
    return False


async def trial(allocation):
    """Whatever fails, each future gets its result, and its callback is called once."""
    loop, reports = asyncio.get_running_loop(), []
    loop.set_exception_handler(lambda _, report: reports.append(report))
    with tpool.Executor(1) as pool:
        futures = [pool.run(str, number) for number in range(3)]
    unseen = set(futures)
    for future in futures:
        future.add_done_callback(unseen.remove)  # which needs no memory, and fails a second time
    has_failed = fails(loop._ready.popleft(), allocation)
    for _ in range(3):
        await asyncio.sleep(0)
    assert [future.result() for future in futures] == ["0", "1", "2"]
    assert (unseen, reports) == (set(), []), allocation
    return has_failed


if __name__ == "__main__":
    allocation = failures = streak = 0
    while streak < SUCCESSES_AT_THE_END:
        with contextlib.closing(asyncio.new_event_loop()) as event_loop:
            event_loop.set_debug(False)
            failed = event_loop.run_until_complete(trial(allocation))
        failures, streak = failures + failed, 0 if failed else streak + 1
        allocation += 1
    print(failures)
