"""Many threads do everything to a pool at once, and each task is accounted for exactly once.

    python tests/guarantees/chaos.py --tasks 100000000 --seed 1

The seed fixes each thread's choices and the pools' options; the interleaving is the system's.
Memory is constant: a thread submits a burst, disturbs it, and audits it before the next, and each
pool is shut down after some thousands of tasks.

Some tasks submit others and wait for them, so the pool needs spare workers. Halfway through a
pool's life the threads pause, and quick tasks are followed by some that need all of its workers.
Some bursts have keys, rates and deadlines, in a group or not, and some pools abandon tasks.
"""

import argparse
import collections
import concurrent.futures
import contextlib
import faulthandler
import itertools
import logging
import operator
import os
import random
import threading
import time
from functools import partial

import tpool

CLIENTS = 4
LARGEST_BURST = 200
SECONDS_UNTIL_HUNG = 60
POOL_NAME = "chaos"

QUEUES = {
    "unbounded": lambda _: tpool.LinkedBlockingQueue(),
    "linked": tpool.LinkedBlockingQueue,
    "ring": tpool.ArrayBlockingQueue,
    "deque": tpool.LinkedBlockingDeque,
    "handoff": lambda _: tpool.SynchronousQueue(),
    "priority": tpool.PriorityBlockingQueue,
    "delay": tpool.DelayQueue,
}
POLICIES = ("abort", "caller_runs", "discard", "discard_oldest", "block", "handler")


def is_allowed(queue, policy):
    if policy == "discard_oldest":
        return queue in ("unbounded", "linked", "ring", "deque")
    return (queue, policy) != ("delay", "caller_runs")


SETUPS = [setup for setup in itertools.product(QUEUES, POLICIES) if is_allowed(*setup)]


class Planned(Exception):
    """The failure of a task that was meant to fail."""


def run_or_drop(task, pool):
    if task.args[0] % 2:
        run_unless_controlled(task)


def on_reject(policy):
    return run_or_drop if policy == "handler" else policy


def is_refusal(error):
    return isinstance(error, tpool.RejectedError) or "after shutdown" in str(error)


def is_abandonment(error):
    return isinstance(error, tpool.Interrupted) and "abandoned" in str(error)


def is_stranding(error):
    """The pool was shut down while abandoned calls had the task's key, or every worker's place."""
    return isinstance(error, tpool.BrokenThreadPool) and "abandoned" in str(error)


def wait_for_each(futures):
    for future in futures:
        with contextlib.suppress(tpool.CancelledError):
            future.exception()


OWN_WAITS = (wait_for_each, tpool.wait, lambda futures: list(tpool.as_completed(futures)))
# No interruption ends these. Abandoned tasks that were in them could take every worker's place.
STANDARD_WAITS = (
    concurrent.futures.wait,
    lambda futures: list(concurrent.futures.as_completed(futures)),
)


class Burst:
    """Tasks numbered from 0, which note each of their runs."""

    def __init__(self, count):
        self.count = count
        self.runs = []
        self.callbacks = []
        self.futures = {}
        self.watched = []

    def plain(self, number):
        self.runs.append(number)
        return number

    def moody(self, number):
        self.runs.append(number)
        if number % 16 == 1:
            raise Planned(number)
        if number % 64 == 2:
            tpool.sleep(1e-5)
        return number

    def brisk(self, number):
        """It releases the GIL for a moment, which makes the pool hold other tasks back."""
        os.getcwd()
        return self.plain(number)

    def nesting(self, pool, waits, offspring, depth, number):
        """Only a worker nests: a client that waited here could be holding the awaited task."""
        if depth and number % 16 == 0 and threading.current_thread().name.startswith(POOL_NAME):
            self.runs.append(number)
            children = Burst(1 + len(offspring) % 3)
            offspring.append(children)
            child = partial(children.nesting, pool, waits, offspring, depth - 1)
            children.submit_to(pool.submit, child)
            waits[len(offspring) % len(waits)](list(children.futures.values()))
            return number
        return self.plain(number)

    def submit_to(self, submit, fn):
        """Stop at the first refusal, and return whether there was one."""
        futures = self.futures
        for number in range(self.count):
            try:
                futures[number] = submit(fn, number)
            except RuntimeError as error:
                if not is_refusal(error):
                    raise
                self.count = number + 1
                return True
        return False

    def watch(self, future):
        self.watched.append(future)
        future.add_done_callback(self.callbacks.append)

    def errors(self):
        """The exception or None of each task that was not cancelled, by its number."""
        return {n: each.exception(0) for n, each in self.futures.items() if not each.cancelled()}

    def audit(self):
        """Exactly the tasks that were not cancelled or stranded have run, once. Return how many.

        One that was abandoned before its call is not called. Any that was must have returned.
        """
        expected = []
        for number, error in self.errors().items():
            if is_stranding(error) or (is_abandonment(error) and number not in self.runs):
                continue
            expected.append(number)
            future = self.futures[number]
            assert isinstance(error, Planned | tpool.Interrupted) or future.result() == number
        assert sorted(self.runs) == expected, (sorted(self.runs), expected)
        while len(self.callbacks) < len(self.watched):  # they follow the result
            time.sleep(0)
        assert sorted(map(id, self.callbacks)) == sorted(map(id, self.watched))
        return len(expected)


class ControlledBurst(Burst):
    """Tasks that share a few keys, and may time out, expire or be abandoned."""

    KEYS = 3

    def __init__(self, count, limit):
        super().__init__(count)
        self.limit = limit
        self.inside = [[] for _ in range(self.KEYS)]
        self.faults = []  # since the outcome of a task that is late is dropped
        self.broken = set()  # the tasks whose on_interrupt() callback has run

    def keyed(self, number):
        inside, is_left = self.inside[number % self.KEYS], []
        inside.append(number)
        try:
            if len(inside) > self.limit:
                self.faults.append(f"{inside} overlap")
            with tpool.on_interrupt(partial(self.note_broken, number, is_left)):
                if number % 32 == 3:
                    with tpool.shield():
                        tpool.sleep(2e-4)
                return self.moody(number)
        finally:
            is_left.append(True)
            inside.remove(number)

    def note_broken(self, number, is_left):
        self.broken.add(number)
        if is_left:
            self.faults.append("a late callback")

    def is_stop(self, error):
        """An error that leaves on_interrupt() after its callback has run is like Interrupted."""
        if isinstance(error, Planned):
            return error.args[0] in self.broken
        return isinstance(error, tpool.Interrupted | tpool.CancelledError)

    def submit(self, view, rng, fn, number):
        return view.options(
            key=(id(self), number % self.KEYS),
            limit=self.limit,
            rate=rng.choice((None, None, 1e5)),
            task_timeout=rng.choice((None, None, 1e-4, 60)),
            queue_timeout=rng.choice((None, None, 1e-3, 60)),
        ).submit(fn, number)

    def audit(self):
        """A task that timed out or was abandoned may not have been called. Return how many ran."""
        runs = self.runs.copy()
        assert not self.faults, self.faults
        assert len(set(runs)) == len(runs), runs
        for number, future in self.futures.items():
            error = None if future.cancelled() else future.exception(0)
            if future.cancelled() or isinstance(error, tpool.QueueTimeout) or is_stranding(error):
                assert number not in runs, (number, future)
            elif not (isinstance(error, tpool.TaskTimeout) or is_abandonment(error)):
                assert number in runs, (number, future)
                assert isinstance(error, Planned | tpool.Interrupted) or future.result() == number
        for key in range(self.KEYS if self.limit == 1 else 0):
            order = [number for number in runs if number % self.KEYS == key]
            assert order == sorted(order), order
        return len(runs)


def run_unless_controlled(task):
    """Task.run() knows nothing of keys, so such a task is dropped."""
    if getattr(task.fn, "__func__", None) is not ControlledBurst.keyed:
        task.run()


class Client:
    """One thread's dealings with a pool."""

    def __init__(self, pool, queue, share_controlled, waits, seed):
        self.pool, self.queue, self.share_controlled = pool, queue, share_controlled
        self.waits = waits  # for its tasks to use
        self.random = random.Random(seed)
        self.tally = collections.Counter()
        self.runs_of_maps = []  # complete only once the pool has terminated
        self.offspring = []  # the bursts that tasks submit, which can outlast those tasks
        self.controlled = []  # whose calls can outlast their futures
        self.given_up = []  # likewise: other bursts with abandoned or stranded tasks
        self.unread_at_shutdown = 0  # items of maps, which may have been stranded

    def work(self, quota):
        while self.tally["tasks"] < quota and not self.pool.is_shutdown:
            count, dice = self.random.randint(1, LARGEST_BURST), self.random.random()
            if dice < self.share_controlled:
                self.control(burst := ControlledBurst(count, self.random.choice((1, 1, 2))))
            else:
                (self.map if dice > 0.8 else self.submit)(burst := Burst(count))
            self.tally["tasks"] += burst.count

    def view(self):
        option = {
            "deque": {"front": self.random.random() < 0.5},
            "priority": {"priority": self.random.randrange(3)},
            "delay": {"delay": self.random.choice((0, 0, 1e-4))},
        }
        return self.pool.options(**option.get(self.queue, {}))

    def choose_task(self, burst):
        depth = self.random.randint(1, 3)
        nesting = partial(burst.nesting, self.pool, self.waits, self.offspring, depth)
        tasks = (burst.plain, burst.moody, burst.brisk, nesting)
        return self.random.choices(tasks, weights=(5, 2, 2, 1))[0]

    def submit(self, burst):
        fn = self.choose_task(burst)
        self.tally["refused"] += burst.submit_to(self.view().submit, fn)
        futures = list(burst.futures.values())
        for future in self.random.sample(futures, len(futures) // 16):
            self.random.choice((tpool.Future.cancel, tpool.Future.interrupt, burst.watch))(future)
        self.disturb()
        self.wait_for(futures)
        errors = burst.errors().values()
        self.tally.update(cancelled=len(futures) - len(errors), offered=burst.count)
        if any(error and (is_abandonment(error) or is_stranding(error)) for error in errors):
            self.given_up.append(burst)
        else:
            self.tally["ran"] += burst.audit()

    def control(self, burst):
        if self.random.random() < 0.5:
            self.submit_controlled(burst, self.view())
            self.wait_for(list(burst.futures.values()))
        else:
            self.submit_in_group(burst)
        self.controlled.append(burst)

    def submit_controlled(self, burst, view):
        submit = partial(burst.submit, view, self.random)
        self.tally["refused"] += burst.submit_to(submit, burst.keyed)
        for future in self.random.sample(list(burst.futures.values()), len(burst.futures) // 16):
            future.interrupt()
        self.disturb()

    def submit_in_group(self, burst):
        errors = ()
        try:
            with self.view().group(cancel_on_error=self.random.random() < 0.3) as group:
                self.submit_controlled(burst, group)
                if self.random.random() < 0.2:
                    group.cancel()
        except ExceptionGroup as raised:
            errors = raised.exceptions
        held = burst.errors().values()
        failures = {error for error in held if error and not burst.is_stop(error)}
        assert failures == {error for error in errors if not burst.is_stop(error)}, (held, errors)
        assert self.pool.is_shutdown or not any(map(burst.is_stop, errors)), errors
        assert not any(burst.inside) or self.pool.stats().abandoned, burst.inside

    def map(self, burst):
        """A map stops at its first cancelled item, and then some others may still be running."""
        numbers, seen = self.random.choice((list, iter))(range(burst.count)), []
        is_ordered = self.random.random() < 0.7
        method = self.pool.map if is_ordered else self.pool.map_unordered
        try:
            results = method(burst.plain, numbers, buffersize=self.random.choice((None, None, 32)))
            self.disturb()
            seen.extend(itertools.islice(results, self.random.choice((None, None, None, 20))))
            results.close()
        except tpool.CancelledError:
            pass
        except (RuntimeError, tpool.Interrupted) as error:
            is_given_up = self.pool.is_shutdown and (is_abandonment(error) or is_stranding(error))
            if not (is_refusal(error) or is_given_up):
                raise
        self.unread_at_shutdown += burst.count - len(seen) if self.pool.is_shutdown else 0
        assert len(set(seen).intersection(burst.runs.copy())) == len(seen), (seen, burst.runs)
        assert not is_ordered or seen == list(range(len(seen))), seen
        self.runs_of_maps.append(burst.runs)
        burst.count = len(seen)
        self.tally["mapped"] += len(seen)

    def disturb(self):
        dice = self.random.random()
        if dice < 0.03:
            self.resize()
        elif dice < 0.05:
            self.run_some(self.pool.queue.drain())
        elif dice < 0.15:
            self.run_some(list(filter(None, [self.pool.queue.poll()])))
        elif dice < 0.2:
            stats = self.pool.stats()
            assert stats.succeeded + stats.failed + stats.cancelled <= stats.submitted, stats
            assert all(callable(task.fn) for task in self.pool.running_tasks())

    def run_some(self, tasks):
        """Dropped one by one, since the traceback of one that fails keeps this frame."""
        while tasks:
            if self.random.random() < 0.9:
                run_unless_controlled(tasks.pop())
            else:
                tasks.pop()

    def resize(self):
        changes = sizes(self.random, self.queue)
        if self.queue not in ("unbounded", "ring", "handoff"):
            changes["capacity"] = capacity(self.random)
        self.pool.resize(**changes)

    def wait_for(self, futures):
        dice = self.random.random()
        if dice < 0.02:
            assert not concurrent.futures.wait(futures).not_done
        elif dice < 0.15:
            assert len(list(tpool.as_completed(futures))) == len(futures)
        elif dice < 0.3:
            wait_for_each(futures)
        else:
            assert not tpool.wait(futures).not_done


def capacity(rng):
    return rng.choice((2, 64, 512, 512))


def sizes(rng, queue):
    most = rng.randint(1, 4)
    never_fills = queue in ("unbounded", "delay")
    return {
        "max_workers": most,
        "core_workers": most if never_fills else rng.randint(0, most),
        "keep_alive": rng.choice((1e-4, 1e-2, 60)),
        "allow_core_timeout": rng.random() < 0.3,
    }


def stop(pool, rng):
    rng.choice(
        (
            pool.shutdown,
            lambda: pool.shutdown(wait=False, cancel_futures=True),
            pool.shutdown_now,
            lambda: pool.shutdown_now(grace=1e-4),
        )
    )()


def is_at_rest(pool):
    stats = pool.stats()
    return stats.submitted == stats.succeeded + stats.failed + stats.cancelled


def rendezvous(pool, rng):
    """Run quick tasks, and behind them one for each worker, which wait for each other."""
    while not is_at_rest(pool):
        time.sleep(0.0001)
    workers, policy = rng.randint(2, 6), pool.on_reject
    pool.resize(core_workers=workers, max_workers=workers, on_reject="block")
    meet = partial(threading.Barrier(workers).wait, SECONDS_UNTIL_HUNG / 2)
    calls = [os.getcwd] * rng.randrange(1000) + [meet] * workers
    if rng.random() < 0.5:
        results = list(pool.map(operator.call, calls))
    else:
        results = [future.result() for future in [pool.submit(call) for call in calls]]
    assert sorted(results[-workers:]) == list(range(workers)), results[-workers:]
    pool.resize(on_reject=policy)
    return len(calls)


def run_clients(pool, clients, quota, rng):
    """Return how many tasks ran in the pause."""
    start, in_pause = threading.Barrier(len(clients)), []
    pause = threading.Barrier(len(clients), lambda: in_pause.append(rendezvous(pool, rng)))

    def drive(client):
        start.wait()
        try:
            client.work(quota / 2)
            with contextlib.suppress(threading.BrokenBarrierError):  # another client has failed
                pause.wait()
            client.work(quota)
        finally:
            pause.abort()
            stop(pool, client.random)

    with concurrent.futures.ThreadPoolExecutor(len(clients)) as drivers:
        list(drivers.map(drive, clients))
    assert in_pause, "tasks that need each other did not all start"
    return in_pause[0]


def audit_failures(stats, clients):
    """The counts agree with the futures. Return how many tasks may have failed without running."""
    bursts = [b for each in clients for b in each.controlled + each.given_up + each.offspring]
    errors = [error for burst in bursts for error in burst.errors().values() if error]
    types = collections.Counter(map(type, errors))
    assert stats.timed_out == types[tpool.TaskTimeout], (stats, types)
    assert stats.expired == types[tpool.QueueTimeout], (stats, types)
    assert stats.abandoned >= sum(map(is_abandonment, errors)), (stats, types)
    stranded = sum(map(is_stranding, errors))
    assert stats.abandoned or not stranded, (stats, types)
    if stats.abandoned >= 2:  # the fewest that can take every place
        stranded += sum(client.unread_at_shutdown for client in clients)
    return stats.timed_out + stats.expired + stats.abandoned + stranded


def torment(queue, policy, tasks, seed):
    """Live one pool's life, which the first client to finish ends. Return the counts."""
    rng = random.Random(f"{queue} {policy} {seed}")
    share_controlled = rng.choice((0, 0.3))
    abandon_after = rng.choice((None, 1e-4)) if share_controlled else None
    waits = OWN_WAITS if abandon_after else OWN_WAITS + STANDARD_WAITS
    pool = tpool.Executor(
        thread_name_prefix=POOL_NAME,
        queue=QUEUES[queue](capacity(rng)),
        on_reject=on_reject(policy),
        growth=rng.choice(("threads_first", "queue_first")),
        propagate_context=rng.random() < 0.2,
        timings=rng.random() < 0.2,
        adaptive=rng.random() < 0.7,
        log_unread_errors=False,
        abandon_after=abandon_after,
        **sizes(rng, queue),
    )
    clients = [Client(pool, queue, share_controlled, waits, rng.random()) for _ in range(CLIENTS)]
    in_pause = run_clients(pool, clients, tasks / CLIENTS, rng)
    pool.shutdown()
    for thread in threading.enumerate():  # those of abandoned tasks
        if thread.name.startswith(POOL_NAME):
            thread.join()
    tally = sum((client.tally for client in clients), collections.Counter())
    maps = [runs for client in clients for runs in client.runs_of_maps]
    assert all(len(set(runs)) == len(runs) for runs in maps), maps
    stats = pool.stats()
    tally["ran"] += sum(burst.audit() for client in clients for burst in client.given_up)
    tally["nested"] = sum(burst.audit() for client in clients for burst in client.offspring)
    tally["controlled"] = sum(burst.audit() for client in clients for burst in client.controlled)
    tally.update(timed_out=stats.timed_out, expired=stats.expired, abandoned=stats.abandoned)
    ran = tally["ran"] + tally["nested"] + tally["controlled"] + in_pause + sum(map(len, maps))
    assert stats.succeeded + stats.failed <= ran + audit_failures(stats, clients), (stats, tally)
    assert stats.state == tpool.State.TERMINATED, stats
    assert (stats.workers, stats.queued, stats.running, stats.blocked_submitters) == (0,) * 4, stats
    assert stats.submitted == stats.succeeded + stats.failed + stats.cancelled, stats
    offered = tally.pop("offered", 0) + tally["mapped"] + tally["nested"] + in_pause
    assert stats.submitted + stats.rejected >= offered, (stats, tally)
    return tally


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tasks", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--tasks-per-pool", type=int, default=20_000)
    options = parser.parse_args()
    logging.disable(logging.WARNING)  # of abandoned tasks
    total, began = collections.Counter(), time.monotonic()
    setups = itertools.cycle(SETUPS)
    while total["tasks"] < options.tasks:
        arguments = (*next(setups), options.tasks_per_pool, f"{options.seed}.{total['pools']}")
        faulthandler.dump_traceback_later(SECONDS_UNTIL_HUNG, exit=True)
        try:
            total.update(torment(*arguments), pools=1)
        except Exception as error:
            error.add_note(f"in torment{arguments}")
            raise
    seconds = time.monotonic() - began
    print(*(f"{name}={count:,}" for name, count in total.items()))
    print(f"{seconds:.1f} s, {seconds / total['tasks'] * 1e6:.2f} us a task")


if __name__ == "__main__":
    main()
