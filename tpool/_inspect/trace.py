"""A pool's timeline, as a file in the Trace Event Format. The core records the events."""

import contextlib
import itertools
import os
import struct
import threading
from collections.abc import Iterator
from typing import Any, TextIO

from .. import _core
from .._support import checks
from .names import encodable, name_of_call, name_of_thread
from .survey import thread_view

# A tp_event: its time and value, and a slice's track and label, and then its kind.
_EVENT = struct.Struct("qqIHH")
_KINDS = [name.removeprefix("EVENT_").lower() for name in _core.EVENT_KINDS.split()]

_MAX_EVENTS = 2**26
# Of functions, and of workers. Any more go unnamed, so that the memory stays bounded.
_MAX_NAMES = 10_000
_BEGUN_EARLIER, _UNNAMED = 0, 1  # labels; the first is the core's


class Labels:
    """The names in one trace. Workers share it without a lock: each change is one atomic step."""

    def __init__(self) -> None:
        self.of_function: dict[str, int] = {}
        self.workers: dict[int, str] = {}  # by track
        self.begun_earlier: dict[int, str | None] = {}  # by track
        self._numbers = itertools.count(_UNNAMED + 1)

    def __call__(self, track: int, thread: threading.Thread, fn: Any, first: Any) -> int:
        """On a worker, before each call: return its label."""
        if track not in self.workers and len(self.workers) < _MAX_NAMES:
            self.workers[track] = name_of_thread(thread)
        name = name_of_call(fn, first)
        return self.of_function.get(name) or self._add(name)

    def _add(self, name: str) -> int:
        label = next(self._numbers)
        return self.of_function.setdefault(name, label) if label <= _MAX_NAMES else _UNNAMED

    def note_running(self, threads: list[tuple[Any, ...]]) -> None:
        for view in map(thread_view, threads):
            if view.job:
                self.workers[view.track] = name_of_thread(view.thread)
                self.begun_earlier[view.track] = view.job.name


def traced(
    pool: _core.Pool, path: str | os.PathLike[str], max_events: int
) -> contextlib.AbstractContextManager[None]:
    if not isinstance(path, str | bytes | os.PathLike):
        raise TypeError(f"path must be the name of a file, not {type(path).__name__}")
    if checks.whole_number("max_events", max_events, 1) > _MAX_EVENTS:
        raise ValueError(f"max_events must be at most {_MAX_EVENTS} (2**26), not {max_events}")
    return _tracing(pool, path, max_events)


@contextlib.contextmanager
def _tracing(pool: _core.Pool, path: str | os.PathLike[str], max_events: int) -> Iterator[None]:
    """The trace starts first, so that a second one is refused before it empties a file."""
    labels = Labels()
    try:
        _start(pool, labels, max_events)
        with open(path, "w", encoding="ascii") as file:
            try:
                yield
            finally:
                if recording := _core.stop_trace(pool, labels):  # a forked child has none
                    _write(file, pool.name, labels, *recording)
    finally:
        _core.stop_trace(pool, labels)


def _start(pool: _core.Pool, labels: Labels, max_events: int) -> None:
    threads = _core.start_trace(pool, labels, max_events)
    if threads is None:
        raise RuntimeError(f"pool {pool.name!r} is being traced already")
    labels.note_running(threads)


def _write(file: TextIO, name: str, labels: Labels, dropped: int, parts: tuple[bytes, ...]) -> None:
    """One event at a time, since the text is several times as large as the recording."""
    process = f'"pid":{os.getpid()}'
    file.write(f'{{"otherData":{{"dropped_events":{dropped}}},"traceEvents":[\n')
    file.write(f'{{"ph":"M","name":"process_name",{process},"args":{{"name":{_text(name)}}}}}')
    for track, worker in labels.workers.copy().items():
        worker_name = f'"args":{{"name":{_text(worker)}}}'
        file.write(f',\n{{"ph":"M","name":"thread_name",{process},"tid":{track},{worker_name}}}')
    if dropped:
        when = _EVENT.unpack_from(parts[0])[0] / 1000
        note = f'"name":"{dropped} earlier events were dropped"'
        file.write(f',\n{{"ph":"i","s":"p",{note},{process},"tid":0,"ts":{when:.3f}}}')
    file.writelines(f",\n{{{event},{process}}}" for event in _events(labels, parts))
    file.write("\n]}\n")


def _events(labels: Labels, parts: tuple[bytes, ...]) -> Iterator[str]:
    """The format's times are microseconds."""
    names = {label: _text(name) for name, label in labels.of_function.copy().items()}
    unnamed = _text("(unnamed)")
    for time, value, track, label, number in itertools.chain(*map(_EVENT.iter_unpack, parts)):
        kind, start = _KINDS[number], f'"ts":{time / 1000:.3f}'
        if kind in ("queued", "concurrency"):
            yield f'"ph":"C","name":"{kind}",{start},"args":{{"tasks":{value}}}'
            continue
        name, notes = names.get(label, unnamed), []
        if label == _BEGUN_EARLIER:
            name = _text(labels.begun_earlier.get(track) or "(unnamed)")
            notes.append('"begun_earlier":true')
        if kind == "open_slice":
            notes.append('"unfinished":true')
        arguments = f',"args":{{{",".join(notes)}}}' if notes else ""
        yield f'"ph":"X","name":{name},{start},"dur":{value / 1000:.3f},"tid":{track}{arguments}'


def _text(name: str) -> str:
    import json  # here, so that only a program which traces has to load it

    return json.dumps(encodable(name))
