"""Join, drain and remove nodes in a test. When the test is over, the cluster is put back."""

import itertools
from pathlib import Path

from bootgate.artifacts.images import NodeImage, Wanted
from bootgate.cluster import membership
from bootgate.cluster.model import Cluster
from bootgate.config import skew
from bootgate.config.profile import values
from bootgate.config.profile.model import Role
from bootgate.core import events, scope
from bootgate.core.errors import UsageError
from bootgate.machines import containers
from bootgate.workloads.node import Node


def join(
    cluster: Cluster,
    role: Role = "worker",
    *,
    image: str | None = None,
    kubernetes: str | None = None,
) -> Node:
    """Returns when `kubeadm join` has. By default the node runs the image under test."""
    profile = cluster.profile
    try:
        values.one_of("control-plane", "worker")(role)
        own = Wanted(
            None if image is None else values.image(image, Path.cwd()),
            None if kubernetes is None else values.kubernetes_version(kubernetes),
        )
    except ValueError as error:
        raise UsageError(f"cannot join that node: {error}") from None
    if role == "control-plane" and not profile.is_balanced:
        raise UsageError("another control plane needs a kubeadm profile with `loadBalancer: true`")
    chosen = cluster.image if own == Wanted() else cluster.group.image(own)
    present = [skew.Member(n.name, n.role, str(cluster.version_of(n))) for n in cluster.nodes]
    skew.require_supported([*present, skew.Member("the new node", role, str(chosen.kubernetes))])
    stem = "late" if role == "worker" else "late-control-plane"
    names = (f"{stem}{number if number > 1 else ''}" for number in itertools.count(1))
    taken = {_end(cluster, node) for node in cluster.nodes}
    with events.span("step", "add a node"):
        node = membership.boot(cluster, next(n for n in names if n not in taken), role, chosen)
        scope.defer(lambda: membership.discard(cluster, node))
        scope.defer(lambda: membership.remove(cluster, node))
        membership.join(cluster, node, chosen)
    return node


def drain(cluster: Cluster, node: Node) -> None:
    """Cordon the node and evict its pods, within their disruption budgets."""
    scope.defer(lambda: membership.cordon(cluster, node, cordoned=False))
    with events.span("step", "drain a node", node=node.name):
        membership.drain(cluster, node)


def leave(cluster: Cluster, node: Node) -> None:
    """Take the machine away without a drain, and delete its Node and its etcd member."""
    if node not in cluster.nodes:
        return
    if node is cluster.control_plane:
        raise UsageError(f"{node} serves this test's API calls, so it cannot be removed")
    if node.name in (machine.name for machine in cluster.group.machines()):
        if cluster.profile.hosts or "late-join" not in cluster.features:
            raise UsageError(f"{node} could not be put back, so only a node that joined can leave")
        place, image = cluster.nodes.index(node), cluster.images[node.name]
        scope.defer(lambda: _put_back(cluster, node, image, place))
    membership.remove(cluster, node)


def _put_back(cluster: Cluster, gone: Node, image: NodeImage, place: int) -> None:
    if gone.is_removed:
        node = membership.boot(cluster, _end(cluster, gone), gone.role, image)
        membership.join(cluster, node, image)
        cluster.nodes.remove(node)
        cluster.nodes.insert(place, node)


def _end(cluster: Cluster, node: Node) -> str:
    return node.name.removeprefix(f"{containers.prefix(cluster.name)}-")
