"""kubeadm join, for a node whose version need not be the cluster's."""

import secrets

import yaml

from bootgate.artifacts.images.builder import scratch_folder
from bootgate.core import events
from bootgate.kube import manifests
from bootgate.kube.manifests import Object
from bootgate.providers.kubeadm import preflight, program
from bootgate.providers.kubeadm.config import Config, Invitation, Member
from bootgate.workloads.node import Node

KUBECTL = "kubectl --kubeconfig=/etc/kubernetes/admin.conf --namespace=kube-system"


def member(node: Node) -> Member:
    address, *others = node.addresses
    return Member(node.name, address, node.role, *others)


def join(
    node: Node, config: Config, invitation: Invitation, checks: preflight.Checks, key: str = ""
) -> None:
    checks.run(node, "join", config.join(member(node), invitation, key), *config.patch_flags)


def share_certificates(control_plane: Node, config: Config) -> str:
    """Gives the key with which another control plane fetches them."""
    key = secrets.token_hex(32)
    initial = config.init(member(control_plane), certificate_key=key)
    flags = "--upload-certs", "--skip-certificate-key-print"
    program.run(control_plane, "init phase upload-certs", initial, *flags)
    return key


def stored(control_plane: Node) -> Object:
    """The ClusterConfiguration that the cluster holds."""
    get = f"{KUBECTL} get configmap kubeadm-config --output=jsonpath={{.data.ClusterConfiguration}}"
    found: Object = yaml.safe_load(control_plane.shell.run(get).stdout)
    return found


def announce(control_plane: Node, config: Config, *, with_version: bool = True) -> None:
    """Have the control planes that join from now on run the release of `config`'s image.

    Cluster API does the same before it replaces the first one. An upgrade sets the version itself.
    """
    before, release = stored(control_plane), _release(config)
    if not with_version:
        del release["kubernetesVersion"]
    if (wanted := manifests.merge(before, release)) != before:
        patch = yaml.safe_dump({"data": {"ClusterConfiguration": yaml.safe_dump(wanted)}})
        control_plane.shell.run(f'{KUBECTL} patch configmap kubeadm-config --patch="$1"', patch)


def lend_kubeadm(control_plane: Node, node: Node) -> None:
    """kubeadm's answer to a node that is too old to read the cluster's configuration."""
    copy_kubeadm(control_plane, node)
    events.record("added", f"the control plane's kubeadm on {node}, whose own is too old to join")


def copy_kubeadm(source: Node, target: Node) -> None:
    path = source.shell.run("command -v kubeadm").stdout.strip()
    install = 'mkdir -p "$1" && cat >"$1/kubeadm" && chmod 755 "$1/kubeadm"'
    with scratch_folder() as folder:
        source.shell.download(path, folder / "kubeadm")
        target.shell.stream(folder / "kubeadm", "sh", "-c", install, "sh", program.LENT)


def _release(config: Config) -> Object:
    """Those settings of the cluster that name its images."""
    cluster = config.cluster()
    named: Object = {
        key: cluster[key] for key in ("kubernetesVersion", "imageRepository") if key in cluster
    }
    named["dns"] = {"imageTag": cluster.get("dns", {}).get("imageTag")}
    etcd = cluster.get("etcd", {})
    if "external" not in etcd:
        named["etcd"] = {"local": {"imageTag": etcd.get("local", {}).get("imageTag")}}
    return {"imageRepository": "registry.k8s.io", **named}
