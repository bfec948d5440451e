"""Keep Cilium's agent inside a container node, or refuse to start it.

It writes machine-wide sysctls, and attaches programs to the highest cgroup that it can see.
"""

from collections.abc import Sequence

from bootgate.cni import manifest
from bootgate.core import events
from bootgate.core.errors import HostError, UsageError
from bootgate.kube.manifests import Object
from bootgate.workloads.node import Node

# The real root of the tree has no cgroup.events, and neither has cgroup v1.
_SURVEY = """
[ "$(readlink /proc/1/ns/pid)" != 'pid:[4026531836]' ] || exit 0
sed -n 's/^CapBnd:[[:space:]]*//p' /proc/1/status
[ ! -e /sys/fs/cgroup/cgroup.events ] || echo own-cgroup
"""
# Those of the agent's that a host may withhold, by their bits.
_CAPABILITIES = {"IPC_LOCK": 14, "SYS_MODULE": 16, "SYS_RESOURCE": 24, "SYSLOG": 34}
_INSTEAD = "use a disk as the image, since virtual machines have their own kernel"


def contain(agent: Object, balances_sockets: bool, nodes: Sequence[Node]) -> None:
    """`agent` is its DaemonSet. On machines with their own kernel it stays as it is."""
    shared = [words for node in nodes if (words := node.shell.run(_SURVEY).stdout.split())]
    if not shared:
        return
    spec = agent["spec"]["template"]["spec"]
    if any((each.get("securityContext") or {}).get("privileged") for each in spec["containers"]):
        raise UsageError(
            "a privileged Cilium agent would change this host's sysctls from a container node; "
            f"leave `securityContext.privileged` off, or {_INSTEAD}"
        )
    rights = (each.get("securityContext") or {} for each in manifest.containers(agent))
    added = {name for each in rights for name in (each.get("capabilities") or {}).get("add") or ()}
    lacks = [
        f"it needs CAP_{name}, which this host does not give to containers"
        for name, bit in _CAPABILITIES.items()
        if name in added and not all(int(words[0], 16) >> bit & 1 for words in shared)
    ]
    if balances_sockets and not all("own-cgroup" in words for words in shared):
        lacks.append(
            "without kube-proxy it attaches programs to the node's cgroup, which is the node's own "
            "only on a host with cgroup v2"
        )
    if lacks:
        raise HostError(f"Cilium cannot run in these containers: {'; '.join(lacks)}; {_INSTEAD}")
    paths = {v["name"]: v.get("hostPath", {}).get("path", "") for v in spec.get("volumes") or ()}
    for container in manifest.containers(agent):
        for mount in container.get("volumeMounts") or ():
            path = paths.get(mount["name"], "")
            if path.startswith("/proc/sys") and not path.startswith("/proc/sys/net"):
                # runc 1.2 and later would make the node's read-only mount writable again.
                mount["readOnly"] = True
                events.record("added", f"a read-only {path} for Cilium, since it is the host's")
