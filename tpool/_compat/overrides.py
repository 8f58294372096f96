"""Getting a task's options through an overridden `submit`, which has no parameter for them.

The override is given the function inside a CallWithOptions. If that comes back to the pool as it
is, on any thread, the task gets its options then. If the override wraps it, the options go to the
future that the override returns. Until it has returned, it is not known which future that will be,
so whatever it submits meanwhile is held: made, but not yet offered to the pool.

A CallWithOptions that is run although its options were never applied raises instead.
"""

import collections
import contextvars
import threading
import weakref
from collections.abc import Callable
from typing import Any

from .._futures.future import AnyFuture

Submit = Callable[..., AnyFuture]

_LOST_OPTIONS = (
    "an overridden or patched submit() has hidden which task the options are for: it must pass the "
    "function to the original submit() as it is, or return the future that the original gave it, "
    "without waiting for that and without changing threads"
)


class Options:
    """One submission's options, and whether they have been applied to a task."""

    __slots__ = ("affects_scheduling", "are_applied", "context", "executor", "view", "was_refused")

    def __init__(self, view: Any) -> None:
        self.view = view
        self.executor, _, self.affects_scheduling, self.context = view._tpool_description
        self.are_applied = self.was_refused = False

    @property
    def are_for_the_task(self) -> bool:
        """Whether any affects the task itself, and not only how its caller waits for room."""
        return self.affects_scheduling or self.context is not None


class CallWithOptions:
    """A proxy for a task's function. It has the function's attributes, and is equal to it."""

    __slots__ = ("__weakref__", "__wrapped__", "_tpool_options")

    def __init__(self, fn: Callable[..., Any], options: Options) -> None:
        self.__wrapped__, self._tpool_options = fn, options

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        options = self._tpool_options
        if options.are_applied:
            return self.__wrapped__(*args, **kwargs)
        if options.affects_scheduling or options.context is None:
            options.was_refused = True
            raise RuntimeError(_LOST_OPTIONS)
        return options.context.copy().run(self.__wrapped__, *args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "__wrapped__"), name)

    def __eq__(self, other: object) -> bool:
        return self.__wrapped__ == (other.__wrapped__ if type(other) is CallWithOptions else other)

    def __hash__(self) -> int:
        return hash(self.__wrapped__)

    def __repr__(self) -> str:
        return repr(self.__wrapped__)


class _OpenCall:
    """An override's call in progress. Copied contexts keep it alive, so it is emptied after."""

    __slots__ = ("held", "holds", "options", "thread")

    def __init__(self, options: Options, holds: bool) -> None:
        self.options: Options | None = options
        self.holds = holds
        self.held = collections.deque[AnyFuture]()
        self.thread = threading.get_ident()

    def admit_held(self, options: Options, chosen: AnyFuture | None = None) -> None:
        """Offer the held futures to the pool, in order. Only `chosen` gets the task's options."""
        while self.held:
            future = self.held.popleft()
            options.are_applied |= future is chosen
            view = options.view if future is chosen else options.view._tpool_for_helpers(False)
            try:
                _outside_override(view._tpool_admit, future)
            except BaseException:
                future.cancel()
                self.cancel_held()
                raise

    def cancel_held(self) -> None:
        while self.held:
            self.held.popleft().cancel()


# A context variable, because each greenlet has its own.
_open_call = contextvars.ContextVar[_OpenCall | None]("tpool_open_call", default=None)


def call_override(view: Any, fn: Any, /, *args: Any, **kwargs: Any) -> AnyFuture:
    """Submit the call through the override, and then to `view`, which has its options."""
    options = Options(view)
    call = _OpenCall(options, holds=options.are_for_the_task)
    if call.holds:
        fn = CallWithOptions(fn, options)
    token = _open_call.set(call)
    try:
        returned: AnyFuture = options.executor.submit(fn, *args, **kwargs)
    except BaseException:
        call.admit_held(options)
        raise
    finally:
        call.options = None
        _open_call.reset(token)
    if call.holds and not options.are_applied:
        stand_in = weakref.ref(fn)
        del fn
        _apply_to_returned(call, options, returned, stand_in() is not None)
    return returned


def _apply_to_returned(
    call: _OpenCall, options: Options, returned: AnyFuture, can_still_run: bool
) -> None:
    is_the_pools = getattr(returned, "_tpool_pool", None) is options.executor._tpool_pool
    if any(future is returned for future in call.held):
        call.admit_held(options, returned)
    elif can_still_run and len(call.held) == 1 and not is_the_pools:
        call.admit_held(options, call.held[0])  # the override follows it with a future of its own
    elif options.affects_scheduling and (
        options.was_refused or (can_still_run and (is_the_pools or call.held))
    ):
        call.cancel_held()
        returned.cancel()
        raise RuntimeError(_LOST_OPTIONS)
    else:  # it has submitted nothing of the caller's, or will do so later
        call.admit_held(options)


def _current_call() -> tuple[_OpenCall, Options] | None:
    call = _open_call.get()
    if call is None or call.options is None or call.thread != threading.get_ident():
        return None
    return call, call.options


def _outside_override(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Admission can run a rejection handler, or the task itself. What those submit is their own."""
    token = _open_call.set(None)
    try:
        return function(*args, **kwargs)
    finally:
        _open_call.reset(token)


def has_own_options(executor: Any, fn: Any) -> bool:
    return type(fn) is CallWithOptions and fn._tpool_options.executor is executor


def submit_with_own_options(fn: CallWithOptions, /, *args: Any, **kwargs: Any) -> Any:
    """Submit a CallWithOptions that the override or patch has passed on unwrapped."""
    release_held_futures()
    fn._tpool_options.are_applied = True
    return _outside_override(fn._tpool_options.view.submit, fn.__wrapped__, *args, **kwargs)


def submit_inside_override(executor: Any, fn: Any, /, *args: Any, **kwargs: Any) -> Any:
    """The executor's own submit(), while some override of it has a call with options."""
    if has_own_options(executor, fn):
        return submit_with_own_options(fn, *args, **kwargs)
    call, options = _current_call() or (None, None)
    if call is None or options is None or options.executor is not executor:
        return executor._tpool_for_helpers(False).submit(fn, *args, **kwargs)
    if call.holds and not options.are_applied:
        return options.view._tpool_for_helpers(True).submit(fn, *args, **kwargs)
    return _outside_override(options.view._tpool_for_helpers(False).submit, fn, *args, **kwargs)


def hold_future(future: AnyFuture) -> None:
    """Called for each future that a holding view makes."""
    if current := _current_call():
        current[0].held.append(future)
    else:  # a patch on the standard submit has kept the view for later
        raise RuntimeError(_LOST_OPTIONS)


def release_held_futures() -> None:
    """Called before a wait for a held future, which would otherwise never end."""
    if current := _current_call():
        current[0].admit_held(current[1])
