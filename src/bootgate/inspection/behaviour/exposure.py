"""The kinds of exposure that no site chooses, and that fail a test even with no baseline."""

import re
from datetime import datetime

from bootgate.cluster.model import Cluster
from bootgate.core import scope
from bootgate.core.converge import Condition, Impossible, Seen
from bootgate.core.failure import Failure
from bootgate.inspection.behaviour import survey
from bootgate.inspection.subject import Target
from bootgate.inspection.subjects import access
from bootgate.machines.containers import Container
from bootgate.workloads.node import Node

_KEY_FILES = (
    *("/etc/ssh/ssh_host_*_key", "/etc/kubernetes/pki", "/etc/kubernetes/*.conf"),
    "/var/lib/kubelet/pki",
)
_PRIVATE_KEY = re.compile(r"PRIVATE KEY-----([\w+/=\s]+)-----END|client-key-data: *(\S+)")


def kubelet_wants_rights(cluster: Cluster, node: Node) -> Condition:
    pod, target = cluster.resident(node), Target(node.name, node.shell, cluster)

    def look() -> Seen:
        door = access.kubelet(target, node.address)
        said = access.answer(node, door)
        if said == access.OPEN:
            raise _exposed(
                node,
                "the kubelet lists its pods to a client with no credentials; see its settings "
                "authentication.anonymous.enabled and authorization.mode",
            )
        if access.answer_to_token(pod, door) == access.OPEN:
            raise _exposed(
                node,
                "the kubelet lists its pods to any service account; see its authorization.mode",
            )
        return Seen(said == access.CLOSED, said)

    return Condition(f"the kubelet on {node} refuses a client that has no rights", look)


def runtime_and_etcd_want_credentials(cluster: Cluster, node: Node) -> Condition:
    def look() -> Seen:
        answers = access.from_a_user(Target(node.name, node.shell, cluster))
        for name in ("containerd", "etcd"):
            if answers.get(f"{name}.from-user") == access.OPEN:
                raise _exposed(node, f"{name} lets in the user nobody, who has no credentials")
        return Seen(answers["containerd.from-user"] == access.CLOSED, str(answers))

    return Condition(f"containerd and etcd on {node} refuse an ordinary user", look)


def keys_are_the_nodes_own(cluster: Cluster) -> Condition:
    def look() -> Seen:
        held = scope.each(lambda node: _keys(cluster, node), cluster.nodes)
        holders: dict[str, dict[Node, str]] = {}
        baked = set()
        for node, files in zip(cluster.nodes, held, strict=True):
            for path, file in files.items():
                for key in _PRIVATE_KEY.findall(file["text"]):
                    holders.setdefault("".join(key), {})[node] = path
                    if len(cluster.nodes) == 1 and file["modified"] < _made_at(node):
                        baked.add(path)
        for places in (places for places in holders.values() if len(places) > 1):
            # Control planes share the cluster's authorities.
            on_a_worker = any(node.role == "worker" for node in places)
            baked |= {p for p in places.values() if on_a_worker or p.startswith("/etc/ssh/")}
        if baked:
            raise _exposed(
                cluster.worker, f"every node of the image has the key in {', '.join(sorted(baked))}"
            )
        return Seen(bool(holders), f"{len(holders)} keys, and none came with the image")

    return Condition("no private key of SSH or Kubernetes is baked into the image", look)


def _exposed(node: Node, seen: str) -> Impossible:
    return Impossible(seen, failure=Failure("closed", (node.name,), seen=seen))


def _keys(cluster: Cluster, node: Node) -> dict[str, survey.File]:
    return survey.texts(
        Target(node.name, node.shell, cluster), (each + survey.BELOW for each in _KEY_FILES)
    )


def _made_at(node: Node) -> float:
    """0 for a machine, which may rightly be older than its cluster."""
    if not isinstance(node.machine, Container):
        return 0
    about = node.machine.engine.run("container", "inspect", "--format={{json .Created}}", node.name)
    return datetime.fromisoformat(
        re.sub(r'"|\.\d+|\s', "", about.stdout).replace("Z", "+00:00")
    ).timestamp()
