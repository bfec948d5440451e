"""Join, drain and remove the nodes of a cluster that is networked. Nothing here is undone."""

from bootgate.artifacts.images import NodeImage
from bootgate.cluster import etcd, preload, sharing
from bootgate.cluster.model import Cluster
from bootgate.config.profile.model import Role
from bootgate.core import events
from bootgate.core.converge import Condition, Seen, converge
from bootgate.kube.api import ApiError
from bootgate.kube.manifests import Object
from bootgate.workloads.node import Node

_DRAIN_SECONDS = 180
# On a pod of ours that stands in for a DaemonSet's.
_STAYS = "bootgate/stays"


def boot(cluster: Cluster, name: str, role: Role, image: NodeImage) -> Node:
    """A machine that takes commands, and is not yet a node. `name` is how its name ends."""
    return Node(cluster.group.add(name, role, image), cluster.probe.binary, cluster.kit)


def join(cluster: Cluster, node: Node, image: NodeImage) -> None:
    """Returns when `kubeadm join` has. If that fails, the node stays to be examined."""
    # A killed run on a cluster that stays may have left one of its name.
    _forget(cluster, node)
    cluster.images[node.name] = image
    cluster.nodes.append(node)
    preload.fetch_control_plane(cluster)
    preload.load(cluster, node)
    sharing.spread(cluster)
    cluster.cni.add_reference_plugins(node)
    cluster.provider.join(node, cluster.control_plane, cluster.images)


def cordon(cluster: Cluster, node: Node, *, cordoned: bool = True) -> None:
    def look() -> Seen:
        cluster.api.patch("Node", node.name, {"spec": {"unschedulable": cordoned or None}})
        return Seen(True, "it is")

    if not node.is_removed:
        converge(Condition(f"{node} is {'cordoned' if cordoned else 'uncordoned'}", look))


def drain(cluster: Cluster, node: Node) -> None:
    """As `kubectl drain --ignore-daemonsets --force` does: by eviction, so budgets hold."""

    def look() -> Seen:
        here = cluster.api.items("Pod", fields=f"spec.nodeName={node.name}")
        left = [_evict(cluster, pod) for pod in here if _must_go(pod)]
        return Seen(not left, "; ".join(left) or "no pod")

    cordon(cluster, node)
    cluster.forget_residents(node)
    converge(Condition(f"{node} is drained", look), timeout=_DRAIN_SECONDS)


def remove(cluster: Cluster, node: Node) -> None:
    """Take its etcd member out, its machine away and its Node object too. It is not drained."""
    if node not in cluster.nodes:
        return
    with events.span("step", "remove a node", node=node.name):
        place = cluster.nodes.index(node)
        cluster.nodes.remove(node)
        try:
            if node.role == "control-plane":
                etcd.remove_member(cluster.control_plane, node)
        except BaseException:
            cluster.nodes.insert(place, node)
            raise
        discard(cluster, node)
        _forget(cluster, node)


def discard(cluster: Cluster, node: Node) -> None:
    """Take the machine away, and tell the cluster nothing."""
    if node.is_removed:
        return
    node.is_removed = True
    node.agent.close()
    cluster.access.forget(node)
    cluster.group.remove(node.machine)


def _must_go(pod: Object) -> bool:
    owners = {owner["kind"] for owner in pod["metadata"].get("ownerReferences", [])}
    mirror = "kubernetes.io/config.mirror" in pod["metadata"].get("annotations", {})
    stays = _STAYS in pod["metadata"].get("labels", {})
    return not (mirror or stays or "DaemonSet" in owners)


def _evict(cluster: Cluster, pod: Object) -> str:
    about = {key: pod["metadata"][key] for key in ("name", "namespace")}
    name = "{namespace}/{name}".format(**about)
    if "deletionTimestamp" in pod["metadata"]:
        return f"{name} is terminating"
    version = "policy/v1" if cluster.version >= (1, 22) else "policy/v1beta1"
    eviction = {"apiVersion": version, "kind": "Eviction", "metadata": about}
    path = "/api/v1/namespaces/{namespace}/pods/{name}/eviction".format(**about)
    try:
        cluster.api.request("POST", path, eviction)
    except ApiError as error:
        return f"{name} stays: {error}"
    return f"{name} is evicted"


def _forget(cluster: Cluster, node: Node) -> None:
    def look() -> Seen:
        api = cluster.api
        api.delete("Node", node.name)
        # The controller manager would do it a minute later.
        for pod in api.items("Pod", fields=f"spec.nodeName={node.name}"):
            api.delete("Pod", pod["metadata"]["name"], pod["metadata"]["namespace"], grace=0)
        return Seen(True, "it is")

    cluster.forget_residents(node)
    converge(Condition(f"the Node {node} is deleted", look))
