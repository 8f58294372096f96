"""Letting a patch on the standard ThreadPoolExecutor.submit wrap a tpool's tasks.

Tracing libraries patch that method to wrap each call in its submitter's context. So while it is
patched, every task goes through it. If the task has options, the call that the patch hands to the
original is only captured. It is admitted once the patch has returned, which shows which call the
options are for. A patch may also call the original later, or on another thread. So it is given the
function inside a CallWithOptions, which brings the options along or else refuses to run.

The original is reached in one of two ways. If the function can be found, it is given a body that
comes straight here. Otherwise its own body runs, and ends in `_work_queue.put`.

What belongs to one submission is found on the call stack. A thread-local would be mixed up by
greenlets and signal handlers.
"""

import concurrent.futures
import functools
import operator
import sys
import weakref
from collections.abc import Callable
from concurrent.futures import thread as standard
from types import FrameType, FunctionType
from typing import Any, TypeGuard

from .. import _core
from .._futures.future import AnyFuture, Future, mirror
from .._support.bodies import copy_of, replace_body
from .overrides import CallWithOptions, Options, has_own_options, submit_with_own_options

Standard = standard.ThreadPoolExecutor
Submit = Callable[..., AnyFuture]
Call = list[Any]  # a future that stands in for the task's, fn, args and kwargs
# An executor, its view, whether that has no options, and the captured calls.
UnderWay = tuple[Any, _core.Submitter, bool, list[Call]]
_STANDARD_METHODS = vars(Standard)
_STANDARD_FIELDS = set(vars(concurrent.futures.Future()))


class Exempt(functools.partial[Any]):
    """A call that the patch must not see: it has seen it already, or never would without tpool."""

    __slots__ = ()


def patched_submit(direct: _core.Submitter, fn: Any, /, *args: Any, **kwargs: Any) -> AnyFuture:
    """Submit the call through the patch, and then to `direct`, which has its options."""
    patch = _STANDARD_METHODS["submit"]
    if (
        (patch is not _original.patch and not _original.adapt_to(patch))
        or type(fn) is Exempt
        or standard._shutdown  # the standard body would refuse even a daemon pool
        or (_postponed and _postponed_here() is not None)  # or wait for a lock that we hold
    ):
        return direct.submit(fn, *args, **kwargs)
    executor, is_plain, _, _ = direct._tpool_description
    options = None if is_plain else Options(direct)
    if options is not None and options.are_for_the_task:
        fn = CallWithOptions(fn, options)
    captured: list[Call] = []
    under_way: UnderWay | None = executor, direct, is_plain, captured  # read by _under_way
    bound = patch.__get__(executor, Standard) if hasattr(patch, "__get__") else patch
    returned: AnyFuture = bound(fn, *args, **kwargs)
    under_way = None  # noqa: F841
    if not captured:
        return returned
    options = options or Options(direct)
    if len(captured) == 1 and captured[0][0] is returned and not options.are_applied:
        del returned  # so that the stand-in is seen to be unused
        return _admit(executor, functools.partial(_submit_with, options), captured.pop())
    return _admit_several(options, captured, returned)


def _submit_with(options: Options, fn: Any, /, *args: Any, **kwargs: Any) -> Any:
    options.are_applied = True
    return options.view.submit(fn, *args, **kwargs)


def _submit_candidate(options: Options, fn: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Submit a call that may be the caller's. The options count as applied once it starts."""

    def candidate(*args: Any, **kwargs: Any) -> Any:
        options.are_applied = True
        return fn(*args, **kwargs)

    return options.view.submit(candidate if options.affects_scheduling else fn, *args, **kwargs)


def _admit_several(options: Options, calls: list[Call], returned: AnyFuture) -> AnyFuture:
    """The options are for the function that has come back as it is, or else for the call whose
    future was returned. If there is neither, any call may be the one."""
    executor = options.executor
    has_come_back = options.are_applied or any(
        has_own_options(executor, call[1]) and call[1]._tpool_options is options for call in calls
    )
    returned_call = next((call for call in calls if call[0] is returned), None)
    for call in calls:
        if has_come_back or (returned_call is not None and call is not returned_call):
            future = _admit_without_options(executor, call)
        else:
            submit = _submit_with if call is returned_call else _submit_candidate
            future = _admit(executor, functools.partial(submit, options), call)
        if call is returned_call:
            returned = future
    return returned


def _admit_without_options(executor: Any, call: Call) -> AnyFuture:
    """Admit the call with no options, unless its function is a CallWithOptions."""
    if not _is_unpatched(Standard.submit) and not has_own_options(executor, call[1]):
        call[1] = Exempt(operator.call, call[1])
    return _admit(executor, functools.partial(_core.Submitter.submit, executor), call)


def _admit(executor: Any, submit: Submit, call: Call) -> AnyFuture:
    """Submit the call. Copy the stand-in future's attributes, and mirror into it if in use."""
    stand_in, fn, args, kwargs = call
    if has_own_options(executor, fn):
        submit = submit_with_own_options
    notes, call[0] = stand_in.__dict__, None
    if not stand_in._done_callbacks:
        stand_in = weakref.ref(stand_in)
        stand_in = stand_in()  # None, unless someone else holds it
    try:
        future = submit(fn, *args, **kwargs)
    except BaseException:
        if stand_in is not None:
            stand_in.cancel()
        raise
    if notes:
        for name in notes.keys() - _STANDARD_FIELDS:
            vars(future)[name] = notes[name]
    if stand_in is not None:
        if isinstance(future, Future):
            future._mark_read()  # its exception may be read through the stand-in instead
        future.add_done_callback(functools.partial(mirror, stand_in))
        stand_in.add_done_callback(functools.partial(_mirror_cancel, weakref.ref(future)))
    return future


def _mirror_cancel(ours: Callable[[], AnyFuture | None], stand_in: AnyFuture) -> None:
    if stand_in.cancelled() and (future := ours()) is not None:
        future.cancel()


def _under_way(executor: Any, frame: FrameType | None) -> UnderWay | None:
    """Return the innermost submission to this executor that is in its patch."""
    while frame is not None:
        if frame.f_code is _SUBMISSION:
            found: UnderWay | None = frame.f_locals.get("under_way")
            if found is not None and found[0] is executor:
                return found
        frame = frame.f_back
    return None


_SUBMISSION = patched_submit.__code__

# The fast path: the original function is given another code object


def _is_unpatched(submit: object) -> TypeGuard[FunctionType]:
    """Judge by its code object, because ddtrace keeps the function and swaps its code."""
    return (
        type(submit) is FunctionType
        and submit.__globals__ is vars(standard)
        and ("_work_queue" in submit.__code__.co_names or submit.__code__ is _short_body.__code__)
    )


def _short_body(self: Any, fn: Any, /, *args: Any, **kwargs: Any) -> Any:
    return _tpool_submit(self, fn, args, kwargs)


def _tpool_submit(executor: Any, fn: Any, args: Any, kwargs: Any) -> Any:
    if not isinstance(executor, _core.Submitter):
        return _original.copy(executor, fn, *args, **kwargs)
    if has_own_options(executor, fn):
        return submit_with_own_options(fn, *args, **kwargs)
    found = _under_way(executor, sys._getframe(1).f_back)
    if found is not None and found[2]:
        return found[1].submit(fn, *args, **kwargs)
    stand_in: AnyFuture = Future()
    if found is not None:
        found[3].append([stand_in, fn, args, kwargs])
    else:
        _admit_without_options(executor, [stand_in, fn, args, kwargs])
    return stand_in


def _unwrapped(function: Any) -> Any:
    """Like inspect.unwrap, which is slow to import and raises if the chain is endless."""
    for _ in range(100):
        if not hasattr(function, "__wrapped__"):
            break
        function = function.__wrapped__
    return function


class _Original:
    """The standard function. It has the short body from a patch's first task until it is gone."""

    patch: object = None  # the wrapper that was last seen in its place
    function: Any = None
    copy: Any = None  # with the standard body, for standard pools

    def adapt_to(self, submit: Any) -> bool:
        """Return whether `submit` is a patch."""
        if self.function is None:
            copy = copy_of(innermost := _unwrapped(submit))
            # It has the short body if another thread has got here first.
            if _is_unpatched(copy) and copy.__code__ is not _short_body.__code__:
                self.copy, self.function = copy, innermost
        if _is_unpatched(submit):
            self.patch = None
            if submit.__code__ is _short_body.__code__:
                submit.__code__ = self.copy.__code__
            _core.bind({"standard_submit": submit, "standard_code": submit.__code__})
            return False
        if submit is not self.function:  # whose code may be swapped back
            self.patch = submit
            if _is_unpatched(self.function):
                replace_body(self.function, _short_body)
        return True


_original = _Original()

# The slow path: the standard body, which holds a lock that the whole process shares

# For each frame that is inside `with _shutdown_lock`: the calls that nobody has captured.
_postponed: dict[FrameType, list[tuple[Any, Call]]] = {}


def _postponed_here() -> list[tuple[Any, Call]] | None:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if frame in _postponed:
            return _postponed[frame]
        frame = frame.f_back
    return None


def put_work_item(executor: Any, item: Any) -> None:
    """`_work_queue.put`. It is also reached when someone calls the standard method directly."""
    task = item.task if hasattr(item, "task") else (item.fn, item.args, item.kwargs)
    call = [item.future, *task]
    if (found := _under_way(executor, sys._getframe(1))) is not None:
        found[3].append(call)
    elif (postponed := _postponed_here()) is not None:
        postponed.append((executor, call))
    else:
        _admit_without_options(executor, call)


class ShutdownLock:
    """`_shutdown_lock`. It locks nothing: it marks the stretch where the shared lock is held."""

    def __enter__(self) -> None:
        frame = sys._getframe(1)
        self._frame = None if frame in _postponed else frame
        _postponed.setdefault(frame, [])

    def __exit__(self, *exc_info: object) -> None:
        frame, self._frame = self._frame, None
        for executor, call in _postponed.pop(frame) if frame else ():
            if (outer := _postponed_here()) is not None:
                outer.append((executor, call))
            else:
                _admit_without_options(executor, call)


if _is_unpatched(Standard.submit):
    _original.adapt_to(Standard.submit)
