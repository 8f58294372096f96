"""The process exits cleanly whatever its pools are doing."""

import concurrent.futures
import signal

import pytest
from harness import PRELUDE, output_of, scales, size
from support import PATIENCE, run_python

# Each is a program, and what it must print.
EXITS = {
    "idle": (
        """
        pools = [tpool.Executor(3), tpool.Executor(3, daemon=True), tpool.ScheduledExecutor(2)]
        for pool in pools:
            pool.prestart()
        """,
        [],
    ),
    "busy": (
        """
        pool, runs = tpool.Executor(3, finalizer=lambda: os.write(1, b"closed ")), []
        pool.prestart()
        pool.map(lambda n: runs.append(time.sleep(0)), range(100))
        for n in range(100):
            pool.submit(runs.append, n)
        tpool.ScheduledExecutor(1).schedule_with_fixed_delay(0, 1e-4, int)
        tpool.ScheduledExecutor(1).schedule(0.005, runs.append, None)
        import atexit
        atexit.register(lambda: print(len(runs)))
        """,
        ["closed", "closed", "closed", "201"],
    ),
    "blocked": (
        """
        pool, refused = tpool.Executor(1, queue=0, on_reject="block"), threading.Event()
        pool.submit(refused.wait)
        def submit():
            try:
                pool.submit(int)
            except RuntimeError:
                print("refused")
                refused.set()
        threading.Thread(target=submit).start()
        tpool.Executor(1).submit(pool.await_termination)
        tpool.Executor(1).submit(pool.queue.poll, None)
        """,
        ["refused"],
    ),
    "keys and deadlines": (
        """
        pool = tpool.Executor(2, task_timeout=3600, abandon_after=3600)
        view = pool.options(key="key", rate=200)
        for n in range(3):
            view.submit(print, n)
        late = pool.options(task_timeout=0.02).submit(tpool.sleep, 3600)
        view.submit(lambda: late.exception() and print("timed-out"))
        pool.options(key="idle", rate=1 / 3600).submit(int)
        """,
        ["0", "1", "2", "timed-out"],
    ),
    "abandoned": (
        """
        import logging
        logging.disable()
        def start(pool, seconds):
            started = threading.Event()
            future = pool.submit(lambda: (started.set(), time.sleep(seconds)))
            started.wait()
            future.interrupt()
        for seconds in (3600, 0.005, 0.01, 0.02):  # some return while the interpreter is ending
            start(tpool.Executor(1, abandon_after=0.001), seconds)
        pool = tpool.Executor(1, abandon_after=0.02)
        start(pool.options(key="key"), 3600)
        pool.options(key="key").submit(print, "stranded")
        pool.submit(print, "replaced")
        """,
        ["replaced"],
    ),
    "may abandon": (
        """
        def close():
            time.sleep(0.01)
            print("closed")
        tpool.Executor(1, abandon_after=0, finalizer=close).submit(print, "ran")
        """,
        ["ran", "closed"],
    ),
    "daemon with timers": (
        """
        import logging
        logging.disable()
        pool = tpool.Executor(4, daemon=True, task_timeout=1e-4, abandon_after=1e-4)
        def again(_=None):
            try:
                pool.options(key=0, limit=3, rate=1e4).submit(nap).add_done_callback(again)
            except RuntimeError:
                pass
        def nap():
            with tpool.on_interrupt(int):
                time.sleep(1e-3)
        again(), again(), again()
        time.sleep(0.01)
        """,
        [],
    ),
    "daemon": (
        """
        import itertools
        pool = tpool.Executor(16, daemon=True)
        never = tpool.Future()
        def churn(other):
            while True:
                other.submit(int).result()
                list(other.map(abs, range(100)))
        pool.submit(churn, tpool.Executor(2, daemon=True, keep_alive=1e-5, allow_core_timeout=True))
        pool.submit(churn, tpool.Executor(2, daemon=True, queue=1, on_reject="block"))
        pool.submit(never.result)
        pool.submit(tpool.wait, [never])
        pool.submit(tpool.sleep, 3600)
        pool.submit(time.sleep, 3600)
        pool.submit(pool.await_termination)
        tpool.ScheduledExecutor(1, daemon=True).schedule_with_fixed_delay(0, 1e-5, int)
        tpool.Executor(2, daemon=True).map(time.sleep, [1e-5] * 100_000)
        time.sleep(0.005)
        """,
        [],
    ),
}


def repeated(run):
    """Two at a time, which also varies the timing."""
    with concurrent.futures.ThreadPoolExecutor(2) as runners:
        return list(runners.map(run, range(size(4, 1000))))


@scales
@pytest.mark.parametrize("workers", EXITS)
def test_exit_is_clean(workers):
    program, expected = EXITS[workers]
    for output in repeated(lambda _: output_of(program)):
        assert output == expected


@scales
def test_ctrl_c_at_a_random_moment_ends_the_process():
    """The timer repeats, as a user would, because a signal in a finalizer is only reported."""
    program = """
import random
def interrupt(*_):
    raise KeyboardInterrupt
signal.signal(signal.SIGALRM, interrupt)
signal.setitimer(signal.ITIMER_REAL, random.Random({seed}).uniform(1e-5, 0.01), 1)
try:
    while True:
        with tpool.Executor(3, queue=4, on_reject="block", cancel_on_exit_error=True) as pool:
            tpool.wait([pool.submit(tpool.sleep, 1e-4) for _ in range(10)])
            list(pool.map(abs, range(100)))
finally:
    signal.setitimer(signal.ITIMER_REAL, 0)
"""
    for done in repeated(lambda n: run_python(PRELUDE + program.format(seed=n), timeout=PATIENCE)):
        assert done.returncode == -signal.SIGINT, done.stderr


@pytest.mark.parametrize("main_thread", ["pass", "time.sleep(3600)"], ids=["leaving", "in block"])
def test_one_ctrl_c_ends_a_group_whose_tasks_are_in_socket_reads(main_thread):
    program = f"""{PRELUDE}
import socket
def read():
    near, far = socket.socketpair()
    with near, far, tpool.on_interrupt(lambda: near.shutdown(socket.SHUT_RDWR)):
        reading.wait()
        near.recv(1)
def press():
    threading.Timer(0.02, os.kill, [os.getpid(), signal.SIGINT]).start()
reading = threading.Barrier(4, press)
with tpool.Executor(4) as pool, pool.group() as group:
    for n in range(20):
        group.options(key=n % 2, limit=2).execute(read)
    {main_thread}
"""
    assert run_python(program, timeout=PATIENCE).returncode == -signal.SIGINT


def test_ctrl_c_ends_the_wait_at_exit():
    done = run_python(f"""{PRELUDE}
def stuck():
    while not pool.is_shutdown:
        time.sleep(0.001)
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(3600)
signal.signal(signal.SIGINT, signal.default_int_handler)
pool = tpool.Executor(1)
pool.submit(stuck)
""")
    assert "KeyboardInterrupt" in done.stderr
    assert done.returncode in (0, -signal.SIGINT)


def test_only_daemon_pools_serve_after_the_main_thread_has_returned():
    assert output_of("""
        import contextlib
        daemon, ordinary = tpool.Executor(1, daemon=True), tpool.Executor(1)
        daemon.prestart()  # 3.12 starts no thread once the main one has returned
        def serve():
            global late
            ordinary.await_termination()
            late = tpool.Executor(1)
            with contextlib.suppress(RuntimeError):
                late.prestart()
            for pool in (ordinary, late, daemon):
                try:
                    print(pool.submit(abs, -7).result())
                except RuntimeError:
                    print("refused")
        threading.Thread(target=serve).start()
    """) == ["refused", "refused", "7"]


def test_callback_that_raises_at_exit_costs_no_other_pool_its_tasks():
    done = run_python(f"""{PRELUDE}
for pool in [tpool.ScheduledExecutor(1), tpool.ScheduledExecutor(1)]:
    pool.schedule_at_fixed_rate(3600, 1, int).add_done_callback(lambda _: sys.exit())
    pool.schedule(0.05, os.write, 1, b"ran ")
""")
    assert (done.returncode, done.stdout) == (0, "ran ran ")


def test_pool_that_is_used_during_finalization_refuses_and_does_not_wait():
    assert output_of("""
        class Late:
            def __init__(self):
                self.pool = tpool.Executor(1, daemon=True)
                self.stuck = self.pool.submit(time.sleep, 3600)
                self.write = os.write
            def __del__(self):
                for call in (lambda: self.pool.submit(int), self.stuck.result):
                    try:
                        call()
                    except RuntimeError:
                        self.write(1, b"refused ")
                self.pool.shutdown()
                self.write(1, b"returned")
        late = Late()
    """) == ["refused", "refused", "returned"]


AFTER_MAIN = """
        def await_exit(pool):
            while not pool.is_shutdown:
                time.sleep(0.001)
        outer, ready = tpool.Executor(1), threading.Event()
"""


@pytest.mark.parametrize("is_made_early", [False, True])
def test_accepted_task_can_use_pools_of_its_own_at_exit(is_made_early):
    program = """
        def innermost():
            return tpool.Executor(1).submit(abs, -7).result()
        def task():
            inner = tpool.Executor(2) if is_made_early else None
            ready.set()
            await_exit(outer)
            inner = inner or tpool.Executor(2)
            print(inner.submit(innermost).result())
            inner.submit(lambda: (await_exit(inner), print("awaited")))
        outer.submit(task)
        ready.wait()
    """
    assert output_of(AFTER_MAIN + program, is_made_early=is_made_early) == ["7", "awaited"]


@pytest.mark.parametrize("next_pool", ["pool", "tpool.Executor(1)"])
@pytest.mark.parametrize("first_pool", ["outer", "outer.submit(tpool.Executor, 1).result()"])
def test_task_that_keeps_resubmitting_does_not_hold_up_exit(first_pool, next_pool):
    program = f"""
        def again(pool):
            try:
                pool.submit(again, {next_pool})
            except RuntimeError as error:
                print(str(error).split()[-1])
        again({first_pool})
    """
    assert output_of(AFTER_MAIN + program) == ["shutdown"]
