"""Real jobs for a pool. This module needs only the standard library, so any script can use it.

    with prepared("json") as (fn, items):
        list(pool.map(fn, items))

TUNING has the jobs to look at while changing how many tasks the pool runs at once. HELD_OUT is
for checking such a change afterwards: a job that has been tuned on no longer belongs there.
"""

import contextlib
import csv
import gzip
import hashlib
import http.client
import json
import os
import pickle
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
import sysconfig
import tempfile
import threading
import time
import zlib
from pathlib import Path
from xml.etree import ElementTree

HTTP_SERVER = """
import asyncio

async def serve(reader, writer):
    while line := await reader.readline():
        if line == b"\\r\\n":
            writer.write(b"HTTP/1.1 200 OK\\r\\nContent-Length: 2\\r\\n\\r\\nok")
    writer.close()

async def main():
    server = await asyncio.start_server(serve, "127.0.0.1", 0, backlog=1024)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()

asyncio.run(main())
"""


class Scratch(contextlib.ExitStack):
    """What a job needs while it runs: a directory, and things to close afterwards."""

    def __init__(self):
        super().__init__()
        self.directory = Path(self.enter_context(tempfile.TemporaryDirectory()))

    def files(self, contents):
        """Write each of the byte strings to a file, and return the paths."""
        paths = []
        for number, content in enumerate(contents):
            path = self.directory / str(number)
            path.write_bytes(content)
            paths.append(str(path))
        return paths


class Closing:
    def __init__(self, connection):
        self.connection = connection

    def __del__(self):
        self.connection.close()


def per_thread(connect):
    """Return a function that gives each thread its own connection, closed when the thread ends."""
    local = threading.local()

    def connection():
        if not hasattr(local, "held"):
            local.held = Closing(connect())
        return local.held.connection

    return connection


def read(path):
    with open(path, "rb") as file:
        return file.read()


def compute(steps):
    total = 0
    for step in range(steps):
        total += step * step
    return total


def record(number):
    return {"id": number, "name": f"user {number}", "scores": list(range(number % 20))}


def library_files():
    """The standard library's modules, without the parts that only some installations have."""
    root = Path(sysconfig.get_path("stdlib"))
    optional = {"site-packages", "test", "idlelib", "lib2to3", "tkinter", "turtledemo"}
    folders = [path for path in root.iterdir() if path.is_dir() and path.name not in optional]
    nested = [path for folder in folders for path in folder.rglob("*.py")]
    return sorted(map(str, [*root.glob("*.py"), *nested]))


# The jobs for tuning. Each takes a Scratch, and returns a function and a list of its arguments.


def stat(scratch):
    return os.stat, scratch.files([b""] * 500) * 20


def checksum(scratch):
    paths = scratch.files(os.urandom(200 + i * 37 % 8000) for i in range(1000))
    return lambda path: zlib.crc32(read(path)), paths * 3


def load_json(path):
    with open(path, encoding="utf-8") as file:
        return json.load(file)


def json_files(scratch):
    return load_json, scratch.files(json.dumps(record(i)).encode() for i in range(1000)) * 3


def sqlite_rows(scratch, rows, queries):
    path = scratch.directory / "db"
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.execute("CREATE TABLE users (id INTEGER PRIMARY KEY, name TEXT)")
        db.executemany("INSERT INTO users VALUES (?, ?)", ((i, f"u{i}") for i in range(100_000)))
    connection = per_thread(lambda: sqlite3.connect(path, check_same_thread=False))

    def look_up(key):
        query = "SELECT id, name FROM users WHERE id >= ? LIMIT ?"
        return connection().execute(query, (key, rows)).fetchall()

    return look_up, [i * 7919 % 99_000 for i in range(queries)]


def sqlite_one(scratch):
    return sqlite_rows(scratch, 1, 5000)


def sqlite_fifty(scratch):
    return sqlite_rows(scratch, 50, 800)


def sqlite_many(scratch):
    """Each row releases the GIL, so two workers make these quick tasks look like long ones."""
    return sqlite_rows(scratch, 300, 200)


def sha256(_):
    return lambda path: hashlib.sha256(read(path)).digest(), library_files() * 3


def http_get(scratch):
    command = [sys.executable, "-c", HTTP_SERVER]
    server = scratch.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
    scratch.callback(server.kill)
    port = int(server.stdout.readline())
    connection = per_thread(lambda: http.client.HTTPConnection("127.0.0.1", port))

    def get(number):
        connection().request("GET", f"/{number}")
        return connection().getresponse().read()

    return get, list(range(1000))


def compress(_):
    return lambda path: len(zlib.compress(read(path), 1)), library_files()


def sleep(_):
    return time.sleep, [0.001] * 2000


def load_or_sleep(item):
    return time.sleep(item) if isinstance(item, float) else load_json(item)


def json_and_sleeps(scratch):
    _, paths = json_files(scratch)
    return load_or_sleep, [0.005 if i % 50 == 49 else path for i, path in enumerate(paths)]


def json_then_sleeps(scratch):
    _, paths = json_files(scratch)
    return load_or_sleep, paths[:1000] + [0.001] * 1000 + paths[:1000]


def listdir(scratch):
    folders = [scratch.directory / str(number) for number in range(100)]
    for number, folder in enumerate(folders):
        folder.mkdir()
        for name in range(number % 12):
            (folder / f"{name}.txt").touch()
    return os.listdir, list(map(str, folders)) * 25


def pure_python(_):
    def parse(line):
        return [float(field) for field in next(csv.reader([line]))]

    return parse, [",".join(str(i * n) for n in range(8)) for i in range(10_000)]


# The jobs that are held out.


def copy_files(scratch):
    paths = scratch.files(os.urandom(i * 997 % 30_000) for i in range(600))
    return lambda path: shutil.copyfile(path, f"{path}.copy"), paths


def unzip_xml(scratch):
    def document(entries):
        return b"<feed>%s</feed>" % b"".join(b'<entry id="%d"/>' % n for n in range(entries))

    def count_entries(path):
        with gzip.open(path) as file:
            return len(ElementTree.parse(file).getroot())

    return count_entries, scratch.files(gzip.compress(document(i % 80)) for i in range(800))


def grep(_):
    pattern = re.compile(rb"def (\w+)\(self")
    return lambda path: len(pattern.findall(read(path))), library_files()


def pickle_files(scratch):
    paths = scratch.files(pickle.dumps([record(n) for n in range(i % 60)]) for i in range(600))

    def copy(path):
        with open(path, "rb") as source, open(os.devnull, "wb") as sink:
            pickle.dump(pickle.load(source), sink)

    return copy, paths * 2


def loopback_datagram_socket():
    endpoint = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    endpoint.bind(("127.0.0.1", 0))
    endpoint.connect(endpoint.getsockname())
    return endpoint


def datagrams(_):
    endpoint = per_thread(loopback_datagram_socket)

    def echo(message):
        endpoint().send(message)
        return endpoint().recv(512)

    return echo, [b"x" * (i % 400 + 1) for i in range(6000)]


def subprocesses(_):
    return subprocess.check_output, [["echo", str(number)] for number in range(80)]


def key_derivation(_):
    def derive(password):
        return hashlib.pbkdf2_hmac("sha256", password, b"salt", 20_000)

    return derive, [b"%d" % number for number in range(32)]


def slow_service(_):
    """Requests that wait 5 to 50 ms for an answer, and then decode it."""
    answer = json.dumps([record(number) for number in range(40)])

    def call(seconds):
        time.sleep(seconds)
        return len(json.loads(answer))

    return call, [0.005 + i * 7919 % 46 / 1000 for i in range(64)]


def cache_with_misses(scratch):
    """Most tasks read a few bytes. Some compute instead, and a few wait for 20 ms."""
    [path] = scratch.files([os.urandom(1 << 16)])
    descriptor = os.open(path, os.O_RDONLY)
    scratch.callback(os.close, descriptor)

    def serve(number):
        if number % 400 == 7:
            return time.sleep(0.02)
        return compute(3000) if number % 40 == 3 else os.pread(descriptor, 64, number)

    return serve, list(range(6000))


# Short tasks that release the GIL, where extra workers mostly pass it round.
SMALL = {
    "stat": stat,
    "checksum": checksum,
    "json": json_files,
    "sqlite_one": sqlite_one,
    "sqlite_fifty": sqlite_fifty,
    "sha256": sha256,
}
# Tasks that block, or change their nature midway.
BLOCKING = {
    "sleep": sleep,
    "json_and_sleeps": json_and_sleeps,
    "json_then_sleeps": json_then_sleeps,
}
TUNING = {
    **SMALL,
    "sqlite_many": sqlite_many,
    "listdir": listdir,
    "pure_python": pure_python,
    "http": http_get,
    "compress": compress,
    **BLOCKING,
}
HELD_OUT = {
    "copy_files": copy_files,
    "unzip_xml": unzip_xml,
    "grep": grep,
    "pickle": pickle_files,
    "datagrams": datagrams,
    "subprocesses": subprocesses,
    "key_derivation": key_derivation,
    "slow_service": slow_service,
    "cache_with_misses": cache_with_misses,
}


@contextlib.contextmanager
def prepared(name):
    """Set up the job of that name, and give its function and the list of its arguments."""
    with Scratch() as scratch:
        yield (TUNING | HELD_OUT)[name](scratch)
