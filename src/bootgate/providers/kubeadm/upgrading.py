"""Take a cluster that kubeadm made on to another release."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import yaml

from bootgate.kube import manifests
from bootgate.providers import settings
from bootgate.providers.kubeadm import joining, preflight, program
from bootgate.providers.kubeadm.config import PATCHES, Config
from bootgate.workloads.node import Node

# The Job gets 15 s, which measures the host, and needs a pause program that exits. The rollout's
# own pods show more. CoreDNS's release may be newer than kubeadm.
_EXCUSED = ("CreateJob", "CoreDNSUnsupportedPlugins", "CoreDNSMigration")


def prepare(control_plane: Node, config: Config, *, with_version: bool) -> None:
    """Store what nodes of `config`'s image need of the cluster's and the kubelets' settings."""
    joining.announce(control_plane, config, with_version=with_version)
    needed = settings.kubelet(config.image, config.facts.cgroup_version)
    listed = f"{joining.KUBECTL} get configmaps --output=name | grep kubelet-config"
    for name in control_plane.shell.run(listed).stdout.split():
        get = f'{joining.KUBECTL} get "$1" --output=jsonpath={{.data.kubelet}}'
        stored = yaml.safe_load(control_plane.shell.run(get, name).stdout)
        if (wanted := manifests.merge(stored, needed)) != stored:
            patch = yaml.safe_dump({"data": {"kubelet": yaml.safe_dump(wanted)}})
            control_plane.shell.run(f'{joining.KUBECTL} patch "$1" --patch="$2"', name, patch)


def admit(control_plane: Node, joiner: Node, config: Config) -> None:
    """Have the joiner's kubeadm make the roles and the ConfigMap that its release looks for.

    Before 1.24 their names held the version, and 1.29 gave administrators a role binding.
    """
    old = joining.stored(control_plane)["kubernetesVersion"].split(".")[1]
    if int(old) < min(29, config.image.kubernetes.minor):
        joining.copy_kubeadm(joiner, control_plane)
        initial = config.init(joining.member(control_plane))
        try:
            program.run(control_plane, "init phase upload-config kubelet", initial)
        finally:
            control_plane.shell.run('rm -rf "$1"', program.LENT)


def update_add_ons(control_plane: Node, config: Config) -> None:
    initial = config.init(joining.member(control_plane))
    if config.profile.kube_proxy_mode != "none":
        program.run(control_plane, "init phase addon kube-proxy", initial)
    if _has_own_coredns(config):
        _set_coredns(control_plane, config)
    else:
        program.run(control_plane, "init phase addon coredns", initial)


def upgrade(node: Node, config: Config, *, first: bool) -> None:
    """The node has the new kubeadm, and still its old kubelet."""
    flags = [f"--patches={PATCHES}"] if config.own.patches else []
    flags += [config.facts.release, "--yes", "--allow-experimental-upgrades"] if first else []
    by_hand = node.role == "control-plane" and _has_own_coredns(config)
    with (
        preflight.Checks(config.facts, excused=_EXCUSED).reported() as checks,
        _coredns_hidden(node) if by_hand else nullcontext(),
    ):
        checks.run(node, "upgrade apply" if first else "upgrade node", "", *flags)
    if by_hand:
        _set_coredns(node, config)


def _has_own_coredns(config: Config) -> bool:
    """kubeadm refuses to upgrade a release of CoreDNS that it does not know."""
    return bool(config.cluster().get("dns", {}).get("imageTag"))


@contextmanager
def _coredns_hidden(control_plane: Node) -> Iterator[None]:
    """Every release of kubeadm leaves CoreDNS alone if its ConfigMap is missing."""
    shell, kubectl = control_plane.shell, joining.KUBECTL
    kept = yaml.safe_load(shell.run(f"{kubectl} get configmap coredns --output=yaml").stdout)
    kept["metadata"] = {"name": "coredns"}
    shell.run(f"{kubectl} delete configmap coredns")
    restore = f"{kubectl} apply --filename=-", yaml.safe_dump(kept).encode()
    try:
        yield
    except BaseException:
        # Or diagnosis would name its absence, and not what went wrong.
        shell.run(restore[0], stdin=restore[1], check=False)
        raise
    shell.run(restore[0], stdin=restore[1])


def _set_coredns(control_plane: Node, config: Config) -> None:
    initial = config.init(joining.member(control_plane))
    listed = program.run(control_plane, "config images list", initial).split()
    image = next(each for each in listed if "/coredns:" in each)
    control_plane.shell.run(f'{joining.KUBECTL} set image deployment/coredns "coredns=$1"', image)
