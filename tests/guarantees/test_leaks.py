"""References, memory and threads stay flat, cycles are collected, and long chains are freed."""

import asyncio
import concurrent.futures
import contextlib
import gc
import itertools
import logging
import sys
import threading
import tracemalloc
import weakref

import pytest
from harness import Payload, output_of, scales, size, throw
from support import PATIENCE, eventually, occupy

import tpool

ROUND = 250
TASKS = size(2_000, 1_000_000)
POOLS = size(200, 10_000)
# Caches and free lists move by this much. One object leaked for each task is many times as much.
SLACK_IN_BYTES = 12_000

# The interpreter's cache of attribute look-ups keeps up to 4,096 names alive.
clear_caches = sys._clear_internal_caches if sys.version_info >= (3, 13) else sys._clear_type_cache


def echo(value, *args, **kwargs):
    return value


def fail(value):
    raise ValueError(value)


def submit_round(pool, *call, **keywords):
    return [pool.submit(*call, **keywords) for _ in range(ROUND)]


@contextlib.contextmanager
def held(pool):
    gate = threading.Event()
    [future] = occupy(pool, gate)
    yield
    gate.set()
    future.result()


def result(pool, token):
    for future in submit_round(pool, echo, token, token, token, key=token):
        future.result()


def error(pool, token):
    for future in submit_round(pool, fail, token):
        with contextlib.suppress(ValueError):
            future.result()


def cancel(pool, token):
    with held(pool):
        for future in submit_round(pool, echo, token):
            future.cancel()


def take(pool, token):
    with held(pool):
        submit_round(pool, echo, token)
        for task in pool.queue.drain()[::2]:
            task.run()


def reject(pool, token, **options):
    with held(pool):
        for policy in ("abort", "caller_runs", "discard", "discard_oldest", echo):
            if policy == "caller_runs" and options:
                continue  # it would wait for room
            pool.resize(capacity=1, on_reject=policy)
            for _ in range(ROUND // 5):
                with contextlib.suppress(tpool.RejectedError):
                    pool.options(**options).submit(echo, token)
        pool.queue.drain()


def block(pool, token):
    pool.resize(capacity=8, on_reject="block")
    result(pool, token)


def callback(pool, token):
    with held(pool):
        futures = submit_round(pool, echo, token)
        for future in futures:
            future.add_done_callback(lambda _: token)
    tpool.wait(futures)


def execute(pool, token):
    for _ in range(ROUND):
        pool.execute(echo, token)


def waiting(pool, token):
    with held(pool):
        futures = submit_round(pool, echo, token)
        completions = [tpool.as_completed(futures), tpool.as_completed(futures)]
        concurrent.futures.wait(futures, 0)
        tpool.wait(futures, 0)
    list(completions[0])


def mapping(pool, token):
    for method, kind in itertools.product([pool.map, pool.map_unordered], [list, iter]):
        list(method(echo, kind([token] * (ROUND // 8))))
        with contextlib.suppress(ValueError):
            list(method(fail, kind([token] * (ROUND // 8))))


def nested(pool, token):
    pool.submit(result, pool, token).result()


def run(pool, token):
    async def gather():
        # Every round, so the warm-up too, has the worker wake the loop: without the GIL, the
        # interpreter allocates a table for that thread the first time.
        gate = threading.Event()
        asyncio.get_running_loop().call_later(0.001, gate.set)
        await pool.run(gate.wait)
        awaitables = [pool.run(fn, token) for fn in [echo, fail] * (ROUND // 2)]
        awaitables[-1].cancel()
        await asyncio.gather(*awaitables, return_exceptions=True)

    asyncio.run(gather())


def keys(pool, token):
    with held(pool):
        futures = [
            pool.options(key=(token, n % 50), limit=2, rate=1e6).submit(echo, token)
            for n in range(ROUND)
        ]
        for future in futures[::3]:
            future.cancel()
        pool.queue.take().run()
    tpool.wait(futures)


def rejected_keys(pool, token):
    reject(pool, token, key=(token,), rate=1e6, queue_timeout=PATIENCE)


def expiry(pool, token):
    with held(pool):
        futures = submit_round(pool.options(key=token, queue_timeout=1e-4), echo, token)
        futures[0].add_done_callback(lambda _: token)
        tpool.wait(futures)


def await_interruption(token):
    with tpool.on_interrupt(lambda: token):
        with tpool.shield():
            pass
        tpool.sleep(PATIENCE)


def timeout(pool, token):
    tpool.wait(submit_round(pool.options(task_timeout=1e-4), await_interruption, token))


def blocks_in_a_map(pool, token):
    def item(token):
        with tpool.on_interrupt(lambda: token), tpool.shield():
            return token

    list(pool.map(item, [token] * ROUND))


def groups(pool, token):
    for fn in [echo, fail, await_interruption] * (ROUND // 15):
        with contextlib.suppress(ExceptionGroup), pool.group() as outer, outer.group() as inner:
            for _ in range(5):
                inner.options(key=token, task_timeout=1e-3).submit(fn, token)


def async_groups(pool, token):
    async def use():
        for fn in [echo, fail] * (ROUND // 10):
            with contextlib.suppress(ExceptionGroup):
                async with pool.group() as group:
                    for _ in range(5):
                        group.run(fn, token)

    run(pool, token)
    asyncio.run(use())


def periodic(pool, token):
    runs, enough = itertools.count(1), threading.Event()

    def tick(token):
        if next(runs) == ROUND:
            enough.set()
        return token

    future = pool.schedule_at_fixed_rate(0, 1e-9, tick, token)
    enough.wait()
    future.cancel()


class Hooked(tpool.Executor):
    def before_execute(self, task):
        assert task.args


def hooks(pool, token):
    tpool.wait(submit_round(pool, echo, token))


PATHS = [
    result,
    error,
    cancel,
    take,
    reject,
    block,
    callback,
    execute,
    waiting,
    mapping,
    nested,
    run,
    keys,
    rejected_keys,
    expiry,
    timeout,
    blocks_in_a_map,
    groups,
    async_groups,
]


@pytest.fixture
def traced():
    """Logging is off because pytest keeps the records."""
    logging.disable()
    tracemalloc.start()
    yield
    tracemalloc.stop()
    logging.disable(logging.NOTSET)


def assert_flat(action, rounds, settle=int):
    def measure(count):
        for _ in range(count):
            action(token)
            settle()
        return footprint()

    def footprint():
        gc.collect()
        clear_caches()
        references = [sys.getrefcount(shared) for shared in (token, echo, tpool.Future)]
        return references, threading.active_count(), tracemalloc.get_traced_memory()[0]

    def is_back():
        references_now, threads_now, memory_now = footprint()
        return (
            all(now <= before for now, before in zip(references_now, references, strict=True))
            and threads_now <= threads
            and memory_now - memory < SLACK_IN_BYTES
        )

    token = Payload()
    references, threads, memory = measure(3)
    measure(rounds)
    eventually(is_back)


@pytest.fixture
def frozen():
    """So that a collection need not go through all of pytest."""
    gc.freeze()
    yield
    gc.unfreeze()


pytestmark = [scales, pytest.mark.usefixtures("frozen")]


@pytest.mark.usefixtures("traced")
@pytest.mark.parametrize(
    ("path", "kind"),
    [
        *((path, tpool.Executor) for path in PATHS),
        (periodic, tpool.ScheduledExecutor),
        (hooks, Hooked),
    ],
)
def test_tasks_leak_nothing(make_pool, path, kind):
    pool = make_pool(1, kind=kind, propagate_context=kind is Hooked)
    assert_flat(
        lambda token: path(pool, token), TASKS // ROUND, lambda: pool.submit(id, 0).result()
    )


@pytest.mark.usefixtures("traced")
@pytest.mark.parametrize("ending", ["shutdown", "shutdown_now", "dropped"])
def test_pools_leak_nothing(ending):
    def live(token):
        pool = tpool.Executor(
            1, initializer=echo, initargs=(token,), queue=tpool.ArrayBlockingQueue(9)
        )
        worker = pool.submit(threading.current_thread).result()
        pool.submit(echo, token)
        getattr(pool, ending, int)()
        del pool
        worker.join()

    assert_flat(live, POOLS)


@pytest.mark.usefixtures("traced")
@pytest.mark.parametrize("returns", ["before the pool ends", "after it"])
def test_pools_that_abandon_tasks_leak_nothing(returns):
    def live(token):
        gate = threading.Event()
        with tpool.Executor(1, task_timeout=PATIENCE, abandon_after=0) as pool:
            view = pool.options(key=token, rate=1e6)
            worker = pool.submit(threading.current_thread).result()
            with view.group() as group:
                occupy(group, gate)[0].interrupt()
            view.submit(echo, token)
            if returns == "before the pool ends":
                gate.set()
        del pool, view, group
        gate.set()
        worker.join()

    assert_flat(live, POOLS)


def through_key(pool, node):
    node.view = pool.options(key=node, rate=1000)
    node.future = node.view.submit(int)


def through_group(pool, node):
    with pool.options(key=node).group() as node.outer, node.outer.group() as node.inner:
        node.future = node.inner.submit(echo, node)


def through_failure_in_group(pool, node):
    try:
        with pool.group() as node.group:
            node.group.submit(throw, ValueError(node))
    except ExceptionGroup as errors:
        node.errors = errors


def through_group_that_is_never_left(pool, node):
    node.outer = pool.group().__enter__()
    node.inner = node.outer.group().__enter__()
    node.inner.submit(throw, ValueError(node))


def through_interrupt_callback(pool, node):
    def task():
        with node.block:
            pass

    node.block = tpool.on_interrupt(lambda: node)
    node.future = pool.submit(task)


def through_timeout(pool, node):
    node.future = pool.options(task_timeout=1e-3).submit(await_interruption, node)
    node.future.exception().node = node


def through_result(pool, node):
    node.future = pool.submit(echo, node)


def through_exception(pool, node):
    node.future = pool.submit(throw, ValueError(node))


def finished(pool, node):
    node.future = pool.submit(int)
    pool.submit(int).result()  # the worker has now let go of the first
    return node.future


def through_attribute(pool, node):
    node.future = pool.submit(int)
    node.future.node = node


def through_late_attribute(pool, node):
    finished(pool, node).node = node


def through_late_dictionary_entry(pool, node):
    vars(finished(pool, node))["node"] = node


def through_late_dictionary(pool, node):
    finished(pool, node).__dict__ = {"node": node}


def through_late_result(pool, node):
    finished(pool, node)._result = node


def through_late_waiter(pool, node):
    finished(pool, node)._waiters.append(node)


def through_handler_of_finished_future(pool, node):
    with tpool.Executor(1, queue=1, on_reject=lambda *_: node) as own_pool:
        node.future = own_pool.submit(int)


def through_callback(pool, node):
    node.future = tpool.Future()
    node.future.add_done_callback(lambda _: node)


def through_map(pool, node):
    node.results = pool.map(echo, [node])


def through_input_of_map(pool, node):
    node.results = pool.map_unordered(echo, itertools.repeat(node), buffersize=2)


def through_as_completed(pool, node):
    future = tpool.Future()
    future.node, node.completions = node, tpool.as_completed([future])


def through_task(pool, node):
    with held(pool):
        pool.submit(echo, node)
        node.task = pool.queue.take()


def through_pool(pool, node):
    node.pool = tpool.Executor(1, queue=1, on_reject=lambda *_: node)
    node.view = node.pool.options()
    node.pool.prestart()


def through_initializer(pool, node):
    with tpool.Executor(1, initializer=lambda: node) as node.pool:
        node.future = node.pool.submit(int)


@pytest.mark.parametrize("tie", [tie for name, tie in globals().items() if "through_" in name])
def test_cycle_is_collected(make_pool, tie):
    node = Payload()
    tie(make_pool(1, log_unread_errors=False), node)
    reference = weakref.ref(node)
    del node
    eventually(lambda: gc.collect() is not None and reference() is None)


def test_collector_leaves_accepted_tasks_alone(gate):
    node, ran = Payload(), threading.Event()
    node.pool, node.cycle = tpool.Executor(1), node
    occupy(node.pool, gate)
    node.future = node.pool.submit(lambda node: node.cycle and ran.set(), node)
    del node
    gc.collect()
    gate.set()
    assert ran.wait(PATIENCE)


@pytest.mark.parametrize(
    "link",
    [
        "pool.submit(echo, last)",
        "(future := tpool.Future(), future.add_done_callback(last))[0]",
        "pool.map(echo, [last])",
        "(stuck.submit(echo, last), stuck.queue.take())[1]",
    ],
)
def test_long_chain_is_freed_without_overflowing_the_stack(link):
    """The stack is small, so that a short chain would overflow it too."""
    program = f"""
        import weakref
        def echo(value):
            return value
        def build_and_free():
            last = threading.Event()
            freed = weakref.ref(last)
            with tpool.Executor(1) as pool:
                for _ in range(length):
                    last = {link}
            future = last = None
            print(freed() is None)
        stuck = tpool.Executor(1, daemon=True)
        stuck.submit(time.sleep, 3600)
        while not stuck.stats().running:
            time.sleep(0.001)
        threading.stack_size(2**21)
        builder = threading.Thread(target=build_and_free)
        builder.start()
        builder.join()
    """
    assert output_of(program, length=size(50_000, 1_000_000)) == ["True"]
