"""A pool on each worker of a Dask cluster. It needs the `dask` extra.

Example:
    client.register_plugin(PoolPlugin("db", 4, initializer=connect))
    with dask.annotate(executor="db"):
        futures = client.map(query, keys)
"""

import functools
import threading
from collections.abc import Callable
from typing import Any, Unpack

from distributed import Status, Worker, WorkerPlugin
from distributed import threadpoolexecutor as dask_threads

from ._pool.executor import ThreadPoolExecutor
from ._pool.keywords import ExecutorOptions, UnboundedOptions, check_names

__all__ = ["PoolPlugin"]

# Dask relies on private attributes of these executors, so they cannot be replaced.
_DASKS_OWN = ("default", "actor", "offload")
# A rejection would fail a task that Dask could have held back, and a wait would stop its loop.
_ADMISSION_OPTIONS = ExecutorOptions.__optional_keys__ - UnboundedOptions.__optional_keys__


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
        self,
        executor: str = "tpool",
        max_workers: int | None = None,
        **options: Unpack[UnboundedOptions],
    ) -> None:
        _check_name(executor)
        for option in options:
            if option in _ADMISSION_OPTIONS:
                raise ValueError(f"{option} cannot be set here: Dask decides which tasks wait")
        check_names(type(self).__name__, options, UnboundedOptions.__optional_keys__)
        self.name: str = f"tpool-{executor}"  # registering the same name again replaces the pool
        self._executor = executor
        self._max_workers = max_workers
        # Dask's own threads are daemons too: a stuck task does not hold the process.
        self._options: UnboundedOptions = {
            "thread_name_prefix": executor,
            "daemon": True,
            **options,
        }
        self._pool: ThreadPoolExecutor | None = None
        # Fail here: a bad plugin stays registered, and keeps new workers from starting.
        ThreadPoolExecutor(max_workers, **self._options).shutdown()

    def setup(self, worker: Worker) -> None:
        """Make the worker's pool. Dask calls this."""
        if self._executor in worker.executors:
            raise ValueError(f"the worker already has an executor named {self._executor!r}")
        self._pool = ThreadPoolExecutor(self._max_workers or worker.state.nthreads, **self._options)
        _allow_seceding(self._pool)
        worker.executors[self._executor] = self._pool

    def teardown(self, worker: Worker) -> None:
        """Close the pool, without holding up the worker's event loop. Dask calls this."""
        if self._pool is None:
            return
        if worker.status is Status.closing:
            self._pool.shutdown_now()
            worker.executors[self._executor] = _ClosingThreadPoolExecutor(self._pool)
        else:
            del worker.executors[self._executor]
            self._pool.shutdown(wait=False)


class _ClosingThreadPoolExecutor(dask_threads.ThreadPoolExecutor):
    """Stands in for a stopped pool: Dask passes close()'s timeout only to its own class."""

    def __init__(self, pool: ThreadPoolExecutor) -> None:
        super().__init__(1)  # type: ignore[no-untyped-call]
        self._pool = pool

    def submit(self, fn: Any, *args: Any, **kwargs: Any) -> Any:  # type: ignore[override]
        return self._pool.submit(fn, *args, **kwargs)

    def shutdown(self, wait: bool = True, timeout: float | None = None) -> None:  # type: ignore[override]
        if wait and self._pool.await_termination(timeout):
            self._pool.shutdown()


def _allow_seceding(pool: ThreadPoolExecutor) -> None:
    """Let the pool's tasks call secede() and rejoin(), as compute() and worker_client() do.

    Otherwise a task that waits for other tasks keeps the place that they need.
    """
    run = functools.partial(_run_task, _ExtraWorkers(pool))
    vars(pool)["submit"] = functools.partial(pool.submit, run)


def _run_task(extra: "_ExtraWorkers", fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    place = dask_threads.thread_state.executor = _TaskPlace(extra)
    try:
        return fn(*args, **kwargs)
    finally:
        del dask_threads.thread_state.executor
        place.rejoin()


class _ExtraWorkers:
    """Raises a pool's maximum by one for each task that has seceded."""

    def __init__(self, pool: ThreadPoolExecutor) -> None:
        self._pool = pool
        self._lock = threading.Lock()
        self._count = 0
        self._usual_core: int | None = None

    def add(self, change: int) -> None:
        with self._lock:
            sizing = self._pool._tpool_pool.sizing
            if self._count == 0:
                self._usual_core = sizing.core_workers
            self._count += change
            maximum, core = sizing.max_workers + change, self._usual_core
            if core is not None and self._count and sizing.queue_first:
                core = int(maximum)  # on an unbounded queue such a pool never passes its core
            self._pool.resize(max_workers=maximum, core_workers=core)


class _TaskPlace:
    """One task's view of the pool, with the names that Dask's secede() and rejoin() use."""

    def __init__(self, extra: _ExtraWorkers) -> None:
        self._extra = extra
        self._has_seceded = False
        self._threads = {threading.current_thread()}  # secede() removes it
        self._rejoin_lock = threading.Lock()
        self._rejoin_list: list[tuple[threading.Thread, threading.Event]] = []

    def _adjust_thread_count(self) -> None:
        """secede() calls this to have the thread replaced."""
        self._extra.add(1)
        self._has_seceded = True

    def submit(self, _wake_up: object) -> None:
        """rejoin() calls this once it is on the list, and then waits for its event."""
        self.rejoin()
        thread, rejoined = self._rejoin_list.pop()
        self._threads.add(thread)
        rejoined.set()

    def rejoin(self) -> None:
        if self._has_seceded:
            self._has_seceded = False
            self._extra.add(-1)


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
