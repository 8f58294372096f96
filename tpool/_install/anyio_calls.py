"""AnyIO's run_sync_in_worker_thread on a tpool, with the meaning of each of its two designs.

The pool has no limit of its own: AnyIO's limiter decides how many calls run, as before.
"""

import asyncio
import contextlib
import math
import os
import threading
import time
import types
from asyncio import current_task, get_running_loop
from collections.abc import Callable, Generator
from contextvars import Context, copy_context
from importlib import import_module
from typing import Any
from weakref import ref

from .._compat.patched import Exempt
from .._inspect.names import calls_first_argument
from .._pool.executor import ThreadPoolExecutor
from .._support.green import is_green
from .futures import Future


@types.coroutine
def _checkpoint() -> Generator[None]:
    """What asyncio.sleep(0) comes to."""
    yield


class _Calls:
    """What the designs share. It reads each private name here, before anything is replaced.

    Between two calls a request evicts this code from the processor's caches, so each frame and
    object that it does without saves several times what a tight loop would suggest.
    """

    def __init__(self, module: Any) -> None:
        lowlevel = import_module("anyio.lowlevel")
        sniffio = import_module("anyio._core._eventloop").sniffio
        self.backend = module.AsyncIOBackend
        self.original = self.backend.run_sync_in_worker_thread
        self.scope_class, self.limiter_class = module.CancelScope, module.CapacityLimiter
        self.would_block, self.thread_locals = module.WouldBlock, module.threadlocals
        self.is_cancelled = module.CancelScope._effectively_cancelled.fget
        self.library_var = sniffio and sniffio.current_async_library_cvar
        self.token_class, self.run_vars = lowlevel.EventLoopToken, lowlevel._run_vars
        # The plain dictionaries inside two weak ones, whose keys are weak references.
        self.states_by_task, self.vars_by_loop = module._task_states.data, self.run_vars.data
        self.limiter_var = module._default_thread_limiter
        self.backend_methods = vars(self.backend)
        self.limiter_method = self.backend_methods["current_default_thread_limiter"]
        self.exempt_work = Exempt(self.work)  # a patch on submit never saw AnyIO's threads

    def default_limiter(self) -> Any:
        """Unless it is patched, AnyIO's method comes to this, after finding out which loop runs."""
        if self.backend_methods["current_default_thread_limiter"] is self.limiter_method:
            variables = self.vars_by_loop.get(ref(get_running_loop()))
            if variables and (limiter := variables.get(self.limiter_var)) is not None:
                return limiter
        return self.backend.current_default_thread_limiter()

    def current_scope(self) -> Any:
        """A task that is in no scope cannot be cancelled by one, and so needs no shield."""
        task = current_task()
        state = task and self.states_by_task.get(ref(task))
        return state and state.cancel_scope

    def take_token(self, limiter: Any, borrower: object, scope: Any) -> bool:
        """Do what `acquire` would, if that is only to yield once more: the call yields anyway."""
        if type(limiter) is not self.limiter_class or (scope and self.is_cancelled(scope)):
            return False
        try:
            limiter.acquire_on_behalf_of_nowait(borrower)
        except self.would_block:
            return False
        return True

    def start(
        self, pool: ThreadPoolExecutor, future: Future, func: Any, args: Any, scope: Any
    ) -> Any:
        context, loop = copy_context(), future.get_loop()
        if self.library_var and self.library_var.get() is not None:
            context.run(self.library_var.set, None)
        token = getattr(loop, "_tpool_token", None) or self.new_token(loop)
        return pool._tpool_run(loop, future, self.exempt_work, (func, args, context, token, scope))

    def new_token(self, loop: Any) -> Any:
        """Only the loop itself can keep its token without being kept alive by it."""
        token = self.token_class(self.backend, loop)
        with contextlib.suppress(AttributeError):
            loop._tpool_token = token
        return token

    @calls_first_argument
    def work(
        self, func: Callable[..., Any], args: Any, context: Context, token: Any, scope: Any
    ) -> Any:
        """On the worker. from_thread and check_cancelled read these two names."""
        names = self.thread_locals.__dict__
        names["current_token"], names["current_cancel_scope"] = token, scope
        try:
            return context.run(func, *args)
        finally:
            del names["current_token"], names["current_cancel_scope"]


def _new_pool(daemon: bool) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(
        math.inf,
        "anyio",
        keep_alive=10,
        allow_core_timeout=True,
        thread_factory=_named_as_in_anyio,
        daemon=daemon,
        propagate_context=False,
        log_unread_errors=False,
    )


def _named_as_in_anyio(target: Callable[[], object], name: str) -> threading.Thread:
    return threading.Thread(target=target, name="AnyIO worker thread", daemon=False)


class _Outcome(Future):
    """Unlike asyncio, AnyIO converts no exception but StopIteration."""

    __slots__ = ()

    def _copy_outcome(self) -> None:
        if self._source.cancelled():
            self.cancel()
        elif (error := self._source.exception()) is None:
            self.set_result(self._source.result())
        elif isinstance(error, StopIteration):
            replacement = RuntimeError("coroutine raised StopIteration")
            replacement.__cause__ = error
            self.set_exception(replacement)
        else:
            self.set_exception(error)


def _end_threads(pool: ThreadPoolExecutor) -> None:
    """AnyIO's idle threads are gone almost at once, and programs count on that.

    Ours take longer, so they are joined: briefly, since a thread-local's destructor may block.
    """
    pool.shutdown(wait=False)
    stats = pool.stats()
    if not stats.running and not stats.queued:
        deadline = time.monotonic() + 0.1
        for thread in tuple(pool._threads):
            thread.join(max(deadline - time.monotonic(), 0))


class Since412(_Calls):
    """The calling task holds the token, and leaves at once on Task.cancel().

    Each loop has its own threads, which end with its root task. Exit waits for them.
    """

    def __init__(self, module: Any) -> None:
        super().__init__(module)
        self.find_root_task = module.find_root_task

    def pool_for(self, loop: object) -> ThreadPoolExecutor:
        variables = self.run_vars.setdefault(loop, {})
        pool: ThreadPoolExecutor | None = variables.get(self)
        if pool is None:
            pool = variables[self] = _new_pool(daemon=False)
            self.find_root_task().add_done_callback(
                lambda _: _end_threads(variables.pop(self)), context=Context()
            )
        return pool

    async def run_sync(
        self, func: Any, args: Any, abandon_on_cancel: bool = False, limiter: Any = None
    ) -> Any:
        if is_green():
            return await self.original(func, args, abandon_on_cancel, limiter)
        await _checkpoint()
        limiter = limiter or self.default_limiter()
        task, scope = current_task(), self.current_scope()
        if not self.take_token(limiter, task, scope):
            await limiter.acquire()
        try:
            if scope is None:
                return await self.submit(func, args, None)
            with self.scope_class(shield=not abandon_on_cancel) as own:
                seen = own if abandon_on_cancel else own._parent_scope
                return await self.submit(func, args, seen)
        except _Refused:
            pass  # as once the main thread has returned, when AnyIO's own threads still serve
        else:
            return None
        finally:
            limiter.release_on_behalf_of(task)
        return await self.original(func, args, abandon_on_cancel, limiter)

    def submit(self, func: Any, args: Any, scope: Any) -> Any:
        try:
            return self.start(self.pool_for(get_running_loop()), _Outcome(), func, args, scope)
        except RuntimeError:
            raise _Refused from None


class _Refused(Exception):
    """The pool has refused a call, which has therefore not run."""


class _Loan(_Outcome):
    """Ends, and returns its token, only when the thread has finished.

    A task that is cancelled while it awaits this goes on waiting, and raises afterwards.
    """

    __slots__ = ("borrower", "limiter")
    borrower: object
    limiter: Any

    def cancel(self, msg: object = None) -> bool:
        return False

    def _deliver(self, result: Any, /) -> None:
        self.set_result(result)
        self.limiter.release_on_behalf_of(self.borrower)

    def _copy_outcome(self) -> None:
        if self._source.cancelled():  # someone has stopped the pool
            asyncio.Future.cancel(self)
        else:
            super()._copy_outcome()
            self.exception()  # that of an abandoned call is not logged
        self.limiter.release_on_behalf_of(self.borrower)


class Since417(_Calls):
    """The thread holds the token, and even Task.cancel() waits for it.

    All loops share the threads. Exit does not wait for them.
    """

    def __init__(self, module: Any) -> None:
        super().__init__(module)
        self.module, self.pool = module, _new_pool(daemon=True)
        self.note_own_threads()
        os.register_at_fork(after_in_child=self.note_own_threads)  # AnyIO renews them first

    def note_own_threads(self) -> None:
        """Whoever gives AnyIO other threads than these wants them used."""
        self.own_threads = self.module._threadpool

    async def run_sync(
        self, func: Any, args: Any, abandon_on_cancel: bool = False, limiter: Any = None
    ) -> Any:
        if is_green() or self.module._threadpool is not self.own_threads:
            return await self.original(func, args, abandon_on_cancel, limiter)
        await _checkpoint()
        limiter = limiter or self.default_limiter()
        borrower, scope = object(), self.current_scope()
        if not self.take_token(limiter, borrower, scope):
            await limiter.acquire_on_behalf_of(borrower)
        # No local holds the future: through the traceback, its exception would be on a cycle.
        if abandon_on_cancel:
            with self.scope_class() as own:
                return await _abandonable(self.lend(limiter, borrower, func, args, own))
        if scope is None:
            return await self.lend(limiter, borrower, func, args, None)
        with self.scope_class(shield=True) as own:
            return await self.lend(limiter, borrower, func, args, own._parent_scope)

    def lend(self, limiter: Any, borrower: object, func: Any, args: Any, scope: Any) -> Any:
        loan = _Loan()
        loan.limiter, loan.borrower = limiter, borrower
        try:
            return self.start(self.pool, loan, func, args, scope)
        except BaseException:
            limiter.release_on_behalf_of(borrower)
            raise


async def _abandonable(future: _Loan) -> Any:
    try:
        await asyncio.wait([future])
        return future.result()
    finally:
        del future
