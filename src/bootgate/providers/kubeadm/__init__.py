"""kubeadm init and join, driven phase by phase on the machines of any group."""

import secrets
from collections.abc import Sequence

from bootgate.artifacts.images import NodeImage
from bootgate.core import scope
from bootgate.core.errors import UsageError
from bootgate.kube.stages import Stage
from bootgate.machines.groups.base import Images
from bootgate.providers.base import Provider
from bootgate.providers.kubeadm import facts, overrides, own, preflight, program, standalone
from bootgate.providers.kubeadm.config import Config, Member
from bootgate.workloads.node import Node


class Kubeadm(Provider):
    stages = ("standalone", "no-pod-cidr", "no-cni")

    def check(self, image: NodeImage) -> None:
        profile = self.site.profile
        if profile.kube_proxy_mode == "nftables" and image.kubernetes < (1, 31):
            raise UsageError(
                f"nftables mode needs Kubernetes 1.31 or later, not {image.kubernetes}"
            )
        overrides.refuse(self.site, own.read(profile, image.kubernetes), image)

    def enter(
        self, stage: Stage, since: Stage | None, nodes: Sequence[Node], images: Images
    ) -> None:
        config = self._config(nodes[0], images[nodes[0].name])
        if since == "no-pod-cidr":
            _allocate_pod_cidrs(nodes, config)
            return
        after_standalone = since == "standalone"
        with preflight.Checks(config.facts, after_standalone=after_standalone).reported() as checks:
            if since is None:
                overrides.refuse_on(nodes[0], config)
                scope.each(lambda node: _prepare(node, config), nodes)
                checks.run(nodes[0], "init phase preflight", config.init(_member(nodes[0])))
            if stage == "standalone":
                scope.each(lambda node: standalone.start(node, config.init(_member(node))), nodes)
                return
            if after_standalone:
                scope.each(standalone.stop, nodes)
            _form_cluster(nodes, config, checks, pod_cidrs=stage != "no-pod-cidr")

    def join(self, node: Node, control_plane: Node, image: NodeImage) -> None:
        config = self._config(node, image)
        _prepare(node, config)
        joining = config.join(_member(node), program.invite(control_plane))
        with preflight.Checks(config.facts, after_standalone=False).reported() as checks:
            checks.run(node, "join", joining, *config.patch_flags)

    def _config(self, node: Node, image: NodeImage) -> Config:
        profile = self.site.profile
        endpoint = profile.control_plane_endpoint
        if profile.control_planes > 1 and not endpoint:
            endpoint = self.group.balancer()
        return Config(
            profile, image, own.read(profile, image.kubernetes), facts.read(node), endpoint
        )


def _member(node: Node) -> Member:
    return Member(node.name, node.address, node.role)


def _prepare(node: Node, config: Config) -> None:
    program.send_patches(node, config)
    preflight.prepare(node, config.facts)


def _form_cluster(
    nodes: Sequence[Node], config: Config, checks: preflight.Checks, *, pod_cidrs: bool
) -> None:
    first, *others = nodes
    leaders = [node for node in others if node.role == "control-plane"]
    key = secrets.token_hex(32) if leaders else ""
    flags = ["--skip-phases=preflight", "--skip-token-print", *config.patch_flags]
    if leaders:
        flags += ["--upload-certs", "--skip-certificate-key-print"]
    initial = config.init(_member(first), pod_cidrs=pod_cidrs, certificate_key=key)
    program.run(first, "init", initial, *flags)
    if not others:
        return
    invitation = program.invite(first)

    def join(queue: Sequence[Node]) -> None:
        for node in queue:
            joining = config.join(_member(node), invitation, key)
            checks.run(node, "join", joining, *config.patch_flags)

    # etcd takes one new member at a time.
    scope.each(join, [leaders, *([node] for node in others if node.role == "worker")])


def _allocate_pod_cidrs(nodes: Sequence[Node], config: Config) -> None:
    """As an administrator would: new flags for each controller manager, and for later ones."""

    def reconfigure(node: Node) -> None:
        program.renew_controller_manager(node, config.init(_member(node)), *config.patch_flags)

    program.run(nodes[0], "init phase upload-config kubeadm", config.init(_member(nodes[0])))
    scope.each(reconfigure, [node for node in nodes if node.role == "control-plane"])
