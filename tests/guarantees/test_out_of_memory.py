"""When an allocation fails: MemoryError, no accepted task lost, and the pool still usable."""

import runpy
from pathlib import Path

import pytest
from harness import PRELUDE
from support import assert_exits_cleanly, run_python

pytest.importorskip("_testcapi")

PROGRAM = str(Path(__file__).with_name("out_of_memory.py"))
SCENARIOS = list(runpy.run_path(PROGRAM)["SCENARIOS"])


def test_each_allocation_can_fail():
    done = run_python(
        f"{PRELUDE}import runpy; sys.argv[1:] = {SCENARIOS}\n"
        f"runpy.run_path({PROGRAM!r}, run_name='__main__')"
    )
    assert done.returncode == 0, done.stdout + done.stderr
    failures = dict(line.split() for line in done.stdout.splitlines())
    assert list(failures) == SCENARIOS
    assert "0" not in failures.values(), failures


def test_each_allocation_of_a_delivery_to_a_loop_can_fail():
    program = str(Path(__file__).with_name("delivery_without_memory.py"))
    assert int(assert_exits_cleanly(f"import runpy; runpy.run_path({program!r}, None, '__main__')"))


def test_a_loop_gets_every_result_after_a_failure_to_make_room_for_one():
    """The ninth call makes the loop's buffers grow, and then more results than eight pile up."""
    assert_exits_cleanly("""
        import _testcapi, asyncio, threading, time, tpool

        async def trial(allocation):
            pool, gate = tpool.Executor(1), threading.Event()
            first, run = pool.run(int), pool.run
            calls = [run(gate.wait) for _ in range(7)]
            time.sleep(0.02)  # until the worker is blocked, and allocates no more
            _testcapi.set_nomemory(allocation, allocation + 1)
            try:
                run(int)
            except MemoryError:
                pass
            _testcapi.remove_mem_hooks()
            await first
            calls += [run(int) for _ in range(5)]
            gate.set()
            pool.shutdown()
            await asyncio.wait_for(asyncio.gather(*calls), 20)

        for allocation in range(15):
            asyncio.run(trial(allocation))
    """)
