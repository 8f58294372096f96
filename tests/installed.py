"""install() cannot be undone, so each test of it runs in a process of its own."""

import functools
import inspect
from pathlib import Path

from support import assert_exits_cleanly

TESTS = Path(__file__).parent


def in_a_new_process(test, *, install=True):
    """Run the test there, after install() and before its module is imported.

    Its arguments must be literals; a coroutine runs on the kind of loop that `loop` names.
    It fails if it writes to stderr.
    """

    @functools.wraps(test)
    def launch(**arguments):
        path = Path(inspect.getfile(test))
        assert_exits_cleanly(
            f"""
            import sys, tpool
            {"tpool.install()" if install else ""}
            sys.path += [{str(TESTS)!r}, {str(path.parent)!r}]
            import {path.stem} as module
            outcome = module.{test.__name__}.__wrapped__(**{arguments!r})
            if outcome is not None:
                import asyncio, {arguments.get("loop", "asyncio")} as library
                with asyncio.Runner(loop_factory=library.new_event_loop) as runner:
                    runner.run(outcome)
            """
        )

    return launch


def before_install(test):
    """Like in_a_new_process, for a test that calls install() itself."""
    return in_a_new_process(test, install=False)


def with_and_without(test):
    """For behaviour that install() must keep. The run without shows that the test is right."""
    launches = in_a_new_process(test), before_install(test)

    @functools.wraps(test)
    def launch(**arguments):
        for each in launches:
            each(**arguments)

    return launch
