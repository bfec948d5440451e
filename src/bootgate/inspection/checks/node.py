"""The checks, asked of a testinfra host. One fails only for what is sure to do harm."""

import functools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from bootgate.cluster.model import Cluster
from bootgate.cni.base import CONFIG_FOLDER, PLUGIN_FOLDER
from bootgate.core import redact
from bootgate.core.converge import scaled
from bootgate.core.errors import HostError
from bootgate.inspection.observation import cause
from bootgate.node.runtime_config import RuntimeConfig
from bootgate.report.finding import Finding
from bootgate.workloads.node import Node

_TIMED_OUT = 124
_CLUSTER_STATE = (
    "/etc/kubernetes/admin.conf",
    "/etc/kubernetes/kubelet.conf",
    "/etc/kubernetes/manifests/kube-apiserver.yaml",
    "/var/lib/etcd/member",
    "/var/lib/kubelet/pki/kubelet-client-current.pem",
)
# A cluster comes up in spite of these.
_SURVIVED = ("machine-id-shared", "unit-not-enabled", "swap-on")
_SYSCTL_FILES = "/etc/sysctl.conf /etc/sysctl.d /usr/lib/sysctl.d /usr/local/lib/sysctl.d"
_MODULE_FILES = "/etc/modules /etc/modules-load.d /usr/lib/modules-load.d"


class Problem(BaseModel):
    finding: Finding
    # If not, it is a warning: whether it does harm, the run will show.
    fails: bool


@dataclass(frozen=True)
class Subject:
    host: Node
    peers: Sequence[Node]
    cluster: Cluster
    # False for a throwaway container, which has the image's files and runs nothing.
    booted: bool

    @functools.cached_property
    def runtime_config(self) -> RuntimeConfig:
        return self.host.runtime.config()

    def holds(self, pattern: str, places: str) -> bool:
        return bool(self.host.run(f"grep -RhsE %s {places}", pattern).stdout)

    def problem(self, id_: str, summary: str, *, fails: bool = True) -> Problem:
        where = "" if self.booted else "in the image, "
        observation = cause(
            id_, self.booted and self.host, where + redact.text(summary), permanent=fails
        )
        observation.aside = id_ in _SURVIVED
        return Problem(finding=observation.finding(), fails=fails)


def programs(subject: Subject) -> Iterator[Problem]:
    host, minors = subject.host, {}
    asked = {"kubelet": "--version", "kubeadm": "version -o short", "containerd": "--version"}
    for name, flag in {**asked, **subject.runtime_config.programs, "crictl": "--version"}.items():
        answer = host.run(f"timeout {scaled(25):.0f} %s {flag} </dev/null", name)
        if answer.rc == _TIMED_OUT:
            # A busy host looks the same as a program that hangs.
            raise HostError(f"{name} gave no version in time; try --timeout-scale 2")
        if answer.failed or not answer.stdout.strip():
            why = (answer.stderr or answer.stdout).strip()[-300:] or f"exit code {answer.rc}"
            yield subject.problem("program-missing", f"{name} is missing or does not run: {why}")
        elif version := re.search(r"v1\.(\d+)\.\d+", answer.stdout):
            minors[name] = int(version[1])
    kubelet, kubeadm = minors.get("kubelet"), minors.get("kubeadm")
    if kubelet and kubeadm and kubelet != kubeadm:
        allowed = 0 < kubeadm - kubelet <= (3 if kubeadm >= 28 else 2)
        summary = f"the kubelet is 1.{kubelet}, and kubeadm is 1.{kubeadm}"
        yield subject.problem("version-skew", summary, fails=not allowed)


def units(subject: Subject) -> Iterator[Problem]:
    for name in ("containerd.service", "kubelet.service"):
        answer = subject.host.run("systemctl is-enabled %s", name)
        state = answer.stdout.strip()
        if state.startswith("masked"):
            yield subject.problem("unit-masked", f"{name} is masked, so systemd will not start it")
        elif state in ("", "not-found", "bad"):
            yield subject.problem(
                "unit-invalid", f"{name} cannot be loaded: {state or answer.stderr}"
            )
        elif state == "disabled":
            # Another unit may pull it in.
            wanted = subject.holds(
                f"^(Wants|Requires|BindsTo)=.*{name}", "/etc/systemd/system /usr/lib/systemd/system"
            )
            summary = f"{name} is not enabled, so it does not start when the node does"
            yield subject.problem("unit-not-enabled", summary, fails=not wanted)


def runtime(subject: Subject) -> Iterator[Problem]:
    config = subject.runtime_config
    if config.refused:
        summary = f"containerd cannot read {config.path}: {config.error}"
        yield subject.problem("runtime-config-invalid", summary)
    elif config.error:
        return
    elif config.cri_disabled:
        yield subject.problem("cri-disabled", f"{config.path} has cri in disabled_plugins")
    elif config.cgroup_driver != "systemd" and subject.cluster.version >= (1, 24):
        summary = f"{config.path} lacks SystemdCgroup = true, and kubeadm's driver is systemd"
        yield subject.problem("cgroup-driver-mismatch", summary, fails=False)


def images(subject: Subject) -> Iterator[Problem]:
    """Only warnings: a node may be able to pull."""
    profile = subject.cluster.profile
    with_own_proxy = profile.kube_proxy_mode != "none" and not profile.image_repository
    wanted = {
        "pause-image-missing": subject.runtime_config.sandbox_image,
        "image-missing": "kube-proxy" if with_own_proxy else "",
    }
    for id_, name in wanted.items():
        if name and subject.host.runtime.lacks_image(name):
            yield subject.problem(id_, f"{name} is not preloaded", fails=False)


def cni_folders(subject: Subject) -> Iterator[Problem]:
    # A manifest of the user's own may install anywhere.
    standard, config = not subject.cluster.profile.own_cni, subject.runtime_config
    for key, used, usual in (
        ("bin_dir", config.plugin_folders, PLUGIN_FOLDER),
        ("conf_dir", [config.network_folder], CONFIG_FOLDER),
    ):
        if usual not in used:
            linked = any(subject.host.run("test %s -ef %s", one, usual).succeeded for one in used)
            summary = f"containerd's {key} is {', '.join(used)}; the CNI installs to {usual}"
            yield subject.problem("cni-folder-mismatch", summary, fails=standard and not linked)
    folder = subject.host.file(CONFIG_FOLDER)
    for name in folder.listdir() if folder.is_directory else ():
        if name.endswith((".conf", ".conflist", ".json")):
            summary = f"{CONFIG_FOLDER}/{name} gives nodes a network before any CNI is installed"
            yield subject.problem("cni-config-foreign", summary)


def resolver(subject: Subject) -> Iterator[Problem]:
    """kubeadm steps round systemd-resolved's stub, and round no other."""
    if subject.booted and subject.holds(r"^nameserver\s+(127\.|::1)", "/etc/resolv.conf"):
        stub = subject.host.run("systemctl is-active systemd-resolved").succeeded
        summary = "/etc/resolv.conf names a loopback server, so CoreDNS would forward to itself"
        yield from [] if stub else [subject.problem("dns-loop", summary, fails=False)]


def machine_id(subject: Subject) -> Iterator[Problem]:
    own = _machine_id(subject.host)
    if not own:
        return
    if subject.booted:
        first = next(peer for peer in subject.peers if _machine_id(peer) == own)
        if own == subject.cluster.images[subject.host.name].machine_id:
            summary = f"/etc/machine-id is baked in ({own}): another boot of the disk had the same"
            yield subject.problem("machine-id-shared", summary)
        elif first is not subject.host:
            yield subject.problem("machine-id-shared", f"/etc/machine-id is {own}, as on {first}")
    # kind's own entrypoint makes a new one at every start.
    elif not subject.holds("rm .*/etc/machine-id", "/usr/local/bin/entrypoint"):
        summary = f"/etc/machine-id is baked in ({own}), so every node has the same"
        yield subject.problem("machine-id-shared", summary)


def leftovers(subject: Subject) -> Iterator[Problem]:
    if found := [path for path in _CLUSTER_STATE if subject.host.file(path).exists]:
        yield subject.problem("leftover-state", f"an earlier cluster has left {', '.join(found)}")


def kernel(subject: Subject) -> Iterator[Problem]:
    """What must be so now, and again after a reboot. A container has no kernel of its own."""
    host = subject.host
    if not subject.booted or host.run("systemd-detect-virt --container").succeeded:
        return
    config = subject.cluster.profile.kubeadm_config
    tolerated = bool(config and config.exists() and "failSwapOn: false" in config.read_text())
    masked = host.run("systemctl is-enabled swap.target").stdout.startswith("masked")
    lines = host.run("cat /etc/fstab").stdout.splitlines()
    listed = [
        x for x in lines if x.split()[2:3] == ["swap"] and x.strip()[0] != "#" and "noauto" not in x
    ]
    if listed and not (masked or tolerated):
        yield subject.problem(
            "swap-on", f"swap comes on at every boot: /etc/fstab has `{listed[0]}`"
        )
    elif subject.holds("^/", "/proc/swaps") and not tolerated:
        yield subject.problem("swap-on", "swap is on, and the kubelet refuses it", fails=False)
    if "br_netfilter" in subject.cluster.cni.kernel:
        modular = host.file("/sys/module/br_netfilter/initstate").exists
        if not host.file("/proc/sys/net/bridge").exists:
            needed = bool(subject.cluster.cni.traits.bridges)
            yield subject.problem("module-missing", "br_netfilter is not loaded", fails=needed)
        elif modular and not subject.holds(r"^\s*br[_-]netfilter", _MODULE_FILES):
            summary = "br_netfilter is loaded, and no file loads it again after a reboot"
            yield subject.problem("module-missing", summary, fails=False)
    if not subject.holds(
        r"^\s*-?net[./]ipv4[./](ip_forward|conf.all.forwarding)\s*=\s*1", _SYSCTL_FILES
    ):
        summary = "no sysctl file sets net.ipv4.ip_forward = 1, so it is 0 after a reboot"
        yield subject.problem("sysctl-not-persistent", summary, fails=False)


def _machine_id(host: Node) -> str:
    written = host.run("cat /etc/machine-id").stdout.strip()
    return written if re.fullmatch("[0-9a-f]{32}", written) else ""


CHECKS: dict[str, Callable[[Subject], Iterator[Problem]]] = {
    check.__name__: check
    for check in (
        *(programs, units, runtime, images, cni_folders),
        *(resolver, machine_id, leftovers, kernel),
    )
}
