"""Helpers that several test modules share."""

import subprocess
import sys
import textwrap
import threading
import time

# Only a failing test waits this long.
PATIENCE = 20


def eventually(condition):
    """Wait for something that no event announces."""
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.001)


def occupy(pool, gate, count=1):
    """Block `count` workers on the gate, and return their futures once all of them run."""
    started = threading.Semaphore(0)

    def hold():
        started.release()
        return gate.wait(PATIENCE)

    futures = [pool.submit(hold) for _ in range(count)]
    for _ in futures:
        assert started.acquire(timeout=PATIENCE)
    return futures


def run_python(source, *flags, timeout=60, **options):
    """Run a program in a new interpreter. -P keeps a checkout from hiding the installed tpool."""
    command = [sys.executable, "-P", "-X", "faulthandler", *flags, "-c", textwrap.dedent(source)]
    return subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)


def assert_exits_cleanly(source, *flags, **options):
    """Return what the program printed, having checked that it exited 0 and wrote no error."""
    done = run_python(source, *flags, **options)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return done.stdout


def is_on_tpool():
    """Is the calling thread a tpool's worker?"""
    return type(getattr(threading.current_thread(), "_target", None)).__module__.startswith(
        "tpool."
    )
