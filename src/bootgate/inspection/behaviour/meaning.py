"""What a change means for workloads, in words. No verdict depends on anything here."""

import re

from bootgate.inspection.behaviour.change import GATE, KUBERNETES, Change
from bootgate.inspection.behaviour.quantity import amount, items

# What each value decides. The first pattern that fits the start of a name is used.
_DECIDES = {
    r"kubelet\.(authentication|authorization)|flag\.kubelet\..*auth": (
        "who may list pods and run commands in them through the kubelet"
    ),
    r"kubelet\.readOnlyPort": "whether anyone can read the node's pods without credentials",
    r"kubelet\.(rotateCertificates|serverTLSBootstrap)": (
        "whether the kubelet renews its certificate; a node whose certificate lapses drops out"
    ),
    r"kubelet\.tls": "which clients can connect to the kubelet",
    r"kubelet\.featureGates": "whether pods can use that feature",
    r"kubelet\.(eviction|imageGC|imageM)": "when pods are evicted and images are removed",
    r"kubelet\.(maxPods|podsPerCore|\w+Reserved)|node\.allocatable": "how many pods fit",
    r"kubelet\.(containerLog|logs-kept|podLogsDir)": "how much of pods' logs is kept, and where",
    r"kubelet\.(cpu|memory|topology)|pod\.cgroup": "what processor time and memory containers get",
    r"kubelet\.(clusterD|resolvConf)": "how pods look up names",
    r"kubelet\.shutdown": "how long pods have to stop when the node shuts down",
    r"kubelet\.enable(Debugging|Server)": "whether logs, exec and port-forward work",
    r"(kubelet|runtime)\..*([Pp]ull|registry|download)": "how images are pulled",
    r".*[Pp]idsLimit|.*TasksMax|.*(rlimit\.nproc|NPROC)": "how many processes and threads can run",
    r".*(rlimit\.nofile|NOFILE|maxOpenFiles)": "how many files and connections can be open",
    r"flag\.kubelet\.root-dir": (
        "where pods' volumes and plugins' sockets are; CSI drivers and agents name /var/lib/kubelet"
    ),
    r"kubelet|flag\.kubelet": "how the kubelet runs pods",
    r"runtime|flag\.containerd": "how containerd runs containers",
    r"flag": "how the control plane runs",
    r"node\.taint": "which pods may run on the node",
    r"node\.label": "which node selectors match the node",
    r"pod\.(capabilities|seccomp|may-gain)": "which system calls containers may make",
    r"(pod\.)?mount": "whether files there can be written, run and shared with pods",
    r"(pod\.)?sysctl\..*ip_local_(port_range|reserved)": (
        "which ports outgoing connections take; NodePorts use 30000 to 32767"
    ),
    r"(pod\.)?sysctl\.net": "how the kernel handles pods' traffic",
    r"sysctl": "what the kernel allows every pod on the node",
    r"pod": "what every container starts with",
    r"daemon": "how that daemon runs, and what its containers inherit",
    r"port|access": "who can reach the node's services",
    r"firewall": "which traffic reaches the node and its pods",
    r"unit|service": "what runs on the node beside the pods",
    r"setting": "how the node's own services behave",
    r"program": "whether volumes and agents that call it work",
    r"account|ssh": "who can log in to the node",
    r"sudo|privilege": "who can become root on the node",
    r"mode": "who can read or replace it",
}
_EXPOSURE = ("port", "access", "account", "sudo", "privilege")


def of(change: Change) -> str:
    decides = next((what for names, what in _DECIDES.items() if re.match(names, change.name)), "")
    return "; ".join(filter(None, (loss(change), decides and f"it decides {decides}")))


def loss(change: Change) -> str:
    """What is plainly lost or exposed; empty if that takes a person to tell."""
    old, new = change.old, change.new
    if change.name.startswith(GATE) and new is None:
        # Whether it graduated or was dropped, the release notes say.
        return "" if change.is_new_release(KUBERNETES, 2) else "it is no longer set"
    if new is None:
        return "it is gone"
    if old is None:
        return "the node is more exposed" if change.area in _EXPOSURE else ""
    if (old, new) == ("true", "false"):
        return "it is switched off"
    if "mount." in change.name:
        gained = sorted(items(new) - items(old))
        return f"it is now mounted {', '.join(gained)}" if gained else ""
    if ", " in old and (lost := sorted(items(old) - items(new))):
        return f"lost: {', '.join(lost)}"
    before, after = amount(old), amount(new)
    return "it is lower" if before and after and 0 < after < before else ""
