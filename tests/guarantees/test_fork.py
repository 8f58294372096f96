"""After fork() the child's pool works, and the parent's unfinished work stays the parent's."""

import pytest
from harness import output_of, scales, size

FORKING = """
        import concurrent.futures, contextlib, traceback, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        gate, runs = threading.Event(), []

        def hold(pool):
            started = threading.Event()
            future = pool.submit(lambda: (started.set(), gate.wait(PATIENCE)))
            started.wait()
            return future

        def fork():
            if not (child := os.fork()):
                signal.alarm(PATIENCE // 2)
            return child

        def reap(child):
            assert os.waitpid(child, 0)[1] == 0

        def in_child(check):
            if child := fork():
                return reap(child)
            try:
                check()
            except BaseException:
                traceback.print_exc()
            os._exit(0)

        def is_broken(read):
            try:
                read()
            except tpool.BrokenThreadPool:
                return True

        def works(pool):
            assert pool.submit(abs, -7).result() == 7
            assert list(pool.map(abs, [-1, -2])) == [1, 2]
            pool.shutdown()
            assert pool.stats().submitted == pool.stats().succeeded == 3
"""


def run_forking(program, **values):
    return output_of(FORKING + program, **values)


def test_every_kind_of_pool_works_in_the_child():
    assert not run_forking("""
        for queue in [None, 0, tpool.ArrayBlockingQueue(1), tpool.PriorityBlockingQueue(1),
                      tpool.DelayQueue(1)]:
            pool = tpool.Executor(2, queue=queue, on_reject="block")
            pool.prestart()
            in_child(lambda: works(pool))
            hold(pool), hold(pool)
            in_child(lambda: works(pool))
        gate.set()
    """)


def test_parents_futures_fail_however_they_are_looked_at():
    assert not run_forking("""
        import asyncio
        pool = tpool.Executor(1)
        finished = pool.submit(abs, -7)
        futures = [hold(pool), pool.submit(runs.append, "task")]
        futures[1].add_done_callback(lambda _: runs.append("callback"))
        completions = tpool.as_completed(futures)

        async def wrapped(future):
            await asyncio.wrap_future(future)

        def check():
            assert look()
            assert all(is_broken(future.result) for future in futures)
            assert finished.result() == 7
            works(pool)
            assert not runs

        for look in [
            lambda: all(future.done() for future in futures),
            lambda: not any(future.cancel() or future.interrupt() for future in futures),
            lambda: not tpool.wait(futures).not_done,
            lambda: not concurrent.futures.wait(futures).not_done,
            lambda: len(list(tpool.as_completed(futures))) == 2,
            lambda: len(list(completions)) == 2,
            lambda: is_broken(lambda: asyncio.run(wrapped(futures[1]))),
        ]:
            in_child(check)
        gate.set()
        pool.shutdown()
        assert runs == ["task", "callback"]
    """)


def test_parents_maps_fail_in_the_child():
    assert not run_forking("""
        pool = tpool.Executor(1)
        hold(pool)
        maps = [method(runs.append, kind(range(3)), buffersize=buffersize)
                for method in (pool.map, pool.map_unordered)
                for kind in (list, iter)
                for buffersize in (None, 100)]

        def check():
            assert all(is_broken(results.__next__) for results in maps)
            works(pool)
            assert not runs

        in_child(check)
        in_child(maps.clear)
        gate.set()
        assert [len(list(results)) for results in maps] == [3] * 8
    """)


def test_parents_schedules_and_taken_tasks_do_not_run_in_the_child():
    assert not run_forking("""
        pool = tpool.ScheduledExecutor(1)
        hold(pool)
        futures = [pool.submit(runs.append, "taken"), pool.schedule(0, runs.append, "once"),
                   pool.schedule_with_fixed_delay(0, 0.001, runs.append, "periodic")]
        task = pool.queue.take()

        def check():
            task.run()
            assert pool.schedule(0.01, abs, -7).result() == 7
            assert all(is_broken(future.result) for future in futures)
            assert not runs

        in_child(check)
        gate.set()
    """)


def test_pool_that_was_shut_down_is_terminated_in_the_child():
    assert not run_forking("""
        pool = tpool.Executor(1)
        hold(pool)
        pool.shutdown(wait=False)
        in_child(lambda: pool.shutdown() or pool.is_terminated or 1 / 0)
        gate.set()
    """)


def test_condition_that_a_lost_thread_holds_does_not_block_the_child():
    assert not run_forking("""
        future, locked = hold(tpool.Executor(1)), threading.Event()

        def keep_locked():
            with future._condition:
                locked.set()
                gate.wait()

        threading.Thread(target=keep_locked).start()
        locked.wait()
        in_child(lambda: concurrent.futures.wait([future]))
        gate.set()
    """)


def test_code_on_a_worker_can_fork_and_use_its_pool():
    assert not run_forking("""
        def task(_=None):
            in_child(lambda: works(pool))

        pool = tpool.Executor(1)
        pool.submit(task).result()
        list(pool.map(task, [0, 1]))
        pool.submit(lambda: pool.submit(task).result()).result()
        hold(pool).add_done_callback(task)
        gate.set()
        pool.submit(int).result()
    """)


@pytest.mark.parametrize("submit", ["[pool.submit(job) for job in jobs]", "pool.map(call, jobs)"])
def test_worker_that_returns_in_the_child_runs_no_more_of_the_parents_tasks(submit):
    program = f"""
        class Leave(threading.Thread):
            def run(self):
                super().run()
                if os.getpid() != parent:
                    os._exit(0)

        from operator import call
        parent, pool = os.getpid(), tpool.Executor(1, thread_factory=Leave)
        jobs = [gate.wait, lambda: (child := fork()) and reap(child), lambda: os.write(1, b"ran ")]
        {submit}
        gate.set()
    """
    assert run_forking(program) == ["ran"]


def test_signal_handler_can_fork_in_the_middle_of_a_wait():
    assert not run_forking("""
        def handle(*_):
            if child := fork():
                reap(child)
                gate.set()

        parent = os.getpid()
        signal.signal(signal.SIGUSR1, handle)
        for wait in [
            lambda: held.result(),
            lambda: tpool.wait([held]).done.pop().result(),
            lambda: next(pool.map(abs, [1])),
            lambda: pool.resize(capacity=1) or [pool.submit(int), pool.submit(int)],
        ]:
            gate.clear()
            pool = tpool.Executor(1, on_reject="block")
            held = hold(pool)
            threading.Timer(0.05, os.kill, (parent, signal.SIGUSR1)).start()
            broke = is_broken(wait)
            if os.getpid() != parent:
                os._exit(not broke)
            assert not broke
    """)


def test_child_finishes_its_own_tasks_at_exit():
    assert run_forking("""
        pool = tpool.Executor(1)
        hold(pool)
        if child := fork():
            reap(child)
            gate.set()
        else:
            pool.submit(lambda: (time.sleep(0.01), print("finished")))
    """) == ["finished"]


@scales
def test_fork_beside_a_busy_pool():
    program = """
        pool = tpool.Executor(3, queue=4, on_reject="block")

        def churn():
            while not gate.is_set():
                tpool.wait([pool.submit(int) for _ in range(10)])

        churner = threading.Thread(target=churn)
        churner.start()
        try:
            for _ in range(rounds):
                in_child(lambda: works(pool))
        finally:
            gate.set()
            churner.join()
    """
    assert not run_forking(program, rounds=size(20, 1000))


def test_child_has_none_of_the_parents_keys_deadlines_or_abandoned_tasks():
    assert not run_forking("""
        import logging
        logging.disable()
        pool = tpool.Executor(2, task_timeout=3600, abandon_after=0)
        view = pool.options(key=("key",), rate=1 / 3600)
        abandoned = hold(pool)
        abandoned.interrupt(), abandoned.exception()
        futures = [hold(view), view.options(queue_timeout=3600).submit(runs.append, "held")]
        def check():
            assert all(is_broken(future.result) for future in futures)
            assert view.submit(abs, -7).result() == 7
            late = pool.options(task_timeout=0.001).submit(tpool.sleep, 3600)
            assert isinstance(late.exception(), tpool.TaskTimeout)
            pool.shutdown()
            assert (pool.stats().submitted, runs) == (2, [])
        in_child(check)
        assert futures[1].cancel()
        gate.set()
    """)


def test_stopping_the_childs_pool_calls_none_of_the_parents_callbacks():
    """They would shut the sockets that the parent is using."""
    assert run_forking("""
        pool, inside = tpool.Executor(2), threading.Semaphore(0)
        def task(_=None):
            with tpool.on_interrupt(lambda: os.write(1, b"called ")):
                inside.release()
                gate.wait(PATIENCE)
        pool.submit(task), pool.map(task, [None])
        inside.acquire(), inside.acquire()
        in_child(pool.shutdown_now)
        os.write(1, b"forked ")
        pool.shutdown_now()
        gate.set()
    """) == ["forked", "called", "called"]


def test_task_can_fork_inside_its_blocks():
    assert not run_forking("""
        def task():
            with tpool.on_interrupt(int), tpool.shield():
                child = fork()
            return reap(child) if child else os._exit(0)
        pool = tpool.Executor(1, task_timeout=3600, abandon_after=1)
        pool.options(key="key").submit(task).result()
    """)


def test_child_that_leaves_a_group_does_not_wait_for_the_parents_tasks():
    assert not run_forking("""
        try:
            with tpool.Executor(1).group() as group:
                hold(group), group.submit(runs.append, "queued")
                if child := fork():
                    reap(child)
                    gate.set()
        except* tpool.BrokenThreadPool:
            os._exit(len(runs))
        assert child and runs == ["queued"]
    """)


@scales
def test_fork_while_timers_fire():
    program = """
        pool = tpool.Executor(2, queue_timeout=1e-4, task_timeout=1e-4, log_unread_errors=False)
        def churn():
            while not gate.is_set():
                view = pool.options(key=len(runs) % 3, rate=1e4)
                runs.append(tpool.wait([view.submit(tpool.sleep, 1) for _ in range(5)]) and None)
        def check():
            view = pool.options(key=0, rate=1e4, queue_timeout=1e999)
            assert isinstance(view.submit(tpool.sleep, 3600).exception(), tpool.TaskTimeout)
            pool.shutdown()
        churner = threading.Thread(target=churn)
        churner.start()
        for _ in range(forks):
            in_child(check)
        gate.set()
        churner.join()
    """
    assert not run_forking(program, forks=size(30, 3000))
