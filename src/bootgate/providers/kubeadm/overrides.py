"""Refuse what the user's kubeadm configuration sets, and ours would replace."""

import yaml

from bootgate.artifacts.images import NodeImage
from bootgate.core.errors import UsageError
from bootgate.machines.groups.base import Site
from bootgate.providers import honoured
from bootgate.providers.kubeadm import formats
from bootgate.providers.kubeadm.config import Config, Invitation, Member
from bootgate.providers.kubeadm.facts import Facts
from bootgate.providers.kubeadm.own import Own, at
from bootgate.workloads.node import Node

_ANY = "(each node's own)"
# These have been held against the profile already, in any of their spellings.
_AGREED = ("kubernetesVersion", "networking.podSubnet", "networking.serviceSubnet")


def refuse(site: Site, own: Own, image: NodeImage) -> None:
    profile = site.profile
    if not (file := profile.kubeadm_config):
        return
    facts = Facts(f"v{image.kubernetes}", container=not (profile.hosts or profile.vm))
    config = Config(profile, image, own, facts, profile.control_plane_endpoint)
    joiner = Member(_ANY, _ANY, "control-plane" if profile.control_planes > 1 else "worker")
    texts = (
        config.init(Member(_ANY, _ANY, "control-plane"), certificate_key=_ANY),
        config.join(joiner, Invitation(_ANY, _ANY, _ANY), _ANY),
    )
    written = {d["kind"]: formats.neutral(d) for text in texts for d in yaml.safe_load_all(text)}
    lost = [
        f"{path} of {kind}"
        for kind, document in own.documents.items()
        for path, ours in honoured.overridden(document, written.get(kind))
        if path not in _AGREED and not _same_socket(at(document, path), ours)
    ]
    # The flag that bootgate gives takes the place of this list.
    if {*(at(own.documents, "InitConfiguration.skipPhases") or ())} - {"addon/kube-proxy"}:
        lost.append("skipPhases of InitConfiguration")
    if lost:
        raise UsageError(f"{file}: bootgate sets {', '.join(lost)} itself; remove that")
    if site.engine:
        shell = honoured.inside(site.engine, image)
        honoured.require_known_fields(file, own.documents, own.form, image.kubernetes, shell)


def refuse_on(node: Node, config: Config) -> None:
    """Hosts and disks have no image whose kubeadm could be asked beforehand."""
    profile, own = config.profile, config.own
    if profile.kubeadm_config and (profile.hosts or profile.vm):
        honoured.require_known_fields(
            *(profile.kubeadm_config, own.documents, own.form, config.image.kubernetes),
            lambda script, stdin: node.shell.run(script, stdin=stdin, check=False),
        )


def _same_socket(theirs: object, ours: object) -> bool:
    path = str(theirs).removeprefix("unix://").removeprefix("/var")
    return ours == f"unix://{path}"
