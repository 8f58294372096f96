"""Gives the extension the classes and helpers that are written in Python.

The extension imports nothing from the package. EACH_BOUND in csrc/python/support/state.h lists
the same names.
"""

import concurrent.futures
import datetime
from concurrent.futures import thread
from types import SimpleNamespace

from . import _core
from ._compat import overrides, patched, standard_waits
from ._futures import future
from ._pool import maps, view
from ._support import errors, report, signals


def _do_nothing() -> None:
    """Entering a Python function is what lets signal handlers and other threads run."""


def _load_asyncio() -> tuple[object, ...]:
    """In the order of AsyncioPart in csrc/python/asyncio/bridge.c."""
    from asyncio import get_running_loop

    from ._futures.aio import RunFuture, expire_later

    return get_running_loop, RunFuture, expire_later


_core.bind(
    SimpleNamespace(
        BrokenThreadPool=thread.BrokenThreadPool,
        CallWithOptions=overrides.CallWithOptions,
        CancelledError=concurrent.futures.CancelledError,
        Condition=future.Condition,
        DeadlockError=errors.DeadlockError,
        Future=future.Future,
        Interrupted=errors.Interrupted,
        InvalidStateError=concurrent.futures.InvalidStateError,
        RejectedError=errors.RejectedError,
        Relay=future.Relay,
        ScheduledFuture=future.ScheduledFuture,
        View=view.ExecutorView,
        as_exception=errors.as_exception,
        call_override=overrides.call_override,
        do_nothing=_do_nothing,
        hold_future=overrides.hold_future,
        installed_handlers=signals.installed_handlers,
        is_from_signal=signals.is_from_signal,
        load_asyncio=_load_asyncio,
        log_callback_error=report.log_callback_error,
        log_error=report.log_error,
        map_length_hint=maps.map_length_hint,
        note_standard_wait=standard_waits.note_standard_wait,
        patched_submit=patched.patched_submit,
        release_held_futures=overrides.release_held_futures,
        report_failure=report.report_failure,
        report_uncaught=report.report_uncaught,
        standard_executor=thread.ThreadPoolExecutor,
        submit_inside_override=overrides.submit_inside_override,
        timedelta=datetime.timedelta,
    )
)
