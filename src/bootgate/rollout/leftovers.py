"""What the cluster may still hold of a node that was removed."""

import re
from dataclasses import dataclass

from bootgate.cluster import etcd
from bootgate.cluster.model import Cluster
from bootgate.core.converge import Condition, Seen, sparingly
from bootgate.workloads.node import Node

_PATHS = """
ip route show table all; ip -6 route show table all; ip neighbour show nud permanent
bridge fdb show 2>/dev/null; true
"""


@dataclass(frozen=True)
class Gone:
    name: str
    addresses: list[str]
    pod_ranges: list[str]

    @classmethod
    def of(cls, cluster: Cluster, node: Node) -> "Gone":
        return cls(node.name, node.addresses, list(map(str, cluster.cni.ranges(cluster.api, node))))


def are_none(cluster: Cluster, gone: list[Gone]) -> list[Condition]:
    members = etcd.has_members(cluster.control_plane, cluster.control_planes)
    return [
        *(_has_no_way_to(cluster, node, gone) for node in cluster.nodes),
        _api_has_forgotten(cluster, gone),
        sparingly(members),
    ]


def _has_no_way_to(cluster: Cluster, node: Node, gone: list[Gone]) -> Condition:
    def look() -> Seen:
        # A new node may have been given an old one's range.
        in_use = {str(each) for n in cluster.nodes for each in cluster.cni.ranges(cluster.api, n)}
        ranges = {each for old in gone for each in old.pod_ranges} - in_use
        marks = {*ranges, *(each.partition("/")[0] for each in ranges)}
        marks |= {address for old in gone for address in old.addresses}
        lines = node.shell.run(_PATHS).stdout.splitlines()
        left = [line.strip() for line in lines if marks & {*line.split()}]
        return Seen(not left, "; ".join(left[:4]) or "none")

    wants = f"{node} has no route or tunnel entry for a removed node"
    return sparingly(Condition(wants, look))


def _api_has_forgotten(cluster: Cluster, gone: list[Gone]) -> Condition:
    def look() -> Seen:
        api, left = cluster.api, []
        servers = str(api.get("EndpointSlice", "kubernetes", "default").get("endpoints"))
        for old in gone:
            left += [f"the Node {old.name}"] * bool(api.find("Node", old.name))
            left += [f"its Lease {old.name}"] * bool(api.find("Lease", old.name, "kube-node-lease"))
            pods = api.items("Pod", fields=f"spec.nodeName={old.name}")
            left += [f"the pod {pod['metadata']['name']}" for pod in pods]
            serving = {*old.addresses} & {*re.findall(r"[\da-f.:]+", servers)}
            left += [f"{address} behind the Service kubernetes" for address in serving]
        return Seen(not left, ", ".join(left) or "nothing")

    return sparingly(Condition("the API holds nothing of a removed node", look))
