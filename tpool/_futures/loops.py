"""What the extension needs of an event loop to let results and their callbacks share handles.

A loop is of a known kind if it is uvloop's, or queues and runs handles with asyncio's own methods.
"""

import asyncio
import gc
import sys
from asyncio import BaseEventLoop, Handle, base_events, events, format_helpers
from collections import deque
from collections.abc import Callable
from contextvars import Context
from typing import Any

from .._support.bodies import is_defined_in

_standard_run: object = Handle._run if is_defined_in(Handle._run, events) else None
_standard_call_soon: object = (
    BaseEventLoop.call_soon if is_defined_in(BaseEventLoop.call_soon, base_events) else None
)


def needs_handles(loop: Any) -> Any:
    """Return whether each callback needs a handle of its own now, on a loop of a known kind.

    Debug mode and monitors time each handle, and a loop that is stopping runs no new one.
    """
    call_soon = getattr(loop.call_soon, "__func__", loop)
    if call_soon is _standard_call_soon:
        return loop._debug or loop._stopping or Handle._run is not _standard_run
    if not _is_uvloop(loop):
        return True
    return call_soon is not sys.modules["uvloop"].loop.Loop.call_soon or loop.get_debug()


def _is_uvloop(loop: object) -> bool:
    return type(loop) is getattr(sys.modules.get("uvloop"), "Loop", None)


def ready_handles(loop: Any) -> deque[object] | None:
    """Return the loop's queue of handles that are ready to run, or None if its kind is unknown.

    It also notes the loop's original call_soon_threadsafe, by which the extension tells a patch.
    """
    ready: deque[object] | None = getattr(loop, "_tpool_ready", None)
    if ready is None and (ready := _find_ready_handles(loop)) is not None:
        loop._tpool_wake = _original_wake(loop)
        loop._tpool_ready = ready
    return ready


def _original_wake(loop: Any) -> object:
    if _is_uvloop(loop):
        return sys.modules["uvloop"].loop.Loop.call_soon_threadsafe
    return loop.call_soon_threadsafe.__func__


def _find_ready_handles(loop: Any) -> Any:
    if _is_uvloop(loop):
        # The queue is in a C field, which only the garbage collector is shown.
        probe = loop.call_soon(int)
        queues = (each for each in gc.get_referents(loop) if type(each) is deque)
        return next((queue for queue in queues if probe in queue), None)
    for name in ("call_soon", "call_soon_threadsafe", "_call_soon", "_run_once"):
        if not is_defined_in(getattr(getattr(loop, name, None), "__func__", None), base_events):
            return None
    return loop._ready if type(loop._ready) is deque else None


def report_to_loop(
    error: BaseException, call: tuple[Context, Callable[[Any], object], asyncio.Future[Any]]
) -> None:
    """Report a callback's exception as its handle would have."""
    context, callback, future = call
    loop = future.get_loop()
    source = format_helpers._format_callback_source(callback, (future,))
    handle = Handle(callback, (future,), loop, context)
    report = {"message": f"Exception in callback {source}", "exception": error, "handle": handle}
    # The present context is the delivery's, which may be that of some other caller.
    context.copy().run(loop.call_exception_handler, report)
