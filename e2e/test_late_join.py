"""A node that joins a cluster whose network is already up."""

import pytest
from steps import show_reachable_and_under_policy

from bootgate.testing import converge, late

pytestmark = [
    pytest.mark.needs("late-join"),
    pytest.mark.slow,
    pytest.mark.disruptive,
    pytest.mark.overlap("late join"),
]


def test_late_node_converges(cluster, together):
    """A node that joins a running cluster becomes a working node.

    It learns the way to the old nodes' pods, Services and DNS, and they the way to it.
    """
    old = [cluster.resident(node) for node in cluster.nodes]
    service = cluster.expose(old[0])

    node = together(lambda: late.join(cluster))

    converge(*cluster.health(), timeout=180, recovery="late node joined")
    new = cluster.resident(node)
    converge(*(new.reaches(pod) for pod in old), *(pod.reaches(new) for pod in old))
    converge(new.resolves(service.dns_name, service.address), new.reaches(service))


@pytest.mark.policy
def test_static_pod_on_a_late_node_is_reachable_and_under_policy(cluster, together):
    """A static pod on a node that joins late is reachable and subject to policy.

    Dropped while the CNI is still on its way to that node.
    """
    node = together(lambda: late.join(cluster))

    pod = node.static_pods.drop("echo.yaml")

    converge(*cluster.health(), timeout=180)
    show_reachable_and_under_policy(cluster, pod)
