"""Gives the extension the classes and helpers that are written in Python.

The extension imports nothing from the package. EACH_BOUND in csrc/python/module.h lists the same
names.
"""

import concurrent.futures
import datetime
from concurrent.futures import _base, thread
from types import SimpleNamespace

from . import _core, _errors, _future, _green, _patched, _report, _view


def _breathe() -> None:
    """Entering a Python function is what lets signal handlers and other threads run."""


def _load_asyncio() -> tuple[object, type]:
    from asyncio import get_running_loop

    from ._asyncio import RunFuture

    return get_running_loop, RunFuture


_core.bind(
    SimpleNamespace(
        BrokenThreadPool=thread.BrokenThreadPool,
        CancelledError=concurrent.futures.CancelledError,
        Condition=_future.Condition,
        DoneAndNotDoneFutures=_base.DoneAndNotDoneFutures,
        Future=_future.Future,
        Interrupted=_errors.Interrupted,
        InvalidStateError=concurrent.futures.InvalidStateError,
        RejectedError=_errors.RejectedError,
        ScheduledFuture=_future.ScheduledFuture,
        UnreadError=_report.UnreadError,
        View=_view.ExecutorView,
        breathe=_breathe,
        follow=_future.follow,
        foreign_standing=_future.foreign_standing,
        is_from_signal=_errors.is_from_signal,
        is_green=_green.is_green,
        load_asyncio=_load_asyncio,
        log_callback_error=_report.log_callback_error,
        log_error=_report.log_error,
        patched_submit=_patched.patched_submit,
        raise_unexpected_state=_report.raise_unexpected_state,
        report_failure=_report.report_failure,
        report_uncaught=_report.report_uncaught,
        require_real_threads=_green.require_real_threads,
        standard_as_completed=_base.as_completed,
        standard_executor=thread.ThreadPoolExecutor,
        standard_wait=_base.wait,
        timedelta=datetime.timedelta,
        unwatch_foreign=_future.unwatch_foreign,
        watch_foreign=_future.watch_foreign,
    )
)
