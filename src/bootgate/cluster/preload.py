"""Fetch pod images on the host, and load them into the nodes."""

from collections.abc import Collection

from bootgate.artifacts.images import PodImage
from bootgate.cluster.model import Cluster
from bootgate.core import events, scope
from bootgate.core.converge import converge
from bootgate.workloads.node import Node

_RUNTIME_SECONDS = 120


def fetch(cluster: Cluster) -> None:
    cluster.record.cni_images = cluster.cni.images
    fetch_control_plane(cluster)
    named = scope.each(cluster.provider.site.resolver.own_images, cluster.profile.pod_images)
    cluster.record.own_images = {ref: image for each in named for ref, image in each.items()}
    cluster.addons.fetch(cluster.provider.site.resolver, cluster.record.own_images)


def fetch_control_plane(cluster: Cluster) -> None:
    held = cluster.record.control_plane_images
    cluster.record.control_plane_images = _control_plane(cluster, held) | held


def load(cluster: Cluster, node: Node) -> None:
    load_first_images(cluster, node)
    _load_cni(cluster, node)


def load_first_images(cluster: Cluster, node: Node) -> None:
    """Those that run before the CNI."""
    converge(node.runtime.answers(), timeout=_RUNTIME_SECONDS)
    supplied = cluster.record.control_plane_images
    # What a disk has imported as it booted is never replaced unasked.
    own = node.runtime.image_names() if supplied and not cluster.profile.image_repository else []
    for ref, image in supplied.items():
        if ref not in own or image.source == "named":
            cluster.load_image(node, image, ref)
    cluster.load_image(node, cluster.probe.image)
    for ref, image in (cluster.record.own_images | cluster.record.addon_images).items():
        cluster.load_image(node, image, ref)


def restore_probe(cluster: Cluster, node: Node) -> None:
    """The kubelet may have collected it, or another release of bootgate made the cluster."""
    held = node.runtime.query("images")["images"]
    if not any(cluster.probe.image.ref in image["repoTags"] for image in held):
        node.runtime.load_image(cluster.probe.image.archive)


def cni_can_wait(cluster: Cluster) -> bool:
    """Not on machines that outlast the run, nor where users' early tests may run those images."""
    own_images = cluster.profile.own_cni or cluster.profile.cni_images
    return bool(cluster.provider.site.engine) and not own_images


def begin_cni(cluster: Cluster) -> None:
    """They would slow the boot down, while the tests with no CNI leave the processor idle."""
    cluster.cni_loading = scope.background(lambda: _load_cni_everywhere(cluster))


def finish_cni(cluster: Cluster) -> None:
    loading, cluster.cni_loading = cluster.cni_loading, None
    # A test may have restarted the runtime under it.
    if loading and loading.exception():
        _load_cni_everywhere(cluster)


def _load_cni_everywhere(cluster: Cluster) -> None:
    with events.span("step", "load the CNI's images"):
        scope.each(lambda node: _load_cni(cluster, node), cluster.nodes)


def _load_cni(cluster: Cluster, node: Node) -> None:
    for ref, image in cluster.record.cni_images.items():
        cluster.load_image(node, image, ref if ref in cluster.profile.cni_images else None)
    if cluster.provider.site.engine:
        # The node's disk is the host's, whose use may set off the kubelet's garbage collection.
        node.runtime.pin_images()
        events.record(
            "added", "a pin on each pod image but the pause image, so that none is removed"
        )


def _control_plane(cluster: Cluster, known: Collection[str]) -> dict[str, PodImage]:
    """Those of another `imageRepository`, or else those that a disk lacks."""
    resolver, repository = cluster.provider.site.resolver, cluster.profile.image_repository
    if not repository:
        lacking = map(resolver.lacking_images, cluster.images.values())
        return {ref: image for each in lacking for ref, image in each.items()}
    held = (cluster.images[node.name] for node in cluster.control_planes)
    refs = sorted(
        {r for each in held for r in resolver.control_plane_refs(each, repository)} - {*known}
    )
    images = scope.each(lambda ref: resolver.pod_image(ref, "repository"), refs)
    return dict(zip(refs, images, strict=True))
