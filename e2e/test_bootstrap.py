"""The cluster comes up, on every node."""

import pytest

from bootgate.testing import converge, each

pytestmark = pytest.mark.overlap


@pytest.mark.smoke
@pytest.mark.canary
def test_bootstrap_reaches_every_node(cluster):
    """Every node runs a pod that the scheduler sent it, and every other node's pod reaches it."""
    pods = each(cluster.resident, cluster.reachable)

    each(lambda client: converge(*(client.reaches(server) for server in pods)), pods)
