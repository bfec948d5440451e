"""kind: it starts the containers and runs kubeadm in one go, and cannot stop in between."""

from collections.abc import Sequence

from bootgate.artifacts import gomod
from bootgate.artifacts.images import NodeImage
from bootgate.config.versions import Version, pins
from bootgate.core import scope
from bootgate.core.errors import HostError, UsageError
from bootgate.kube.stages import Stage
from bootgate.machines.groups.base import Images
from bootgate.providers import supplies
from bootgate.providers.base import Provider
from bootgate.providers.kind import config, pod_cidrs
from bootgate.providers.kind.containers import KindContainers
from bootgate.providers.kubeadm import formats
from bootgate.workloads.node import Node

__all__ = ["Kind", "KindContainers"]


class Kind(Provider):
    stages = ("no-pod-cidr", "no-cni")
    blind_spots = {  # noqa: RUF012
        "kubeadm's preflight checks": "kind skips them; use a kubeadm profile"
    }
    group: KindContainers

    def check(self, images: Sequence[NodeImage]) -> None:
        config.check(self.site, images[0])
        newest, leading = pins()["kubernetes"]["newest_for_kind"], images[0].kubernetes
        for image in images:
            version = image.kubernetes
            if version[:2] > Version.parse(f"{newest}.0")[:2]:
                raise HostError(
                    f"kind {gomod.version('kind')} is too old for {image.ref}: it knows Kubernetes "
                    f"up to {newest}, and the image has {version}. "
                    "Use a kubeadm profile, or a newer bootgate"
                )
            if not formats.understands(version, leading):
                raise UsageError(
                    f"kind joins a node with that node's kubeadm, and kubeadm {version} cannot "
                    f"read the configuration that {leading} stores; use `provider: kubeadm`"
                )

    def aim_at(self, stage: Stage) -> None:
        self.group.kubeadm_patches = [pod_cidrs.WITHHELD] if stage == "no-pod-cidr" else []

    def enter(
        self, stage: Stage, since: Stage | None, nodes: Sequence[Node], images: Images
    ) -> None:
        if since == "no-pod-cidr":
            pod_cidrs.allocate(nodes[0])
        else:
            scope.each(lambda node: supplies.prepare(self.site, node), nodes)
            if not nodes[0].exists("kubectl"):
                raise HostError("kind needs kubectl in the node image; use a kubeadm profile")
            self.group.form_cluster(nodes)
