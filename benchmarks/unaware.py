"""Programs that never name tpool. test_install.py runs each twice, once under `tpool run`.

python unaware.py WORK LOOP CALLERS CALLS

For each line of input it does one round, and prints its seconds, CPU seconds and 99th percentile.
"""

import asyncio
import concurrent.futures
import gc
import sqlite3
import sys
import threading
import time


def to_thread():
    return lambda: asyncio.to_thread(int)


def anyio_run_sync():
    import anyio.to_thread

    return lambda: anyio.to_thread.run_sync(int)


def anyio_in_scope():
    import anyio.to_thread

    async def call():
        with anyio.CancelScope():
            await anyio.to_thread.run_sync(int)

    return call


def aiofiles_read():
    import aiofiles

    async def call():
        async with aiofiles.open(__file__, "rb") as file:
            await file.read()

    return call


def sync_to_async():
    import asgiref.sync

    return asgiref.sync.sync_to_async(lambda: None)


def make_app():
    from typing import Annotated

    from fastapi import Depends, FastAPI

    app, local = FastAPI(), threading.local()

    def user():
        return "someone"

    def look_up(key):
        if not hasattr(local, "database"):
            local.database = sqlite3.connect(":memory:")
            local.database.execute("create table items (id integer primary key, name)")
            local.database.executemany("insert into items values (?, 'item')", zip(range(100)))
        return local.database.execute("select name from items where id = ?", [key]).fetchone()

    @app.get("/query")
    def query(name: Annotated[str, Depends(user)]):
        return {"user": name, "item": look_up(7)[0]}

    @app.get("/plain")
    def plain(name: Annotated[str, Depends(user)]):
        return {"user": name}

    return app


def fastapi_request():
    app = make_app()
    scope = {"type": "http", "method": "GET", "path": "/query", "query_string": b"", "headers": []}

    async def receive():
        return {"type": "http.request"}

    async def send(message):
        assert message.get("status", 200) == 200

    return lambda: app(dict(scope), receive, send)


async def call_in_turn(call, count, latencies):
    for _ in range(count):
        start = time.perf_counter()
        await call()
        latencies.append(time.perf_counter() - start)


async def one_round(call, callers, calls):
    latencies = []
    await asyncio.gather(*(call_in_turn(call, calls // callers, latencies) for _ in range(callers)))
    return latencies


def serve_rounds(run):
    for _ in sys.stdin:
        gc.collect()
        cpu, wall = time.process_time(), time.perf_counter()
        latencies = run()
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        print(wall, cpu, sorted(latencies)[len(latencies) * 99 // 100], flush=True)


def awaiting(work, loop, callers, calls):
    call = globals()[work]()
    with asyncio.Runner(loop_factory=__import__(loop).new_event_loop) as runner:
        serve_rounds(lambda: runner.run(one_round(call, callers, calls)))


def sentry():
    import sentry_sdk
    from sentry_sdk.integrations.threading import ThreadingIntegration

    # An empty DSN sends nothing, and unlike None is not replaced from the environment.
    sentry_sdk.init(dsn="", default_integrations=False, integrations=[ThreadingIntegration()])


def opentelemetry():
    from opentelemetry.instrumentation.threading import ThreadingInstrumentor

    ThreadingInstrumentor().instrument()


def traced(library, workers, calls):
    def submit_all():
        for future in [pool.submit(abs, n) for n in range(calls)]:
            future.result()
        return [0]

    globals()[library]()
    with concurrent.futures.ThreadPoolExecutor(workers) as pool:
        serve_rounds(submit_all)


if __name__ == "__main__":
    work, loop, *counts = sys.argv[1:]
    if loop == "none":
        traced(work, *map(int, counts))
    else:
        awaiting(work, loop, *map(int, counts))
