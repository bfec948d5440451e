"""A bundle of a canary node: its own state, and that of the run's own pods."""

import time
from typing import Any

from bootgate.cluster.canary.lease import RUN_LABEL
from bootgate.cluster.canary.model import CanaryCluster
from bootgate.config.canary import CANARY
from bootgate.core import converge, redact
from bootgate.inspection import snapshot, subjects
from bootgate.inspection.bundle import About, Bundle, collect
from bootgate.inspection.snapshot import Member
from bootgate.inspection.subject import Target
from bootgate.kube.manifests import Object
from bootgate.workloads.node import Node

# The findings that hold for any node. The others take kubeadm, or a CNI that bootgate installed.
_FOR_ANY_NODE = """
    disk-full folder-read-only folder-locked folder-noexec node-exposed unit-failed unit-confined
    proxy-in-the-way job-interferes job-cannot-run unit-limited restart-stops-pods unit-not-running
    runtime-config-invalid runtime-exits cgroup-driver-mismatch pull-settings-invalid
    pause-image-unpinned sandbox-fails container-not-created kubelet-exits kubelet-feature-off
    feature-not-started node-pressure pod-rejected volume-not-mounted node-not-ready
    pod-network-fails pod-not-removed forwarding-off kernel-oops
"""
FINDINGS = frozenset(_FOR_ANY_NODE.split())
_KUBELETS = ("io.kubernetes.pod.name", "io.kubernetes.pod.namespace", "io.kubernetes.pod.uid")


def examine(cluster: CanaryCluster, failure: str) -> Bundle:
    node, api, namespace = cluster.worker, cluster.api, cluster.namespace
    with converge.patience(abort_if=None):
        chosen = [each for each in subjects.every() if each.IN_BUNDLES]
        target = Target(node.name, node.shell, cluster)
        taken = snapshot.take(target, chosen, lambda reading: not reading.on_request)
    own = api.items("Pod", namespace, labels=f"{RUN_LABEL}={cluster.visit.lease}")
    objects: dict[str, Any] = {
        "api/nodes.json": [_outline(api.get("Node", node.name))],
        "api/pods.json": own,
        "api/events.json": api.warnings(namespace),
        **{f"nodes/{node.name}/cri/{name}.json": each for name, each in _listed(node).items()},
    }
    raw = objects | {f"nodes/{node.name}/{name}": text for name, text in taken.stored.items()}
    files = collect.redacted(raw, [])
    about = About(
        taken=time.time(),
        cluster=CANARY,
        provider=CANARY,
        cni=cluster.profile.cni,
        kubernetes=str(cluster.version),
        stage="networked",
        goal="networked",
        timeout_scale=converge.scaled(1),
        nodes=[Member(name=node.name, address=node.address)],
        pod_subnet=cluster.profile.pod_subnet,
        service_subnet=cluster.profile.service_subnet,
        kube_proxy_mode=cluster.profile.kube_proxy_mode,
        failure=redact.text(failure),
        gaps={f"nodes/{node.name}/{name}": redact.text(why) for name, why in taken.gaps.items()},
    )
    return Bundle(about, files)


def _outline(node: Object) -> Object:
    """Its images, volumes, labels and annotations tell of other workloads."""
    status = {key: node["status"].get(key) for key in ("addresses", "allocatable", "nodeInfo")}
    conditions = node["status"].get("conditions", ())
    status["conditions"] = [c for c in conditions if c.get("reason", "").startswith("Kubelet")]
    about = {key: node["metadata"][key] for key in ("name", "creationTimestamp")}
    return {"metadata": about, "spec": {}, "status": status}


def _listed(node: Node) -> dict[str, Object]:
    """As crictl would list them."""
    sandboxes = [
        {
            "id": each.id,
            "metadata": {"name": each.pod, "namespace": each.namespace, "uid": each.uid},
            "state": "SANDBOX_READY" if each.live else "SANDBOX_NOTREADY",
            "createdAt": int(each.created * 1e9),
        }
        for each in node.runtime.sandboxes()
    ]
    containers = [
        {
            "id": each.id,
            "metadata": {"name": each.name, "attempt": each.attempt},
            "labels": dict(zip(_KUBELETS, (each.pod, each.namespace, each.uid), strict=True)),
            "state": f"CONTAINER_{each.state.upper()}",
            "createdAt": int(each.created * 1e9),
        }
        for each in node.runtime.containers()
    ]
    return {"sandboxes": {"items": sandboxes}, "containers": {"containers": containers}}
