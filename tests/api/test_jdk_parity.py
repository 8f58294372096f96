"""Under "queue_first" a pool fills up exactly as java.util.concurrent.ThreadPoolExecutor does."""

import contextlib
from pathlib import Path

import pytest
from support import PATIENCE, eventually

import tpool


def recorded(*, reaches_maximum):
    """Yield a test case for each of the JDK's pools that does, or does not, grow to its maximum."""
    for line in Path(__file__).with_name("jdk").joinpath("recording.txt").read_text().splitlines():
        if not line.startswith("#"):
            kind, capacity, core, maximum, *steps = fields = line.split()
            if steps[-1].startswith(f"{maximum}/") is reaches_maximum:
                shape = kind, capacity, int(core), int(maximum)
                yield pytest.param(shape, steps, id=" ".join(fields[:4]))


def options_for(kind, capacity, core, maximum):
    arguments = [] if capacity in "-0" else [int(capacity)]
    return {"queue": getattr(tpool, kind)(*arguments), "core_workers": core, "max_workers": maximum}


@pytest.mark.parametrize(("shape", "steps"), list(recorded(reaches_maximum=True)))
def test_workers_queue_rejections_and_running_tasks_match_after_every_submit(
    make_pool, gate, shape, steps
):
    pool, running, seen = make_pool(**options_for(*shape)), [], []

    def block(number):
        running.append(str(number))
        gate.wait(PATIENCE)

    for number in range(len(steps)):
        with contextlib.suppress(tpool.RejectedError):
            pool.execute(block, number)
        stats = pool.stats()
        eventually(lambda stats=stats: len(running) == stats.workers)
        seen.append(f"{stats.workers}/{stats.queued}/{stats.rejected}/{''.join(sorted(running))}")
    assert seen == steps


@pytest.mark.parametrize(("shape", "steps"), list(recorded(reaches_maximum=False)))
def test_a_maximum_that_the_jdk_never_reaches_is_an_error(shape, steps):
    with pytest.raises(ValueError, match="could never be reached"):
        tpool.Executor(**options_for(*shape))
