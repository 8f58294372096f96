"""install() with asgiref and aiofiles, and beside gevent, Sentry and OpenTelemetry."""

import asyncio
import concurrent.futures
import threading

import pytest
from installed import before_install, in_a_new_process
from support import assert_exits_cleanly, is_on_tpool

import tpool

for package in ("aiofiles", "anyio", "asgiref", "uvloop"):
    pytest.importorskip(package)


@before_install
async def test_the_pool_that_asgiref_made_on_import_is_switched():
    from asgiref.sync import async_to_sync, sync_to_async

    assert "asgiref" in tpool.install().switched
    assert await sync_to_async(is_on_tpool)()
    there_and_back = async_to_sync(sync_to_async(threading.current_thread))
    assert await sync_to_async(lambda: there_and_back() is threading.current_thread())()


@before_install
async def test_a_thread_sensitive_thread_that_is_in_use_is_kept():
    from asgiref.sync import sync_to_async

    thread = await sync_to_async(threading.current_thread)()
    assert "in use" in tpool.install().left_alone["asgiref"]
    assert await sync_to_async(threading.current_thread)() is thread


@pytest.mark.parametrize("loop", ["asyncio", "uvloop"])
@in_a_new_process
async def test_aiofiles_reads_on_tpool(loop):
    import os

    import aiofiles

    def opener(*arguments):
        assert is_on_tpool()
        return os.open(*arguments)

    async with aiofiles.open(__file__, opener=opener) as file:
        assert __doc__ in await file.readline()


@pytest.mark.parametrize("steps", ["install patch", "patch install"])
def test_under_gevent_pools_stay_standard(steps):
    pytest.importorskip("gevent")
    code = {"install": "import tpool; tpool.install()", "patch": "monkey.patch_all()"}
    assert_exits_cleanly(f"""
        from gevent import monkey
        {"; ".join(code[step] for step in steps.split())}
        import threading
        from concurrent.futures import ThreadPoolExecutor, as_completed, wait

        with ThreadPoolExecutor(2) as pool:
            assert type(pool) is ThreadPoolExecutor
            both = threading.Barrier(2)
            assert len(wait([pool.submit(both.wait) for _ in "ab"]).done) == 2
            assert len(list(as_completed([pool.submit(both.wait) for _ in "ab"]))) == 2
    """)


@pytest.fixture
def tracing():
    pytest.importorskip("sentry_sdk")
    pytest.importorskip("opentelemetry.instrumentation.threading")


@pytest.mark.usefixtures("tracing")
@pytest.mark.parametrize("is_first", [True, False])
@pytest.mark.parametrize("name", ["Sentry", "OpenTelemetry"])
@before_install
async def test_each_call_is_traced_to_its_own_caller(name, is_first):
    import anyio.to_thread
    import traced_program

    if is_first:
        tpool.install()
    library = getattr(traced_program, name)()
    tpool.install()
    loop, pool = asyncio.get_running_loop(), concurrent.futures.ThreadPoolExecutor(1)
    routes = [asyncio.to_thread, anyio.to_thread.run_sync, lambda f: loop.run_in_executor(pool, f)]
    for route in routes:
        for user in ("first", "second"):
            with library.serving(user):
                assert await route(lambda: (library.traced_user(), is_on_tpool())) == (user, True)


@pytest.mark.usefixtures("tracing")
@in_a_new_process
async def test_a_def_endpoint_still_shares_its_requests_sentry_scope():
    import anyio.to_thread
    import traced_program

    sentry = traced_program.Sentry()
    with sentry.serving("first"):
        await anyio.to_thread.run_sync(sentry.sdk.set_tag, "user", "changed")
        assert sentry.traced_user() == "changed"
