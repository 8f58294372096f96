"""Periodic jobs: a heartbeat at a fixed rate, and a poll that outlives its own failure."""

import itertools
import logging
import sys
import threading
from datetime import timedelta

import tpool

log = logging.getLogger("jobs")


def poll(attempts, is_ready):
    attempt = next(attempts)
    if attempt == 2:
        raise ConnectionError("no answer")  # it is logged, and the schedule goes on
    log.info("poll %d", attempt)
    if attempt == 4:
        is_ready.set()


def main():
    logging.basicConfig(level=logging.INFO, format="%(name)s: %(message)s", stream=sys.stdout)
    is_ready = threading.Event()
    # Leaving the block cancels the periodic jobs, and waits for those that run once.
    with tpool.ScheduledExecutor(2) as jobs:
        jobs.schedule_at_fixed_rate(0, timedelta(milliseconds=40), log.info, "heartbeat")
        jobs.schedule_with_fixed_delay(0, 0.05, poll, itertools.count(1), is_ready)
        is_ready.wait()
        jobs.schedule(0.05, log.info, "clean up")


if __name__ == "__main__":
    main()
