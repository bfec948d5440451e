"""Pods on every node that the tests of a wave share, and what a node says about its kubelet."""

import contextlib
import secrets
from pathlib import PurePosixPath

from kubernetes.utils import parse_duration

from bootgate.testing import ApiError, converge, each, shared

LONGEST_SYNC = 600
USER, GROUP, FS_GROUP, OTHER_GROUP = 1000, 2000, 3000, 4000
_RESTRICTED = {
    "readOnlyRootFilesystem": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
}
_NON_ROOT = {
    "runAsNonRoot": True,
    "runAsUser": USER,
    "runAsGroup": GROUP,
    "supplementalGroups": [OTHER_GROUP],
    "seccompProfile": {"type": "RuntimeDefault"},
}
_RIGHTS = {
    "root": {},
    # With no fsGroup, which would have the kubelet mend the modes of its volumes.
    "non-root": {
        "securityContext": _NON_ROOT,
        "containers": [{"name": name, "securityContext": _RESTRICTED} for name in ("main", "peer")],
    },
    "fs-group": {
        "securityContext": _NON_ROOT | {"fsGroup": FS_GROUP},
        "volumes": [{"name": "secret", "secret": {"defaultMode": 0o400}}],
    },
}


def nonce():
    return secrets.token_hex(8)


def residents(cluster, host_network=False):
    """One on each node, which the API knows to be running."""
    pods = each(lambda node: cluster.resident(node, host_network=host_network), cluster.nodes)
    converge(*(cluster.status(pod).is_ready() for pod in pods))
    return pods


def on_every_node(cluster, key, start):
    """The pods that `start(node)` gives, running. Tests that use the same key share them."""
    pods = shared(key, lambda: [start(node) for node in cluster.nodes])
    for pod in pods:
        converge(pod.is_up())
    return pods


def settings(cluster):
    """The name of the apps' ConfigMap and Secret."""

    def make():
        name, _ = cluster.kit.allocate("settings")
        cluster.apply("workloads/settings.yaml", name=name)
        return name

    return shared("settings", make)


def apps(cluster, rights="root"):
    name, patch = settings(cluster), {"spec": _RIGHTS[rights]}

    def start(node):
        return cluster.start_pod("workloads/app.yaml", node, patch, settings=name)

    return on_every_node(cluster, f"app as {rights}", start)


def kubelet_config(cluster, node):
    """The settings that it runs with, wherever they came from."""
    return cluster.api.ask_kubelet(node.name, "configz")["kubeletconfig"]


def next_sync(cluster, node):
    """How long to wait for what its kubelet tries again only at a pod's next sync."""
    period = "1m"
    # A kubelet without its debugging handlers shows no settings.
    with contextlib.suppress(ApiError):
        period = kubelet_config(cluster, node)["syncFrequency"]
    # The kubelet adds up to half of the period, at random.
    return min(max(parse_duration(period).total_seconds(), 60) * 1.5 + 30, LONGEST_SYNC)


def inspect(pod, container=None):
    """What the runtime knows of a running container."""
    converge(pod.is_running(container))
    return pod.runtime.query("inspect", pod.running(container)[0].id)


def kubelet_folders(cluster):
    """By node, the kubelet's root directory and that of the pods' logs. An image may move both."""

    def find(pod):
        status = inspect(pod)["status"]
        (hosts,) = (m["hostPath"] for m in status["mounts"] if m["containerPath"] == "/etc/hosts")
        # ROOT/pods/UID/etc-hosts and LOGS/POD/CONTAINER/0.log
        root, logs = (PurePosixPath(path).parents[2] for path in (hosts, status["logPath"]))
        return {"kubelet": str(root), "logs": str(logs)}

    return {
        pod.node: shared(("folders", pod.node.name), lambda pod=pod: find(pod))
        for pod in each(cluster.resident, cluster.nodes)
    }


def node_can(node, ability, path=""):
    """Whether root on the node can. What it cannot, the kernel lacks, and no pod is promised."""
    return not node.ask("try", 60, name=ability, path=path)
