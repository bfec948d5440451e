"""Saboteurs of what only the kubeadm provider does: init, reboots, late nodes, a load balancer."""

from bootgate.cluster import access
from bootgate.cluster.model import Cluster
from bootgate.core.converge import Condition, Seen, converge
from bootgate.machines.groups import API_PORT
from bootgate.workloads.static import FOLDER
from selftest.prove.model import fault
from selftest.prove.sabotage import nodes, signs

_PLAIN, _HA = "kubeadm-flannel", "kubeadm-ha-flannel"


@fault(
    "saboteur",
    "test_control_plane_comes_up_from_static_pods_alone",
    profile=_PLAIN,
    stage="standalone",
    spoils=True,
)
def control_plane_waits_for_network(cluster: Cluster) -> Condition:
    """The control plane's node starts no pod until it has a network."""
    nodes.wrap_runc(cluster.control_plane, "runc-waits-for-network")
    return nodes.has_acted("a static pod was refused", cluster.control_plane)


@fault(
    "saboteur",
    "test_pods_services_and_dns_work_after_a_reboot[worker-clean]",
    "test_static_pod_is_reachable_and_under_policy_after_a_reboot[worker-clean]",
    "test_no_pod_or_address_is_doubled_after_a_reboot[worker-clean]",
    profile=_PLAIN,
    spoils=True,
)
def kubelet_not_enabled(cluster: Cluster) -> Condition:
    """The worker's kubelet runs, and is not enabled."""
    cluster.worker.kubelet.control("disable")
    script = "systemctl is-active kubelet | grep -x inactive"
    return signs.prints("after the reboot, the kubelet is", cluster.worker, script)


@fault(
    "saboteur",
    "test_late_node_converges",
    "test_static_pod_on_a_late_node_is_reachable_and_under_policy",
    profile=_PLAIN,
)
def overlay_open_to_founders_only(cluster: Cluster) -> Condition:
    """The firewall admits the overlay only from the nodes that there were at first."""
    port = f"-p udp --dport {cluster.cni.overlay_port}"
    for node in cluster.nodes:
        nodes.add_rule(node, "raw", f"PREROUTING {port} -j DROP")
        for peer in cluster.nodes:
            nodes.add_rule(node, "raw", f"PREROUTING -s {peer.address} {port} -j ACCEPT")
    script = "iptables-save -c -t raw | grep DROP | grep -v '^.0:'"
    return signs.prints("the rule has dropped packets", cluster.control_plane, script)


@fault("saboteur", "test_load_balancer_answers_nodes_and_pods", profile=_HA)
def balancer_closed_to_pods(cluster: Cluster) -> Condition:
    """The worker's pods cannot reach the load balancer."""
    front, authority = access.endpoint(cluster.control_plane), signs.authority(cluster)
    pod, node = cluster.resident(cluster.worker), cluster.worker
    sign = signs.ceases(pod.reaches_api(front, authority), node.reaches_api(front, authority))
    pods, port = cluster.profile.pod_subnet, front.rpartition(":")[2]
    nodes.add_rule(node, "raw", f"PREROUTING -s {pods} -p tcp --dport {port} -j DROP")
    return sign


@fault("saboteur", "test_api_service_leads_to_every_control_plane", profile=_HA)
def api_server_unlisted(cluster: Cluster) -> Condition:
    """One API server does not add itself to the Service."""
    node = cluster.control_planes[-1]
    nodes.edit_yaml(
        node,
        f"{FOLDER}/kube-apiserver.yaml",
        lambda pod: pod["spec"]["containers"][0]["command"].append(
            "--endpoint-reconciler-type=none"
        ),
    )

    def look() -> Seen:
        listed = cluster.api.get("EndpointSlice", "kubernetes", "default")["endpoints"]
        addresses = [address for each in listed for address in each["addresses"]]
        return Seen(node.address not in addresses, ", ".join(addresses))

    sign = Condition(f"the Service lacks {node.address}", look)
    converge(sign, cluster.access.api(node).is_ready(), timeout=150)
    return sign


@fault("saboteur", "test_write_succeeds_with_a_control_plane_down[1]", profile=_HA, spoils=True)
def balancer_has_one_server(cluster: Cluster) -> Condition:
    """All control planes but the first turn the load balancer away."""
    front = access.endpoint(cluster.control_plane).rpartition(":")[0]
    address = cluster.worker.shell.run('getent ahostsv4 "$1"', front).stdout.split()[0]
    rule = f"INPUT -s {address} -p tcp --dport {API_PORT} -j REJECT --reject-with tcp-reset"
    for node in cluster.control_planes[1:]:
        nodes.add_rule(node, "filter", rule)
    script = "iptables-save -c -t filter | grep tcp-reset | grep -v '^.0:'"
    return signs.prints("the rule has refused the balancer", cluster.control_planes[1], script)
