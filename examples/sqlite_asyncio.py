"""One SQLite connection for each worker, queried from asyncio without blocking its loop."""

import asyncio
import contextlib
import sqlite3
import tempfile
import threading
from pathlib import Path

import tpool

worker = threading.local()


def connect(path):
    worker.connection = sqlite3.connect(path)


def disconnect():
    worker.connection.close()  # SQLite allows this only on the thread that connected


def count_multiples(factor):
    query = "SELECT count(*) FROM numbers WHERE n % ? = 0"
    return worker.connection.execute(query, (factor,)).fetchone()[0]


def create_database(path):
    with contextlib.closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("CREATE TABLE numbers (n INTEGER)")
        connection.executemany("INSERT INTO numbers VALUES (?)", ((n,) for n in range(1, 10_001)))


async def report(path):
    factors = range(2, 10)
    async with tpool.Executor(4, "sqlite", connect, (path,), finalizer=disconnect) as pool:
        counts = await asyncio.gather(*(pool.run(count_multiples, factor) for factor in factors))
    for factor, count in zip(factors, counts, strict=True):
        print(f"{count} multiples of {factor}")


def main():
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "numbers.db")
        create_database(path)
        asyncio.run(report(path))


if __name__ == "__main__":
    main()
