"""A pool as Dask's local scheduler, and on the workers of a cluster of processes."""

import asyncio
import os
import threading

import pytest
from support import PATIENCE, eventually, occupy

import tpool

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")
PoolPlugin = pytest.importorskip("tpool.dask").PoolPlugin


def thread_name(_=None):
    return threading.current_thread().name


def test_compute_runs_a_graph_on_every_worker_of_a_pool(make_pool):
    pool, all_inside = make_pool(3, "local"), threading.Barrier(3)

    def meet(number):
        all_inside.wait(PATIENCE)
        return thread_name()

    names = dask.delayed(sorted)([dask.delayed(meet)(number) for number in range(3)])
    assert dask.compute(names, scheduler=pool) == (["local_0", "local_1", "local_2"],)
    with pytest.raises(ZeroDivisionError):
        dask.delayed(divmod)(1, 0).compute(scheduler=pool)


@pytest.fixture(scope="module")
def cluster():
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=3, **loopback) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with distributed.Client(cluster, set_as_default=False) as client:
        yield client


def on_each_worker(client, executor, fn):
    with dask.annotate(executor=executor):
        futures = [client.submit(fn, workers=[worker], pure=False) for worker in client.nthreads()]
    return client.gather(futures)


def sizes_of(client, executor):
    def size(dask_worker):
        return getattr(dask_worker.executors.get(executor), "max_workers", None)

    return list(client.run(size).values())


def test_annotated_tasks_run_on_a_pool_in_each_process(client):
    def look():
        pool = distributed.get_worker().executors["io"]  # works only if Dask sees threads
        return os.getpid(), (type(pool), thread_name(), pool.max_workers, pool.keep_alive)

    client.register_plugin(PoolPlugin("io", keep_alive=7))
    seen = dict(on_each_worker(client, "io", look))
    assert os.getpid() not in seen
    assert list(seen.values()) == [(tpool.Executor, "io_0", 3, 7)] * 2
    with pytest.raises(ZeroDivisionError):
        on_each_worker(client, "io", lambda: 1 / 0)


def test_other_tasks_stay_on_dasks_threads_and_can_secede(client):
    def secede():
        distributed.secede()
        distributed.rejoin()
        return thread_name()

    client.register_plugin(PoolPlugin())
    assert "Dask-Default-Threads" in client.submit(secede).result()


def test_registering_again_replaces_the_pool_and_unregistering_ends_it(client):
    def threads():
        return [thread.name for thread in threading.enumerate() if "swapped" in thread.name]

    for size in (1, 2):
        client.register_plugin(plugin := PoolPlugin("swapped", size))
        assert sizes_of(client, "swapped") == [size, size]
        assert on_each_worker(client, "swapped", thread_name) == ["swapped_0"] * 2
    client.unregister_worker_plugin(plugin.name)
    assert sizes_of(client, "swapped") == [None, None]
    eventually(lambda: not any(client.run(threads).values()))


def test_an_executor_that_is_already_there_is_left_alone(client):
    client.run(lambda dask_worker: dask_worker.executors.update(taken=tpool.Executor(9)))
    with pytest.raises(ValueError, match="already has an executor named 'taken'"):
        client.register_plugin(PoolPlugin("taken"))
    client.unregister_worker_plugin("tpool-taken")
    assert sizes_of(client, "taken") == [9, 9]


def test_a_closing_worker_stops_its_pool_and_its_successor_gets_one(client, tmp_path):
    started, finalized = tmp_path / "started", tmp_path / "finalized"

    def sleep_the_first_time():
        if not started.exists():
            started.touch()
            tpool.sleep(3600)

    client.register_plugin(PoolPlugin("closing", 2, finalizer=finalized.touch))
    with dask.annotate(executor="closing"):
        future = client.submit(sleep_the_first_time)
    eventually(started.exists)
    client.restart_workers(list(client.nthreads()))
    assert finalized.exists()
    future.result(PATIENCE)
    eventually(lambda: sizes_of(client, "closing") == [2, 2])


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"executor": "default"}, ValueError, "other than Dask's own"),
        ({"executor": 4}, TypeError, "executor must be a name"),
        ({"max_workers": 0}, ValueError, "max_workers"),
        ({"queue": 10}, ValueError, "queue cannot be set"),
        ({"initialiser": print}, TypeError, "initialiser"),
    ],
)
def test_a_bad_option_is_refused_before_it_reaches_the_cluster(options, error, message):
    with pytest.raises(error, match=message):
        PoolPlugin(**options)


@pytest.mark.parametrize("options", [{}, {"core_workers": 0}, {"core_workers": 1}])
@pytest.mark.parametrize("way", ["compute", "worker_client", "secede only"])
def test_a_task_can_wait_for_other_tasks_of_its_pool(client, way, options):
    def outer():
        here = [distributed.get_worker().address]
        with dask.annotate(executor="nested", workers=here):
            if way == "compute":
                return dask.delayed(abs)(-7).compute()
            if way == "worker_client":
                with distributed.worker_client() as inner:
                    return inner.submit(abs, -7, workers=here, pure=False).result(PATIENCE)
            distributed.secede()
            inner = distributed.get_client()
            return inner.submit(abs, -7, workers=here, pure=False).result(PATIENCE)

    client.register_plugin(PoolPlugin("nested", 1, **options))
    assert on_each_worker(client, "nested", outer) == [7, 7]
    assert sizes_of(client, "nested") == [1, 1]


def test_a_stuck_task_does_not_outlast_the_timeout_of_close(gate):
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "dashboard": False}

    async def close_while_stuck():
        async with distributed.Scheduler(**local) as scheduler:
            worker = await distributed.Worker(scheduler.address, plugins=[PoolPlugin()], **local)
            [stuck] = occupy(worker.executors["tpool"], gate)
            await worker.close(timeout=0.2)
            assert stuck.running()

    asyncio.run(close_while_stuck())
