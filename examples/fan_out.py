"""A service that asks several backends at once, answers by a deadline, and sheds load.

A burst of requests arrives. Those that there is room for get the quotes that came in time, and
the rest are refused at once, instead of queueing for an answer that would be too late.
"""

from functools import partial

import tpool

DELAYS = {"north": 0.01, "south": 0.03, "stuck": 3600}
DEADLINE = 0.5
CONCURRENT_REQUESTS = 4
BURST = 10


def ask(backend):
    tpool.sleep(DELAYS[backend])  # stands for a network call; it ends when interrupted
    return backend


def gather_quotes(backends):
    """At the deadline, invoke_all interrupts the calls that are late, which frees their workers."""
    futures = backends.invoke_all([partial(ask, backend) for backend in DELAYS], timeout=DEADLINE)
    in_time = [future for future in futures if future.done() and not future.cancelled()]
    return [future.result() for future in in_time if future.exception() is None]


def main():
    with (
        tpool.Executor(CONCURRENT_REQUESTS * len(DELAYS), "backend") as backends,
        tpool.Executor(CONCURRENT_REQUESTS, "request", queue=2) as requests,
    ):
        accepted = {}
        for number in range(BURST):
            try:
                accepted[requests.submit(gather_quotes, backends)] = number
            except tpool.RejectedError:
                print(f"request {number}: 503 busy")
        for future in tpool.as_completed(accepted):
            print(f"request {accepted[future]}: 200 quotes from {', '.join(future.result())}")
    stats = requests.stats()
    print(f"served {stats.succeeded}, shed {stats.rejected}")


if __name__ == "__main__":
    main()
