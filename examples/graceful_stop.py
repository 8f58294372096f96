"""Stop on SIGTERM within a grace period, and account for every job that was accepted.

Run it, and then send it SIGTERM, as systemd and Kubernetes do, or press Ctrl-C.
"""

import itertools
import os
import signal

import tpool

GRACE = 0.5  # for the backlog
LAST_CALL = 2.0  # for interrupted jobs to tidy up


def work(job):
    tpool.sleep(0.2)  # raises tpool.Interrupted once the grace period is over


def serve(pool):
    """Take jobs until a signal raises KeyboardInterrupt, which also ends a wait for room."""
    for job in itertools.count():
        pool.submit(work, job)
        if job == pool.capacity:
            print(f"busy; stop me with: kill {os.getpid()}", flush=True)


def stop(pool):
    never_started = pool.shutdown_now(GRACE)
    print("to hand back:", [task.args[0] for task in never_started])
    if not pool.await_termination(LAST_CALL):
        print("abandoned:", pool.running_tasks())
    stats = pool.stats()
    print(
        f"accepted {stats.submitted}: finished {stats.succeeded}, "
        f"interrupted {stats.failed}, never started {stats.cancelled}"
    )


def on_signal(number, frame):
    """Only the first counts. A supervisor may signal both the process and its group."""
    signal.signal(number, lambda number, frame: None)
    raise KeyboardInterrupt


def main():
    signal.signal(signal.SIGTERM, on_signal)
    # With daemon=True, a job that ignores its interruption cannot keep the process alive.
    pool = tpool.Executor(4, queue=20, on_reject="block", daemon=True)
    try:
        serve(pool)
    except KeyboardInterrupt:
        stop(pool)


if __name__ == "__main__":
    main()
