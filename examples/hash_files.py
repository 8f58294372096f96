"""Hash every file under a directory, with the standard pool and with tpool.

python examples/hash_files.py [DIRECTORY] [--workers N]

The same code runs on both. The default is this interpreter's standard library.
"""

import argparse
import concurrent.futures
import hashlib
import os
import sys
import sysconfig
import time

import tpool

POOLS = {"standard": concurrent.futures.ThreadPoolExecutor, "tpool": tpool.ThreadPoolExecutor}
STDLIB = sysconfig.get_path("stdlib")
WORKERS = 32  # the standard default on a large machine
ROUNDS = 3
TINY_TASKS = 20_000


def files_under(directory, skip):
    for root, directories, names in os.walk(directory):
        directories[:] = [name for name in directories if name not in skip]
        paths = (os.path.join(root, name) for name in names)
        yield from filter(os.path.isfile, paths)  # reading a pipe might never end


def digest(path):
    """Return the file's SHA-256, or None if it cannot be read."""
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError:
        return None


def run_all(pool_class, workers, fn, items):
    with pool_class(workers) as pool:
        futures = [pool.submit(fn, item) for item in items]
        return [future.result() for future in futures]


def race(fn, items, expected, workers=WORKERS):
    """Return each pool's best time. They take turns, so that both meet the same conditions."""
    times = {name: [] for name in POOLS}
    for _ in range(ROUNDS):
        for name, pool_class in POOLS.items():
            start = time.perf_counter()
            results = run_all(pool_class, workers, fn, items)
            times[name].append(time.perf_counter() - start)
            if results != expected:
                sys.exit(f"The {name} pool's results differ. Did a file change meanwhile?")
    return {name: min(seconds) for name, seconds in times.items()}


def print_table(hashing, tiny):
    print(f"{'':16}{'all the files':>16}{'one tiny task':>16}")
    for name in POOLS:
        print(f"{name:16}{hashing[name] * 1e3:13,.1f} ms{tiny[name] / TINY_TASKS * 1e9:13,.0f} ns")
    ratios = "".join(f"{times['standard'] / times['tpool']:15.1f}x" for times in (hashing, tiny))
    print(f"{'standard / tpool':16}{ratios}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory", nargs="?", default=STDLIB)
    parser.add_argument("--workers", type=int, default=WORKERS, metavar="N", help="of each pool")
    arguments = parser.parse_args()
    directory, workers = arguments.directory, arguments.workers
    if workers < 1:
        parser.error("--workers must be 1 or more")
    # The standard library's directory may also hold gigabytes of installed packages.
    paths = list(files_under(directory, skip=["site-packages"] if directory == STDLIB else []))
    if not paths:
        parser.error(f"{directory} is not a directory with files in it")

    print(f"Hashing {len(paths):,} files under {directory}")
    print(f"Each pool has {workers} workers; the best of {ROUNDS} rounds counts.", flush=True)
    digests = [digest(path) for path in paths]  # this also fills the file cache, for both pools
    hashing = race(digest, paths, digests, workers)
    numbers = list(range(TINY_TASKS))
    tiny = race(abs, numbers, numbers, workers)

    unreadable = digests.count(None)
    print(f"All {len(paths) - unreadable:,} digests agree; {unreadable:,} files were unreadable.\n")
    print_table(hashing, tiny)


if __name__ == "__main__":
    main()
