"""asgiref, and so Django. It uses run_in_executor, but makes one pool as it is imported."""

from types import ModuleType

from .._core import Submitter
from .for_executor import Standard, ThreadPoolExecutor, why_standard
from .report import LeftAlone


def adapt(module: ModuleType) -> str:
    pool = module.SyncToAsync.single_thread_executor
    if not isinstance(pool, Submitter):
        if reason := why_standard():
            raise LeftAlone(reason)
        if type(pool) is not Standard or pool._max_workers != 1:
            raise LeftAlone("another library has replaced its thread-sensitive pool")
        if pool._threads:  # which may hold a database connection, say
            raise LeftAlone("its thread-sensitive thread is already in use; other pools switch")
        module.SyncToAsync.single_thread_executor = ThreadPoolExecutor(max_workers=1)
    return "sync_to_async"
