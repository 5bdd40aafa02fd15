"""The short form of `python -m benchmarks.faults`."""

import pytest

from tests.support.faults import survive


@pytest.mark.parametrize("epsilon", ["auto", None])
def test_a_network_recovers_from_kills_and_cuts(tmp_path, epsilon):
    struck = survive(tmp_path, seed=1, runs=1, faults_per_run=4, epsilon=epsilon)
    assert any(phase.startswith("round") for _, phase in struck)
