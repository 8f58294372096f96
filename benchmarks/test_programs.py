"""Whole programs, in which the pool is only part of the cost."""

import http.client
import os
import sqlite3
import subprocess
import sys
import threading
import zlib
from multiprocessing.pool import ThreadPool

import pytest
from work import each

SERVER = """
import asyncio

async def serve(reader, writer):
    while line := await reader.readline():
        if line == b"\\r\\n":
            writer.write(b"HTTP/1.1 200 OK\\r\\nContent-Length: 2\\r\\n\\r\\nok")
    writer.close()

async def main():
    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()

asyncio.run(main())
"""


@pytest.fixture
def race_program(race, pair, stack):
    def run(title, fn, items):
        pools = pair() | {"ThreadPool": stack.enter_context(ThreadPool(4))}
        contenders = each(pools, lambda pool: list(pool.map(fn, items)))
        contenders["serial"] = lambda: list(map(fn, items))
        race(title, len(items), contenders, rounds=25)

    return run


@pytest.fixture
def per_thread(stack):
    """per_thread(connect): a function that gives each thread a connection of its own."""

    def make(connect):
        local = threading.local()

        def connection():
            if not hasattr(local, "connection"):
                local.connection = connect()
                stack.callback(local.connection.close)
            return local.connection

        return connection

    return make


def test_small_files(race_program, tmp_path):
    paths = [tmp_path / str(i) for i in range(3000)]
    for i, path in enumerate(paths):
        path.write_bytes(os.urandom(200 + i * 37 % 8000))
    race_program("checksum 3,000 small files", lambda path: zlib.crc32(path.read_bytes()), paths)


def test_sqlite(race_program, per_thread, tmp_path):
    connection = per_thread(lambda: sqlite3.connect(tmp_path / "db", check_same_thread=False))
    with connection() as db:
        db.execute("CREATE TABLE users (id INTEGER PRIMARY KEY, name TEXT)")
        db.executemany("INSERT INTO users VALUES (?, ?)", ((i, f"u{i}") for i in range(100_000)))

    def look_up(key):
        return connection().execute("SELECT name FROM users WHERE id = ?", (key,)).fetchone()

    race_program("5,000 SQLite look-ups", look_up, [i * 7919 % 100_000 for i in range(5000)])


def test_http(race_program, per_thread, stack):
    command = [sys.executable, "-c", SERVER]
    server = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
    stack.callback(server.kill)
    port = int(server.stdout.readline())
    connection = per_thread(lambda: http.client.HTTPConnection("127.0.0.1", port))

    def get(i):
        connection().request("GET", f"/{i}")
        return connection().getresponse().read()

    race_program("2,000 HTTP requests on loopback", get, range(2000))
