"""The versions that really run, read from the nodes."""

import contextlib
import re

from bootgate.cluster import provenance
from bootgate.cluster.model import Cluster
from bootgate.core import scope
from bootgate.core.errors import ClusterError
from bootgate.inspection import snapshot
from bootgate.inspection.subject import Target
from bootgate.inspection.subjects.programs import Programs
from bootgate.workloads.node import Node


def read(cluster: Cluster) -> dict[str, str]:
    """Whatever can be read. Where nodes differ, every version is given."""
    found: dict[str, dict[str, None]] = {}
    for versions in scope.each(lambda node: _of_node(cluster, node), cluster.nodes):
        for name, version in versions.items():
            found.setdefault(name, {})[version] = None
    return {name: ", ".join(versions) for name, versions in found.items()}


def _of_node(cluster: Cluster, node: Node) -> dict[str, str]:
    versions = snapshot.take(Target(node.name, node.shell), [Programs])[Programs].components
    with contextlib.suppress(ClusterError):
        versions.update(provenance.read(cluster, node))
        if cluster.stage in ("no-cni", "networked"):
            here = f"spec.nodeName={node.name}"
            for pod in cluster.api.items("Pod", "kube-system", fields=here):
                container = pod["spec"]["containers"][0]
                if re.fullmatch("etcd|coredns|kube-(api|contr|sched|proxy).*", container["name"]):
                    versions[container["name"]] = container["image"].rpartition(":")[2]
        if cluster.stage == "networked":
            versions.update(cluster.cni.versions(cluster.api, node))
    return versions
