"""What waits for the CNI, what does not, and that all of it starts when the CNI comes."""

import pytest
from pod_kinds import both
from steps import keeps_running, restart, show_reachable_and_under_policy

from bootgate.testing import converge, expect, node_is_ready

pytestmark = [pytest.mark.stage("no-cni", until="networked"), pytest.mark.overlap]


def restart_kubelet(together, node):
    together(lambda: restart(node.kubelet, node))


@both
def test_host_network_pod_runs_before_the_cni_and_through_it(cluster, worker, together, start):
    """A hostNetwork pod runs before the CNI is installed, and keeps running.

    Neither a kubelet restart with no network, nor the network's coming, disturbs it.
    """
    undisturbed = keeps_running(start(cluster, worker, "echo-host.yaml"))

    restart_kubelet(together, worker)
    together.advance("networked")

    expect(undisturbed, hold=1)


def test_pod_waits_for_the_cni_and_then_starts_by_itself(cluster, worker, together):
    """A pod waits for the CNI, and then starts by itself.

    It is never rejected, by a kubelet that has just started either (kubernetes#35521).
    """
    pod = cluster.start_pod("echo.yaml", worker)
    waiting = cluster.status(pod).has_phase("Pending"), pod.is_not_running()
    converge(cluster.status(pod).is_seen_by_the_kubelet(), *waiting)

    restart_kubelet(together, worker)
    expect(*waiting, hold=2)
    together.advance("networked")

    converge(cluster.status(pod).has_phase("Running"), pod.answers())


@pytest.mark.policy
def test_static_pod_from_before_the_cni_is_reachable_and_under_policy(cluster, worker, together):
    """A static pod from before the CNI becomes reachable and subject to policy.

    With no kill or other help (kubernetes#14992).
    """
    pod = worker.static_pods.drop("echo.yaml")

    restart_kubelet(together, worker)
    expect(pod.is_not_running(), hold=2)
    together.advance("networked")

    show_reachable_and_under_policy(cluster, pod)


@pytest.mark.needs("agent")
def test_cni_is_scheduled_on_nodes_that_are_not_ready(cluster, worker, together):
    """The CNI's pods are scheduled on nodes that are NotReady.

    Else the nodes wait for the CNI, and the CNI for the nodes (kubernetes#43815).
    """
    converge(*(node_is_ready(cluster.api, node.name, False) for node in cluster.nodes))

    restart_kubelet(together, worker)
    together.advance("networked")

    expect(*(cluster.pod_of(cluster.cni.agent, node).is_running() for node in cluster.nodes))
