"""Letting the standard ThreadPoolExecutor.submit run on a tpool.

Tracing libraries patch that method to wrap each call in its submitter's context. So while it is
patched, every task goes through it. Its own body ends in `_work_queue.put`, under a lock that the
whole process shares: there the wrapped call is only captured, to be admitted afterwards.
"""

import functools
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from concurrent.futures import thread as standard
from types import FunctionType
from typing import Any

from .. import _core
from .._futures.future import AnyFuture, mirror

Standard = standard.ThreadPoolExecutor
_STANDARD_FIELDS = set(vars(Future()))


class _ThisThread(threading.local):
    capturing: tuple[object, list[Any]] | None = None  # an executor, and its work items
    under_lock: list[Any] | None = None  # inside the standard body: items that nobody captures


_this_thread = _ThisThread()


def _is_unpatched(submit: object) -> bool:
    """By its body, because ddtrace keeps the function and swaps its code."""
    return (
        type(submit) is FunctionType
        and submit.__globals__ is vars(standard)
        and "_work_queue" in submit.__code__.co_names
    )


def patched_submit(executor: Any, direct: _core.Submitter) -> Callable[..., AnyFuture]:
    """Return a submit() that goes through the patch, and then to `direct`."""
    submit = vars(Standard).get("submit")
    if _is_unpatched(submit):
        _core.trust_submit(submit)
        return direct.submit
    # The standard body would wait for a lock that this thread holds, or refuse a daemon pool.
    if _this_thread.under_lock is not None or standard._shutdown:
        return direct.submit
    return functools.partial(_submit_through_patch, executor, direct)


class _Captured:
    """A standard work item's call. Its future lives on only if someone else has a use for it."""

    __slots__ = ("_kept_for_its_callbacks", "call", "future", "is_returned", "notes")

    def __init__(self, item: Any, returned: object = None) -> None:
        self.call = item.task if hasattr(item, "task") else (item.fn, item.args, item.kwargs)
        fields = vars(item.future)
        self.notes = None
        if len(fields) > len(_STANDARD_FIELDS):
            self.notes = {name: fields[name] for name in fields.keys() - _STANDARD_FIELDS}
        self.is_returned = item.future is returned
        self.future = weakref.ref(item.future)
        self._kept_for_its_callbacks = item.future if item.future._done_callbacks else None

    def admit(self, submit: Callable[..., AnyFuture]) -> AnyFuture:
        """Submit the call. Our future gets what the patch noted on theirs, which follows it."""
        fn, args, kwargs = self.call
        theirs = self.future()
        try:
            future = submit(fn, *args, **kwargs)
        except BaseException:
            if theirs is not None:
                theirs.cancel()
            raise
        if self.notes:
            vars(future).update(self.notes)
        if theirs is not None:
            future.add_done_callback(functools.partial(mirror, theirs))
            if not self.is_returned:  # the caller reads theirs, which tpool cannot observe
                future.add_done_callback(_mark_as_read)
            theirs.add_done_callback(functools.partial(_mirror_cancel, weakref.ref(future)))
        return future


def _submit_through_patch(
    executor: Any, direct: _core.Submitter, fn: Any, /, *args: Any, **kwargs: Any
) -> AnyFuture:
    outer = _this_thread.capturing
    items: list[Any] = []
    try:
        _this_thread.capturing = executor, items
        returned: Any = Standard.submit(executor, fn, *args, **kwargs)
    finally:
        _this_thread.capturing = outer
    captured = []
    while items:
        captured.append(_Captured(items.pop(0), returned))
    for each in captured:
        if each.is_returned:
            del returned  # the caller gets ours instead
            returned = each.admit(direct.submit)
        else:
            each.admit(direct.submit)
    future: AnyFuture = returned
    return future


def _mark_as_read(future: AnyFuture) -> None:
    if not future.cancelled():
        future.exception()


def _mirror_cancel(ours: Callable[[], AnyFuture | None], theirs: AnyFuture) -> None:
    if theirs.cancelled() and (future := ours()) is not None:
        future.cancel()


def put_work_item(executor: Any, item: Any) -> None:
    """`_work_queue.put`. It is also reached when someone calls the standard method directly."""
    capturing = _this_thread.capturing
    if capturing is not None and capturing[0] is executor:
        capturing[1].append(item)
    elif _this_thread.under_lock is not None:
        _this_thread.under_lock.append((executor, item))
    else:
        _Captured(item).admit(functools.partial(_core.Submitter.submit, executor))


class ShutdownLock:
    """`_shutdown_lock`. It locks nothing: it marks the stretch where the shared lock is held."""

    def __enter__(self) -> None:
        self._outer, _this_thread.under_lock = _this_thread.under_lock, []

    def __exit__(self, *exc_info: object) -> None:
        postponed, _this_thread.under_lock = _this_thread.under_lock, self._outer
        for executor, item in postponed or ():
            put_work_item(executor, item)


if _is_unpatched(Standard.submit):
    _core.trust_submit(Standard.submit)
