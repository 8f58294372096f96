"""Every wait releases the GIL and ends at Ctrl-C, and an idle pool uses no CPU."""

import contextlib
import signal
import sys
import threading
import time

import pytest
from harness import assert_balanced, output_of, scales, size
from support import PATIENCE, eventually, occupy

import tpool


def in_group(pool, count):
    with pool.group() as group:
        for _ in range(count):
            group.options(key="key", queue_timeout=PATIENCE).submit(int)


# Each is given a pool whose only worker is held, and that task's future. A second task fills it.
WAITS = {
    "result": lambda pool, held: held.result(),
    "result with a timeout": lambda pool, held: held.result(PATIENCE),
    "exception": lambda pool, held: held.exception(),
    "wait": lambda pool, held: tpool.wait([held]),
    "as_completed": lambda pool, held: next(tpool.as_completed([held])),
    "map": lambda pool, held: next(pool.map(abs, [1])),
    "batched map": lambda pool, held: pool.resize(capacity=1e999) or next(pool.map(abs, [1])),
    "map_unordered": lambda pool, held: next(pool.map_unordered(abs, [1])),
    "invoke_all": lambda pool, held: pool.invoke_all([int]),
    "invoke_any": lambda pool, held: pool.invoke_any([int]),
    "room": lambda pool, held: [pool.submit(int), pool.submit(int)],
    "room in a group": lambda pool, held: in_group(pool, 2),
    "group": lambda pool, held: in_group(pool, 1),
    "take": lambda pool, held: pool.queue.take(),
    "poll": lambda pool, held: pool.queue.poll(PATIENCE),
    "shutdown": lambda pool, held: pool.shutdown(),
    "with": lambda pool, held: pool.__exit__(None, None, None),
    "grace": lambda pool, held: pool.shutdown_now(PATIENCE),
    "await_termination": lambda pool, held: pool.await_termination(),
    "sleep": lambda pool, held: tpool.sleep(PATIENCE),
}


@contextlib.contextmanager
def signal_soon(handler, to_main_thread=True):
    """The sender needs the GIL, so a wait that kept it would get no signal."""

    def send():
        receiver = threading.main_thread() if to_main_thread else threading.current_thread()
        signal.pthread_kill(receiver.ident, signal.SIGINT)

    previous = signal.signal(signal.SIGINT, handler)
    sender = threading.Timer(0.02, send)
    try:
        sender.start()
        yield
    finally:
        sender.join()
        signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize("to_main_thread", [True, False])
@pytest.mark.parametrize("wait", WAITS)
def test_ctrl_c_ends_the_wait(make_pool, gate, wait, to_main_thread):
    pool = make_pool(1, queue=1, on_reject="block")
    [held] = occupy(pool, gate)
    with pytest.raises(KeyboardInterrupt), signal_soon(signal.default_int_handler, to_main_thread):
        WAITS[wait](pool, held)
    assert held.running()
    assert pool.stats().blocked_submitters == 0
    gate.set()
    assert_balanced(pool)


@pytest.mark.parametrize(
    "wait", ["result", "wait", "as_completed", "map", "room", "shutdown", "group"]
)
def test_wait_goes_on_after_a_handler_that_returns(make_pool, gate, wait):
    pool = make_pool(1, queue=1, on_reject="block")
    [held] = occupy(pool, gate)
    with signal_soon(lambda *_: gate.set()):
        WAITS[wait](pool, held)
        assert held.result(0)


@pytest.mark.parametrize("sleep", [time.sleep, lambda seconds: time.sleep(seconds)])
@pytest.mark.parametrize(
    ("handler", "error"),
    [(signal.default_int_handler, KeyboardInterrupt), (lambda *_: sys.exit(), SystemExit)],
)
def test_signal_comes_out_of_a_task_that_the_caller_runs(make_pool, gate, handler, error, sleep):
    pool = make_pool(1, queue=0, on_reject="caller_runs")
    occupy(pool, gate)
    with pytest.raises(error), signal_soon(handler):
        pool.submit(sleep, PATIENCE)


@scales
def test_ctrl_c_at_a_random_moment_leaves_the_pool_whole():
    """A signal that lands in a finalizer is only reported, so the timer repeats."""
    program = """
        import itertools, random
        sys.unraisablehook = lambda _: None
        def interrupt(*_):
            if armed:
                raise KeyboardInterrupt
        def use(pool, runs):
            for start in itertools.count(0, 30):
                futures = [pool.submit(runs.append, start + n) for n in range(10)]
                futures[-1].cancel()
                list(pool.map(runs.append, range(start + 10, start + 20)))
                list(pool.map_unordered(runs.append, range(start + 20, start + 30)))
                list(tpool.as_completed(futures))
        signal.signal(signal.SIGALRM, interrupt)
        random.seed(0)
        for _ in range(rounds):
            policy, queue = random.choice([("abort", None), ("block", 2), ("caller_runs", 2)])
            pool = tpool.Executor(3, queue=queue, on_reject=policy, log_unread_errors=False)
            runs = []
            pool.prestart()
            try:
                armed = True
                signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-6, 1e-3), 0.05)
                use(pool, runs)
            except KeyboardInterrupt:
                armed = False
            signal.setitimer(signal.ITIMER_REAL, 0)
            assert pool.submit(abs, -7).result(PATIENCE) == 7
            pool.shutdown()
            stats = pool.stats()
            assert stats.submitted == stats.succeeded + stats.failed + stats.cancelled, stats
            assert len(runs) == len(set(runs))
    """
    assert not output_of(program, rounds=size(100, 10_000))


@pytest.mark.parametrize("has_started", [False, True])
def test_ctrl_c_in_a_thread_start_leaves_the_pool_whole(make_pool, has_started):
    class Interrupted(threading.Thread):
        def start(self):
            if self.name.endswith("_0"):
                if has_started:
                    super().start()
                raise KeyboardInterrupt
            super().start()

    pool, runs = make_pool(1, thread_factory=Interrupted), []
    with pytest.raises(KeyboardInterrupt):
        pool.submit(runs.append, "first")
    pool.submit(runs.append, "second").result(PATIENCE)
    pool.shutdown()
    assert runs == ["second"] or (has_started and runs == ["first", "second"])
    assert_balanced(pool)


@scales
def test_ctrl_c_at_a_random_moment_leaves_keys_timers_and_groups_whole():
    program = """
        import logging, random
        logging.disable()
        sys.unraisablehook = lambda _: None
        def interrupt(*_):
            if armed:
                raise KeyboardInterrupt
        def task():
            with tpool.on_interrupt(int):
                tpool.sleep(1e-4)
        def use(pool):
            while True:
                try:
                    with pool.group() as outer, outer.group() as group:
                        for n in range(8):
                            timeout = random.choice([None, None, 1e-4])
                            view = group.options(key=(n % 2,), rate=1e5, task_timeout=timeout)
                            view.submit(task)
                        if random.random() < 0.5:
                            outer.cancel()
                except ExceptionGroup:
                    pass
        signal.signal(signal.SIGALRM, interrupt)
        random.seed(0)
        for _ in range(rounds):
            pool = tpool.Executor(3, queue=random.choice([None, 2]), on_reject="block")
            pool.prestart()
            pool.options(task_timeout=3600).submit(int)
            try:
                armed = True
                signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-6, 3e-3), 0.05)
                use(pool)
            except KeyboardInterrupt:
                armed = False
            signal.setitimer(signal.ITIMER_REAL, 0)
            for key in [(0,), (1,)]:
                late = pool.options(key=key, task_timeout=1e-4).submit(tpool.sleep, 3600)
                assert isinstance(late.exception(PATIENCE), tpool.TaskTimeout)
            pool.shutdown()
            stats = pool.stats()
            assert stats.submitted == stats.succeeded + stats.failed + stats.cancelled, stats
    """
    assert not output_of(program, rounds=size(100, 10_000))


def test_second_ctrl_c_leaves_a_group_whose_task_does_not_stop(make_pool, gate):
    def task():
        with tpool.on_interrupt(second.start):
            inside.set()
            gate.wait(PATIENCE)

    inside, main = threading.Event(), threading.main_thread().ident
    second = threading.Timer(0.02, signal.pthread_kill, [main, signal.SIGINT])
    with pytest.raises(KeyboardInterrupt), make_pool(1).group() as group:
        future = group.submit(task)
        assert inside.wait(PATIENCE)
        signal.raise_signal(signal.SIGINT)
        time.sleep(PATIENCE)
    assert future.running()


@pytest.mark.parametrize("is_nested", [False, True])
def test_task_stays_in_its_group_if_ctrl_c_lands_in_its_threads_start(make_pool, is_nested):
    class Interrupted(threading.Thread):
        def start(self):
            super().start()
            assert started.wait(PATIENCE)
            raise KeyboardInterrupt

    pool, started = make_pool(1, thread_factory=Interrupted), threading.Event()
    with (
        pytest.raises(KeyboardInterrupt),
        pool.group() as outer,
        (outer if is_nested else pool).group() as group,
    ):
        group.submit(lambda: (started.set(), tpool.sleep(PATIENCE)))
    assert (pool.stats().running, pool.stats().failed) == (0, 1)


@pytest.mark.parametrize("has_started", [False, True])
def test_ctrl_c_in_the_timer_threads_start_leaves_the_pool_whole(
    make_pool, monkeypatch, has_started
):
    def start(thread):
        monkeypatch.undo()
        if has_started:
            thread.start()
        raise KeyboardInterrupt

    view = make_pool(1, task_timeout=0.001).options(key="key")
    monkeypatch.setattr(threading.Thread, "start", start)
    with pytest.raises(KeyboardInterrupt):
        view.submit(int)
    assert isinstance(view.submit(tpool.sleep, PATIENCE).exception(PATIENCE), tpool.TaskTimeout)


def await_standstill(idents):
    clocks = [time.pthread_getcpuclockid(ident) for ident in idents]

    def stand_still():
        before = list(map(time.clock_gettime_ns, clocks))
        time.sleep(0.15)
        return list(map(time.clock_gettime_ns, clocks)) == before

    eventually(stand_still)


@pytest.mark.skipif(not hasattr(time, "pthread_getcpuclockid"), reason="needs per-thread clocks")
@pytest.mark.parametrize("delay", [0, 3600])
def test_idle_workers_use_no_cpu(make_pool, delay):
    pool = make_pool(3, queue=tpool.DelayQueue() if delay else None)
    meeting = threading.Barrier(3)
    idents = pool.map(lambda _: (meeting.wait(PATIENCE), threading.get_ident())[1], range(3))
    idents = list(idents)
    if delay:
        pool.options(delay=delay).submit(int)
    await_standstill(idents)


@pytest.mark.skipif(not hasattr(time, "pthread_getcpuclockid"), reason="needs per-thread clocks")
def test_waiting_for_timers_uses_no_cpu(make_pool, gate):
    pool = make_pool(2, "waiting", task_timeout=3600, queue_timeout=3600)
    view = pool.options(key="key", limit=2, rate=1 / 3600)
    occupy(view, gate)
    view.submit(int), pool.submit(int).result(PATIENCE)
    threads = [each for each in threading.enumerate() if each.name.startswith("waiting")]
    assert len(threads) == 3
    await_standstill(thread.ident for thread in threads)
