"""kubeadm init and join, driven phase by phase on the machines of any group."""

import secrets
from collections.abc import Mapping, Sequence

from bootgate.artifacts.images import NodeImage
from bootgate.config.versions import Version
from bootgate.core import scope
from bootgate.core.errors import UsageError
from bootgate.kube.stages import Stage
from bootgate.machines.groups.base import Images
from bootgate.providers.base import Provider
from bootgate.providers.kubeadm import (
    facts,
    formats,
    joining,
    overrides,
    own,
    preflight,
    program,
    standalone,
    upgrading,
)
from bootgate.providers.kubeadm.config import Config
from bootgate.workloads.node import Node


class Kubeadm(Provider):
    stages = ("standalone", "no-pod-cidr", "no-cni")

    def check(self, images: Sequence[NodeImage]) -> None:
        profile = self.site.profile
        for image in images:
            if profile.kube_proxy_mode == "nftables" and image.kubernetes < (1, 31):
                raise UsageError(
                    f"nftables mode needs Kubernetes 1.31 or later, not {image.kubernetes}"
                )
        leading = min(image.kubernetes for image in images[: profile.control_planes])
        theirs = [own.read(profile, _speaks(image, leading), leading) for image in images]
        overrides.refuse(self.site, theirs[0], images[0])

    def enter(
        self, stage: Stage, since: Stage | None, nodes: Sequence[Node], images: Images
    ) -> None:
        # kube-proxy gets the first one's version, and must not be newer than any API server.
        nodes = sorted(nodes, key=lambda node: (node.role, images[node.name].kubernetes))
        first, leading = nodes[0], images[nodes[0].name].kubernetes
        found = scope.each(lambda node: self.config(node, images[node.name], leading), nodes)
        configs = dict(zip(nodes, found, strict=True))

        def initial(node: Node) -> str:
            return configs[node].init(joining.member(node))

        if since == "no-pod-cidr":
            _allocate_pod_cidrs(configs)
            return
        after_standalone = since == "standalone"
        with preflight.Checks(
            found[0].facts, after_standalone=after_standalone
        ).reported() as checks:
            if since is None:
                overrides.refuse_on(first, configs[first])
                scope.each(lambda node: self._prepare(node, configs[node], first, leading), nodes)
                checks.run(first, "init phase preflight", initial(first))
            if stage == "standalone":
                scope.each(lambda node: standalone.start(node, initial(node)), nodes)
                return
            if after_standalone:
                scope.each(standalone.stop, nodes)
            _form_cluster(configs, checks, pod_cidrs=stage != "no-pod-cidr")

    def join(self, node: Node, control_plane: Node, images: Images) -> None:
        leading, key = images[control_plane.name].kubernetes, ""
        config = self.config(node, images[node.name], leading)
        self._prepare(node, config, control_plane, leading)
        if node.role == "control-plane":
            theirs = self.config(control_plane, images[control_plane.name], leading)
            key = joining.share_certificates(control_plane, theirs)
            upgrading.admit(control_plane, node, config)
            upgrading.prepare(control_plane, config, with_version=True)
        with preflight.Checks(config.facts, after_standalone=False).reported() as checks:
            joining.join(node, config, program.invite(control_plane), checks, key)

    def config(self, node: Node, image: NodeImage, leading: Version) -> Config:
        """`leading` is the version of the cluster's control plane."""
        profile = self.site.profile
        endpoint = self.group.balancer() if profile.is_balanced else profile.control_plane_endpoint
        theirs = own.read(profile, _speaks(image, leading), leading)
        return Config(profile, image, theirs, facts.read(node), endpoint)

    def _prepare(self, node: Node, config: Config, control_plane: Node, leading: Version) -> None:
        if _speaks(config.image, leading) != config.image.kubernetes:
            joining.lend_kubeadm(control_plane, node)
        program.send_patches(node, config)
        preflight.prepare(self.site, node, config)


def _speaks(image: NodeImage, leading: Version) -> Version:
    """The version of the kubeadm that runs on a node."""
    return image.kubernetes if formats.understands(image.kubernetes, leading) else leading


def _form_cluster(
    configs: Mapping[Node, Config], checks: preflight.Checks, *, pod_cidrs: bool
) -> None:
    first, *others = configs
    config = configs[first]
    leaders = [node for node in others if node.role == "control-plane"]
    key = secrets.token_hex(32) if leaders else ""
    no_proxy = config.profile.kube_proxy_mode == "none"
    flags = [
        f"--skip-phases=preflight{',addon/kube-proxy' * no_proxy}",
        "--skip-token-print",
        *config.patch_flags,
    ]
    if leaders:
        flags += ["--upload-certs", "--skip-certificate-key-print"]
    initial = config.init(joining.member(first), pod_cidrs=pod_cidrs, certificate_key=key)
    program.run(first, "init", initial, *flags)
    if not others:
        return
    invitation = program.invite(first)

    def join(queue: Sequence[Node]) -> None:
        for node in queue:
            if node.role == "control-plane" and configs[node].image != config.image:
                joining.announce(first, configs[node])
            joining.join(node, configs[node], invitation, checks, key)

    workers = [[node] for node in others if node.role == "worker"]
    if any(configs[node].image != config.image for node in leaders):
        # An older kubeadm must join before the cluster is said to be newer.
        scope.each(join, workers)
        workers = []
    # etcd takes one new member at a time.
    scope.each(join, [leaders, *workers])


def _allocate_pod_cidrs(configs: Mapping[Node, Config]) -> None:
    """As an administrator would: new flags for each controller manager, and for later ones."""

    def reconfigure(node: Node) -> None:
        config = configs[node]
        initial = config.init(joining.member(node))
        program.renew_controller_manager(node, initial, *config.patch_flags)

    first = next(iter(configs))
    program.run(
        first, "init phase upload-config kubeadm", configs[first].init(joining.member(first))
    )
    scope.each(reconfigure, [node for node in configs if node.role == "control-plane"])
