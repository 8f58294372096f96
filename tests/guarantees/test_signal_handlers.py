"""A signal handler's exception reaches the caller, and a task's own stays in its future."""

import functools
import signal
import sys
import threading

import pytest
from support import occupy


class Alarm(Exception):
    pass


def plain(number, frame):
    raise Alarm


def forgetful(number, frame):
    del number
    frame = "something else"
    raise Alarm(frame)


def one_shot(number, frame):
    signal.signal(number, signal.SIG_IGN)
    raise Alarm


def fail(*args):
    raise Alarm


def decorated(function):
    def wrapper(*args):
        return function(*args)

    return wrapper


class Callable:
    def __call__(self, *args):
        raise Alarm

    def method(self, number, frame):
        raise Alarm


HANDLERS = {
    "function": plain,
    "changes its arguments": forgetful,
    "uninstalls itself": one_shot,
    "method": Callable().method,
    "object": Callable(),
    "partial": functools.partial(fail, "bound"),
    "partial of a method": functools.partial(Callable().__call__, "bound"),
    "decorated": decorated(plain),
    "decorated in C": functools.lru_cache(plain),
}
# An installed handler, and a task that resembles it.
LOOKALIKES = {
    "takes its caller's frame": (plain, lambda: fail(1, sys._getframe())),
    "same decorator": (decorated(plain), lambda: decorated(fail)(1, None)),
    "same class": (Callable(), lambda: Callable()(1, None)),
    "same function": (fail, fail),
    "other partial": (functools.partial(fail, "a"), functools.partial(fail, "b", 1, None)),
}


@pytest.fixture
def install():
    before = signal.getsignal(signal.SIGUSR1)
    yield functools.partial(signal.signal, signal.SIGUSR1)
    signal.signal(signal.SIGUSR1, before)


@pytest.fixture
def full_pool(make_pool, gate):
    pool = make_pool(1, queue=0, on_reject="caller_runs")
    occupy(pool, gate)
    return pool


@pytest.mark.parametrize("kind", HANDLERS)
def test_handlers_exception_leaves_a_task_that_the_caller_runs(install, full_pool, kind):
    install(HANDLERS[kind])
    with pytest.raises(Alarm):
        full_pool.submit(signal.raise_signal, signal.SIGUSR1)


@pytest.mark.parametrize("kind", HANDLERS)
def test_handlers_exception_leaves_the_start_of_a_worker(install, make_pool, gate, kind):
    def factory(target, name):
        if name.endswith("_1"):
            signal.raise_signal(signal.SIGUSR1)
        return threading.Thread(target=target, name=name)

    install(HANDLERS[kind])
    pool = make_pool(2, thread_factory=factory)
    occupy(pool, gate)
    with pytest.raises(Alarm):
        pool.submit(int)


@pytest.mark.parametrize("kind", LOOKALIKES)
def test_tasks_own_exception_stays_in_its_future(install, full_pool, kind):
    handler, task = LOOKALIKES[kind]
    install(handler)
    assert isinstance(full_pool.submit(task).exception(0), Alarm)
