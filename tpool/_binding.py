"""Gives the extension the classes and helpers that are written in Python.

The extension imports nothing from the package. EACH_BOUND in csrc/python/module.h lists the same
names.
"""

import concurrent.futures
import datetime
from concurrent.futures import _base, thread
from types import SimpleNamespace

from . import _core
from ._compat import bodies, patched
from ._futures import future
from ._pool import view
from ._support import errors, green, report


def _breathe() -> None:
    """Entering a Python function is what lets signal handlers and other threads run."""


def _load_asyncio() -> tuple[object, type]:
    from asyncio import get_running_loop

    from ._futures.aio import RunFuture

    return get_running_loop, RunFuture


_core.bind(
    SimpleNamespace(
        BrokenThreadPool=thread.BrokenThreadPool,
        CancelledError=concurrent.futures.CancelledError,
        Condition=future.Condition,
        DoneAndNotDoneFutures=_base.DoneAndNotDoneFutures,
        Future=future.Future,
        Interrupted=errors.Interrupted,
        InvalidStateError=concurrent.futures.InvalidStateError,
        RejectedError=errors.RejectedError,
        ScheduledFuture=future.ScheduledFuture,
        UnreadError=report.UnreadError,
        View=view.ExecutorView,
        breathe=_breathe,
        follow=future.follow,
        foreign_standing=future.foreign_standing,
        is_from_signal=errors.is_from_signal,
        is_green=green.is_green,
        load_asyncio=_load_asyncio,
        log_callback_error=report.log_callback_error,
        log_error=report.log_error,
        patched_submit=patched.patched_submit,
        raise_unexpected_state=report.raise_unexpected_state,
        report_failure=report.report_failure,
        report_uncaught=report.report_uncaught,
        require_real_threads=green.require_real_threads,
        standard_as_completed=bodies.copy_of(_base.as_completed),
        standard_executor=thread.ThreadPoolExecutor,
        standard_wait=bodies.copy_of(_base.wait),
        timedelta=datetime.timedelta,
        unwatch_foreign=future.unwatch_foreign,
        watch_foreign=future.watch_foreign,
    )
)
