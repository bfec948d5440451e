"""A user's tests that follow one another at once. test_own_tests.py runs them on a cluster."""

import pytest

from bootgate.testing import faults


@pytest.mark.disruptive
@pytest.mark.parametrize("turn", range(4))
def test_kubelet_that_the_last_test_restarted_has_its_pods(cluster, worker, turn):
    assert "has started" in cluster.resident(worker).logs()

    faults.restart_unit(worker.kubelet)
