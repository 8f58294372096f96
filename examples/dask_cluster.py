"""tpool under Dask: as its local scheduler, and on each worker of a cluster (the `dask` extra)."""

import threading

import dask
from distributed import Client, LocalCluster

import tpool
from tpool.dask import PoolPlugin


def square(number):
    return number * number


def pool_of_this_thread(_):
    return threading.current_thread().name.rpartition("_")[0]


def on_one_machine():
    total = dask.delayed(sum)([dask.delayed(square)(number) for number in range(100)])
    with tpool.Executor(4) as pool:
        print("sum of squares:", total.compute(scheduler=pool))


def on_a_cluster():
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=4, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    with cluster, Client(cluster) as client:
        # However many threads a worker has, at most two of them will be at the database.
        client.register_plugin(PoolPlugin("database", max_workers=2))
        with dask.annotate(executor="database"):
            futures = client.map(pool_of_this_thread, range(20))
        print("tasks ran on:", *set(client.gather(futures)))


if __name__ == "__main__":
    on_one_machine()
    on_a_cluster()
