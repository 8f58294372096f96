"""Real servers on loopback, started by `python -m tpool run` and otherwise unchanged."""

import contextlib
import http.client
import io
import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from installed import TESTS, in_a_new_process
from support import PATIENCE, is_on_tpool

import tpool

APPS = Path(__file__).parent / "apps"
SERVERS = {
    "asyncio": "uvicorn --fd {} --loop asyncio --lifespan off --log-level warning",
    "uvloop": "uvicorn --fd {} --loop uvloop --lifespan off --log-level warning",
    "spawned": "uvicorn --fd {} --workers 2 --lifespan off --log-level warning",
    "preforked": "gunicorn -b fd://{} --preload -w 2 -k uvicorn.workers.UvicornWorker",
}


@contextlib.contextmanager
def serving(app, server, directory):
    """Yield request(method, path). The server must then stop cleanly on SIGTERM."""
    pytest.importorskip(SERVERS[server].split()[0])
    paths = [str(APPS), str(TESTS), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {
        "DATABASE": str(directory / "database"),
        "PYTHONPATH": os.pathsep.join(paths),
        **dict.fromkeys(["HOME", "XDG_RUNTIME_DIR"], str(directory)),  # for gunicorn's own files
    }
    with socket.create_server(("127.0.0.1", 0)) as listener:
        words = SERVERS[server].format(listener.fileno()).split()
        process = subprocess.Popen(
            [sys.executable, "-m", "tpool", "run", "-m", *words, f"{app}:app"],
            cwd=directory,
            env=environment,
            pass_fds=[listener.fileno()],
            stderr=subprocess.PIPE,
            text=True,
        )
        port = listener.getsockname()[1]
    try:
        yield lambda method, path: request(port, method, path)
    finally:
        process.terminate()
        try:
            print(errors := process.communicate(timeout=60)[1])
        finally:
            process.kill()
    assert process.returncode in (0, -signal.SIGTERM)
    assert "Traceback" not in errors


def request(port, method, path):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as client:
        client.request(method, path)
        response = client.getresponse()
        return response.status, json.load(response)


@pytest.mark.parametrize("server", SERVERS)
def test_fastapi_with_sqlalchemy(server, tmp_path):
    pytest.importorskip("fastapi")
    pytest.importorskip("sqlalchemy")
    texts = [f"note{n}" for n in range(30)]
    with serving("fastapi_app", server, tmp_path) as ask, tpool.Executor(8) as clients:
        added = list(clients.map(lambda text: ask("POST", f"/{text}"), texts))
        found = list(clients.map(lambda text: ask("GET", f"/{text}"), texts))
        assert ask("GET", "/missing")[0] == 404
    assert added == [(200, {"on_tpool": True})] * len(texts)
    assert found == [(200, {"text": text, "on_tpool": True}) for text in texts]


@pytest.mark.parametrize("server", ["asyncio", "uvloop"])
def test_a_django_view_under_asgi(server, tmp_path):
    pytest.importorskip("django")
    with serving("django_app", server, tmp_path) as ask, tpool.Executor(8) as clients:
        answers = list(clients.map(lambda n: ask("GET", f"/{n}"), range(30)))
    expected = [{"doubled": 2 * n, "on_tpool": True, "one_thread": True} for n in range(30)]
    assert answers == [(200, each) for each in expected]


def s3_client(port):
    """It knows only this server, and reads nobody's settings or credentials."""
    import boto3
    from botocore.config import Config

    return boto3.client(
        "s3",
        endpoint_url=f"http://127.0.0.1:{port}",
        region_name="us-east-1",
        aws_access_key_id="dummy",
        aws_secret_access_key="dummy",
        config=Config(proxies={}, s3={"addressing_style": "path"}, read_timeout=PATIENCE),
    )


@pytest.fixture
def no_aws(monkeypatch):
    for package in ("boto3", "flask", "flask_cors", "moto"):
        pytest.importorskip(package)
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, os.devnull)


@pytest.mark.usefixtures("no_aws")
@in_a_new_process
def test_an_s3_multipart_round_trip():
    import logging

    from boto3.s3.transfer import TransferConfig
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    s3, part = s3_client(server.get_host_and_port()[1]), 5 << 20
    data, copy, places = os.urandom(2 * part + 1), io.BytesIO(), []
    options = {
        "Config": TransferConfig(
            part, multipart_chunksize=part, preferred_transfer_client="classic"
        ),
        "Callback": lambda _: places.append(is_on_tpool()),
    }
    s3.create_bucket(Bucket="bucket")
    s3.upload_fileobj(io.BytesIO(data), "bucket", "key", **options)
    s3.download_fileobj("bucket", "key", copy, **options)
    assert s3.head_object(Bucket="bucket", Key="key")["ETag"].endswith('-3"')  # three parts
    server.stop()
    assert copy.getvalue() == data
    assert set(places) == {True}
