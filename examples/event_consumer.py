"""Consume events in parallel, and each account's in order. Send it SIGTERM, or press Ctrl-C.

At most BACKLOG events wait in memory, however slow one account is. On the signal it takes no more,
and applies every one that it has taken.
"""

import collections
import itertools
import logging
import random
import signal
import sys
import time

import tpool

WORKERS, BACKLOG = 8, 100
ACCOUNTS = ["alpha", "bravo", "charlie", "delta", "echo"]

journal = logging.getLogger("journal")


def broker():
    """Stands in for Kafka or the like: an endless stream, numbered within each account."""
    numbers = collections.defaultdict(itertools.count)
    while True:
        account = random.choice(ACCOUNTS)
        yield account, next(numbers[account])


def apply(account, number):
    time.sleep(random.uniform(0, 0.004))  # the database's time
    journal.info("%s %d", account, number)


def main():
    logging.basicConfig(stream=sys.stdout, level=logging.INFO, format="%(message)s")
    # The handler raises nothing, so there is never a doubt whether the last event was accepted.
    signals = []
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda number, frame: signals.append(number))

    taken = 0
    with tpool.Executor(WORKERS, queue=BACKLOG, on_reject="block") as pool:
        for account, number in broker():
            taken += 1
            pool.options(key=account).execute(apply, account, number)
            if signals:
                break
        waiting = len(pool.queue)
    journal.info(
        "took %d, applied %d; %d were waiting at the signal", taken, pool.stats().succeeded, waiting
    )


if __name__ == "__main__":
    main()
