"""Fails each allocation of one call in turn. A program of its own, as the hook is process-wide.

    python tests/guarantees/out_of_memory.py submit

The worker is started beforehand, since threading.Thread.start() hangs if the new thread runs out
of memory. It is held on a bare lock, which allocates nothing. Likewise what run() imports on first
use is imported beforehand: without memory, importlib raises RuntimeError, or on 3.15 crashes.
"""

import _testcapi
import asyncio
import concurrent.futures
import contextlib
import logging
import sys
import threading
import time

import tpool
import tpool._futures.aio
import tpool._futures.loops

PATIENCE = 20
# An allocation may fail unnoticed, so the end is a stretch of calls that all succeed.
SUCCESSES_AT_THE_END = 20


class Hooked(tpool.ScheduledExecutor):
    def after_execute(self, task, exception):
        pass


class Trial:
    """A pool whose only worker is held, with one task queued behind it."""

    def __init__(self, loop, kind=tpool.Executor, make_queue=lambda: None, **options):
        self.loop = loop
        self.pool = kind(1, daemon=True, **{"queue": make_queue()} | options)
        self.runs = []
        self.note = self.runs.append
        self.gate, started = threading.Lock(), threading.Lock()
        self.gate.acquire()
        started.acquire()
        self.running = self.pool.submit(self.hold, started)
        started.acquire()
        self.queued = self.pool.submit(self.note, "queued")
        concurrent.futures.wait([self.queued], 0)  # gives it a condition, which ending it takes

    def hold(self, started):
        with tpool.on_interrupt(int):
            started.release()
            self.gate.acquire()

    def variadic(self, *args, **kwargs):
        self.note("new")

    def let_go_and_wait(self):
        """Polls, so that the worker makes all of the allocations."""
        self.gate.release()
        while not self.queued.done():
            time.sleep(0)
        self.queued.result()

    def audit(self, runs_of_new_task):
        with contextlib.suppress(RuntimeError):
            self.gate.release()
        assert not tpool.wait([self.queued], PATIENCE).not_done
        if not self.pool.is_shutdown:
            self.pool.resize(on_reject="block")
            for key in (None, "key", ("key", self)):
                assert self.pool.options(key=key).submit(abs, -7).result(PATIENCE) == 7
        self.pool.shutdown()
        if self.queued.cancelled():
            assert "queued" not in self.runs
        else:
            assert self.runs.count("queued") == 1 or self.queued.exception(), self.runs
        assert self.runs.count("new") == runs_of_new_task, self.runs
        stats = self.pool.stats()
        assert stats.submitted == stats.succeeded + stats.failed + stats.cancelled, stats


def submit(trial):
    trial.pool.submit(trial.variadic, 1, 2, 3, key=4)


def run_in_loop(trial):
    asyncio._set_running_loop(trial.loop)
    try:
        trial.pool.run(trial.note, "new")
    finally:
        asyncio._set_running_loop(None)


def submit_with_key(trial):
    trial.pool.options(key=("key", trial), limit=2, task_timeout=PATIENCE).submit(trial.note, "new")


def cancel_with_callbacks(trial):
    trial.queued.add_done_callback(id)
    trial.queued.add_done_callback(id)  # the first takes no memory
    trial.queued.cancel()


def cancel_group(trial):
    group = trial.pool.group()
    group.__enter__()
    inner = group.group()
    inner.__enter__()
    inner.options(key="key").submit(trial.note, "cancelled")
    group.cancel()
    inner.__exit__(None, None, None)
    group.__exit__(None, None, None)


def submit_in_group(trial):
    trial.pool.group().__enter__().submit(trial.note, "new")


def expire(trial):
    """Polls, so that the timer thread makes the last of the allocations."""
    future = trial.pool.options(queue_timeout=1e-4).submit(trial.note, "new")
    while not future.done():
        time.sleep(0)
    with contextlib.suppress(tpool.QueueTimeout):
        future.result()


def survey(trial):
    """The part of a dump that is in C."""
    tpool._core.survey(trial.pool._tpool_pool, True, 10)


def trace(trial):
    """Likewise. No task starts meanwhile, so the labels are never asked for a name."""
    handle, labels = trial.pool._tpool_pool, []
    try:
        tpool._core.start_trace(handle, labels, 10)
    finally:
        tpool._core.stop_trace(handle, labels)


# Each is the pool's options, the call, and how often its new task runs if it succeeds.
SCENARIOS = {
    "submit": ({}, submit, 1),
    "context": ({"propagate_context": True}, submit, 1),
    "hooks": ({"kind": Hooked}, submit, 1),
    "priority": (
        {"make_queue": tpool.PriorityBlockingQueue},
        lambda t: t.pool.options(priority=-1).submit(t.note, "new"),
        1,
    ),
    "schedule": ({"kind": Hooked}, lambda t: t.pool.schedule(0, t.note, "new"), 1),
    "execute": ({}, lambda t: t.pool.execute(t.note, "new"), 1),
    "run": ({}, run_in_loop, 1),
    "map_list": ({}, lambda t: t.pool.map(t.note, ["new"]), 1),
    "map_rows": ({}, lambda t: t.pool.map(t.note, iter(["new"])), 1),
    "map_futures": ({"timings": True}, lambda t: t.pool.map(t.note, ["new"]), 1),
    "unordered_list": ({}, lambda t: t.pool.map_unordered(t.note, ["new"]), 1),
    "unordered_rows": ({}, lambda t: t.pool.map_unordered(t.note, iter(["new"])), 1),
    "unordered_futures": ({"timings": True}, lambda t: t.pool.map_unordered(t.note, ["new"]), 1),
    "discard": ({"queue": 1, "on_reject": "discard"}, submit, 0),
    "discard_oldest": ({"queue": 1, "on_reject": "discard_oldest"}, submit, 1),
    "handler": ({"queue": 1, "on_reject": lambda task, pool: None}, submit, 0),
    "cancel": ({}, cancel_with_callbacks, 0),
    "wait": ({}, lambda t: tpool.wait([t.queued, t.queued], 1e-5), 0),
    "as_completed": ({}, lambda t: tpool.as_completed([t.queued]), 0),
    "drain": ({}, lambda t: t.pool.queue.drain(), 0),
    "shutdown_now": ({}, lambda t: t.pool.shutdown_now(), 0),
    "resize": ({}, lambda t: t.pool.resize(capacity=5), 0),
    "look": ({"timings": True}, lambda t: (t.pool.stats(), t.pool.running_tasks()), 0),
    "stack": ({}, lambda t: t.pool.running_tasks()[0].stack(), 0),
    "list_queue": ({"make_queue": tpool.PriorityBlockingQueue}, lambda t: list(t.pool.queue), 0),
    "survey": ({"task_timeout": PATIENCE}, survey, 0),
    "trace": ({}, trace, 0),
    "construct": ({}, lambda t: tpool.Executor(2, queue=tpool.ArrayBlockingQueue(4)), 0),
    "key": ({"task_timeout": PATIENCE}, submit_with_key, 1),
    "expire": ({"task_timeout": PATIENCE}, expire, 0),
    "group": ({}, submit_in_group, 1),
    "cancel_group": ({}, cancel_group, 0),
    "interrupt": ({"abandon_after": PATIENCE}, lambda t: t.running.interrupt(), 0),
    "worker": ({"kind": Hooked, "propagate_context": True}, Trial.let_go_and_wait, 0),
}
# These two versions free a code object twice when they cannot allocate a function for it.
if sys.version_info[:2] in ((3, 12), (3, 13)):
    for name in ("look", "stack", "construct"):
        del SCENARIOS[name]


def fails(call, trial, allocation):
    _testcapi.set_nomemory(allocation, allocation + 1)
    try:
        call(trial)
    except MemoryError:
        return True
    finally:
        _testcapi.remove_mem_hooks()
    return False


def count_failures(options, call, runs, loop):
    allocation = failures = streak = 0
    while streak < SUCCESSES_AT_THE_END:
        trial = Trial(loop, **options)
        failed = fails(call, trial, allocation)
        trial.audit(0 if failed else runs)
        failures, streak = failures + failed, 0 if failed else streak + 1
        allocation += 1
    return failures


if __name__ == "__main__":
    logging.disable()
    with contextlib.closing(asyncio.new_event_loop()) as event_loop:
        for name in sys.argv[1:]:
            print(name, count_failures(*SCENARIOS[name], event_loop), flush=True)
