"""Faults that only Cilium feels."""

from bootgate.cluster.model import Cluster
from bootgate.core import scope
from bootgate.core.converge import Condition
from selftest.prove.model import fault
from selftest.prove.sabotage import signs

_SET = 'for file in /proc/sys/net/ipv4/conf/lxc*/rp_filter; do echo "$1" >"$file"; done'


@fault(
    "field",
    "test_pod_reaches_host_network_pods_on_every_node",
    report="cilium#10645",
    causes=["reverse-path-filtered"],
    profile="kind-cilium",
)
def reverse_path_filter(cluster: Cluster) -> Condition:
    """rp_filter is on for the pods' links, as systemd sets it for each new link."""
    node = cluster.worker
    sign = signs.ceases(cluster.resident(node).reaches(cluster.resident(node, host_network=True)))
    scope.defer(lambda: node.shell.run(_SET, "0"))
    node.shell.run(_SET, "2")
    return sign
