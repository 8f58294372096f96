"""tpool.dump(), and `python -m tpool run --dump-on`."""

import concurrent.futures
import contextvars
import functools
import io
import re
import subprocess
import sys
import textwrap
import threading
import tracemalloc
from typing import ClassVar

import pytest
from support import PATIENCE, assert_exits_cleanly, eventually, occupy

import tpool


def dumped():
    tpool.dump(file := io.StringIO())
    return file.getvalue()


def part_about(name):
    """The part of a dump about one pool, or an empty string."""
    parts = re.split(r"(?m)^(?=Pool )", dumped())
    return "".join(part for part in parts if part.startswith(f"Pool {name!r}"))


def await_text(name, text):
    eventually(lambda: text in part_about(name))
    return part_about(name)


def stuck(lock, *args, **kwargs):
    with lock:
        pass


@pytest.fixture
def lock(make_pool):
    """For `stuck` to block on, with no frame but its own. It is released before the pools stop."""
    with (held := threading.Lock()):
        yield held


def test_it_shows_counts_tasks_equal_stacks_once_and_the_queue(make_pool, lock):
    pool = make_pool(2, "db", queue=50)
    for fn in [functools.partial(stuck, lock)] * 2 + [abs] + [int] * 30:
        pool.submit(fn, 1)
    expected = f"""\
        Pool 'db' (max_workers=2, capacity=50)
          (the counts)

          'db_0' runs stuck
          'db_1' runs stuck
            These 2 have the same stack:
              File "{__file__}", line {stuck.__code__.co_firstlineno + 1}, in stuck

          Next in the queue:
            abs
            int (9 times)
            ... and 21 more
    """
    ending = textwrap.dedent(expected).split("\n", 2)[2]
    heading, counts, rest = await_text("db", ending).split("\n", 2)
    assert (heading, rest) == ("Pool 'db' (max_workers=2, capacity=50)", ending)
    assert f"<Stats {counts.strip()}>" == repr(pool.stats())


def test_it_goes_to_stderr_unless_given_a_file(make_pool, capsys):
    make_pool(1, "quiet")
    tpool.dump()
    assert "Pool 'quiet'" in capsys.readouterr().err
    with pytest.raises(TypeError, match="file must be an open text file, not str"):
        tpool.dump("dump.txt")


def test_with_timings_it_shows_how_long_a_task_has_run(make_pool, lock):
    make_pool(1, "timed", timings=True).submit(stuck, lock)
    assert re.search(r"runs stuck for [\d.]+[mu]?s\n", await_text("timed", "runs stuck"))


def test_it_follows_a_wait_through_a_key_to_the_worker_that_holds_it(make_pool, lock):
    pool = make_pool(2, "db")
    keyed = pool.options(key="customer-hunter2")
    keyed.submit(stuck, lock)
    await_text("db", "'db_0' runs stuck, and holds key #1")
    pool.submit(lambda: keyed.submit(int).result())
    text = await_text("db", "    waits for int, held back by key #1, taken by 'db_0'\n")
    assert "Next in the queue:\n    int, held back by key #1, taken by 'db_0'\n" in text
    assert "hunter2" not in text


@pytest.mark.parametrize(
    "wait",
    [
        lambda pool, lock: pool.submit(stuck, lock).result(),
        lambda pool, lock: pool.submit(stuck, lock).result(PATIENCE),
        lambda pool, lock: list(pool.map(stuck, [lock])),
        lambda pool, lock: list(pool.map_unordered(stuck, [lock])),
        lambda pool, lock: concurrent.futures.wait([pool.submit(stuck, lock)]),
    ],
)
def test_it_shows_a_wait_for_a_task_of_another_pool(make_pool, lock, wait):
    inner = make_pool(1, "inner")
    make_pool(1, "outer").submit(wait, inner, lock)
    await_text("outer", "waits for stuck in pool 'inner', running on 'inner_0'\n")


def test_a_pool_of_the_same_name_is_still_another_pool(make_pool, lock):
    inner = make_pool(1, "db")
    make_pool(1, "db").submit(inner.submit(stuck, lock).result)
    await_text("db", "waits for stuck in pool 'db', running on 'db_0'\n")


def test_a_live_maps_wait_for_its_input_is_not_called_a_task(make_pool, lock):
    pool, lines = make_pool(1, "db"), iter(functools.partial(stuck, lock), None)
    pool.submit(lambda: list(pool.map_unordered(abs, lines, live=True)))
    await_text("db", "waits for a future that is not a task of tpool\n")


def test_it_shows_a_spare_and_who_waits_for_it(make_pool, lock):
    pool = make_pool(1, "db")
    pool.submit(lambda: pool.submit(stuck, lock).result())
    await_text("db", "waits for stuck, running on 'db_1' (spare)\n")


def test_of_many_awaited_tasks_it_names_a_few(make_pool, gate):
    inner = make_pool(1, "inner")
    occupy(inner, gate)
    futures = [concurrent.futures.Future()] + [inner.submit(int) for _ in range(2000)]
    waiting = make_pool(1, "outer").submit(tpool.wait, futures)
    text = await_text("outer", "waits for 1,998 more\n")
    assert text.count("waits for ") == 3
    assert "waits for int in pool 'inner', queued (2 times)\n" in text
    waiting.interrupt()


def test_it_shows_a_wait_for_room_and_for_a_foreign_future(make_pool, gate):
    full, outer = make_pool(1, "full", queue=0, on_reject="block"), make_pool(2, "outer")
    occupy(full, gate)
    outer.submit(full.submit, int)
    outer.submit(tpool.wait, [concurrent.futures.Future()])
    await_text("outer", "waits for room in pool 'full'\n")
    await_text("outer", "waits for a future that is not a task of tpool\n")


def test_it_shows_when_delayed_tasks_are_due(make_pool):
    pool = make_pool(1, "later", kind=tpool.ScheduledExecutor)
    pool.schedule(float("inf"), abs, 1)
    pool.schedule(3000, int)
    assert re.search(r"    int, due in \d{4}s\n    abs, never due\n", part_about("later"))


def test_an_abandoned_worker_is_shown_even_after_its_pool_has_terminated(make_pool, lock):
    pool = make_pool(1, "db", task_timeout=0.01, abandon_after=0.01)
    pool.submit(stuck, lock).exception()
    eventually(lambda: pool.stats().abandoned)
    pool.shutdown()
    assert "TERMINATED" in await_text("db", "'db_0' (abandoned) runs stuck\n      File ")
    lock.release()
    eventually(lambda: part_about("db") == "")
    lock.acquire()


def test_a_timer_thread_is_shown_with_the_callback_that_it_is_in(make_pool, gate, lock):
    pool = make_pool(1, "db")
    occupy(pool, gate)
    pool.options(queue_timeout=PATIENCE).submit(int)
    await_text("db", "'db-timer' (timer) waits for the next deadline\n")
    future = pool.options(queue_timeout=0.3).submit(int)
    future.add_done_callback(functools.partial(stuck, lock))
    await_text("db", f"'db-timer' (timer) runs a callback\n      File \"{__file__}\"")


@pytest.mark.parametrize(
    ("option", "text"),
    [
        ("initializer", "'db_0' runs an initializer or a callback"),
        ("finalizer", "'db_0' (retired) runs a callback or the finalizer"),
    ],
)
def test_a_worker_that_is_stuck_outside_a_task_is_shown(make_pool, lock, option, text):
    pool = make_pool(1, "db", **{option: functools.partial(stuck, lock)})
    pool.submit(int)
    pool.shutdown(wait=False)
    assert text in await_text("db", "in stuck\n")


def test_so_is_one_in_a_callback_after_its_initializer_has_failed(make_pool, gate, lock):
    pool = make_pool(1, "db", initializer=lambda: gate.wait(PATIENCE) / 0)
    pool.submit(int).add_done_callback(functools.partial(stuck, lock))
    gate.set()
    assert "'db_0' (retired) runs a callback" in await_text("db", "in stuck\n")


def test_a_pool_whose_executor_was_dropped_is_shown_until_it_ends(lock):
    tpool.Executor(1, "dropped").submit(stuck, lock)
    assert "whose executor has been freed" in await_text("dropped", "runs stuck")
    assert "dropped" not in [pool.name for pool in tpool.pools()]
    lock.release()
    eventually(lambda: part_about("dropped") == "")
    lock.acquire()


def test_a_task_may_dump_itself(make_pool):
    assert "'db_0' runs dumped\n" in make_pool(1, "db").submit(dumped).result()


def test_the_middle_of_a_deep_stack_is_left_out(make_pool, lock):
    def descend(depth):
        return descend(depth - 1) if depth else stuck(lock)

    make_pool(1, "deep").submit(descend, 498)
    assert await_text("deep", "... 420 more calls\n").count("File ") == 80


@pytest.mark.parametrize("queue", [tpool.LinkedBlockingQueue, tpool.PriorityBlockingQueue])
def test_a_long_queue_costs_no_more_than_its_head(make_pool, gate, queue):
    pool, count = make_pool(1, "long", queue=queue()), 200_000
    occupy(pool, gate)
    mapped = pool.map(abs, range(count))
    tracemalloc.start()
    try:
        text = part_about("long")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert f"abs (10 times)\n    ... and {count - 10:,} more\n" in text
    assert peak < count
    mapped.close()


# Secrets and names


class Hostile:
    """Any attempt to show it, or to look into it, is noted."""

    touched: ClassVar = []

    def __getattribute__(self, name):
        Hostile.touched.append(name)
        return object.__getattribute__(self, name)

    def __repr__(self):
        Hostile.touched.append("repr")
        return "hunter2"

    __str__ = __repr__

    def __call__(self, *args, **kwargs):
        pass

    def method(self, *args, **kwargs):
        pass


class HostilePartial(functools.partial):
    func = args = property(lambda self: Hostile.touched.append("partial"))


def endless_partial():
    endless = functools.partial(int)
    endless.__setstate__((endless, (), {}, None))
    return endless


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (Hostile, "Hostile"),
        (lambda: Hostile, "Hostile"),
        (lambda: Hostile().method, "Hostile.method"),
        (lambda: functools.partial(Hostile().method, "hunter2", key=Hostile()), "Hostile.method"),
        (lambda: HostilePartial(print, "hunter2"), "print"),
        (lambda: functools.partial(contextvars.Context().run, abs, "hunter2"), "abs"),
        (lambda: functools.cache(stuck), "stuck"),
        (lambda: "hunter2".join, "str.join"),
        (endless_partial, "partial"),
    ],
)
def test_a_task_is_named_without_its_arguments_or_any_code_of_its_own(make_pool, gate, make, name):
    pool = make_pool(1, "db")
    occupy(pool, gate)
    future = pool.options(key=Hostile()).submit(make(), Hostile(), "hunter2", password="hunter2")
    Hostile.touched.clear()
    text = part_about("db")
    future.cancel()
    assert f"Next in the queue:\n    {name}\n" in text
    assert "hunter2" not in text
    assert Hostile.touched == []


def test_a_task_whose_name_cannot_be_read_is_named_after_its_type(make_pool, gate):
    class Secretive(type):
        def __getattribute__(cls, name):
            return 1 / 0 if name == "__qualname__" else super().__getattribute__(name)

    pool = make_pool(1, "db")
    occupy(pool, gate)
    pool.submit(Secretive("Table", (dict,), {})().get, 1)
    assert "Next in the queue:\n    builtin_function_or_method\n" in part_about("db")


def test_a_library_may_have_replaced_the_thread_class(make_pool, lock, monkeypatch):
    monkeypatch.setattr(threading, "Thread", type("Traced", (threading.Thread,), {}))
    make_pool(1, "db").submit(stuck, lock)
    await_text("db", "'db_0' runs stuck\n")


def test_no_source_line_is_shown(make_pool, lock):
    make_pool(1, "db").submit(lambda: stuck(lock, "hunter2"))
    assert "hunter2" not in await_text("db", "in stuck\n")


@pytest.mark.parametrize("encoding", ["utf-8", "ascii"])
@pytest.mark.parametrize("name", ["a\nPool 'b'", "\x1b[2J\r\0", "\udc80", "\u2028\u202e", "'\"池"])
def test_any_name_stays_text(make_pool, lock, name, encoding):
    def task():
        stuck(lock)

    task.__qualname__ = name
    task.__code__ = task.__code__.replace(co_name=name, co_filename=name)
    pool = make_pool(1, "plain")
    pool.submit(task)
    line_count = len(await_text("plain", "in stuck\n").splitlines())
    # A thread's name also goes to the system, which may refuse it, so it is set afterwards.
    named = make_pool(1, name, thread_factory=lambda target, name: threading.Thread(target=target))
    named.submit(task)
    assert len(await_text(name, "in stuck\n").splitlines()) == line_count
    named.running_tasks()[0].thread.name = name
    assert f"  {name!r} runs " in part_about(name)
    tpool.dump(file := io.TextIOWrapper(io.BytesIO(), encoding, newline=""))
    assert file.buffer.getvalue().decode(encoding).replace("\n", "").isprintable()


# Signals and other processes


def test_it_works_in_a_signal_handler_that_interrupts_a_write_to_the_same_file():
    program = """
        import io, os, signal, sys, tpool
        class Raw(io.FileIO):
            def write(self, data):
                signal.raise_signal(signal.SIGUSR1)
                return super().write(data)
        file = io.TextIOWrapper(io.BufferedWriter(Raw(1, "w", closefd=False)), "utf-8")
        signal.signal(signal.SIGUSR1, lambda *_: tpool.dump(file))
        pool = tpool.Executor(1, "db")
        print("the program's line", file=file, flush=True)
    """
    output = assert_exits_cleanly(program)
    assert (output.count("Pool 'db'"), output.count("the program's line")) == (1, 1)


def test_a_forked_child_sees_none_of_its_parents_tasks():
    program = """
        import os, sys, threading, tpool
        gate, pool = threading.Event(), tpool.Executor(1, "db")
        pool.submit(gate.wait), pool.submit(int)
        while not (running := pool.running_tasks()):
            pass
        if os.fork() == 0:
            print(running[0].stack(), pool.running_tasks(), list(pool.queue), len(tpool.pools()))
            pool.submit(tpool.dump, sys.stdout).result()
            os._exit(0)
        os.wait()
        gate.set()
    """
    output = assert_exits_cleanly(program, "-W", "ignore::DeprecationWarning")
    assert output.startswith("[] [] [] 1\n")
    assert "runs dump" in output
    assert "Event.wait" not in output


def test_it_works_while_the_interpreter_is_finalizing():
    program = """
        import sys, threading, tpool
        pool = tpool.Executor(1, "db", daemon=True)
        pool.submit(threading.Event().wait)
        while not pool.running_tasks():
            pass
        class Last:
            def __del__(self, dump=tpool.dump, sys=sys):
                assert sys.is_finalizing()
                dump(sys.stdout)
        last = Last()
    """
    assert "'db_0' runs Event.wait" in assert_exits_cleanly(program)


STUCK_PROGRAM = """
import asyncio, multiprocessing, os, signal, sys, threading, time

def charge_card(started, secret):
    started.set()
    time.sleep(60)

async def serve():
    started = threading.Event()
    asyncio.ensure_future(asyncio.to_thread(charge_card, started, "hunter2"))
    while not started.is_set():
        await asyncio.sleep(0.001)
    signal.raise_signal(signal.SIGUSR1)
    print("went on", flush=True)
    os._exit(0)

def main():
    asyncio.run(serve())

if __name__ == "__main__":
    if sys.argv[1:] == ["child"]:
        multiprocessing.get_context("spawn").Process(target=main).start()
    else:
        main()
"""


def run(tmp_path, *words):
    (tmp_path / "program.py").write_text(STUCK_PROGRAM)
    command = [sys.executable, "-m", "tpool", "run", *words]
    return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=PATIENCE)


@pytest.mark.parametrize(
    "line",
    [
        "--dump-on SIGUSR1 program.py",
        "--dump-on=usr1 --dump-on SIGQUIT -m program",
        "--dump-on SIGUSR1 program.py child",
    ],
)
def test_run_dumps_on_a_signal_and_the_program_goes_on(tmp_path, line):
    done = run(tmp_path, *line.split())
    assert (done.returncode, done.stdout) == (0, "went on\n")
    assert "'asyncio_0' runs charge_card\n" in done.stderr
    assert "hunter2" not in done.stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--dump-on", "--dump-on needs a signal, such as SIGUSR1, not ''"),
        ("--dump-on program.py", "--dump-on needs a signal, such as SIGUSR1, not 'program.py'"),
        ("--dump-on 0 program.py", "--dump-on needs a signal, such as SIGUSR1, not '0'"),
        ("--dump-on 9 program.py", "--dump-on cannot handle SIGKILL"),
        ("--dump-on SIGUSR1", "run needs a script"),
    ],
)
def test_run_refuses_what_is_no_signal_to_dump_on(tmp_path, line, message):
    done = run(tmp_path, *line.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith(f"tpool: {message}")
