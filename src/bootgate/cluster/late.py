"""One more worker, for a cluster that is already networked."""

from bootgate.cluster import preload
from bootgate.cluster.model import Cluster
from bootgate.core import events, scope
from bootgate.workloads.node import Node


def join(cluster: Cluster) -> Node:
    """Returns when `kubeadm join` has. The node is one of the cluster's until the test is over."""
    with events.span("step", "add a node"):
        machine = cluster.group.add("late", "worker", cluster.image)
        scope.defer(lambda: cluster.group.remove(machine))
        node = Node(machine, cluster.probe.binary, cluster.kit)
        _forget(cluster, node)
        cluster.nodes.append(node)
        scope.defer(lambda: leave(cluster, node))
        preload.load(cluster, node)
        cluster.cni.add_reference_plugins(node)
        cluster.provider.join(node, cluster.control_plane, cluster.image)
    return node


def leave(cluster: Cluster, node: Node) -> None:
    """Take the machine away without a drain, and delete its Node."""
    if node not in cluster.nodes:
        return
    cluster.nodes.remove(node)
    node.agent.close()
    cluster.group.remove(node.machine)
    _forget(cluster, node)


def _forget(cluster: Cluster, node: Node) -> None:
    cluster.forget_residents(node)
    cluster.api.delete("Node", node.name)
    # The controller manager would do it a minute later.
    for pod in cluster.api.items("Pod", fields=f"spec.nodeName={node.name}"):
        cluster.api.delete("Pod", pod["metadata"]["name"], pod["metadata"]["namespace"], grace=0)
