"""When each node got how far, read afterwards from what the node and the API remember."""

import time
from collections.abc import Iterator
from datetime import datetime

from bootgate.cluster.model import Cluster
from bootgate.core import events
from bootgate.kube.manifests import Object
from bootgate.kube.stages import Stage
from bootgate.kube.status import DNS, condition_of


def booted(cluster: Cluster) -> None:
    for node in cluster.nodes:
        events.record("milestone", "boot", node=node.name)


def reached(cluster: Cluster, stage: Stage) -> None:
    moments = {"no-cni": _joined, "networked": _networked}.get(stage)
    for name, node, moment in moments(cluster) if moments else ():
        # A node's clock may be ahead of ours.
        moment = min(moment, time.time())
        events.record("milestone", name, node=node, start=moment, end=moment)


def _joined(cluster: Cluster) -> Iterator[tuple[str, str, float]]:
    for node in cluster.nodes:
        # Written just before the kubelet first starts for good.
        written = node.shell.run("stat -c %Y /var/lib/kubelet/config.yaml").stdout
        yield "kubelet", node.name, float(written)
        if sandboxes := node.component("kube-apiserver").live_sandboxes():
            yield "static pods", node.name, sandboxes[0].created
        registered = cluster.api.get("Node", node.name)["metadata"]["creationTimestamp"]
        yield "API", node.name, _seconds(registered)


def _networked(cluster: Cluster) -> Iterator[tuple[str, str, float]]:
    for item in cluster.api.items("Node"):
        yield "CNI", item["metadata"]["name"], _ready_since(item)
    for name, workload in (("DNS", DNS), ("policy", cluster.cni.enforcer)):
        for pod in workload.pods(cluster.api) if workload else ():
            yield name, pod["spec"].get("nodeName"), _ready_since(pod)


def _ready_since(item: Object) -> float:
    since = condition_of(item, "Ready").get("lastTransitionTime")
    return _seconds(since) if since else time.time()


def _seconds(stamp: str) -> float:
    return datetime.fromisoformat(stamp.replace("Z", "+00:00")).timestamp()
