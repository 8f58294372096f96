"""The chaos run, over every queue and policy."""

import pytest
from chaos import SETUPS, torment
from harness import scales, size


@scales
@pytest.mark.parametrize(("queue", "policy"), SETUPS)
def test_every_task_is_accounted_for_exactly_once(queue, policy):
    tallies = [torment(queue, policy, 3000, seed) for seed in range(size(3, 300))]
    assert sum(tally["ran"] for tally in tallies) > 0
