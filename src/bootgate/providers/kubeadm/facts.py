"""What a node says about itself, so that no setting depends on where its machine came from."""

from dataclasses import dataclass

from bootgate.core.errors import ClusterError
from bootgate.workloads.node import Node

_SCRIPT = """
systemd-detect-virt --container --quiet && echo container
grep -q ' 4294967295$' /proc/self/uid_map || echo user-namespace
[ -f /sys/fs/cgroup/cgroup.controllers ] && echo cgroup2
[ -f /kind/version ] && echo for-kind
[ -f /kind/old-ipv4 ] && echo kindest
cat /kind/version 2>/dev/null || kubeadm version --output=short
"""


@dataclass(frozen=True)
class Facts:
    # As its images are tagged: "v1.34.3", or a build such as "v1.35.0-alpha.1+abc".
    release: str
    container: bool = False
    user_namespace: bool = False
    cgroup_version: int = 2
    # The image is laid out for kind; and it is even one that the kind project built.
    for_kind: bool = False
    kindest: bool = False


def read(node: Node) -> Facts:
    done = node.shell.run(_SCRIPT, check=False)
    if not done.ok:
        raise ClusterError(f"kubeadm does not run on {node}: {done.stderr.strip()}")
    *signs, release = done.stdout.split()
    return Facts(
        release=release,
        container="container" in signs,
        user_namespace="user-namespace" in signs,
        cgroup_version=2 if "cgroup2" in signs else 1,
        for_kind="for-kind" in signs,
        kindest="kindest" in signs,
    )
