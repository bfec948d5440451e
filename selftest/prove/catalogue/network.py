"""Faults in a node's firewall and sysctls."""

from bootgate.cluster.model import Cluster
from bootgate.core.converge import Condition, Seen, converge
from bootgate.machines.groups import API_PORT
from selftest.prove.model import fault
from selftest.prove.sabotage import nodes, signs


@fault(
    "field",
    "test_pod_reaches_a_pod_on_its_own_node[service]",
    "test_ingress_policy_holds_within_a_node",
    report="kubernetes#21613",
    causes=["bridge-skips-iptables"],
)
def bridge_nf_call_zero(cluster: Cluster) -> Condition:
    """bridge-nf-call-iptables is 0 on the worker."""
    server, client = (
        cluster.resident(cluster.worker),
        cluster.start_pod("echo.yaml", cluster.worker),
    )
    sign = signs.ceases(client.reaches(cluster.expose(server)), client.reaches(server))
    nodes.set_sysctl(cluster.worker, "bridge/bridge-nf-call-iptables", "0")
    return sign


def _switch_forwarding_off(cluster: Cluster) -> Condition:
    here, there = signs.witnesses(cluster)
    sign = signs.ceases(there.reaches(here), here.answers(), there.answers())
    nodes.set_sysctl(cluster.worker, "ipv4/ip_forward", "0")
    converge(sign)
    return sign


@fault(
    "field",
    "test_pod_reaches_pods_on_other_nodes[pod]",
    report="calico#3334",
    causes=["forwarding-off"],
    profile="kind-calico",
)
def ip_forward_zero(cluster: Cluster) -> Condition:
    """Forwarding is switched off on the worker, under Calico."""
    return _switch_forwarding_off(cluster)


@fault(
    "field",
    "test_pod_reaches_pods_on_other_nodes[pod]",
    report="calico#3334",
    causes=["forwarding-off"],
    harmless="the bridge plugin switches it on again for the next pod",
)
def ip_forward_zero_flannel(cluster: Cluster) -> Condition:
    """Forwarding is switched off on the worker, under flannel."""
    return _switch_forwarding_off(cluster)


@fault(
    "field",
    "test_bootstrap_reaches_every_node",
    "test_pod_reaches_pods_on_other_nodes",
    "test_host_network_pod_reaches_pods_on_every_node[pod]",
    "test_each_dns_replica_answers_every_node[udp]",
    report="flannel#871",
    causes=["overlay-port-blocked"],
)
def overlay_port_dropped(cluster: Cluster) -> Condition:
    """The worker drops the overlay's UDP port."""
    here, there = signs.witnesses(cluster)
    sign = signs.ceases(there.reaches(here), here.answers(), there.answers())
    rule = f"PREROUTING -p udp --dport {cluster.cni.overlay_port} -j DROP"
    nodes.add_rule(cluster.worker, "raw", rule)
    return sign


@fault(
    "field",
    "test_large_payload_crosses_nodes",
    report="calico#1709",
    causes=["large-packets-lost", "firewall-drops"],
)
def long_packets_dropped(cluster: Cluster) -> Condition:
    """The path to the worker carries less than the tunnel's MTU needs."""
    here, there = signs.witnesses(cluster)
    sign = signs.ceases(there.reaches(here, size=100_000), there.reaches(here))
    port = cluster.cni.overlay_port
    rule = f"PREROUTING -p udp --dport {port} -m length --length 1401:65535 -j DROP"
    nodes.add_rule(cluster.worker, "raw", rule)
    return sign


@fault(
    "field",
    "test_every_api_endpoint_answers_nodes_and_pods",
    "test_blocked_port_between_two_control_planes_is_caught",
    report="kube-aws#494",
    causes=["api-unreachable", "firewall-drops"],
    profile="kubeadm-ha-flannel",
)
def one_api_port_closed(cluster: Cluster) -> Condition:
    """One control plane drops port 6443 from another."""
    first, second, third = cluster.control_planes[:3]
    server, authority = f"{second.address}:{API_PORT}", signs.authority(cluster)
    sign = signs.ceases(third.reaches_api(server, authority), first.reaches_api(server, authority))
    rule = f"PREROUTING -s {third.address} -p tcp --dport {API_PORT} -j DROP"
    nodes.add_rule(second, "raw", rule)
    return sign


@fault(
    "saboteur",
    "test_pod_reaches_host_network_pods_on_every_node",
    "test_dns_service_answers_on_every_node",
    "test_dns_finds_a_new_service",
)
def strict_host_firewall(cluster: Cluster) -> Condition:
    """The worker's firewall keeps pods from its own ports, and lets no DNS query out."""
    here, server = (
        cluster.resident(cluster.worker),
        cluster.resident(cluster.worker, host_network=True),
    )
    sign = signs.ceases(here.reaches(server), here.answers(), server.answers())
    pods, node = cluster.profile.pod_subnet, cluster.worker
    own = f"-s {pods} -d {node.address} -p tcp --dport 21000:29000"
    nodes.add_rule(node, "raw", f"PREROUTING {own} -j DROP")
    for chain in ("PREROUTING", "OUTPUT"):
        for protocol in ("udp", "tcp"):
            query = f"-d {cluster.profile.service_subnet} -p {protocol} --dport 53"
            nodes.add_rule(node, "raw", f"{chain} {query} -j DROP")
    return sign


@fault("saboteur", "test_pod_is_seen_by_its_own_address")
def pod_traffic_masqueraded(cluster: Cluster) -> Condition:
    """The worker masquerades traffic between pods."""
    here, there = signs.witnesses(cluster)
    pods = cluster.profile.pod_subnet
    nodes.add_rule(cluster.worker, "nat", f"POSTROUTING -s {pods} -d {pods} -j MASQUERADE")

    def look() -> Seen:
        seen_as = here.echo(there)["client"]
        return Seen(seen_as != here.address, f"{here.address} is seen as {seen_as}")

    return Condition("a pod is seen under another address", look)
