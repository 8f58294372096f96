"""Work through a stream of any length in constant memory, with a progress bar (needs tqdm).

python examples/stream.py [COUNT]

Without a count it goes on until Ctrl-C.
"""

import argparse
import itertools
import signal
import sys

from tqdm import tqdm

import tpool


def fetch(record):
    tpool.sleep(0.002)  # stands for a network call; it ends when interrupted
    return len(str(record))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("count", nargs="?", type=int)
    count = parser.parse_args().count
    if count is not None and count < 0:
        parser.error("the count cannot be negative")
    records = itertools.islice(itertools.count(), count)
    done = size = 0
    try:
        # On Ctrl-C the pool drops its backlog and interrupts the running tasks.
        with tpool.Executor(16, cancel_on_exit_error=True) as pool:
            # map_unordered reads only a little ahead of the results that have been taken.
            for length in tqdm(pool.map_unordered(fetch, records), total=count, unit=" records"):
                done += 1
                size += length
    except KeyboardInterrupt:
        print(f"stopped after {done} records, {size} bytes")
        sys.exit(128 + signal.SIGINT)
    print(f"finished {done} records, {size} bytes")


if __name__ == "__main__":
    main()
