"""What happens when the pool is full."""

import threading
import time
from datetime import timedelta

import pytest
from calls import MOMENT, Failure, assert_stats, await_stats, echo, fail, fill, results
from support import PATIENCE, occupy

import tpool

FIFO = [tpool.LinkedBlockingQueue, tpool.ArrayBlockingQueue, tpool.LinkedBlockingDeque]
POLICIES = ["abort", "caller_runs", "discard", "discard_oldest", "block", print]
CLOSED = "^cannot schedule new futures after shutdown$"


@pytest.fixture
def full_pool(make_pool, gate):
    def make(on_reject, **options):
        pool = make_pool(1, queue=1, on_reject=on_reject, **options)
        fill(pool, gate)
        return pool

    return make


@pytest.mark.parametrize("core_workers", [None, 0, 2])
@pytest.mark.parametrize("is_warm", [False, True])
@pytest.mark.parametrize("kind", [*FIFO, tpool.PriorityBlockingQueue])
def test_exactly_max_workers_plus_capacity_tasks_fit(make_pool, gate, kind, is_warm, core_workers):
    pool = make_pool(3, core_workers=core_workers, queue=kind(2))
    pool.prestart(3 * is_warm)
    for _ in range(5):
        pool.submit(gate.wait, PATIENCE)
    with pytest.raises(tpool.RejectedError):
        pool.submit(int)
    await_stats(pool, running=3, queued=2, submitted=5, rejected=1)


@pytest.mark.parametrize("workers", [1, 3])
def test_a_worker_whose_result_is_visible_counts_as_room(make_pool, workers):
    pool = make_pool(workers, queue=0)
    for _ in range(300):
        results([pool.submit(int) for _ in range(workers)])
    assert_stats(pool, rejected=0, succeeded=300 * workers)


def test_a_worker_in_a_done_callback_counts_as_room(make_pool, gate):
    pool, release = make_pool(1, queue=0), threading.Event()
    [future] = occupy(pool, release)
    future.add_done_callback(lambda _: gate.wait(PATIENCE))
    release.set()
    future.result()
    following = pool.submit(abs, -1)
    gate.set()
    assert following.result(PATIENCE) == 1


def test_abort_states_workers_queue_length_and_capacity(make_pool, gate, door):
    pool = make_pool(1, queue=2)
    fill(pool, gate)
    with pytest.raises(tpool.RejectedError, match="workers=1, queued=2, capacity=2") as caught:
        door(pool, int)
    assert isinstance(caught.value, RuntimeError)


def test_caller_runs_returns_a_finished_future(full_pool):
    pool = full_pool("caller_runs")
    assert pool.submit(threading.current_thread).result(0) is threading.current_thread()
    assert isinstance(pool.submit(fail).exception(0), Failure)
    assert isinstance(pool.submit(fail, SystemExit).exception(0), SystemExit)
    assert_stats(pool, submitted=2, rejected=3, succeeded=0, failed=0)


def test_ctrl_c_in_a_task_that_the_caller_runs_comes_out_of_submit(full_pool):
    with pytest.raises(KeyboardInterrupt):
        full_pool("caller_runs").submit(fail, KeyboardInterrupt)


def test_caller_runs_reports_the_exception_of_execute(full_pool, uncaught):
    full_pool("caller_runs").execute(fail)
    assert [call.exc_type for call in uncaught] == [Failure]


def test_discard_returns_a_cancelled_future(full_pool):
    pool = full_pool("discard")
    future = pool.submit(int)
    assert future.cancelled()
    assert tpool.wait([future], 0).done == {future}
    assert_stats(pool, submitted=2, rejected=1, cancelled=0)


@pytest.mark.parametrize("kind", FIFO)
def test_discard_oldest_cancels_the_head_and_queues_the_new_task(make_pool, gate, kind):
    pool = make_pool(1, queue=kind(2), on_reject="discard_oldest")
    futures = fill(pool, gate) + [pool.submit(int, n) for n in (2, 3, 4)]
    assert [future.cancelled() for future in futures] == [True, True, True, False, False]
    assert_stats(pool, queued=2, submitted=6, cancelled=3, rejected=0)
    gate.set()
    assert results(futures[3:]) == [3, 4]


def test_discard_oldest_is_one_step(make_pool, gate):
    pool, seen = make_pool(1, queue=1, on_reject="discard_oldest"), []
    [oldest] = fill(pool, gate)
    oldest.add_done_callback(lambda _: seen.extend(pool.queue.drain()))
    newest = pool.submit(int)
    assert [task.future for task in seen] == [newest]


def test_blocked_submitters_get_room_first_come_first_served(full_pool, gate, background):
    pool, order, submits = full_pool("block"), [], []
    for n in range(5):
        submits.append(background(pool.submit, order.append, n))
        await_stats(pool, blocked_submitters=n + 1)
    gate.set()
    last = pool.submit(order.append, 5)
    results([*results(submits), last])
    assert order == list(range(6))
    assert_stats(pool, blocked_submitters=0, rejected=0)


@pytest.mark.parametrize(
    "make_room",
    [
        lambda pool, queued: queued.cancel(),
        lambda pool, queued: pool.resize(capacity=2),
        lambda pool, queued: pool.resize(max_workers=2),
    ],
    ids=["cancel", "capacity", "max_workers"],
)
def test_any_new_room_releases_a_blocked_submitter(make_pool, gate, background, make_room):
    pool = make_pool(1, queue=1, on_reject="block")
    [queued] = fill(pool, gate)
    blocked = background(pool.submit, int)
    await_stats(pool, blocked_submitters=1)
    make_room(pool, queued)
    assert isinstance(blocked.result(PATIENCE), tpool.Future)


@pytest.mark.parametrize("timeout", [MOMENT, timedelta(seconds=MOMENT)], ids=repr)
def test_block_rejects_after_block_timeout(full_pool, door, timeout):
    pool, start = full_pool("block", block_timeout=timeout), time.monotonic()
    with pytest.raises(tpool.RejectedError, match="block_timeout"):
        door(pool, int)
    assert time.monotonic() - start >= MOMENT
    assert_stats(pool, blocked_submitters=0, rejected=1, queued=1)


@pytest.mark.parametrize("workers", [1, 3])
def test_block_gets_a_spare_when_every_worker_would_wait_for_room(make_pool, workers):
    pool = make_pool(workers, queue=0, on_reject="block")
    everyone = threading.Barrier(workers, timeout=PATIENCE)

    def submit_another():
        everyone.wait()
        return pool.submit(abs, -7)

    futures = [pool.submit(submit_another) for _ in range(workers)]
    assert results(results(futures)) == [7] * workers
    assert_stats(pool, rejected=0, largest_workers=workers + 1)


def test_a_handler_gets_the_task_and_the_pool_and_may_use_both(full_pool):
    seen = []

    def handler(task, pool):
        seen.extend([task.fn, task.args, task.kwargs, task.future, pool, len(pool.queue)])
        task.run()

    pool = full_pool(handler)
    future = pool.submit(echo, 1, key=2)
    assert seen == [echo, (1,), {"key": 2}, future, pool, 1]
    assert future.result(0) == ((1,), {"key": 2})
    assert_stats(pool, submitted=2, rejected=1)


def test_what_a_handler_raises_comes_out_of_submit(full_pool, door):
    with pytest.raises(Failure):
        door(full_pool(lambda task, pool: fail()), int)


def test_a_task_that_the_handler_drops_is_cancelled(full_pool):
    assert full_pool(lambda task, pool: None).submit(int).cancelled()


def test_a_handler_can_spill_to_another_pool(full_pool, make_pool):
    spare = make_pool(1, "spare")
    pool = full_pool(lambda task, _: spare.submit(task.run))
    assert pool.submit(threading.current_thread).result(PATIENCE).name == "spare_0"


def test_a_spilled_task_that_the_other_pool_discards_is_cancelled(full_pool):
    spare = full_pool("discard")
    assert full_pool(lambda task, _: spare.submit(task.run)).submit(int).cancelled()


def test_resize_changes_the_policy(full_pool):
    pool = full_pool("abort")
    pool.resize(on_reject="discard")
    assert pool.submit(int).cancelled()
    pool.resize(on_reject=lambda task, _: task.run())
    assert pool.submit(abs, -1).result(0) == 1
    pool.resize(on_reject="abort")
    with pytest.raises(tpool.RejectedError):
        pool.submit(int)


@pytest.mark.parametrize("policy", POLICIES)
def test_no_policy_hides_a_shutdown(full_pool, policy):
    pool = full_pool(policy)
    pool.shutdown(wait=False)
    with pytest.raises(RuntimeError, match=CLOSED):
        pool.submit(int)
    assert_stats(pool, queued=1, cancelled=0)


def test_every_way_of_submitting_is_refused_after_shutdown(make_pool, door):
    pool = make_pool(1)
    pool.shutdown()
    with pytest.raises(RuntimeError, match=CLOSED):
        door(pool, int)


@pytest.mark.parametrize(
    "stop", [lambda pool: pool.shutdown(False), tpool.Executor.shutdown_now], ids=["plain", "now"]
)
def test_shutdown_refuses_the_submitters_that_were_blocked(full_pool, background, door, stop):
    pool = full_pool("block")
    blocked = background(door, pool, int)
    await_stats(pool, blocked_submitters=1)
    stop(pool)
    with pytest.raises(RuntimeError, match=CLOSED):
        blocked.result(PATIENCE)
