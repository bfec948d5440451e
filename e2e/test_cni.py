"""The CNI's own life: its plugin, its agent and its addresses."""

import pytest
from steps import is_seen_to_run, keeps_running, kill_cni, neighbour_of

from bootgate.testing import Condition, Seen, always, converge, defer, each, faults, manifests

pytestmark = pytest.mark.overlap
flannel = pytest.mark.needs("flannel")
LEASES = "/var/lib/cni/networks/cbr0"


def is_leased(cluster, node, address, leased=True):
    def look():
        leases = cluster.cni.leases(cluster.api, node)
        return Seen((address in leases) == leased, f"leased: {', '.join(sorted(leases))}")

    return Condition(f"{address} is {'leased' if leased else 'given back'} on {node}", look)


@pytest.mark.disruptive
@pytest.mark.overlap("add-ons")
@pytest.mark.needs("agent")
def test_pods_keep_talking_when_the_agent_is_killed(cluster, worker, together):
    """Pods still reach each other when the CNI's agent is killed."""
    agent, here = cluster.cni.agent, cluster.resident(worker)
    there = neighbour_of(cluster, worker)
    talking = keeps_running(here), here.reaches(there), there.reaches(here)
    converge(*talking)

    dead = together(lambda: kill_cni(cluster, worker))[agent]

    back = cluster.pod_of(agent, worker).is_running(dead.name, other_than=dead.id)
    converge(*map(always, talking), back, hold=5)
    newcomer = cluster.start_pod("echo.yaml", worker)
    converge(newcomer.answers(), there.reaches(newcomer))


@pytest.mark.needs("agent")
@pytest.mark.each_family
def test_address_of_a_deleted_pod_is_given_back(cluster, worker, ip_family):
    """The address of a deleted pod is released."""
    pod = cluster.start_pod("echo.yaml", worker)
    converge(pod.answers(), *is_seen_to_run(cluster, pod))
    address = pod.address_in(ip_family)
    converge(is_leased(cluster, worker, address))

    pod.remove()

    converge(pod.is_gone(), is_leased(cluster, worker, address, leased=False))


@flannel
def test_pod_can_be_deleted_when_its_state_file_is_gone(cluster, worker):
    """A pod can be deleted after flannel's state file for it is lost.

    Tear-down once failed on it for ever (kube-aws#494). The lease does leak.
    """
    pod = cluster.start_pod("echo.yaml", worker)
    converge(pod.answers(), *is_seen_to_run(cluster, pod))
    sandbox = pod.sandbox().id
    defer(lambda: worker.shell.run('grep -rlF "$1" "$2" | xargs -r rm', sandbox, LEASES))

    faults.lose_file(worker, f"/var/lib/cni/flannel/{sandbox}")
    pod.remove()

    converge(cluster.status(pod).is_absent(), pod.is_gone(), timeout=120)


@flannel
def test_plugin_on_each_node_is_the_one_that_flannel_shipped(cluster):
    """Each node has the very plugin that flannel's image holds.

    A stale binary once broke every new pod (kube-aws#494).
    """
    agent = cluster.cni.agent
    daemons = cluster.api.get(agent.kind, agent.name, agent.namespace)
    installer = next(c for c in manifests.containers(daemons) if c["name"] == "install-cni-plugin")

    def compare(node):
        pod = cluster.start_pod(
            "copy-from-image.yaml", node, image=installer["image"], file="/flannel"
        )
        converge(cluster.status(pod).has_phase("Succeeded"))
        shipped = node.file(f"{cluster.kit.state_folder(pod.label)}/copy").sha256sum
        assert node.file("/opt/cni/bin/flannel").sha256sum == shipped, f"on {node}"

    each(compare, cluster.nodes)
