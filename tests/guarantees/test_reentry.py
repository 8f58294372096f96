"""Users' code may do anything to a pool, from wherever the pool runs it."""

import contextlib
import gc
import queue
import signal
import threading

import pytest
from harness import OnDelete, assert_balanced, output_of, scales, size
from support import PATIENCE, eventually, occupy

import tpool


def submit(pool):
    with contextlib.suppress(RuntimeError):
        pool.submit(int)


def cancel(pool):
    with contextlib.suppress(RuntimeError):
        pool.submit(int).cancel()


ACTIONS = {
    "submit": submit,
    "cancel": cancel,
    "resize": lambda pool: pool.resize(max_workers=3),
    "look": lambda pool: (pool.stats(), pool.running_tasks()),
    "drain": lambda pool: pool.queue.drain(),
    "shutdown": lambda pool: pool.shutdown(),
    "shutdown_now": lambda pool: pool.shutdown_now(),
}


def in_task(make, act):
    make().submit(act)


def in_callback(make, act):
    go = threading.Event()
    make().submit(go.wait).add_done_callback(act)
    go.set()


def in_callback_of_cancel(make, act):
    future = make(kind=tpool.ScheduledExecutor).schedule(PATIENCE, int)
    future.add_done_callback(act)
    future.cancel()


def in_callback_of_shutdown(make, act):
    pool = make(kind=tpool.ScheduledExecutor)
    pool.schedule(PATIENCE, int).add_done_callback(act)
    pool.shutdown(wait=False, cancel_futures=True)


def in_del_of_cancelled_argument(make, act):
    make(kind=tpool.ScheduledExecutor).schedule(PATIENCE, id, OnDelete(act)).cancel()


def in_del_of_result(make, act):
    make().execute(OnDelete, act)


def in_del_of_map_result(make, act):
    is_dropped = threading.Event()
    make().map(lambda _: is_dropped.wait() and OnDelete(act), [0])
    is_dropped.set()


def in_del_of_thread_local(make, act):
    local = make.local = threading.local()
    pool = make()
    pool.execute(lambda: setattr(local, "value", OnDelete(act)))
    pool.shutdown(wait=False)


def in_initializer(make, act):
    make(initializer=act).prestart(1)


def in_finalizer(make, act):
    make(finalizer=act, keep_alive=1e-4, allow_core_timeout=True).prestart(1)


def in_thread_factory(make, act):
    make(thread_factory=lambda **options: act() or threading.Thread(**options)).prestart(1)


def in_thread_before_its_target(make, act):
    def factory(target, name):
        return threading.Thread(target=lambda: (act(), target()))

    make(thread_factory=factory).prestart(1)


def in_rejection_handler(make, act):
    pool = make(kind=tpool.ScheduledExecutor, queue=1, on_reject=act)
    future = pool.schedule(0.01, int)
    while not future.cancelled() and not pool.is_shutdown and not act.has_begun:
        future = pool.schedule(0.01, int)


def in_hook(name):
    def place(make, act):
        pool = make(kind=type("Hooked", (tpool.Executor,), {name: lambda *_: act()}))
        pool.submit(int)
        if name == "terminated":
            pool.shutdown(wait=False)

    place.__name__ = f"in_{name}"
    return place


PLACES = [
    in_task,
    in_callback,
    in_callback_of_cancel,
    in_callback_of_shutdown,
    in_del_of_cancelled_argument,
    in_del_of_result,
    in_del_of_map_result,
    in_del_of_thread_local,
    in_initializer,
    in_finalizer,
    in_thread_factory,
    in_thread_before_its_target,
    in_rejection_handler,
    *map(in_hook, ["before_execute", "after_execute", "terminated"]),
]


class Once:
    """Applies an action to a pool the first time that it is called, and keeps the outcome."""

    def __init__(self, action):
        self.action = action
        self.pool = None
        self.has_begun = False
        self.errors = queue.SimpleQueue()

    def __call__(self, *_):
        if not self.has_begun:
            self.has_begun = True
            try:
                self.action(self.pool)
            except BaseException as error:
                self.errors.put(error)
            self.errors.put(None)


@pytest.mark.parametrize("action", ACTIONS)
@pytest.mark.parametrize("place", PLACES)
def test_users_code_can_reenter_the_pool(place, action):
    act = Once(ACTIONS[action])

    def make(kind=tpool.Executor, **options):
        act.pool = kind(2, daemon=True, **options)  # a deadlock must not hold up the exit
        return act.pool

    place(make, act)
    assert act.errors.get(timeout=PATIENCE) is None
    act.pool.shutdown()
    assert act.pool.is_terminated
    assert_balanced(act.pool)


def test_all_workers_can_shut_their_pool_down_together(make_pool):
    pool, meeting = make_pool(3), threading.Barrier(3)
    results = pool.map(lambda _: (meeting.wait(PATIENCE), pool.shutdown()), range(3))
    assert len(list(results)) == 3
    assert pool.await_termination(PATIENCE)


def test_ending_threads_that_shut_their_pool_down_do_not_join_each_other():
    meeting, returned = threading.Barrier(2), []

    def factory(target, name):
        def run():
            target()
            meeting.wait(PATIENCE)
            returned.append(pool.shutdown())

        return threading.Thread(target=run)

    pool = tpool.Executor(2, thread_factory=factory, daemon=True)
    pool.prestart()
    pool.shutdown(wait=False)
    eventually(lambda: len(returned) == 2)


def test_callback_of_a_cancelled_task_can_wait_for_another(make_pool, gate):
    pool, seen = make_pool(1), []
    occupy(pool, gate)
    futures = [pool.submit(int), pool.submit(int)]
    futures[0].add_done_callback(lambda _: seen.append(tpool.wait(futures, PATIENCE).done))
    pool.shutdown(wait=False, cancel_futures=True)
    assert seen == [set(futures)]


def test_collector_can_reenter_at_any_allocation(make_pool):
    pool, futures = make_pool(2), []

    def leave_garbage():
        garbage = OnDelete(lambda: futures.append(pool.submit(int)) or futures[-1].cancel())
        garbage.cycle = garbage

    thresholds = gc.get_threshold()
    gc.set_threshold(1)
    try:
        for _ in range(200):
            pool.submit(leave_garbage).result(PATIENCE)
            leave_garbage()
            assert list(pool.map(abs, [1, 2])) == [1, 2]
    finally:
        gc.set_threshold(*thresholds)
    gc.collect()
    eventually(lambda: len(futures) == 400)
    assert not tpool.wait(futures, PATIENCE).not_done


@scales
@pytest.mark.parametrize("policy", ["caller_runs", "block"])
def test_signal_handler_can_reenter_at_any_moment(policy):
    program = """
        import contextlib, random
        def handle(*_):
            with contextlib.suppress(RuntimeError):
                futures.append(pool.submit(runs.append, None))
                futures[-1].cancel()
            pool.resize(max_workers=random.randint(1, 4))
            if random.random() < 0.3:
                random.choice([pool.shutdown, pool.shutdown_now])()
            else:
                signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-6, 3e-4))
        signal.signal(signal.SIGALRM, handle)
        random.seed(0)
        for _ in range(rounds):
            pool, futures, runs = tpool.Executor(2, queue=4, on_reject=policy), [], []
            signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-6, 3e-4))
            with contextlib.suppress(RuntimeError):
                while True:
                    futures.append(pool.submit(runs.append, None))
            pool.shutdown()
            assert all(future.done() for future in futures)
            assert len(runs) == sum(not future.cancelled() for future in futures)
    """
    assert not output_of(program, policy=policy, rounds=size(100, 10_000))


def test_signal_handler_can_shut_down_the_pool_that_is_starting_a_thread(make_pool):
    class Signalling(threading.Thread):
        def start(self):
            signal.raise_signal(signal.SIGUSR1)
            super().start()

    pool = make_pool(1, thread_factory=Signalling)
    previous = signal.signal(signal.SIGUSR1, lambda *_: pool.shutdown())
    try:
        assert pool.submit(abs, -7).result(PATIENCE) == 7
    finally:
        signal.signal(signal.SIGUSR1, previous)
    assert pool.await_termination(PATIENCE)
