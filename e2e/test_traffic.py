"""Real packets, between every pair of places."""

import dataclasses
import itertools
from ipaddress import ip_address

import pytest
from steps import api_has_its_address, neighbour_of, newcomer, other_than

from bootgate.testing import converge, each

pytestmark = [pytest.mark.overlap, pytest.mark.each_family]
across = pytest.mark.needs("two-nodes")
through = pytest.mark.parametrize("via", ["pod", "service"])


def targets(cluster, via):
    """By node."""
    pods = each(cluster.resident, cluster.reachable)
    return {pod.node: cluster.expose(pod) if via == "service" else pod for pod in pods}


def reach(pairs):
    def one(pair):
        client, target = pair
        converge(client.reaches(target, "tcp"), client.reaches(target, "udp"))

    each(one, pairs)


@through
@pytest.mark.canary
def test_pod_reaches_a_pod_on_its_own_node(cluster, via):
    """A pod reaches another pod on its own node.

    Bridged traffic that skips iptables breaks Services here alone (kubernetes#21613).
    """
    clients = [newcomer(cluster, node) for node in cluster.nodes]
    converge(*(client.answers() for client in clients))
    servers = targets(cluster, via)

    reach((client, servers[client.node]) for client in clients)


@across
@through
@pytest.mark.canary
def test_pod_reaches_pods_on_other_nodes(cluster, via):
    """A pod reaches the pods on other nodes."""
    servers = targets(cluster, via)

    reach(
        (cluster.resident(a), servers[b]) for a, b in itertools.permutations(cluster.reachable, 2)
    )


@through
@pytest.mark.canary
def test_host_network_pod_reaches_pods_on_every_node(cluster, via):
    """A hostNetwork pod reaches the pods on every node."""
    clients = each(lambda node: cluster.resident(node, host_network=True), cluster.nodes)

    reach(itertools.product(clients, targets(cluster, via).values()))


@pytest.mark.canary
def test_pod_reaches_host_network_pods_on_every_node(cluster):
    """A pod reaches the hostNetwork pods on every node."""
    servers = each(lambda node: cluster.resident(node, host_network=True), cluster.nodes)

    reach(itertools.product(each(cluster.resident, cluster.reachable), servers))


@pytest.mark.canary
def test_pod_reaches_itself_through_its_service(cluster, worker):
    """A pod reaches itself through its own Service."""
    pod = cluster.resident(worker)

    reach([(pod, cluster.expose(pod))])


@across
@through
@pytest.mark.canary
def test_large_payload_crosses_nodes(cluster, via):
    """A payload larger than one packet gets from one node's pod to another's.

    With too large an MTU in the tunnel, only full packets are lost (calico#1709).
    """
    servers, nodes = targets(cluster, via), cluster.reachable

    for here, there in zip(nodes, nodes[1:] + nodes[:1], strict=True):
        client, server = cluster.resident(here), servers[there]
        converge(client.reaches(server, size=500_000), client.reaches(server, "udp", size=4000))


@pytest.mark.canary
def test_pod_is_seen_by_its_own_address(cluster, worker, ip_family):
    """A pod's traffic arrives from the pod's own address.

    Policy and logs rely on there being no NAT between pods.
    """
    client, server = cluster.resident(worker), neighbour_of(cluster, worker)
    converge(client.reaches(server))

    assert client.echo(server)["client"] == client.address_in(ip_family)


def test_new_pod_on_every_node_has_an_address_in_its_range(cluster, ip_family):
    """On every node, a new pod gets an address in that node's range."""
    pods = [newcomer(cluster, node) for node in cluster.nodes]
    converge(*(api_has_its_address(cluster, pod) for pod in pods))

    addresses = {pod: pod.address_in(ip_family) for pod in pods}
    for pod, address in addresses.items():
        ranges = cluster.cni.ranges(cluster.api, pod.node)
        inside = any(ip_address(address) in network for network in ranges)
        assert inside, f"{pod} has {address}, which is outside {', '.join(map(str, ranges))}"
    assert len(set(addresses.values())) == len(pods)


@pytest.mark.canary
@pytest.mark.needs("kept-sockets")
def test_kept_udp_socket_follows_a_service_to_its_next_pod(cluster, worker):
    """A UDP socket that stays open follows a Service to its next pod.

    The first turns unready before it goes, which once kept its flows (kubernetes#125467).
    """
    client = cluster.resident(other_than(cluster, worker))
    labels = {"service": cluster.kit.allocate("pair")[0]}
    check = {
        "httpGet": {"port": "${http_port}", "path": "/ready"},
        "periodSeconds": 1,
        "timeoutSeconds": 10,
    }
    patch = {
        "metadata": {"labels": labels},
        "spec": {"containers": [{"name": "main", "readinessProbe": check}]},
    }
    first = cluster.start_pod("checked.yaml", worker, patch)
    service = cluster.expose(first, labels)
    converge(cluster.status(first).is_ready(), client.reaches(service))
    converge(client.reaches(service, "udp", keep_socket=service.name))
    second = cluster.start_pod("checked.yaml", worker, patch, port=first.port)
    service = dataclasses.replace(service, backend=second)
    converge(cluster.status(second).is_ready(), client.reaches(service))

    first.journal.switch("fail-ready")
    converge(cluster.status(first).is_ready(False))
    # While both are behind the Service, so many new connections cannot all find the second.
    converge(*[client.reaches(service)] * 20)
    first.remove()

    converge(client.reaches(service, "udp", keep_socket=service.name), timeout=30)
