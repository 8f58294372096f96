"""anyio.to_thread.run_sync on asyncio, and so the `def` endpoints of FastAPI and Starlette.

This replaces a private method of AnyIO's backend, if it is one that anyio_calls.py can stand for.
"""

from types import ModuleType

from .._support.bodies import is_defined_in
from .._support.green import is_green
from .anyio_calls import Since412, Since417
from .report import LeftAlone

# The names that the method uses tell which of two designs it has. With any others, it may do
# something that ours does not.
_IN_BOTH = {
    *("CancelScope", "_parent_scope", "add_done_callback", "asyncio", "checkpoint", "run"),
    *("copy_context", "current_default_thread_limiter", "set_current_async_library"),
}
_SINCE_4_17 = _IN_BOTH | {
    *("BaseException", "CancelledError", "_threadpool", "acquire_on_behalf_of", "done"),
    *("object", "release_on_behalf_of", "result", "submit", "wait"),
}
_SINCE_4_12 = _IN_BOTH | {
    *("Context", "Future", "LookupError", "MAX_IDLE_TIME", "T_Retval", "WorkerThread", "add"),
    *("_threadpool_idle_workers", "_threadpool_workers", "current_time", "deque", "get", "pop"),
    *("find_root_task", "idle_since", "popleft", "put_nowait", "queue", "remove_done_callback"),
    *("root_task", "set", "start", "stop"),
}


def adapt(module: ModuleType) -> str:
    method = module.AsyncIOBackend.run_sync_in_worker_thread.__func__
    if is_green():
        raise LeftAlone("gevent or eventlet has patched `threading`")
    if not is_defined_in(method, module):
        raise LeftAlone("another library has patched run_sync_in_worker_thread")
    names = set(method.__code__.co_names) - {"contextvars"}
    if names not in (_SINCE_4_12, _SINCE_4_17):
        raise LeftAlone("this version is not recognised; 4.12 to 4.17 are")
    calls = Since417(module) if names == _SINCE_4_17 else Since412(module)
    module.AsyncIOBackend.run_sync_in_worker_thread = calls.run_sync
    return "to_thread.run_sync on asyncio"
