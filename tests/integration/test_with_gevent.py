"""With `threading` patched by gevent: a standard executor or a clear error, and never a hang."""

import textwrap
from importlib.util import find_spec

import pytest
from support import assert_exits_cleanly

pytestmark = pytest.mark.skipif(find_spec("gevent") is None, reason="gevent is not installed")

PATCH = "from gevent import monkey; monkey.patch_all()\n"
IMPORT = "import tpool\n"
either_order = pytest.mark.parametrize(
    "preamble", [PATCH + IMPORT, IMPORT + PATCH], ids=["patched first", "imported first"]
)


def run(preamble, source):
    return assert_exits_cleanly(preamble + textwrap.dedent(source), timeout=20).splitlines()


@either_order
def test_the_plain_class_gives_a_working_standard_executor(preamble):
    source = """
        import concurrent.futures, threading, time

        all_inside = threading.Barrier(3)

        def meet(number):
            all_inside.wait()
            time.sleep(0.001)
            return number

        with tpool.ThreadPoolExecutor(3, thread_name_prefix="green") as pool:
            print(type(pool) is concurrent.futures.ThreadPoolExecutor)
            print(list(pool.map(meet, range(3))))
            print(len(tpool.wait([pool.submit(meet, n) for n in range(3)]).done))
            futures = [pool.submit(meet, n) for n in range(3)]
            print(sorted(future.result() for future in tpool.as_completed(futures)))
    """
    assert run(preamble, source) == ["True", "[0, 1, 2]", "3", "[0, 1, 2]"]


@either_order
def test_anything_else_is_an_error_that_names_gevent(preamble):
    source = """
        class Subclass(tpool.Executor):
            pass

        for make in lambda: tpool.Executor(queue=5), Subclass, tpool.cached, tpool.single:
            try:
                make()
            except RuntimeError as error:
                print("gevent" in str(error))
    """
    assert run(preamble, source) == ["True"] * 4


def test_a_pool_from_before_the_patch_refuses_to_start_a_green_worker():
    source = """
        try:
            pool.submit(int).result()
        except RuntimeError as error:
            print("gevent" in str(error))
    """
    assert run(IMPORT + "pool = tpool.Executor()\n" + PATCH, source) == ["True"]
