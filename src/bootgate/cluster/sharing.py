"""Give each node the images that a control plane of another version runs on it.

In production it would pull them. Here they are those that the control plane's own image holds.
"""

from collections.abc import Collection

from bootgate.artifacts.images import NodeImage
from bootgate.artifacts.images.builder import scratch_folder
from bootgate.artifacts.images.references import last_part
from bootgate.cluster.model import Cluster
from bootgate.core import events, scope
from bootgate.core.converge import converge
from bootgate.workloads.node import Node

ADD_ONS = ("kube-proxy", "coredns")
CONTROL_PLANE = ("kube-apiserver", "kube-controller-manager", "kube-scheduler", "etcd")


def fetch(cluster: Cluster) -> None:
    for node in cluster.control_planes:
        image = cluster.images[node.name]
        if any(_differ(image, other) for other in cluster.images.values()):
            cluster.provider.site.resolver.packaged_control_plane(image)


def spread(cluster: Cluster) -> None:
    def supply(node: Node) -> None:
        for source in cluster.control_planes:
            if _differ(image := cluster.images[source.name], cluster.images[node.name]):
                copy(cluster, source, image, node, ADD_ONS)

    scope.each(supply, cluster.nodes)


def copy(
    cluster: Cluster, source: Node, image: NodeImage, target: Node, parts: Collection[str]
) -> None:
    """`source` was booted from `image`."""
    converge(source.runtime.answers(), target.runtime.answers(), timeout=120)
    packaged = cluster.provider.site.resolver.packaged_control_plane(image)
    for ref in sorted(_held(source) - _held(target)):
        if last_part(ref) not in parts:
            continue
        with scratch_folder() as folder:
            if source.runtime.export_image(ref, folder / "image.tar"):
                how = "copied from a node"
                target.runtime.load_image(folder / "image.tar")
            elif ref in packaged:
                how = "built from packages"
                target.runtime.load_image(packaged[ref].archive)
            elif last_part(ref) == "pause":
                how = "as another name of their own"
                target.runtime.tag_image(target.runtime.config().sandbox_image, ref)
            else:
                continue
        events.record("added", f"the image {ref} ({how}), on nodes whose own image lacks it")


def _differ(one: NodeImage, other: NodeImage) -> bool:
    return (one.kubernetes, one.kubeadm) != (other.kubernetes, other.kubeadm)


def _held(node: Node) -> set[str]:
    return {ref for image in node.runtime.query("images")["images"] for ref in image["repoTags"]}
