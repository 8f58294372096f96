"""Tasks and ways of driving a pool that several benchmarks share."""

import time


def identity(value):
    return value


def submit_all(pool, count, fn=identity):
    """Submit them all, and then take each result."""
    submit = pool.submit
    for future in [submit(fn, i) for i in range(count)]:
        future.result()


def round_trips(pool, count):
    for i in range(count):
        pool.submit(identity, i).result()


def in_batches(pool, count, size=16):
    for _ in range(count // size):
        submit_all(pool, size)


def after_idling(pool, count, pause=0.001):
    """Return the median round trip times `count`: the pauses are not the pool's."""
    trips = []
    for i in range(count):
        time.sleep(pause)
        start = time.perf_counter()
        pool.submit(identity, i).result()
        trips.append(time.perf_counter() - start)
    return sorted(trips)[count // 2] * count


def each(pools, drive, *args):
    """The contenders that drive each of the pools in the same way."""
    return {name: lambda pool=pool: drive(pool, *args) for name, pool in pools.items()}
