import asyncio
import concurrent.futures
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures._base import DoneAndNotDoneFutures
from datetime import timedelta
from typing import Any, Final, Generic, ParamSpec, Self, TypeAlias, TypeVar, final

from typing_extensions import disjoint_base

from ._crew import Crew
from ._future import Future, ScheduledFuture
from ._settings import Sizing
from ._view import ExecutorView

_P = ParamSpec("_P")
_T = TypeVar("_T")
_F = TypeVar("_F", bound=concurrent.futures.Future[Any])
_Seconds: TypeAlias = float | timedelta
_Counts: TypeAlias = tuple[int, int, int, int, int, int, int, int, int, int, int]
_Histogram: TypeAlias = tuple[int, float, tuple[tuple[float, int], ...]]

MAX_WORKERS: Final[int]

def bind(namespace: object, /) -> None: ...
def trust_submit(function: object, /) -> None: ...
def set_main_thread(ident: int, /) -> None: ...
def begin_exit() -> None: ...
def seconds(value: _Seconds, name: str, allow_negative: bool = False, /) -> float: ...
def sleep(seconds: _Seconds, /) -> None: ...
def interrupted() -> bool: ...
def wait(
    fs: Iterable[concurrent.futures.Future[_T]],
    timeout: _Seconds | None = None,
    return_when: str = "ALL_COMPLETED",
) -> DoneAndNotDoneFutures[_T]: ...
def as_completed(fs: Iterable[_F], timeout: _Seconds | None = None) -> Iterator[_F]: ...

# The methods that it shares with the standard future are typed by tpool.Future's other base.
@disjoint_base
class FutureBase:
    def interrupt(self) -> bool: ...
    def _delay(self) -> float: ...
    def _join(self) -> None: ...

@final
class Task:
    @property
    def fn(self) -> Callable[..., Any]: ...
    @property
    def args(self) -> tuple[Any, ...]: ...
    @property
    def kwargs(self) -> dict[str, Any]: ...
    @property
    def future(self) -> Future[Any] | None: ...
    def run(self) -> None: ...

@final
class Ticket:
    def __call__(self, *args: object, **kwargs: object) -> None: ...
    def arm(self, thread: threading.Thread, /) -> None: ...
    def revoke(self) -> None: ...

@final
class MapIterator(Generic[_T]):
    def __iter__(self) -> Self: ...
    def __next__(self) -> _T: ...
    def __length_hint__(self) -> int: ...
    def close(self) -> None: ...

@final
class Engine:
    def __new__(
        cls,
        crew: Crew,
        sizing: Sizing,
        queue: int,
        queue_first: bool,
        timings: bool,
        block_timeout: float,
        daemon: bool,
        propagate_context: bool,
        log_unread_errors: bool,
        stop_on_error: bool,
        before_execute: Callable[..., object] | None,
        after_execute: Callable[..., object] | None,
    ) -> Self: ...
    @property
    def sizing(self) -> Sizing: ...
    @property
    def state(self) -> int: ...
    @property
    def queued(self) -> int: ...
    @property
    def broken(self) -> BaseException | None: ...
    def resize(self, expected: Sizing, sizing: Sizing, /) -> bool: ...
    def prestart(self) -> bool: ...
    def shutdown(self, cancel_futures: bool, /) -> None: ...
    def stop(self) -> list[Task]: ...
    def await_termination(self, timeout: _Seconds | None, /) -> bool: ...
    def take(self, timeout: _Seconds | None, /) -> list[Task]: ...
    def drain(self) -> list[Task]: ...
    def stats(self) -> tuple[int, _Counts, tuple[_Histogram, ...]]: ...
    def running(self) -> list[tuple[threading.Thread, Callable[..., Any], float | None]]: ...

@disjoint_base
class Submitter:
    _tpool_engine: Engine
    def submit(
        self, fn: Callable[_P, _T], /, *args: _P.args, **kwargs: _P.kwargs
    ) -> Future[_T]: ...
    def execute(self, fn: Callable[_P, object], /, *args: _P.args, **kwargs: _P.kwargs) -> None: ...
    def run(
        self, fn: Callable[_P, _T], /, *args: _P.args, **kwargs: _P.kwargs
    ) -> asyncio.Future[_T]: ...
    def map(
        self,
        fn: Callable[..., _T],
        *iterables: Iterable[Any],
        timeout: _Seconds | None = None,
        chunksize: int = 1,
        buffersize: int | None = None,
    ) -> MapIterator[_T]: ...
    def map_unordered(
        self,
        fn: Callable[..., _T],
        *iterables: Iterable[Any],
        timeout: _Seconds | None = None,
        buffersize: int | None = None,
        return_exceptions: bool = False,
    ) -> MapIterator[_T]: ...
    def options(
        self,
        *,
        priority: float | None = None,
        delay: _Seconds | None = None,
        front: bool | None = None,
    ) -> ExecutorView: ...
    def _tpool_within(self, timeout: float, /) -> ExecutorView: ...

class Scheduler(Submitter):
    def schedule(
        self, delay: _Seconds, fn: Callable[_P, _T], /, *args: _P.args, **kwargs: _P.kwargs
    ) -> ScheduledFuture[_T]: ...
    def schedule_at_fixed_rate(
        self,
        initial_delay: _Seconds,
        period: _Seconds,
        fn: Callable[_P, object],
        /,
        *args: _P.args,
        **kwargs: _P.kwargs,
    ) -> ScheduledFuture[None]: ...
    def schedule_with_fixed_delay(
        self,
        initial_delay: _Seconds,
        delay: _Seconds,
        fn: Callable[_P, object],
        /,
        *args: _P.args,
        **kwargs: _P.kwargs,
    ) -> ScheduledFuture[None]: ...
