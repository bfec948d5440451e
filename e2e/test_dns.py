"""Cluster DNS gives real answers."""

import pytest

from bootgate.testing import DNS, RuntimePod, converge, each, events, families

pytestmark = pytest.mark.overlap
# Without a final dot, so that the pod's search path has its part.
API_NAME = "kubernetes.default"
protocols = pytest.mark.parametrize("protocol", ["udp", "tcp"])


def api_address(cluster):
    return cluster.api.get("Service", "kubernetes", "default")["spec"]["clusterIP"]


@pytest.mark.smoke
@pytest.mark.each_family
@pytest.mark.canary
def test_dns_finds_a_new_service(cluster, worker, control_plane, ip_family):
    """A Service made just now gets a name, and the address behind the name works."""
    client, service = cluster.resident(worker), cluster.expose(cluster.resident(control_plane))
    address = service.address_in(ip_family)

    # A question that comes too early has its "no" cached, for 30 s at the most.
    converge(client.reaches(service), client.resolves(service.dns_name, address))


@protocols
@pytest.mark.parametrize("host_network", [False, True], ids=["pod", "host-network"])
@pytest.mark.canary
def test_dns_service_answers_on_every_node(cluster, host_network, protocol):
    """The DNS Service answers pods on every node.

    A hostNetwork pod asks for it with `dnsPolicy: ClusterFirstWithHostNet`.
    """
    clients = each(lambda node: cluster.resident(node, host_network=host_network), cluster.nodes)

    converge(*(client.resolves(API_NAME, api_address(cluster), protocol) for client in clients))


@protocols
@pytest.mark.each_family
def test_each_dns_replica_answers_every_node(cluster, protocol, ip_family):
    """Each DNS replica answers pods on every node.

    Through the Service, one bad replica of two looks like a slow network.
    """
    converge(DNS.is_ready(cluster.api))
    held = [[each["ip"] for each in pod["status"]["podIPs"]] for pod in DNS.pods(cluster.api)]
    replicas, address = [families.pick(each, ip_family) for each in held], api_address(cluster)
    assert all(replicas), f"a DNS pod has no {families.TITLES[ip_family]} address: {held}"

    for client in each(cluster.resident, cluster.nodes):
        converge(*(client.resolves(API_NAME, address, protocol, server=at) for at in replicas))


@pytest.mark.disruptive
@pytest.mark.overlap("add-ons")
def test_dns_answers_again_after_its_pods_are_killed(cluster, worker, together):
    """DNS answers again after its pods are killed.

    Also for a client that keeps its socket, whose flow still leads to a dead pod.
    """
    client, address = cluster.resident(worker), api_address(cluster)
    kept = client.resolves(API_NAME, address, keep_socket=cluster.kit.allocate("dns")[0])
    converge(DNS.is_ready(cluster.api), kept)

    together.wait()

    with events.span("fault", "kill the DNS pods", harmless=True):
        old = []
        for pod in DNS.pods(cluster.api):
            node, name = cluster.node(pod["spec"]["nodeName"]), pod["metadata"]["name"]
            cluster.api.delete("Pod", name, DNS.namespace, grace=1)
            old.append(RuntimePod(node.runtime, name, DNS.namespace))
        converge(*(pod.is_not_running() for pod in old))

    converge(client.resolves(API_NAME, address), timeout=90, recovery="DNS pods killed")
    converge(kept, client.resolves(API_NAME, address, "tcp"))
