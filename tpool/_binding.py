"""Gives the extension the classes and helpers that are written in Python.

The extension imports nothing from the package. EACH_BOUND in csrc/python/support/state.h lists
the same names, and those that are bound later.
"""

import _thread
import concurrent.futures
from concurrent.futures import thread

from . import _core
from ._compat import overrides, patched, standard_waits
from ._futures import future, group, interruption, task
from ._pool import maps, options, view
from ._support import checks, errors, report, signals


def _do_nothing() -> None:
    """Entering a Python function is what lets signal handlers and other threads run."""


def _load_asyncio() -> None:
    """Called by the first run(), since asyncio is slow to import."""
    from asyncio import get_running_loop

    from ._futures.aio import RunFuture
    from ._futures.loops import needs_handles, ready_handles, report_to_loop

    _core.bind({"get_running_loop": get_running_loop, "needs_handles": needs_handles})
    _core.bind({"ready_handles": ready_handles, "report_to_loop": report_to_loop})
    _core.bind({"RunFuture": RunFuture})  # last, since it tells other threads that all is there


class _ThisThread(_thread._local):
    """The extension hides `bridge` with a weak reference to the thread's latest asyncio bridge."""

    bridge: object = type(None)  # calling it gives None, as calling a dead reference does


_core.bind(
    {
        "BrokenThreadPool": thread.BrokenThreadPool,
        "CallWithOptions": overrides.CallWithOptions,
        "CancelledError": concurrent.futures.CancelledError,
        "Condition": future.Condition,
        "DeadlockError": errors.DeadlockError,
        "Future": future.Future,
        "Group": group.Group,
        "Interrupted": errors.Interrupted,
        "QueueTimeout": errors.QueueTimeout,
        "RejectedError": errors.RejectedError,
        "Relay": future.Relay,
        "ScheduledFuture": future.ScheduledFuture,
        "Task": task.Task,
        "TaskGroup": view.TaskGroup,
        "TaskInterrupted": errors.TaskInterrupted,
        "TaskTimeout": errors.TaskTimeout,
        "View": view.ExecutorView,
        "as_exception": errors.as_exception,
        "call_override": overrides.call_override,
        "cancelled_future": future.cancelled_future,
        "checked_option": options.checked_option,
        "do_nothing": _do_nothing,
        "hold_future": overrides.hold_future,
        "installed_handlers": signals.installed_handlers,
        "is_from_signal": signals.is_from_signal,
        "load_asyncio": _load_asyncio,
        "log_callback_error": report.log_callback_error,
        "log_error": report.log_error,
        "map_length_hint": maps.map_length_hint,
        "note_standard_wait": standard_waits.note_standard_wait,
        "patched_submit": patched.patched_submit,
        "raise_from_stop": maps.raise_from_stop,
        "release_held_futures": overrides.release_held_futures,
        "report_failure": report.report_failure,
        "report_uncaught": report.report_uncaught,
        "run_interrupt_callbacks": interruption.run_interrupt_callbacks,
        "seconds": checks.seconds,
        "standard_executor": thread.ThreadPoolExecutor,
        "submit_inside_override": overrides.submit_inside_override,
        "this_thread": _ThisThread(),
        "warn_of_task": report.warn_of_task,
    }
)
