"""What a canary node turns out to have, which decides what can be tested on it."""

from dataclasses import dataclass
from pathlib import PurePosixPath

from bootgate.cluster import shutdown
from bootgate.config.canary import Visit
from bootgate.core.converge import converge
from bootgate.core.errors import HostError
from bootgate.core.process import CommandTimeout
from bootgate.kube.manifests import Object
from bootgate.kube.well_known import CONTAINERD_SOCKET
from bootgate.machines.base import Machine
from bootgate.machines.pod import PodMachine
from bootgate.node.runtime import RuntimePod
from bootgate.workloads.node import Node

# What the snapshot and the tests call. bootgate puts no program on a node that it did not boot.
_PROGRAMS = """
    awk cat chmod cut date df env find grep head journalctl ls mkdir mv nproc nsenter ps readlink
    rm sed sha256sum sort ss systemctl tail timeout touch tr uname unshare containerd
"""
_LACKS = f"""
for name in {" ".join(_PROGRAMS.split())} ctr; do command -v $name >/dev/null || echo $name; done
[ -S {CONTAINERD_SOCKET} ] || echo {CONTAINERD_SOCKET}
for unit in kubelet containerd; do systemctl cat $unit >/dev/null 2>&1 || echo $unit.service; done
"""
_OWN_NAMES = "uname -n; cat /etc/machine-id /sys/class/net/e*/address 2>/dev/null; true"


@dataclass(frozen=True)
class Facts:
    # The path on the node of the agent pod's volume.
    volume: str
    # How many more pods the kubelet takes, with the agent's.
    room: int
    ports: set[int]
    # What only this machine is called, such as its host name and its MAC address.
    names: list[str]
    is_container: bool
    has_ctr: bool
    reads_static_pods: bool
    ends_pods_at_shutdown: bool


def read(node: Node, machine: PodMachine, kubelet: Object) -> Facts:
    try:
        absent = node.shell.run(_LACKS).stdout.split()
    except CommandTimeout as error:
        raise HostError(f"{node} runs no shell script: {str(error)[-200:]}") from None
    if needed := [name for name in absent if name != "ctr"]:
        raise HostError(f"{node} lacks {', '.join(needed)}, without which bootgate cannot read it")
    agent = RuntimePod(node.runtime, machine.pod, machine.canary_namespace)
    converge(agent.is_running())
    mounts = node.runtime.query("inspect", agent.running()[0].id)["status"]["mounts"]
    (volume,) = (each["hostPath"] for each in mounts if each["containerPath"] == "/state")
    # ROOT/pods/UID/volumes/KIND/NAME
    pods = node.shell.run('ls "$1" | grep -c .', str(PurePosixPath(volume).parents[3])).stdout
    folder = node.static_pods.folder
    return Facts(
        volume=volume,
        room=int(machine.node["status"]["allocatable"]["pods"]) - int(pods) + 1,
        ports=node.used_ports(),
        names=node.shell.run(_OWN_NAMES).stdout.split(),
        is_container=node.shell.run("systemd-detect-virt --container", check=False).ok,
        has_ctr="ctr" not in absent,
        reads_static_pods=node.shell.run('test -d "$1"', folder, check=False).ok,
        ends_pods_at_shutdown=bool(shutdown.periods_in(kubelet)),
    )


def lacking(facts: Facts, visit: Visit, machine: Machine) -> dict[str, str]:
    """By feature, why a test that needs it is not covered."""
    spared = "" if machine.disposable else "it changes the node; see --disposable"
    container = "the node is a container, which shares its host's kernel" * facts.is_container
    alone = visit.of_baseline is not None or not visit.asked.against
    reasons = {
        "disposable": spared,
        "static-pods": spared or "the kubelet reads no static pods" * (not facts.reads_static_pods),
        "reboot": spared
        or "the node is a container, which may not come back" * facts.is_container
        or "the node's shutdown would end bootgate's own pod" * facts.ends_pods_at_shutdown,
        "own-kernel": container,
        "ctr": "the node has no ctr" * (not facts.has_ctr),
        "two-nodes": "it needs a second node; see --against" * alone,
        "policy": "the CNI is not known to enforce NetworkPolicy; see --network-policy"
        * (not visit.asked.network_policy),
    }
    return {feature: why for feature, why in reasons.items() if why}
