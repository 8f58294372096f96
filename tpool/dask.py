"""A pool on each worker of a Dask cluster. It needs the `dask` extra.

Example:
    client.register_plugin(PoolPlugin("db", 4, initializer=connect))
    with dask.annotate(executor="db"):
        futures = client.map(query, keys)
"""

from typing import Any

from distributed import Status, Worker, WorkerPlugin

from ._pool.executor import ThreadPoolExecutor

__all__ = ["PoolPlugin"]

# secede() and actors rely on the private parts of these.
_DASKS_OWN = ("default", "actor", "offload")
# A rejection would fail a task that Dask could have held back, and a wait would stop its loop.
_ADMISSION_OPTIONS = ("queue", "on_reject", "block_timeout")


class PoolPlugin(WorkerPlugin):
    """Gives each worker, present or future, a pool as `worker.executors[executor]`.

    A pool cannot be pickled, so the plugin carries the options and each worker makes its own.

    Args:
        executor: The name that `dask.annotate(executor=...)` chooses the pool by.
        max_workers: By default the worker's `nthreads`, which is also the most tasks that Dask
            runs there at once, on all its executors together.
        options: Those of tpool.Executor, except that the queue stays unbounded.
    """

    def __init__(
        self, executor: str = "tpool", max_workers: int | None = None, **options: Any
    ) -> None:
        _check_name(executor)
        for option in _ADMISSION_OPTIONS:
            if option in options:
                raise ValueError(f"{option} cannot be set here: Dask decides which tasks wait")
        self.name = f"tpool-{executor}"  # registering the same name again replaces the pool
        self._executor = executor
        self._max_workers = max_workers
        # Dask's own threads are daemons too: a stuck task does not hold the process.
        self._options: dict[str, Any] = {"thread_name_prefix": executor, "daemon": True, **options}
        self._pool: ThreadPoolExecutor | None = None
        # Fail here: a bad plugin stays registered, and keeps new workers from starting.
        ThreadPoolExecutor(max_workers, **self._options).shutdown()

    def setup(self, worker: Worker) -> None:
        """Make the worker's pool. Dask calls this."""
        if self._executor in worker.executors:
            raise ValueError(f"the worker already has an executor named {self._executor!r}")
        self._pool = ThreadPoolExecutor(self._max_workers or worker.state.nthreads, **self._options)
        worker.executors[self._executor] = self._pool

    def teardown(self, worker: Worker) -> None:
        """Close the pool, without holding up the worker's event loop. Dask calls this."""
        if self._pool is None:
            return
        if worker.status is Status.closing:
            self._pool.shutdown_now()  # and the worker goes on to wait for its executors
        else:
            del worker.executors[self._executor]
            self._pool.shutdown(wait=False)


def _check_name(executor: object) -> None:
    if not isinstance(executor, str):
        raise TypeError(
            f"executor must be a name, not {executor!r}: each worker makes a pool of its own"
        )
    if not executor or executor in _DASKS_OWN:
        raise ValueError(
            f"executor must be a name other than Dask's own ({', '.join(_DASKS_OWN)}), "
            f"not {executor!r}"
        )
