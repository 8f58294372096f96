"""A FastAPI service on tpool, which sheds load before an endpoint runs and reports its threads.

pip install fastapi uvicorn
python examples/web_service.py [PORT]
curl localhost:8000/primes/100 localhost:8000/threads
"""

import argparse
import contextlib
import socket

import anyio.to_thread
import uvicorn
from fastapi import FastAPI

import tpool

report = tpool.install()
app = FastAPI()


@app.get("/primes/{below}")
def primes(below: int):  # a plain def, so it runs on a worker
    numbers = range(2, min(below, 10_000))
    return {"count": sum(all(n % d for d in range(2, int(n**0.5) + 1)) for n in numbers)}


@app.get("/threads")
async def threads():  # on the loop, so it answers although every worker is busy
    now = anyio.to_thread.current_default_thread_limiter().statistics()
    return {
        "on_tpool": list(report.switched),
        "running": now.borrowed_tokens,
        "waiting": now.tasks_waiting,
        "limit": now.total_tokens,
    }


def main():
    parser = argparse.ArgumentParser(description="A FastAPI service on tpool.")
    parser.add_argument("port", nargs="?", type=int, default=8000)
    try:
        listener = socket.create_server(("127.0.0.1", parser.parse_args().port))
    except (OSError, OverflowError) as error:
        parser.error(str(error))
    with listener, contextlib.suppress(KeyboardInterrupt):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        print(f"serving on http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
        # With this many connections open, a request gets 503 before any of its code has run.
        config = uvicorn.Config(app, limit_concurrency=100, log_level="warning")
        uvicorn.Server(config).run([listener])


if __name__ == "__main__":
    main()
